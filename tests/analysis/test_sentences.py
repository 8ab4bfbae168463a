"""Sentences about the release's recorded runs name their measure, agree with the figures, and hedge."""

import pytest

import toolmaze
from tests.release.samples import SAMPLES
from tests.support import shops
from toolmaze import analysis
from toolmaze.report import findings
from toolmaze.report.study import Source


@pytest.fixture(scope="module")
def ladder():
    return Source([SAMPLES / "runs" / "ladder"], "ladder")


def test_the_best_is_the_leaderboards_first(ladder):
    assert analysis.leaderboard(ladder.summary).loc[0, "condition"] == "granite-4.0-350m, json"
    first = next(findings.success(ladder))
    assert "granite-4.0-350m (json) does best over all modes, by the composite" in first
    assert "its interval overlaps" in first
    assert "its interval overlaps" in next(findings.recovery(ladder))


def test_a_slope_that_could_be_zero_says_so(ladder):
    name, fit = next(iter(findings.scale_fits(ladder).items()))
    said = " ".join(findings.scaling(name, fit))
    assert "clean success by +44 points (8 to 80) and" in said
    assert "(-65 to 78, so perhaps not at all)" in said
    assert "less the second is +37 points" in said
    assert "says little" in said


def test_a_cost_has_its_interval_and_tasks_that_agree_have_no_spread():
    results = analysis.load(SAMPLES / "runs" / "guards").results().query("player == 'model'")
    effects = analysis.guard_effects(results, modes=["P0", "faulted"])
    assert "-875 tokens (-2,460 to +710, so it could go either way)" in " ".join(findings.guards(effects))
    clean = effects[effects["mode"] == "P0"]
    assert clean["task_sd"].tolist() == [0, 0]
    assert (clean["difference_high"] > 15).all()


def test_the_causes_cover_traces_without_a_score_and_honest_stops(tmp_path):
    traces = toolmaze.examine(SAMPLES.parent / "traces" / "langchain-dumpd.json")
    assert list(findings.causes(traces)) == [
        "The rules find a lasting mistake in 1 of 1 episode without a score: "
        "the commonest cause is over-trust (1)."
    ]
    outage = toolmaze.run(shops.suite(orders=[7], faults=["outage"]), agent=shops.blind, out=tmp_path)
    assert list(findings.causes(toolmaze.examine(outage))) == [
        "In 1 failure, the agent stopped and said so, and the rules find no mistake."
    ]
