"""With `--start fault`, everyone meets every fault, after the same history."""

import json
from itertools import groupby

import pytest

import toolmaze
from tests.support.loopback import Loopback
from tests.support.suites import suite
from toolmaze import Environment, UserError, score
from toolmaze.agents.play import environment_of
from toolmaze.environment import scripted_episode
from toolmaze.records import Trial


def tasks(name, **selection):
    scenarios = suite(name, tasks_per_level=2, **selection)
    return [list(task) for _, task in groupby(scenarios, lambda scenario: scenario.task_id)]


@pytest.mark.parametrize(
    "task",
    [
        *tasks("short"),
        *tasks("paper"),
        *tasks("short", suite_version=1),
        *tasks("grounded", levels=("Q501",))[:1],
    ],
)
def test_all_modes_hand_over_at_the_same_call(task):
    histories = []
    for scenario in task:
        with Environment(scenario, start="fault") as env:
            *before, last = env.events
            assert {event.by for event in env.events} == {"script"} and not env.done
            assert not any(event.fault for event in before)
            assert bool(last.fault) == (scenario.mode != "P0")
            assert json.loads(env.messages[-1]["content"]) == last.shown
            histories.append(env.messages[:-1])
    assert all(history == histories[0] for history in histories)


@pytest.mark.parametrize("agent", ["careful", "replan", "retry", "naive"])
def test_a_script_scores_as_it_does_from_the_beginning(agent):
    for scenario in suite("short", tasks_per_level=2):
        whole, late = (scripted_episode(scenario, agent, start=start) for start in ("beginning", "fault"))
        assert score(late) == score(whole)


def test_the_agent_has_all_its_steps():
    env = Environment(tasks("paper")[2][1], start="fault", limits={"max_steps": 2})
    while not env.done:
        env.call("nothing")
    assert [event.by for event in env.events].count("agent") == 2


def test_a_guard_meets_the_fault_of_the_lead_in():
    env = environment_of(Trial(scenario=tasks("short")[0][1], start="fault", guards=("retry",)))
    assert [(event.by, bool(event.fault)) for event in env.events[-2:]] == [
        ("script", True),
        ("guard", False),
    ]
    assert "error" not in json.loads(env.messages[-1]["content"])


def test_a_users_agent_is_shown_the_history_and_is_a_condition_of_its_own(tmp_path):
    def agent(toolbox):
        toolbox.call("give_up", {"reason": json.dumps([toolbox.request, len(toolbox.messages)])})

    scenarios = tasks("short")[0][1:2]
    toolmaze.run(scenarios, agent=agent, out=tmp_path)
    run = toolmaze.run(scenarios, agent=agent, start="fault", out=tmp_path)
    results = run.results()
    (late,) = results.query("start == 'fault'").itertuples()
    request, messages = json.loads(run.episodes[late.Index].answer)
    assert (
        request.startswith(scenarios[0].request) and scenarios[0].faults[0].kind in request and messages >= 4
    )
    assert (late.hits, late.tool_calls, late.first_move) == (1, 0, "give_up")
    assert results["condition"].nunique() == 2


@pytest.mark.parametrize("wire", ["openai", "anthropic"])
def test_a_model_takes_over_with_the_history(wire, tmp_path, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up")
    with Loopback(lambda _: "Done.") as server:
        run = toolmaze.run(
            tasks("short")[0], model=server.model(wire), start="fault", preflight=False, out=tmp_path
        )
    assert len(server.requests) == 4  # P3 and P4 begin alike
    assert sum("error" in asked.results[-1] for asked in server.requests) == 2
    assert run.results()["hits"].tolist() == [0, 1, 1, 1, 1]


def test_version_1_with_a_knob_says_that_it_cannot(tmp_path):
    with pytest.raises(UserError, match="cannot start at the fault"):
        toolmaze.run(
            tasks("short", suite_version=1, distractors=1)[0],
            agent="naive",
            start="fault",
            out=tmp_path / "run",
        )
    assert not (tmp_path / "run").exists()
