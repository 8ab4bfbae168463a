"""Scale fits of a run."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from tests.support.simulated import RATES, results, row, rows
from toolmaze import analysis
from toolmaze.errors import UserError

SMOL = "local/HuggingFaceTB/SmolLM2-{}-Instruct"
GRANITE = "local/ibm-granite/granite-4.0-350m"


def points(tsr, prr):
    return pd.DataFrame({"model": list("abcde"), "params_b": [1, 3, 10, 30, 100], "tsr": tsr, "prr": prr})


def ladder(**smallest):
    sizes = {"135M": 0.3, "360M": 0.6, "1.7B": 1.0}
    made = [
        rows(SMOL.format(size), np.array(RATES) * share, **(smallest if size == "135M" else {}))
        for size, share in sizes.items()
    ]
    return [*made, rows(GRANITE, np.array(RATES) * 0.7, seed=1)]


def test_fiellers_limits_are_where_the_t_test_turns():
    table = points([20, 33, 38, 52, 59], [11, 14, 22, 24, 31])
    fit = analysis.fit_scaling(table)
    assert fit.ratio_interval[0] < fit.ratio < fit.ratio_interval[1]
    for limit in fit.ratio_interval:
        assert stats.linregress(
            np.log10(table["params_b"]), table["tsr"] - limit * table["prr"]
        ).pvalue == pytest.approx(0.05)


def test_an_unbounded_interval_can_still_rule_ratios_out():
    table = points([20, 33, 38, 52, 59], [30, 14, 22, 34, 25])
    fit = analysis.fit_scaling(table)
    assert fit.ratio_interval is None
    low, high = fit.ratio_excluded
    assert low < 0 < high < fit.ratio
    assert stats.linregress(
        np.log10(table["params_b"]), table["tsr"] - high * table["prr"]
    ).pvalue == pytest.approx(0.05)


def test_a_perfect_line_has_no_doubt():
    decades = np.log10([1, 3, 10, 30, 100])
    fit = analysis.fit_scaling(points(10 + 20 * decades, 10 + 5 * decades))
    assert fit.ratio_interval == pytest.approx((4, 4), abs=1e-5)
    changed = fit.size_sensitivity().set_index("size")["tsr_slope"]
    assert changed["e doubled"] < 20 < changed["e halved"]


@pytest.mark.parametrize("change", [{"params_b": 0}, {"tsr": 101}, {"model": "a"}, {"prr": "much"}])
def test_a_bad_frame_is_refused(change):
    with pytest.raises(UserError):
        analysis.fit_scaling(points(50, 50).assign(**change))


def test_only_comparable_models_of_known_size_share_a_fit():
    others = [
        rows("openai/mystery-7b"),
        rows("oracle", player="reference", tool_format=None),
        rows(GRANITE, tool_format="json"),
        rows(GRANITE, tasks=8, settings='{"temperature": 0}'),
        rows("Qwen3.6-27B", suite_version=2),
    ]
    fits = analysis.scale_run(results(*ladder(), *others))
    main, *apart = fits.values()
    assert main.fitted["params_b"].round(3).tolist() == [0.135, 0.352, 0.362, 1.711]
    assert main.left_out == {"mystery-7b": "its size is unknown"}
    assert main.ratio is not None
    assert [len(fit.points) for fit in apart] == [1, 1, 1]
    assert "three different sizes" in apart[0].explanation
    assert "short suite, v1, standard prompt, native tool calls, temperature=0" in fits


def test_points_are_the_summarys_own_figures():
    run = results(*ladder())
    (fit,) = analysis.scale_run(run).values()
    point = fit.points.set_index("model").loc["granite-4.0-350m"]
    summary = analysis.summarize(run).query("model == @GRANITE and level == 'all'").set_index("mode")
    assert [point["tsr"], point["prr_low"]] == pytest.approx(
        [summary.loc["P0", "tsr"], summary.loc["faulted", "prr_low"]]
    )


def test_a_model_that_never_meets_a_fault_is_not_given_a_prr_of_zero():
    (fit,) = analysis.scale_run(results(*ladder(hits=0, recovered=0))).values()
    assert list(fit.left_out) == ["SmolLM2-135M-Instruct"]
    assert fit.ratio == pytest.approx(fit.tsr_slope.value / fit.prr_slope.value)


def test_a_users_sizes_extend_and_override_the_bundled_ones(tmp_path):
    (tmp_path / "sizes.csv").write_text("Model;Size\nMYSTERY-7b;7,2B\ngranite-4.0-350m;340M\n")
    (fit,) = analysis.scale_run(
        results(*ladder(), rows("openai/mystery-7b")), tmp_path / "sizes.csv"
    ).values()
    assert fit.fitted["params_b"].round(3).tolist() == [0.135, 0.34, 0.362, 1.711, 7.2]


def test_family_effects_recover_a_slope_that_pooling_hides(tmp_path):
    rng, true_odds = np.random.default_rng(0), 4
    models = {
        f"{family}{size}": (size, family, shift)
        for family, shift, sizes in (("a", 1, (1, 10)), ("b", -1, (30, 300)))
        for size in sizes
    }
    (tmp_path / "sizes.csv").write_text(
        "model,params_b,family\n"
        + "".join(f"{name},{size},{family}\n" for name, (size, family, _) in models.items())
    )
    episodes = [
        row(
            name,
            f"t{task}",
            success=int(rng.random() < special.expit(shift - 1.5 + np.log(true_odds) * np.log10(size))),
        )
        for name, (size, _, shift) in models.items()
        for task in range(500)
    ]
    fits = analysis.binomial_scaling(results(episodes), tmp_path / "sizes.csv").query("metric == 'tsr'")
    pooled, within = fits.to_dict("records")
    assert within["effects"] == "level, family"
    assert pooled["odds_ratio_high"] < within["odds_ratio_low"] < true_odds < within["odds_ratio_high"]


def test_the_binomial_model_counts_hits():
    run = results(*ladder())
    fit = analysis.binomial_scaling(run).query("metric == 'prr'").iloc[0]
    assert fit["trials"] == run["hits"].sum()
    assert fit["odds_ratio_low"] > 1


@pytest.mark.parametrize(("largest", "why"), [(0, "Too little"), (1, "separates"), (0.5, "separates")])
def test_the_binomial_model_explains_what_it_cannot_fit(largest, why):
    floor = [rows(SMOL.format(size), (0,) * 5) for size in ("135M", "360M")]
    fits = analysis.binomial_scaling(results(*floor, rows(SMOL.format("1.7B"), (largest,) * 5)))
    assert set(fits["metric"]) == {"tsr", "prr"}
    assert fits["odds_ratio"].isna().all()
    assert fits["note"].str.contains(why).all()
