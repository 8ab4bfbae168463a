"""Recorded runs stand beside the user's, and the sentences say what the numbers do."""

import io
import json
import shutil

import pandas as pd
import pytest

from tests.support.released import SAMPLES
from tests.support.report_runs import acting
from tests.support.stored import stored
from toolmaze import UserError, analysis, generate
from toolmaze.report import findings, study
from toolmaze.report.study import Study
from toolmaze.store import pack

SCENARIOS = generate("short", tasks_per_level=3)


def began(folder, when):
    manifest = folder / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"created": when}))
    return folder


@pytest.fixture(autouse=True)
def shipped(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(study, "RECORDED", tmp_path / "shipped")


@pytest.fixture
def original(tmp_path):
    """The run that was shipped as `ladder`. `guards` began as a copy of it."""
    folder = began(stored(tmp_path / "original", acting("naive", "m", SCENARIOS[:5])), "2020-01-01")
    pack(folder, study.RECORDED / "ladder")
    shutil.copytree(folder, tmp_path / "guarded")
    stored(tmp_path / "guarded", acting("naive", "m", SCENARIOS[:5], guards=("retry",)))
    pack(tmp_path / "guarded", study.RECORDED / "guards")
    return folder


def labels(*runs, with_recorded=True):
    opened = Study(runs, with_recorded)
    return [source.label for source in (opened.main, *opened.recorded.values())]


def test_a_users_run_of_the_same_trials_is_kept_apart(original, tmp_path):
    own = stored(tmp_path / "own", acting("careful", "m", SCENARIOS[:5]))
    opened = Study([own])
    assert labels(own) == ["This run", "Recorded run: ladder", "Recorded run: guards"]
    assert [source.results["success"].sum() for source in (opened.main, opened.recorded["ladder"])] == [5, 1]
    assert len(Study([own, original]).main.results) == 5


def test_a_recorded_run_is_marked_and_shown_once_however_it_is_named(original):
    for runs in ([study.RECORDED / "ladder"], [original], [original, "shipped/ladder"], []):
        assert labels(*runs) == ["Recorded run: ladder", "Recorded run: guards"]


def test_without_with_recorded_only_the_runs_that_were_named_are_there(original, tmp_path):
    own = stored(tmp_path / "own", acting("careful", "m", SCENARIOS[:5]))
    assert labels(own, with_recorded=False) == ["This run"]
    assert list(Study([own, "shipped/guards"], False).recorded) == ["guards"]
    both = Study(["shipped/ladder", "shipped/guards"], False)
    assert (both.main.label, len(both.main.results)) == ("Recorded run: ladder, guards", 10)
    assert both.ladder_points().empty


def test_the_ready_made_points_are_those_of_the_recorded_ladder():
    computed = pd.read_csv(io.StringIO(study.ladder_table().to_csv(index=False)))
    mend = "Run `python -m toolmaze.report.study`."
    pd.testing.assert_frame_equal(pd.read_csv(study.LADDER_POINTS), computed, obj=mend)


def test_a_copy_that_the_user_has_added_to_is_theirs_and_not_counted_twice(original):
    stored(original, acting("careful", "other", SCENARIOS[:5]))
    assert labels(original) == ["This run"]


def test_a_run_that_has_grown_is_read_again(tmp_path):
    stored(tmp_path / "run", acting("naive", "m", SCENARIOS[:2]))
    assert len(Study("run").main.results) == 2
    stored(tmp_path / "run", acting("naive", "m", SCENARIOS[:5]))
    assert len(Study("run").main.results) == 5


def test_with_no_run_at_all_the_message_says_how_to_get_one():
    with pytest.raises(UserError, match="toolmaze sweep"):
        Study()


def source_of(tmp_path, *episodes):
    return Study(stored(tmp_path / "run", [episode for some in episodes for episode in some])).main


def said(sentences):
    return " ".join(sentences)


def test_sentences_about_one_model(tmp_path):
    source = source_of(tmp_path, acting("replan", "m", SCENARIOS))
    assert said(findings.success(source)).startswith(
        "m succeeds in 100% (76 to 100, n=12) of clean episodes and 50% "
    )
    assert "recovers from 50% " in said(findings.recovery(source))


def test_sentences_about_several_models_name_the_right_direction(tmp_path):
    source = source_of(
        tmp_path,
        acting("idle", "a", SCENARIOS),
        acting("careful", "b", SCENARIOS),
        acting("careful", "c", SCENARIOS),
    )
    assert "b does best over all modes, level with c" in said(findings.success(source))
    assert "by the composite" not in said(findings.success(source))  # `a` has none
    assert "The lowest is a, with 0%" in said(findings.success(source))
    assert "Recovery is undefined for a, which never reached a fault." in said(findings.recovery(source))
    compared = said(findings.differences(analysis.compare(source.results), "Models"))
    assert "Of 3 comparisons of models, 2 show a clear difference." in compared
    assert "the success of a is -100 points" in compared


def test_a_small_gain_is_not_called_one(tmp_path):
    few = SCENARIOS[:10]
    source = source_of(tmp_path, acting("naive", "m", few), acting("naive", "m", few, guards=("retry",)))
    sentence = said(findings.guards(analysis.guard_effects(source.results, modes=["P0", "faulted"])))
    assert "m with retry. Success under faults goes from 0% to 25%" in sentence
    assert "too little evidence" in sentence
    assert "On clean tasks the change is +0 points" in sentence


def test_sentences_about_stored_models_agree_with_the_leaderboard_and_hedge():
    ladder = study.Source([SAMPLES / "runs/ladder"], "ladder")
    best = findings.who(analysis.leaderboard(ladder.summary).iloc[0])
    first = next(findings.success(ladder))
    assert f"{best} does best over all modes, by the composite" in first
    assert "its interval overlaps" in first
    assert "its interval overlaps" in next(findings.recovery(ladder))
    results = analysis.load(SAMPLES / "runs/guards").results().query("player == 'model'")
    effects = analysis.guard_effects(results, modes=["P0", "faulted"])
    assert "-875 tokens (-2,460 to +710, so it could go either way)" in said(findings.guards(effects))
