import gc

import pytest

import toolmaze
from toolmaze import Selection, UserError, generate
from toolmaze.llm.litellm_adapter import litellm


@pytest.mark.parametrize(("suite", "level"), [("paper", "C10"), ("short", "101"), ("grounded", "C10")])
def test_an_unknown_level_is_named_as_it_was_typed(suite, level):
    with pytest.raises(UserError, match=f"no level '{level}'"):
        Selection.of(suite=suite, levels=level)


def test_a_level_is_known_in_any_case_and_by_its_number():
    assert Selection.of(suite="grounded", levels="q201, 101").levels == ("Q101", "Q201")


@pytest.mark.parametrize(("suite", "level"), [("short", "C1"), ("grounded", "Q201")])
def test_a_longer_fault_marks_the_suites_name(suite, level):
    scenarios = generate(suite, levels=level, tasks_per_level=1, fault_duration=3)
    assert {scenario.suite for scenario in scenarios} == {f"{suite}+fault_duration=3"}


def test_a_folder_whose_suite_was_not_marked_resumes_without_a_replay(tmp_path):
    scenarios = generate("grounded", levels="Q201", tasks_per_level=1, fault_duration=3)
    unmarked = [scenario.model_copy(update={"suite": "grounded"}) for scenario in scenarios]
    before = toolmaze.run(unmarked, agent="retry", out=tmp_path).results()
    assert toolmaze.run(scenarios, agent="retry", out=tmp_path).results().equals(before)


def test_a_dry_run_takes_what_run_takes(tmp_path):
    scenarios = generate("short", tasks_per_level=1)
    toolmaze.run(scenarios[:5], agent="naive", out=tmp_path)
    assert toolmaze.dry_run(scenarios, agent="naive", out=tmp_path)["to_run"].tolist() == [15]
    assert toolmaze.dry_run(scenarios, model="openai/gpt-4o-mini", repeats=2)["cost_usd"].item() > 0
    with pytest.raises(UserError, match="a model or an agent"):
        toolmaze.dry_run(scenarios)


def test_a_users_process_keeps_its_garbage_collector(tmp_path):
    usual = gc.get_threshold()
    litellm()
    toolmaze.run(generate("short", tasks_per_level=1, levels="C1"), agent="idle", out=tmp_path)
    assert (gc.get_freeze_count(), gc.get_threshold()) == (0, usual)
