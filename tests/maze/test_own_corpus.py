import json
import re
from pathlib import Path

import pytest

import toolmaze
from toolmaze import UserError
from toolmaze.families.maze.corpus import load_corpus

MANUAL = Path(__file__).parents[2] / "docs" / "corpus.md"
SAMPLE = Path(__file__).parents[1] / "samples" / "corpus-1.yaml"
LIBRARY = SAMPLE.read_text()


def generated(path, **selection):
    return toolmaze.generate("short", corpus=path, levels="C1,C2", tasks_per_level=3, **selection)


def test_the_manuals_example_replaces_our_tools_and_is_fair(tmp_path):
    path = tmp_path / "library.yaml"
    path.write_text(re.search(r"```yaml\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1])
    scenarios = generated(path, replace_corpus=True)
    assert all(f"  {name}:" in LIBRARY for one in scenarios for name in one.tool_names)
    assert toolmaze.check(scenarios).problems == ()


def test_a_users_tools_are_mixed_with_ours_and_change_the_suites_name():
    scenarios = toolmaze.generate("short", corpus=SAMPLE, modes="P0", tasks_per_level=100, levels="C1,C2")
    names = {name for one in scenarios for name in one.tool_names}
    assert names & {"get_loan", "get_overdue_status"}
    assert len(names) > 100
    assert scenarios[0].suite.startswith("short+corpus=")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    path = tmp_path / "library.yaml"
    path.write_text(LIBRARY, encoding=encoding, newline="\r\n")
    assert generated(path, replace_corpus=True) == generated(SAMPLE, replace_corpus=True)


@pytest.mark.parametrize(
    ("right", "wrong", "named"),
    [
        ("gives: days_overdue", "gives: days_late", "tool get_overdue_status, field gives"),
        ("role: processor", "role: procesor", "tool price_late_return, field role"),
        ("    effect: late_fee_charged\n", "", "tool charge_late_fee, field effect"),
        (
            "inputs: {card: card_number}",
            "input: {card: card_number}",
            "tool identify_cardholder, field input",
        ),
        ("days * daily_rate", "days * rate", "tool price_late_return, field compute"),
        ("days * daily_rate", "__import__('os')", "tool price_late_return, field compute"),
        ("find out who holds {card}", "find the holder", "tool identify_cardholder, field ask"),
        ("[[get_loan], ", "[[get_lone], ", "alternative 1, field routes"),
        ("is: customer_id", "is: client_id", "type borrower_id, field is"),
        ("  get_loan:", "  send_email:", "tool send_email"),
        ("format: 1", "format: 2", "Upgrade"),
        ("  get_loan:", "\tget_loan:", "not tabs"),
    ],
)
def test_a_mistake_is_reported_with_its_file_tool_and_field(tmp_path, right, wrong, named):
    path = tmp_path / "library.yaml"
    path.write_text(LIBRARY.replace(right, wrong))
    with pytest.raises(UserError, match=rf"library\.yaml.*{named}"):
        generated(path)


def test_our_own_files_pass_the_checks_that_a_users_must():
    ours = sorted((Path(toolmaze.__file__).parent / "families/maze/domains").glob("*.yaml"))
    assert load_corpus(ours, replace=True).tools == load_corpus().tools


def with_compute(tmp_path, expression):
    path = tmp_path / "library.yaml"
    path.write_text(LIBRARY.replace("round(days * daily_rate, 2)", json.dumps(expression)))
    return generated(path, replace_corpus=True)


@pytest.mark.parametrize(
    "expression",
    [
        "round(days, -10**8)",
        "round(days, ndigits=-10**8)",
        "(days+9)**3999999",
        "((days+9)**50)**50",
        "days << 9999",
        "'%999999999d' % days",
        "'%.999999999f' % days",
        "'%*d' % (999999999, days)",
        "b'%999999999d' % days",
        "f'{days:999999999}'",
        "f'{days:{10**9}}'",
        "str(days).zfill(10**10)",
        "str(days).ljust(10**10)",
        "days.to_bytes(length=10**10)",
        "('a'*999).replace('a', 'a'*999).replace('a', 'a'*999).replace('a', 'a'*999)",
        "str([[[[days]*999]*999]*999]*999)",
        "max([max([max([1 for a in 'a'*900]) for b in 'a'*900]) for c in 'a'*900])",
        "max([x.extend(x) or 1 for x in [[1]] for a in 'a'*99])",
        "+".join(["days"] * 900),
    ],
    ids=lambda expression: expression[:40],
)
def test_a_runaway_expression_is_refused(tmp_path, expression):
    with pytest.raises(UserError, match="tool price_late_return, field compute"):
        with_compute(tmp_path, expression)


@pytest.mark.parametrize(
    "expression",
    ["round(days * 1.01**365, 2)", "float('%08.2f' % days) + days % 7", "int(f'{days:>4}'.strip().zfill(6))"],
)
def test_ordinary_powers_and_formats_work(tmp_path, expression):
    assert with_compute(tmp_path, expression)


@pytest.mark.parametrize(
    "declared",
    [
        "filed_claim_id: {is: travel_claim_id, noun: the filed claim}",
        "expense_claim_id: {noun: my claim, pattern: 'X-####'}",
    ],
)
def test_a_file_may_use_a_types_former_name_or_hold_its_present_one(tmp_path, declared):
    path = tmp_path / "library.yaml"
    path.write_text(LIBRARY.replace("types:\n", f"types:\n  {declared}\n"))
    assert toolmaze.check(generated(path)).problems == ()


def test_a_users_agreement_is_kept_and_checked(tmp_path):
    path = tmp_path / "library.yaml"
    path.write_text(LIBRARY + "agreements:\n  - {says: Fees are low., holds: late_fee < days_overdue / 3}\n")
    scenarios = toolmaze.generate("short", corpus=path, replace_corpus=True, levels="C1", modes="P0")
    facts = [one.hidden["facts"] for one in scenarios if "late_fee" in one.hidden["facts"]]
    assert facts
    assert all(known["late_fee"] < known["days_overdue"] / 3 for known in facts)
    path.write_text(path.read_text().replace("holds: late_fee <", "holds: late_fees <"))
    with pytest.raises(UserError, match="agreement 1, field holds: unknown name 'late_fees'"):
        generated(path)
