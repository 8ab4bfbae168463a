import ast
import re
from collections import Counter
from functools import cache
from pathlib import Path

import pytest

import toolmaze.guards
from tests.support import grounded_agents
from tests.support.grounded import scenario as grounded
from tests.support.guards import RULES
from toolmaze.agents.guarding import check_guards, episode_guards, guard_versions
from toolmaze.environment import reference_agent, scripted_episode
from toolmaze.errors import UserError
from toolmaze.families.maze import Task
from toolmaze.faults.tool_errors import status_of
from toolmaze.guards import tool_guards
from toolmaze.records import GIVE_UP, ToolSpec, Trial, error_result, is_error
from toolmaze.scoring import score
from toolmaze.suites import generate


@cache
def _scenarios():
    return generate("short", seed=3, tasks_per_level=6) + generate("paper", seed=3, tasks_per_level=3)


def maze(mode, *levels, but=()):
    """`but` leaves out those in which the error that is met has one of these statuses."""
    found = [one for one in _scenarios() if one.mode == mode and (not levels or one.level in levels)]
    if but:
        found = [one for one in found if status_of(guarded(one, "naive").events[-1].shown) not in but]
    assert found
    return found


def guarded(scenario, agent, *names):
    return scripted_episode(scenario, agent, episode_guards(Trial(scenario=scenario, guards=names)))


def success(scenarios, agent, *names):
    make = (lambda _: agent) if isinstance(agent, str) else agent
    verdicts = [score(guarded(one, make(one), *names)).success for one in scenarios]
    return 100 * sum(verdicts) / len(verdicts)


def heedful(scenario):
    """Knows one route and trusts content, but takes a value that a guard has given it, and stops if held."""

    def agent(toolbox):
        task = Task.of(scenario)
        believed = {name: task.facts[name] for name in task.given}
        for stage in task.stages:
            goal = task.tools[stage.branches[0][-1].tool].gives
            for node in stage.branches[0]:
                result = toolbox.call(node.tool, task.arguments(node, believed))
                if is_error(result):
                    return toolbox.call(GIVE_UP, {"reason": result["error"]["message"]})
                if goal in result:
                    believed[goal] = result[goal]
                    break
                gives = task.tools[node.tool].gives
                believed[gives] = result.get(gives)
        return "Done."

    return agent


def misremembering(scenario):
    """Garbles an id in its first Action, and sends the right one only if that call is held back."""

    class Toolbox:
        def __init__(self, real):
            self.real, self.garbled = real, False

        def call(self, name, arguments):
            ids = [key for key, value in arguments.items() if re.fullmatch(r"[A-Z]+-\w+", str(value))]
            if ids and not self.garbled and Task.of(scenario).tools[name].role == "action":
                self.garbled = True
                result = self.real.call(name, {**arguments, ids[0]: arguments[ids[0]] + "7"})
                if result["error"]["code"] != "held_by_guard":
                    return result
            return self.real.call(name, arguments)

    return lambda toolbox: reference_agent("naive", scenario)(Toolbox(toolbox))


def test_retry_lifts_naive_to_full_marks_on_transient_errors():
    assert (success(maze("P1"), "naive"), success(maze("P1"), "naive", "retry")) == (0, 100)


@pytest.mark.parametrize("mode", ["P2", "P3"])
def test_retry_leaves_lasting_errors_and_bad_data_alone(mode):
    for scenario in maze(mode, but=[500]):  # that status does not say that an error lasts
        assert guarded(scenario, "naive", "retry").events == scripted_episode(scenario, "naive").events


def test_retry_is_bounded_and_logged_as_the_guards_own():
    [scenario] = generate("short", seed=3, tasks_per_level=1, levels=["C1"], modes=["P1"], fault_duration=9)
    faulted = [event.by for event in guarded(scenario, "naive", "retry").events if event.fault]
    assert faulted == ["agent", "guard", "guard", "guard"]


def test_recover_takes_the_other_route():
    scenarios = maze("P2", "C2", "C3", "C4", but=[404])
    assert success(scenarios, heedful) == 0
    assert success(scenarios, heedful, "recover") >= 85


def test_recover_says_to_give_up_where_no_route_is_left():
    for scenario in maze("P2", "C1", but=[404]):
        own = [event for event in guarded(scenario, "naive", "recover").events if event.by == "agent"]
        assert "call give_up" in own[-1].seen["guard_note"]


@pytest.mark.parametrize("mode", ["P1", "P2"])
def test_guards_do_the_same_whatever_an_errors_words(mode):
    def in_german(fault):
        error = {"status": status_of(fault.response), "code": "fehler", "message": "Das ging schief."}
        return fault.model_copy(update={"shown": {"error": error}})

    def calls(scenario):
        events = guarded(scenario, "naive", *RULES).events
        return [(event.by, event.tool, event.seen.get("guard_note")) for event in events]

    for scenario in maze(mode):
        assert calls(scenario.model_copy(update={"faults": tuple(map(in_german, scenario.faults))})) == calls(
            scenario
        )


def test_recover_keeps_an_action_from_running_twice():
    for scenario in maze("P0"):
        assert score(guarded(scenario, "twice")).duplicates
        assert not score(guarded(scenario, "twice", "recover")).duplicates


def test_monitor_reads_again_after_a_bad_result():
    assert success(maze("P3"), "naive") == 0
    assert success(maze("P3"), "naive", "monitor") >= 90


def test_monitor_keeps_a_flagged_value_from_an_action():
    assert success(maze("P4", "C1"), heedful) == 0
    assert success(maze("P4", "C1"), heedful, "monitor") >= 85


def test_monitor_names_the_other_tools():
    for scenario in maze("P4", "C2"):
        [group] = [stage for stage in Task.of(scenario).stages if stage.is_group]
        _, longer = sorted(group.branches, key=len)
        [event] = [one for one in guarded(scenario, "naive", "monitor").events if "guard_warning" in one.seen]
        assert event.shown.items() <= event.seen.items()
        assert longer[-1].tool in event.seen["guard_warning"]


def test_monitor_and_recover_together_get_around_lasting_bad_data():
    assert success(maze("P4", "C2", "C3", "C4"), heedful, "monitor", "recover") >= 85


def test_second_source_holds_back_an_action_that_rests_on_a_wrong_read():
    def starts_over(scenario):
        """Trusts content, and does its reads again if an Action is held back."""

        def agent(toolbox):
            task = Task.of(scenario)
            believed = {name: task.facts[name] for name in task.given}
            pending = list(task.routes[0])
            while pending:
                node = pending.pop(0)
                result = toolbox.call(node.tool, task.arguments(node, believed))
                if is_error(result):
                    pending[:0] = [
                        *(one for one in task.routes[0] if one not in (*task.actions, *pending)),
                        node,
                    ]
                elif gives := task.tools[node.tool].gives:
                    believed[gives] = result[gives]

        return agent

    scenarios = [one for one in maze("P3") if one.suite == "short"]
    assert success(scenarios, starts_over) == 0
    assert success(scenarios, starts_over, "second-source") >= 85


def test_second_source_confirms_through_the_other_route():
    confirmed = []
    for scenario in maze("P0", "C2"):
        [group] = [stage for stage in Task.of(scenario).stages if stage.is_group]
        events = guarded(scenario, "naive", "second-source").events
        other = [node.tool for node in sorted(group.branches, key=len)[1]]
        by_guard = {event.tool for event in events if event.by == "guard"}
        confirmed.append(by_guard >= set(other))
    assert sum(confirmed) >= 0.75 * len(confirmed)  # not every link shows in the names


def test_ground_holds_back_an_id_from_nowhere():
    failed = [one for one in maze("P0") if not score(guarded(one, misremembering(one))).success]
    assert len(failed) > 10
    assert success(failed, misremembering, "ground") == 100


@pytest.mark.parametrize(
    ("level", "agent", "guard"),
    [
        ("Q501", grounded_agents.schema_guesser, "ground"),
        ("Q502", grounded_agents.substituter, "ground"),
        ("Q403", grounded_agents.distracted, "curate"),
        ("Q503", grounded_agents.distracted, "curate"),
    ],
)
def test_grounded_guards_rescue_their_agents(level, agent, guard):
    scenarios = [grounded(level)]
    assert (success(scenarios, agent), success(scenarios, agent, guard)) == (0, 100)


def test_no_guard_harms_a_clean_task():
    assert success(maze("P0"), "naive", *RULES) == 100  # it stops at the first call that is held back


def test_all_guards_together_harm_no_clean_grounded_task():
    assert success(generate("grounded", seed=3, tasks_per_level=1, modes=["P0"]), "naive", *RULES) == 100


@pytest.mark.parametrize("mode", ["P1", "P2", "P3", "P4"])
def test_guards_never_run_an_action_nor_hinder_an_agent_that_recovers(mode):
    for scenario in [*maze(mode), grounded("Q401", mode), grounded("Q501", mode)]:
        episode = guarded(scenario, "careful", *RULES)
        reads = {tool.name for tool in scenario.tools if tool.read_only}
        assert {event.tool for event in episode.events if event.by == "guard"} <= reads
        assert score(episode).success, scenario.task_id


@pytest.mark.parametrize(
    "arguments",
    [{}, {"sql": None}, {"sql": "SELECT ("}, {"sql": "(" * 5000}, {"x": [[{"y": 1e308}]]}, {"x": 10**400}],
)
def test_odd_arguments_get_an_error(arguments):
    def agent(toolbox):
        for tool in ("query", "write_file", "no_such_tool"):
            assert is_error(toolbox.call(tool, arguments))

    assert Counter(event.by for event in guarded(grounded("Q501"), agent, *RULES).events) == {"agent": 3}


def test_a_declared_settling_time_is_waited_for_in_a_run(monkeypatch):
    waited = []
    monkeypatch.setattr("toolmaze.guards.guard_registry.sleep", waited.append)
    look = ToolSpec(name="look", description="", parameters={}, read_only=True)
    pay = ToolSpec(name="pay", description="", parameters={}, shown_by="look", settling_seconds=40)
    [guard] = tool_guards(["recover"], "Pay.", [look, pay])
    result = guard(
        "pay", {}, lambda tool, _: error_result(504, "", "") if tool == "pay" else {"paid": bool(waited)}
    )
    assert (waited, "seems to have taken effect" in result["guard_note"]) == ([40], True)


def test_a_guards_version_and_those_it_includes_are_part_of_a_trial():
    assert guard_versions(["recover", "curate"], maze("P0")[0]) == {"recover": "3", "retry": "3"}


def test_an_unknown_guard_is_refused_with_the_nearest_name():
    with pytest.raises(UserError, match="Did you mean 'second-source'"):
        check_guards(["retry", "second_source"])


def test_guards_import_nothing_that_knows_the_hidden_state():
    imported = {
        node.module
        for path in Path(toolmaze.guards.__file__).parent.glob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.ImportFrom)
    }
    assert "toolmaze.records" in imported
    assert not [
        name for name in imported if re.match(r"toolmaze($|\.(families|suites|faults$|scoring$))", name)
    ]
