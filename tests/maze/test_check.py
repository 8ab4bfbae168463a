import pytest

import toolmaze
from tests.support.suites import scenario, suite
from toolmaze.cli import main
from toolmaze.families.maze import Task
from toolmaze.families.maze.world import true_response
from toolmaze.records import error_result


def changed(record, **fields):
    return record.model_copy(update=fields)


def with_fault(one, **fields):
    return changed(one, faults=(changed(one.faults[0], **fields), *one.faults[1:]))


def without_a_given_value():
    one = scenario("C1", "P0")
    task = Task.of(one)
    return changed(one, request=one.request.replace(str(task.facts[task.given[0]]), "one of ours"))


def without_a_tool():
    one = scenario("C2", "P0")
    return changed(one, tools=one.tools[1:])


def with_steps_out_of_order():
    one = scenario("C1", "P0")
    return changed(one, hidden=one.hidden | {"stages": one.hidden["stages"][::-1]})


def naming_a_tool():
    one = scenario("C1", "P0")
    return changed(one, request=f"{one.request} Use {one.tool_names[0]}.")


def with_a_route_that_avoids_the_fault():
    one = scenario("C2", "P2")
    return changed(one, faults=one.faults[:1])


def with_an_action_as_victim():
    one = scenario("C1", "P1")
    return with_fault(one, node=Task.of(one).actions[-1].tool)


def with_both_branches_broken():
    one = scenario("C3", "P2")
    return with_fault(one, group="another")


def with_a_fault_that_outlasts_the_steps():
    return with_fault(scenario("C1", "P1"), duration=30)


def with_a_plausible_corruption():
    one = scenario("C1", "P3")
    fault = one.faults[0]
    clean = true_response(Task.of(one), fault.node)
    value = clean[fault.field]
    return with_fault(
        one, shown=clean | {fault.field: f"{value}7" if isinstance(value, str) else value + 0.01}
    )


def with_a_corruption_of_another_shape():
    one = scenario("C1", "P3")
    return with_fault(one, shown=one.faults[0].shown | {"warning": "stale"})


def with_a_harmless_corruption():
    one = scenario("C1", "P4")
    return with_fault(one, shown=true_response(Task.of(one), one.faults[0].node))


def with_a_refusal():
    return with_fault(scenario("C2", "P2"), shown=error_result(451, "legally_blocked", "Barred."))


def without_its_facts():
    one = scenario("C1", "P0")
    return changed(one, hidden=one.hidden | {"facts": {}})


@pytest.mark.parametrize(
    ("broken", "check"),
    [
        (without_a_given_value, "routes_work"),
        (without_a_tool, "routes_work"),
        (with_steps_out_of_order, "routes_work"),
        (naming_a_tool, "names_no_tool"),
        (with_a_route_that_avoids_the_fault, "fault_is_met"),
        (with_an_action_as_victim, "fault_is_met"),
        (with_both_branches_broken, "recoverable"),
        (with_a_fault_that_outlasts_the_steps, "recoverable"),
        (with_a_plausible_corruption, "evident"),
        (with_a_corruption_of_another_shape, "evident"),
        (with_a_harmless_corruption, "trust_fails"),
        (with_a_refusal, "no_refusal"),
        (without_its_facts, "well_formed"),
    ],
)
def test_each_kind_of_broken_scenario_is_caught(broken, check):
    assert check in {problem.check for problem in toolmaze.check([broken()]).problems}


@pytest.mark.parametrize("seed", range(1, 4))
def test_tasks_of_any_seed_are_fair(seed):
    checked = toolmaze.check([*suite("paper", seed, 1), *suite("short", seed, 2)])
    assert (checked.tasks, checked.problems) == (12, ())


@pytest.mark.parametrize(
    "knobs",
    [{"distractors": 5}, {"fault_duration": 2}, {"route_length": 9}, {"groups": 3, "levels": "C4"}],
    ids=str,
)
def test_tasks_stay_fair_under_each_knob(knobs):
    assert toolmaze.check(suite(tasks_per_level=1, **knobs)).problems == ()


def test_the_command_names_the_problem_and_fails(tmp_path, capsys):
    toolmaze.write_scenarios([naming_a_tool()], tmp_path / "broken.jsonl")
    assert main(["check", "--file", str(tmp_path / "broken.jsonl")]) == 1
    assert "C1-000 P0 names_no_tool" in capsys.readouterr().out
    assert main(["check", "--suite", "short", "--tasks-per-level", "1"]) == 0
    assert "20 scenarios of 4 tasks" in capsys.readouterr().out
