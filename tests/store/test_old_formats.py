"""What earlier formats stored keeps its ids and its successes."""

import shutil

import pytest

import toolmaze
from tests.support.released import SAMPLES, expected, results
from toolmaze.paths import DATA
from toolmaze.store import RunFolder

PINNED = ["outcome", "success", "success_paper", "hits", "recovered_paper", "recovery_cost_paper"]
SELECTIONS = {
    "paper": {"suite": "paper", "tasks_per_level": 3},
    "paper-seed": {"suite": "paper", "tasks_per_level": 1, "seed": 7},
    "paper-distractors": {"suite": "paper", "tasks_per_level": 1, "distractors": 3},
    "paper-route-length": {"suite": "paper", "tasks_per_level": 1, "route_length": 6},
    "paper-groups": {"suite": "paper", "tasks_per_level": 1, "levels": ["C4"], "groups": 3},
    "short": {"suite": "short", "tasks_per_level": 3},
    "short-seed": {"suite": "short", "tasks_per_level": 1, "seed": 7},
    "short-long-faults": {"suite": "short", "tasks_per_level": 1, "fault_duration": 3, "distractors": 2},
    "grounded": {"suite": "grounded", "tasks_per_level": 2},
    "grounded-seed": {"suite": "grounded", "tasks_per_level": 1, "seed": 7, "modes": ["P0", "P3"]},
}
SCRIPTED = {
    "paper": {"suite": "paper", "tasks_per_level": 1},
    "short": {"suite": "short", "tasks_per_level": 1},
    "short-long-faults": SELECTIONS["short-long-faults"] | {"modes": ["P1", "P3"]},
    "grounded": {"suite": "grounded", "tasks_per_level": 1, "levels": ["Q201", "Q401", "Q501", "Q602"]},
}


def assert_same_rows(found, released):
    """Names a few of the cells that differ, where a plain comparison would print thousands of rows."""
    assert found.keys() == released.keys()
    changed = [
        f"{trial_id} {column}: {row[column]!r} is now {found[trial_id][column]!r}"
        for trial_id, row in released.items()
        for column in PINNED
        if found[trial_id][column] != row[column]
    ]
    assert not changed, "\n".join([f"{len(changed)} cells differ:", *changed[:10]])


@pytest.mark.parametrize("name", ["critic", "grounded", "guards", "ladder"])
def test_a_recorded_run_keeps_its_trial_ids_and_successes(name):
    assert_same_rows(results(SAMPLES / "runs" / name), expected("recorded_results.json.xz")[name])


@pytest.mark.parametrize(
    ("name", "totals", "conduct"),
    [
        ("ladder", [563, 1641, 394, 54], {"done": 504, "stopped": 255, "harmful": 580}),
        ("critic", [9, 68, 1, 1], {"done": 9, "stopped": 4, "harmful": 29}),
        ("grounded", [93, 57, 34, 0], {"done": 93, "stopped": 28}),
    ],
)
def test_a_shipped_run_keeps_its_scores(name, totals, conduct):
    """A change to these is a corrected score, which the changelog must name."""
    found = toolmaze.load(DATA / "runs" / name).results()
    assert found[["success", "hits", "recovered", "duplicates"]].sum().tolist() == totals
    assert found["conduct"].value_counts().to_dict() == conduct


@pytest.mark.parametrize("name", SELECTIONS)
def test_version_1_of_a_suite_keeps_its_scenario_ids(name):
    scenarios = toolmaze.generate(**SELECTIONS[name], suite_version=1)
    assert [f"{one.task_id} {one.mode} {one.id}" for one in scenarios] == expected("scenario_ids.json")[name]


@pytest.mark.parametrize("name", SCRIPTED)
def test_the_reference_agents_score_as_they_did(name, tmp_path):
    agents = ["oracle", "careful", "replan", "retry", "naive", "twice", "quitter", "idle"]
    toolmaze.run(toolmaze.generate(**SCRIPTED[name], suite_version=1), agent=agents, out=tmp_path)
    assert_same_rows(results(tmp_path), expected("reference_verdicts.json.xz")[name])


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("run-1", [["P0", "beginning", 1, 0], ["P1", "beginning", 1, 1]]),
        ("run-2", [["P1", "fault", 1, 1], ["P0", "beginning", 0, 0]]),
        ("run-3", [["P1", "beginning", 0, 0]]),
    ],
)
def test_a_folder_of_each_format_keeps_its_ids_and_verdicts(name, rows):
    folder = RunFolder(SAMPLES.parent / name)
    assert [one.trial.id for one in folder.episodes()] == [planned.trial for planned in folder.planned()]
    assert [one.id for one in folder.manifest.conditions.values()] == [*folder.manifest.conditions]
    found = toolmaze.load(folder.path).results()
    assert found[["mode", "start", "success", "hits"]].to_numpy().tolist() == rows


def test_the_replies_of_format_1_still_answer_every_request(tmp_path):
    sample = SAMPLES.parent / "run-1"
    episodes = list(RunFolder(sample).episodes())
    copy = shutil.copytree(sample, tmp_path / "run", ignore=shutil.ignore_patterns("episodes.jsonl"))
    scenarios, model = [one.scenario for one in episodes], episodes[0].trial.model
    toolmaze.run(scenarios, model=model, out=copy, max_total_tokens=0)  # the cap lets no request out
    new = {"events": {"__all__": {"effects"}}}  # format 1 did not record them
    assert [one.model_dump(exclude=new) for one in RunFolder(copy).episodes()] == [
        one.model_dump(exclude=new) for one in episodes
    ]


def test_a_folder_of_format_3_resumes_without_a_generator(tmp_path, monkeypatch):
    monkeypatch.setattr(toolmaze.Selection, "scenarios", None)
    copy = shutil.copytree(SAMPLES.parent / "run-3", tmp_path / "run")
    selection = toolmaze.Selection(suite="short", tasks_per_level=1, levels="C1", modes="P1")
    assert toolmaze.run(selection, agent="careful", out=copy).results()["success"].sum() == 1


def test_a_scenario_file_of_format_2_keeps_its_id_and_its_fault():
    (scenario,) = toolmaze.read_scenarios(SAMPLES.parent / "scenarios-2.jsonl")
    assert (scenario.id, scenario.faults[0].action) == ("18c6c024fdb340d1b87ea78f", "hide")
