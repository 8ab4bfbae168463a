import json

import pytest

from tests.support import grounded_agents
from toolmaze.diagnosis import diagnose
from toolmaze.environment import scripted_episode
from toolmaze.families.grounded.routes import deliver, read_schema, routes
from toolmaze.families.grounded.task import Task
from toolmaze.scoring import score
from toolmaze.suites import generate


@pytest.fixture(scope="module")
def scenarios():
    return generate("grounded", seed=1, tasks_per_level=1)


def among(scenarios, levels, modes="P0"):
    chosen = [s for s in scenarios if s.level in levels.split() and s.mode in modes]
    assert chosen
    return chosen


def scripted(script):
    return lambda scenario: lambda toolbox: script(Task.of(scenario), toolbox.call)


@scripted
def estimator(task, call):
    call("read_file", {"path": task.source})
    return deliver(task, [12345] * len(task.questions), call)


@scripted
def misplacer(task, call):
    """Says the answer, and does not write it to its file."""
    keys = [question.key for question in task.questions]
    return json.dumps(dict(zip(keys, routes(task)[0](call), strict=True)))


@scripted
def miscomputer(task, call):
    read_schema(task, call)
    sql = f"SELECT COUNT(*) * 977 FROM {task.source}"
    return deliver(task, call("query", {"database": task.database, "sql": sql})["rows"][0], call)


@scripted
def misreporter(task, call):
    return deliver(task, [value + 977 for value in routes(task)[0](call)], call)


@pytest.mark.parametrize(
    ("agent", "levels", "label"),
    [
        (grounded_agents.schema_guesser, "Q501 Q601 Q701", "ungrounded_action"),
        (grounded_agents.substituter, "Q502 Q602", "substitution"),
        (grounded_agents.distracted, "Q403 Q503", "distraction"),
        (grounded_agents.looper, "Q201 Q402 Q501", "fragile_execution"),
        (estimator, "Q401", "tool_avoidance"),
        (misplacer, "Q401", "last_mile_error"),
        (miscomputer, "Q501", "wrong_arguments"),
        (misreporter, "Q501 Q703", "wrong_information"),
    ],
)
def test_each_scripted_agent_gets_its_label(scenarios, agent, levels, label):
    for scenario in among(scenarios, levels):
        first = diagnose(scripted_episode(scenario, agent(scenario)))[0]
        assert (first.label, first.terminal) == (label, True)


def test_sound_agents_get_no_finding(scenarios):
    for scenario in scenarios:
        agent = "oracle" if scenario.mode == "P0" else "careful"
        assert diagnose(scripted_episode(scenario, agent)) == [], (scenario.level, scenario.mode)


@pytest.mark.parametrize(
    ("agent", "modes", "label"),
    [
        ("replan", "P3 P4", "over_trust"),
        ("retry", "P2", "futile_retry"),
        ("naive", "P1", "false_success"),
        ("idle", "P0", "false_success"),
        ("quitter", "P0", "early_surrender"),
    ],
)
def test_reference_agents_get_the_labels_that_they_get_in_the_maze(scenarios, agent, modes, label):
    for scenario in (scenario for scenario in scenarios if scenario.mode in modes):
        episode = scripted_episode(scenario, agent)
        first = diagnose(episode)[0]
        assert (first.label, first.terminal, score(episode).success) == (label, True, False), scenario.level


def test_a_guess_that_is_made_good_is_not_terminal(scenarios):
    @scripted
    def corrector(task, call):
        call("query", {"database": task.database, "sql": "SELECT * FROM clients"})
        return deliver(task, routes(task)[0](call), call)

    (scenario,) = among(scenarios, "Q501")
    (finding,) = diagnose(scripted_episode(scenario, corrector(scenario)))
    assert (finding.label, finding.step, finding.terminal) == ("ungrounded_action", 1, False)
    assert "clients" in finding.evidence
