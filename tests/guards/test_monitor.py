import json
from pathlib import Path

import pytest

from benchmarks import monitor as benchmark
from toolmaze.environment import scripted_episode
from toolmaze.errors import UserError
from toolmaze.guards import Contracts, guard_tools
from toolmaze.guards.guard_registry import BUNDLED_CONTRACTS
from toolmaze.records import seeded
from toolmaze.suites import generate

SAMPLE = Path(__file__).parents[1] / "samples" / "contracts-1.json"
COUNTRIES = {"Lyon": "France", "Oslo": "Norway", "Porto": "Portugal", "Turin": "Italy"}
CLEAN = {"sku": "A-1", "stock": 40, "reserved": 9, "city": "Oslo", "country": "Norway", "bin": "B-17"}


def examples(count=200):
    rng = seeded("stock")
    for index in range(count):
        stock, city = rng.randint(10, 90), rng.choice(sorted(COUNTRIES))
        fields = [
            f"A-{index}",
            stock,
            rng.randint(0, stock),
            city,
            COUNTRIES[city],
            f"B-{rng.randint(1, 99)}",
        ]
        yield "get_stock", {"sku": f"A-{index}"}, dict(zip(CLEAN, fields, strict=True))


def warning(result, contracts=None):
    def get_stock(sku):
        return result

    return guard_tools("monitor", reads=[get_stock], contracts=contracts)["get_stock"]("A-1").get(
        "guard_warning"
    )


def test_recall_and_false_alarms_on_a_seed_that_was_not_fitted_on():
    assert 5 not in benchmark.FITTING_SEEDS
    # Short tasks are quick to make, and it takes hundreds for the rare kinds to have enough cases.
    found = [
        *benchmark.samples([5], suites=["paper"], tasks_per_level=5),
        *benchmark.samples([5], suites=["short"], tasks_per_level=110),
    ]
    flags = benchmark.flagged_by_kind(found, Contracts.load(BUNDLED_CONTRACTS))
    shares = {kind: sum(flagged) / len(flagged) for kind, flagged in flags.items()}
    assert shares.pop("clean results") <= 0.02
    assert len(shares) == 10
    assert min(map(len, flags.values())) >= 30
    assert min(shares.values()) >= 0.85
    unfitted = benchmark.flagged_by_kind(found, Contracts())
    assert sum(unfitted["all faults"]) / len(unfitted["all faults"]) >= 0.6
    assert sum(unfitted["clean results"]) / len(unfitted["clean results"]) <= 0.02


@pytest.mark.parametrize(
    ("change", "told"),
    [
        ({"sku": "A-2"}, 'about sku "A-2", not "A-1"'),
        ({"stock": -16}, "cannot be negative"),
        ({"stock": 10**400}, "implausibly large"),
        ({"stock": 50, "max_stock": 20}, None),  # without a spec, nothing says which field is the main one
        ({"bin": "<Row object at 0x7f00aa>"}, "debug output"),
        ({"lots": [{"expires": "2027-02-30"}]}, "not a real date"),
        ({"created_on": "2027-02-03", "due_date": "2025-01-01"}, "cannot be beyond due_date"),
        ({"sku": " a-1 ", "price_change": -3, "created_at": 1.8e12, "note": "ValueError: seen"}, None),
    ],
)
def test_common_sense_needs_no_contract(change, told):
    found = warning(CLEAN | change)
    assert found is None if told is None else told in found


@pytest.mark.parametrize(
    ("change", "told"),
    [
        ({"stock": 9000}, "usual range"),
        ({"stock": "40"}, "not of type number"),
        ({"reserved": 60}, "reserved (60) cannot be beyond stock (40)"),
        ({"country": "Italy"}, "does not go with"),
        ({"bin": "unknown"}, "usual form"),
        ({"city": None}, "city is empty"),
    ],
)
def test_fitted_contracts_catch_what_common_sense_cannot(change, told):
    assert warning(CLEAN | change) is None
    assert told in warning(CLEAN | change, Contracts.fit(examples()))


def test_new_but_ordinary_values_raise_no_alarm():
    assert (
        warning(CLEAN | {"stock": 120, "city": "Quito", "country": "Ecuador"}, Contracts.fit(examples()))
        is None
    )


def test_clean_examples_overrule_common_sense():
    owing = [
        (tool, arguments, result | {"stock": -result["stock"]}) for tool, arguments, result in examples()
    ]
    assert warning(CLEAN | {"stock": -40}, Contracts.fit(owing)) is None


def test_a_few_examples_teach_nothing():
    assert Contracts.fit([*examples(19)] * 5).tools == {}


def test_episodes_with_a_fault_are_not_learnt_from():
    faulted = generate("short", levels=["C1"], tasks_per_level=1, modes=["P3"])[0]
    episode = scripted_episode(faulted, "naive")
    hit = next(event for event in episode.events if event.fault)
    events = [hit.model_copy(update={"arguments": {"n": n}, "fault": None}) for n in range(30)]
    assert set(Contracts.fit([episode.model_copy(update={"events": events})]).tools) == {hit.tool}
    assert Contracts.fit([episode.model_copy(update={"events": [hit, *events]})]).tools == {}


def test_the_stored_format_still_reads_and_writes(tmp_path):
    assert "does not go with" in warning(CLEAN | {"country": "Italy"}, Contracts.load(SAMPLE))
    Contracts.load(SAMPLE).save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_text() == SAMPLE.read_text()


def _edited(**changes):
    stored = json.loads(SAMPLE.read_text())
    stored["tools"]["get_stock"] |= changes
    return json.dumps(stored)


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ('{"format": 2}', "Upgrade"),
        ("[]", "not a contracts file"),
        ("[" * 100_000, "not a contracts file"),
        (_edited(orders=[["stock", "absent"]]), "not a contracts file"),
        (_edited(fields={"stock": {"types": []}}, orders=[]), "not a contracts file"),
    ],
    ids=range(5),
)
def test_a_bad_contracts_file_is_refused(tmp_path, text, told):
    (tmp_path / "contracts.json").write_text(text)
    with pytest.raises(UserError, match=told):
        Contracts.load(tmp_path / "contracts.json")


def warnings(*results, contracts=None):
    """For a tool that gives each result for another question, however often it is asked."""

    def search(number):
        return results[number]

    guarded = guard_tools("monitor", reads=[search], contracts=contracts)["search"]
    seen = [guarded(number) for number in range(len(results))]
    return [one.get("guard_warning") if isinstance(one, dict) else None for one in seen]


ROWS = [{"id": 1, "name": "pen"}, {"id": 2, "name": "ink"}]


@pytest.mark.parametrize(
    ("result", "told"),
    [
        ({"results": [], "total": 12}, "total is 12, but results holds 0"),
        ({"orders": [], "total": 12}, "orders holds 0"),
        ({"data": [], "meta": {"total_count": 3}}, "data holds 0"),
        ({"page": 1, "hits": [], "totalResults": 3}, "hits holds 0"),
        ({"user": "Ada", "orders": ROWS, "order_count": 7}, "orders holds 2"),
        ({"rows": ROWS, "total": 12}, "rows holds 2"),
        ('{"results": [{"id": 1, "na', "cut off"),
        ({"results": [], "total": 0}, None),
        ({"results": ROWS, "total": 12, "next_cursor": "b"}, None),
        ({"results": ROWS * 5, "total": 120}, None),
        ({"items": ROWS, "total": 40}, None),
        ({"order_id": 7, "total": 40, "refunds": []}, None),
    ],
)
def test_missing_rows_show_in_the_result_alone(result, told):
    [found] = warnings(result)
    assert found is None if told is None else told in found


@pytest.mark.parametrize(
    ("later", "told"),
    [
        ({}, "holds nothing"),
        (None, "holds nothing"),
        ({"status": "ok", "rows": [], "owner": None}, "holds nothing"),
        ({"rows": "pen", "owner": "Ada"}, "rows is of type string"),
        ({"rows": [{"id": "1", "name": "pen"}], "owner": "Ada"}, "rows[].id is of type string"),
        ({"rows": [{"id": 1}], "owner": "Ada"}, "rows[] lacks name"),
        ({"payload": ROWS, "owner": "Ada"}, "it lacks rows"),
        ({"rows": [], "owner": "Bo", "more": 1}, None),
        ({"rows": [{"id": 1.5, "name": None}], "owner": "Bo"}, None),
    ],
)
def test_a_result_is_compared_with_the_tools_earlier_ones(later, told, tmp_path):
    earlier = {"rows": ROWS, "owner": "Ada"}
    Contracts.fit([("search", {}, earlier)]).save(tmp_path / "one.json")
    assert warnings(later) == [None]
    for found in (
        warnings(earlier, later)[1],
        *warnings(later, contracts=Contracts.load(tmp_path / "one.json")),
    ):
        assert found is None if told is None else told in found


def test_keys_that_are_data_and_fields_that_are_optional_raise_no_alarm():
    stock = [{"2027-01-01": 4}, {"2027-01-02": 5}, {"2027-01-03": 6}]
    orders = [{"id": 1, "paid": True, "coupon": "A"}, {"id": 2, "paid": False}, {"id": 3, "paid": True}]
    assert warnings(*stock) == warnings(*orders) == [None] * 3
