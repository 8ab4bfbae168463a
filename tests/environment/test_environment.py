"""The environment as its users drive it, on a small world of their own."""

import asyncio
import json
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import toolmaze
from tests.support.suites import scenario
from toolmaze import Environment, Scenario, Unfinished, UserError, score
from toolmaze.environment import WorldError, scripted_episode
from toolmaze.family import Family, Suite, World
from toolmaze.records import Effect, Episode, Fault, Limits, ToolSpec, Verdict, error_result, is_error
from toolmaze.registry import register

TIMEOUT = error_result(504, "timeout", "No answer.")
SCHEMA = {
    "type": "object",
    "properties": {
        "size": {"type": "string", "enum": ["S", "L"]},
        "ids": {"type": "array", "items": {"type": "integer"}},
    },
}
TOOLS = (
    ToolSpec(name="add", description="", parameters=SCHEMA),
    ToolSpec(name="count", description="", parameters={}, read_only=True),
)


class Counter(World):
    closed = 0

    def __init__(self, breaks):
        self.added, self.breaks, self.now = [], breaks, 0
        self.may_break("open")

    def may_break(self, place):
        if place == self.breaks:
            raise KeyError(f"a defect in {place}")

    async def call(self, tool, arguments):
        await asyncio.sleep(0)
        self.may_break("call")
        self.now += 10
        if tool == "add":
            self.added.append(Effect(kind="added", values=arguments))
        return {"count": len(self.added), "error": None}

    def clock(self):
        return self.now

    def effects(self):
        return self.added

    async def close(self):
        Counter.closed += 1
        self.may_break("close")


class Counting(Family):
    name = "counting"
    suites = (Suite("counting", ("L1",), 1),)

    async def open_world(self, scenario):
        return Counter(scenario.hidden.get("breaks"))

    def judge(self, episode):
        if episode.scenario.hidden.get("breaks") == "judge":
            raise KeyError("a defect in judge")
        return Verdict(success=len(episode.effects) == 1, reason="")


def task(*faults, mode="P1", **hidden):
    register(Counting)
    names = {"family": "counting", "suite": "counting", "suite_version": 1, "seed": 0, "level": "L1"}
    return Scenario(
        **names, task_id="t", mode=mode, request="Add.", tools=TOOLS, faults=faults, hidden=hidden
    )


def fault(node="add", action="block", permanent=False, group="g", shown=TIMEOUT, **more):
    return Fault(group=group, node=node, kind="k", action=action, permanent=permanent, shown=shown, **more)


def test_it_is_stepped_from_request_to_verdict():
    clean = scenario("C1", "P0")
    env = Environment(clean)
    assert (env.request, env.tools[-1].name) == (clean.request, "give_up")
    for event in scripted_episode(clean, "oracle").events:
        assert not env.done
        assert env.call(event.tool, event.arguments) == event.shown
    episode = env.finish("Done.")
    assert env.done and score(episode).success
    assert env.finish("Again.") is episode


def test_it_is_done_once_no_step_is_left():
    env = Environment(task(), limits=Limits(max_steps=2))
    while not env.done:
        env.call("count")
    assert len(env.finish().events) == 2


@pytest.mark.parametrize("mode", ["P0", "P1", "P2", "P3", "P4"])
def test_faults_act_as_they_say_whatever_the_mode_and_are_stored_so(mode):
    wrong = fault("count", "change", True, "other", {"count": -1})
    made = task(fault(action="hide"), fault(group="later", skip=2), wrong, mode=mode)
    assert Scenario.model_validate_json(made.model_dump_json(exclude_defaults=True)) == made
    env = Environment(made)
    assert [is_error(env.call("add")) for _ in range(4)] == [True, False, True, False]
    assert [env.call("count") for _ in range(2)] == [{"count": -1}] * 2
    episode = env.finish()
    assert [(event.ran, len(event.effects)) for event in episode.events[:3]] == [
        (True, 1),
        (True, 1),
        (False, 0),
    ]
    assert Episode.model_validate_json(episode.model_dump_json(exclude_defaults=True)) == episode


def test_a_fault_can_pass_with_the_worlds_time():
    env = Environment(task(fault(seconds=15)))
    calls = ["add", "add", "count", "add", "count", "add"]
    assert [is_error(env.call(tool)) for tool in calls] == [True, True, False, True, False, False]


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.sampled_from(["block", "hide"]), st.integers(0, 3), st.integers(1, 3), st.booleans())
def test_the_events_effects_add_up_to_the_episodes(action, skip, duration, permanent):
    env = Environment(task(fault("add", action, permanent, skip=skip, duration=duration)))
    failed = [number for number in range(8) if is_error(env.call("add"))]
    assert failed == list(range(skip, 8 if permanent else skip + duration))
    episode = env.finish()
    assert [effect for event in episode.events for effect in event.effects] == list(episode.effects)
    assert len(episode.effects) == 8 - len(failed) * (action == "block")


@pytest.mark.parametrize(("agent", "success"), [("naive", True), ("retry", False)])
def test_the_maze_judges_an_action_that_ran_behind_an_error(agent, success):
    clean = scenario("C1", "P0")
    action = scripted_episode(clean, "oracle").events[-1].tool
    episode = scripted_episode(clean.model_copy(update={"faults": (fault(action, "hide"),)}), agent)
    assert score(episode).success == success
    assert any(finding.terminal for finding in toolmaze.diagnose(episode)) != success


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [({"size": "M"}, "size: 'M' is not one of"), ({"ids": [1, "x"]}, "ids[1] must be of type integer")],
)
def test_arguments_are_held_to_the_whole_schema(arguments, problem):
    env = Environment(task())
    assert problem in env.call("add", arguments)["error"]["message"]
    env.call("add", {"size": "S", "ids": ["12345678901234567891", 2.0]})
    assert [effect.values["ids"] for effect in env.finish().effects] == [[12345678901234567891, 2]]


def test_a_null_error_is_no_error():
    assert not is_error(Environment(task()).call("count"))


def swallowing(toolbox):
    try:
        toolbox.call("add")
    except Exception:
        return "It went well."


@pytest.mark.parametrize("place", ["open", "call", "judge", "close"])
def test_a_defect_of_the_task_is_unscored_and_loud(place, tmp_path, capsys):
    closed = Counter.closed
    with pytest.raises(Unfinished, match=f"own code failed.*a defect in {place}"):
        toolmaze.run([task(breaks=place)], agent=swallowing, out=tmp_path)
    assert "Traceback" in capsys.readouterr().err
    assert Counter.closed - closed == (place != "open")
    results = toolmaze.load(tmp_path).results()
    assert results["outcome"].tolist() == ["world_error"] and results["success"].isna().all()


def test_whoever_steps_a_broken_world_gets_the_exception():
    with pytest.raises(WorldError, match="a defect in call"):
        Environment(task(breaks="call")).call("add")


def test_a_list_of_scenarios_is_refused_in_words():
    with pytest.raises(UserError, match="one scenario"):
        Environment([task()])


def test_reading_a_run_loads_no_guard_and_no_model_client():
    program = (
        "import json, sys, toolmaze; toolmaze.load('tests/samples/run-1').summary(); "
        "print(json.dumps(list(sys.modules)))"
    )
    loaded = json.loads(subprocess.check_output([sys.executable, "-c", program]))
    assert "toolmaze.analysis" in loaded
    assert not {"toolmaze.guards", "toolmaze.llm", "toolmaze.diagnosis", "litellm"} & set(loaded)
