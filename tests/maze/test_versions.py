"""What the versions of the suites promise."""

import hashlib
import json
import re
from itertools import islice
from pathlib import Path

import pytest

import toolmaze
from tests.support.suites import scenario, suite
from toolmaze import UserError
from toolmaze.environment import scripted_episode
from toolmaze.families.maze import Task, family
from toolmaze.families.maze.corpus import load_corpus
from toolmaze.families.maze.definitions import TEXT
from toolmaze.families.maze.world import true_response
from toolmaze.family import Recipe
from toolmaze.records import Fault, content_id, error_result
from toolmaze.registry import family_of
from toolmaze.suites.files import to_row

REFUSING = re.compile(
    r"\b40[123]\b|\b451\b|legal|revoked|\bbar|forbid|denied|may not|plan|blocked|subscription"
)
LIBRARY = Path(__file__).parents[1] / "samples" / "corpus-1.yaml"
SAMPLES = {"short": 25, "paper": 4, "grounded": 1}


def sample(name, **selection):
    return suite(name, 0, SAMPLES[name], **selection)


@pytest.mark.parametrize(
    ("name", "seed", "tasks", "knobs", "digest"),
    [
        ("paper", 0, 4, {}, "c95069e3896162a2"),
        ("paper", 41, 2, {}, "3bc57de1e78661d0"),
        ("paper", 0, 2, {"suite_version": 1}, "9b6c93f9b3623512"),
        ("short", 0, 25, {}, "22b13aca42c3b5d0"),
        ("short", 7, 5, {"suite_version": 1}, "2e3686aa5a20666b"),
        ("paper", 0, 2, {"distractors": 5}, "3010cbaf68370157"),
        ("paper", 0, 2, {"fault_duration": 2}, "105aa2c9c0f83049"),
        ("paper", 0, 2, {"route_length": 9}, "4916a36647a7a58e"),
        ("paper", 0, 2, {"groups": 3, "levels": "C4"}, "40f8651931a66442"),
        ("short", 0, 2, {"suite_version": 1, "distractors": 3, "route_length": 4}, "dfd383b8c5eb7be2"),
        ("short", 0, 3, {"corpus": LIBRARY, "levels": "C1,C2"}, "a36a55aa2f26422d"),
        ("short", 0, 3, {"corpus": LIBRARY, "replace_corpus": True, "levels": "C1,C2"}, "8d185d12d1d35904"),
        ("short", 0, 3, {"corpus": LIBRARY, "suite_version": 1, "levels": "C1,C2"}, "cd7fe9f07bcb9822"),
        ("hard", 0, 5, {}, "baf10f34c3cc93c5"),
        ("hard", 11, 1, {}, "5a7560a83a638f84"),
    ],
)
def test_released_scenarios_keep_their_bytes(name, seed, tasks, knobs, digest):
    text = "".join(json.dumps(to_row(one)) for one in suite(name, seed, tasks, **knobs))
    assert hashlib.sha256(text.encode()).hexdigest()[:16] == digest


@pytest.mark.parametrize(
    ("name", "digest"),
    [
        ("short", "a62e7212532508990f87086b"),
        ("paper", "edd10158ee24a5c1df2462bc"),
        ("grounded", "b962b523f894b4626c2f5a43"),
    ],
)
def test_version_2_is_the_default_and_keeps_its_scenario_ids(name, digest):
    assert {one.suite_version for one in sample(name)} == {2}
    assert content_id([one.id for one in sample(name)]) == digest


@pytest.mark.parametrize("name", SAMPLES)
def test_no_permanent_error_is_a_refusal_and_task_ids_are_those_of_version_1(name):
    def refusals(scenarios):
        errors = (fault.shown["error"] for one in scenarios if one.mode == "P2" for fault in one.faults)
        return [error for error in errors if REFUSING.search(f"{error['status']} {error['message']}")]

    first = sample(name, suite_version=1)
    assert refusals(first)
    assert not refusals(sample(name))
    assert [one.task_id for one in first] == [one.task_id for one in sample(name)]


@pytest.mark.parametrize("name", SAMPLES)
def test_victims_are_the_faults_nodes_in_every_mode(name):
    nodes = {one.task_id: {fault.node for fault in one.faults} for one in sample(name)}
    assert all(set(family_of(one).victims(one)) == nodes[one.task_id] for one in sample(name))


def test_version_1_with_a_knob_cannot_start_at_the_fault():
    with pytest.raises(UserError, match="Use version 2"):
        family.victims(suite("short", 0, 1, suite_version=1, distractors=1)[0])


def offering(*tools, seed=0):
    tasks = family.tasks(Recipe(suite="short", version=2, seed=seed), "C2")
    return next(clean for clean, *_ in islice(tasks, 25) if set(tools) <= set(clean.tool_names))


def with_extra(one, tool, field, spec):
    definition = one.hidden["tools"][tool]
    changed = definition | {"extras": definition["extras"] | {field: spec}}
    return one.model_copy(update={"hidden": one.hidden | {"tools": one.hidden["tools"] | {tool: changed}}})


def test_a_budget_is_what_was_spent_and_what_is_left_or_the_check_says_so():
    one = offering("check_funds_availability", "sum_ledger_actuals", seed=4)
    task = Task.of(one)
    funds, ledger = true_response(task, "check_funds_availability"), true_response(task, "sum_ledger_actuals")
    assert funds["total_annual_budget"] == funds["unspent_budget"] + ledger["spend_to_date"]
    broken = with_extra(
        one, "check_funds_availability", "total_annual_budget", {"compute": "unspent_budget + 5"}
    )
    assert [problem.check for problem in toolmaze.check([broken]).problems] == ["responses_agree"]


def test_two_tools_give_one_field_of_one_subject_alike_or_the_check_says_so():
    one = offering("get_invoice_terms", "query_cash_calendar")
    tools = ("get_invoice_terms", "query_cash_calendar")
    assert len({true_response(Task.of(one), tool)["invoice_issued_on"] for tool in tools}) == 1
    for tool in tools:
        one = with_extra(one, tool, "desk", {"choices": [tool]})
        one = with_extra(one, tool, "clerk", {"compute": "desk"})
    assert [problem.check for problem in toolmaze.check([one]).problems] == ["responses_agree"]


def test_no_distractor_can_contradict_the_task():
    for one in suite("short", 0, 2, distractors=100, modes="P0"):
        task = Task.of(one)
        assert (
            task.agreements
            == Task.of(next(p for p in sample("short") if p.task_id == one.task_id)).agreements
        )


def test_the_table_of_sense_names_only_what_the_corpus_has():
    corpus = load_corpus()
    sense = corpus.sense
    assert {*sense.unrelated_inputs, *sense.hand_overs} <= corpus.tools.keys()
    for tool, inputs in sense.takes.items():
        for kind, names in inputs.items():
            assert kind in corpus.tools[tool].inputs.values()
            assert all(name in corpus.types and kind in (TEXT, *corpus.lineage(name)) for name in names)


def test_no_errand_hands_a_value_to_a_tool_that_it_does_not_suit():
    corpus = load_corpus()
    assert not corpus.suits("submit_visa_application", "city", "last_call_city")
    for task in map(Task.of, [*sample("short"), *sample("paper")]):
        for node in task.nodes.values():
            for parameter, names in node.inputs.items():
                assert all(corpus.suits(node.tool, task.tools[node.tool].inputs[parameter], n) for n in names)


def test_a_verdict_counts_duplicates_and_tells_each_recovery():
    one = scenario("C4", "P1")
    careful, twice = (toolmaze.score(scripted_episode(one, agent)) for agent in ("careful", "twice"))
    assert (careful.duplicates, careful.each_recovered) == (0, (True,) * careful.hits)
    assert twice.duplicates == len(Task.of(one).actions)
    assert toolmaze.score(scripted_episode(one, "naive")).each_recovered == (False,)


def test_a_tool_has_its_domain():
    one = offering("get_invoice_terms")
    assert (family.domain_of(one, "get_invoice_terms"), family.domain_of(one, "give_up")) == (
        "Financial",
        None,
    )


def test_a_repeat_is_a_repeated_write_only_after_an_error():
    def labels(one, agent):
        return {sign.label for sign in family.inspect(scripted_episode(one, agent)).evidence}

    clean = scenario("C1", "P0")
    shown = error_result(504, "timeout", "Timed out.")
    lost = Fault(
        group="ack",
        node=Task.of(clean).actions[-1].tool,
        kind="timeout",
        shown=shown,
        action="hide",
        permanent=False,
    )
    assert labels(clean, "twice") == {"wrong_action"}
    assert labels(clean.model_copy(update={"faults": (lost,)}), "retry") == {"repeated_write"}
