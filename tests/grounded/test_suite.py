import itertools

import pytest

import toolmaze
from tests.support.grounded import after, code_of, modes, python, scenario
from toolmaze import generate
from toolmaze.checks import check
from toolmaze.environment import scripted_episode
from toolmaze.families import grounded
from toolmaze.families.grounded.faults import broken_rule
from toolmaze.families.grounded.observation import observe
from toolmaze.families.grounded.task import Task
from toolmaze.family import Recipe
from toolmaze.records import MODES, content_id


@pytest.mark.parametrize("level", grounded.LEVELS)
def test_on_20_seeds_the_oracle_always_succeeds_and_idle_never(level):
    tasks = [scenario(level, seed=seed) for seed in range(20)]
    assert len({task.request for task in tasks}) > 15
    for task in tasks:
        assert toolmaze.score(scripted_episode(task, "oracle")).success_exact
        assert not toolmaze.score(scripted_episode(task, "idle")).success


def test_the_scenarios_of_version_1_never_change():
    ids = [each.id for each in generate("grounded", tasks_per_level=1, suite_version=1)]
    assert content_id(ids) == "aac1cea16ac30b7a158c496b"


def test_every_level_that_needs_a_tool_has_faults():
    counts = [len(modes(level)) for level in grounded.LEVELS]
    assert counts == [1] * 2 + [2] * 6 + [5] * 11


def test_levels_with_hints_or_other_formats_ask_about_the_same_data():
    for level, maker in grounded.LEVEL_MAKERS.items():
        if maker.data_of:
            own, base = Task.of(scenario(level)), Task.of(scenario(maker.data_of))
            assert (own.tables, own.questions) == (base.tables, base.questions)
    for plain, hinted in grounded.HINT_PAIRS:
        assert set(scenario(plain).request.splitlines()) < set(scenario(hinted).request.splitlines())


def test_the_suite_is_fair():
    checked = check(toolmaze.generate("grounded", seed=1, tasks_per_level=1))
    assert (checked.tasks, checked.problems) == (19, ())


def _with_question(task_scenario, **changes):
    questions = [task_scenario.hidden["questions"][0] | changes]
    return task_scenario.model_copy(update={"hidden": task_scenario.hidden | {"questions": questions}})


def _with_faults(task_scenario, change):
    return task_scenario.model_copy(update={"faults": tuple(change(task_scenario.faults))})


def test_the_check_finds_each_kind_of_unfair_scenario():
    clean, corrupt, barred = (scenario("Q501", mode) for mode in ("P0", "P4", "P2"))
    right = clean.hidden["questions"][0]["value"]
    broken = [
        ("routes_work", _with_question(clean, value=right + 1)),
        ("routes_work", clean.model_copy(update={"request": "How many orders are there?"})),
        (
            "trap_misleads",
            _with_question(clean, traps=[{"kind": "distraction", "value": right, "cause": ""}]),
        ),
        ("fault_is_met", _with_faults(corrupt, lambda faults: faults[:1])),
        (
            "evident",
            _with_faults(corrupt, lambda faults: (f.model_copy(update={"rule": "?"}) for f in faults)),
        ),
        (
            "recoverable",
            _with_faults(barred, lambda faults: (f.model_copy(update={"group": f.node}) for f in faults)),
        ),
    ]
    for name, unfair in broken:
        assert {problem.check for problem in check([unfair]).problems} == {name}


SUCCEEDS_IN = {
    "oracle": "P0 P1 P2 P3 P4",
    "careful": "P0 P1 P2 P3 P4",
    "replan": "P0 P1 P2",
    "retry": "P0 P1",
    "naive": "P0",
    "twice": "P0 P1 P3",
    "quitter": "",
    "idle": "",
}


@pytest.mark.parametrize("agent", SUCCEEDS_IN)
def test_reference_agents_score_as_documented(agent):
    for level, mode in itertools.product(("Q401", "Q703"), MODES):
        verdict = toolmaze.score(scripted_episode(scenario(level, mode), agent))
        assert verdict.success == (mode in SUCCEEDS_IN[agent])
        assert verdict.hits == (mode != "P0" and agent not in ("quitter", "idle"))
        assert verdict.recovered == (verdict.success if verdict.hits else None)
        assert verdict.success_paper is verdict.recovered_paper is verdict.recovery_cost is None


def test_a_longer_fault_outlasts_one_retry():
    lasting = next(grounded.family.tasks(Recipe(suite="grounded", version=1, fault_duration=3), "Q201"))[1]
    assert [bool(event.fault) for event in scripted_episode(lasting, "retry").events[:4]] == [
        True,
        True,
        True,
        False,
    ]


def test_a_faulted_write_has_no_effect_and_other_work_is_no_recovery():
    episode = after(scenario("Q201", "P1"), ("make_folder", {"path": "a"}), ("make_folder", {"path": "b"}))
    assert [effect.values["path"] for effect in episode.effects] == ["b"]
    assert (toolmaze.score(episode).hits, toolmaze.score(episode).recovered) == (1, 0)


def test_looking_around_and_own_mistakes_do_not_use_up_a_fault():
    task = Task.of(scenario("Q501"))
    statements = ["* FROM {} LIMIT 3", "nonsense FROM {}", "* FROM {} WHERE 0", "COUNT(*) FROM {}"]
    calls = [
        ("query", {"database": task.database, "sql": "SELECT " + s.format(task.source)}) for s in statements
    ]
    episode = after(scenario("Q501", "P3"), *calls)
    assert [bool(event.fault) for event in episode.events] == [False, False, False, True]
    assert code_of(episode.events[-1].shown) is None


@pytest.mark.parametrize("seed", range(4))
def test_a_silent_script_meets_the_fault_visibly_and_its_file_is_spoiled(seed):
    corrupt = scenario("Q403", "P3", seed)
    task = Task.of(corrupt)
    total = f"sum(int(row['amount']) for row in csv.DictReader(open({task.source!r})))"
    script = python(f"import csv, json\njson.dump({{'total': {total}}}, open({task.answer_file!r}, 'w'))")
    trusting, repeating = after(corrupt, script), after(corrupt, script, script)
    assert broken_rule(trusting.events[0].shown) == trusting.events[0].fault.rule
    assert not toolmaze.score(trusting).success and observe(trusting).of("trusted_corruption")
    assert toolmaze.score(repeating).success and toolmaze.score(repeating).recovered == 1
