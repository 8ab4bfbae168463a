"""The paper's figures, computed from its tables."""

import pandas as pd
import pytest

from toolmaze import analysis
from toolmaze.analysis import published
from toolmaze.paths import DATA

MEAN = "Mean of 9 models, failure-aware"


@pytest.fixture(scope="module")
def summary():
    return published.summary()


def test_the_tables_by_level_give_the_main_table(summary):
    printed = pd.read_csv(DATA / "published" / "results.csv").set_index(["model", "prompt"]).stack()
    computed = summary[summary["level"] == "all"].set_index(["model", "prompt", "mode"])
    assert len(printed) == 18 * 17
    for (model, prompt, column), value in printed.items():
        metric, _, mode = column.partition("_")
        row = computed.loc[model, prompt, {"avg": "faulted", "": "all"}.get(mode, mode)]
        assert row[metric] == pytest.approx(value, abs=0.011), (model, prompt, column)


def test_the_leaderboard_is_marked_published_and_invents_no_interval(summary):
    board = analysis.leaderboard(summary)
    assert board["condition"].iloc[[0, -1]].tolist() == [
        "Gemini-3.1-Pro-Preview, failure-aware",
        "MiniMax-M2.7, standard",
    ]
    assert set(board["player"]) == {"published"}
    assert board["tsr_low"].notna().all()
    assert board[["prr_low", "rc_low", "hits"]].isna().all(axis=None)


def test_mean_recovery_by_mode():
    means = published.mode_means().query("prompt == 'failure-aware' and mode != 'P0'")
    assert means["prr"].round(1).tolist() == [81.4, 38.1, 27.7, 17.6]


def test_the_trust_gap():
    gap = published.gap().query("condition == @MEAN").set_index("faults")
    assert gap["difference"].round(2).to_dict() == {"transient": 53.75, "permanent": 20.54, "overall": 37.15}
    assert set(gap["verdict"]) == {"higher"}


def test_the_prompt_helps_under_faults_and_clean_tasks_show_only_noise():
    effect = published.prompt_effect().query("condition == @MEAN").set_index("mode")
    printed = pd.read_csv(DATA / "published" / "results.csv").groupby("prompt")["tsr_avg"].mean()
    assert effect.loc["faulted", "difference"] == pytest.approx(
        printed["failure-aware"] - printed["standard"], abs=0.01
    )
    assert effect.loc[["P0", "faulted"], "verdict"].tolist() == ["cannot tell", "higher"]


def test_the_scale_fit_and_how_firm_it_is():
    fit = published.scaling()
    assert [round(value, 2) for value in (fit.tsr_slope.value, fit.prr_slope.value, fit.ratio)] == [
        17.85,
        4.88,
        3.66,
    ]
    assert [round(value, 1) for value in fit.difference] == [13.0, -7.1, 33.0]
    assert fit.ratio_interval is None
    assert fit.leave_one_out()["ratio"].agg(["min", "max"]).round(1).tolist() == [2.5, 18.7]


def test_sensitivity_to_prompt_and_size():
    table = published.sensitivity()
    slopes = [[17.85, 4.88], [16.47, 5.33], [18.01, 2.53], [16.74, 2.87]]
    intervals = [
        [-0.5, 36.2, -7.7, 17.5],
        [-0.2, 33.2, -5.5, 16.2],
        [-2.4, 38.4, -5.8, 10.8],
        [-1.6, 35.0, -4.4, 10.1],
    ]
    ends = ["tsr_slope_low", "tsr_slope_high", "prr_slope_low", "prr_slope_high"]
    assert abs(table[["tsr_slope", "prr_slope"]].to_numpy() - slopes).max() < 0.01
    assert abs(table[ends].to_numpy() - intervals).max() < 0.06
    assert table["ratio"].round(1).tolist() == [3.7, 3.1, 7.1, 5.8]
