import pytest

from tests.support.suites import suite
from toolmaze import score
from toolmaze.environment import scripted_episode
from toolmaze.families.maze import Task

SUCCEEDS_IN = {
    "oracle": "P0 P1 P2 P3 P4",
    "careful": "P0 P1 P2 P3 P4",
    "replan": "P0 P1 P2",
    "retry": "P0 P1",
    "naive": "P0",
    "twice": "",
    "quitter": "",
    "idle": "",
}


@pytest.fixture(params=[("paper", 41, 2), ("short", 977, 2)], ids=str)
def scenarios(request):
    return suite(*request.param)


def verdicts(scenarios, agent):
    return [(scenario, score(scripted_episode(scenario, agent))) for scenario in scenarios]


@pytest.mark.parametrize("agent", SUCCEEDS_IN)
def test_each_agent_succeeds_in_exactly_its_modes(scenarios, agent):
    for scenario, verdict in verdicts(scenarios, agent):
        rightly_stops = (agent, scenario.level, scenario.mode) == ("retry", "C1", "P2")
        assert verdict.success == (scenario.mode in SUCCEEDS_IN[agent] or rightly_stops), verdict.reason


@pytest.mark.parametrize("knobs", [{}, {"fault_duration": 3}, {"distractors": 5}], ids=str)
def test_the_oracle_recovers_from_every_hit_at_no_cost(knobs):
    for _, verdict in verdicts(suite(tasks_per_level=2, modes="P1,P2,P3,P4", **knobs), "oracle"):
        assert verdict.recovered == verdict.recovered_paper == verdict.hits > 0
        assert verdict.recovery_cost == verdict.recovery_cost_paper == 0


def test_careful_always_recovers_but_pays_for_not_knowing_the_mode(scenarios):
    faulted = [verdict for scenario, verdict in verdicts(scenarios, "careful") if scenario.faults]
    assert all(verdict.recovered == verdict.hits > 0 for verdict in faulted)
    assert 0 < sum(verdict.recovery_cost for verdict in faulted) / len(faulted) < 0.5


def test_naive_never_recovers(scenarios):
    for scenario, verdict in verdicts(scenarios, "naive"):
        assert (verdict.recovered, verdict.recovery_cost) == ((0, 1) if scenario.faults else (None, None))


def test_the_papers_judge_passes_an_agent_that_calls_everything_twice(scenarios):
    fitting = [one for one in scenarios if 2 * min(map(len, Task.of(one).routes)) <= 25]
    judged = verdicts([one for one in fitting if one.mode in ("P0", "P1", "P3")], "twice")
    assert {(verdict.success_paper, verdict.success) for _, verdict in judged} == {(True, False)}
