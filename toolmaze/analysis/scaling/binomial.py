"""Logistic regression of single successes and recoveries on log10 size."""

import warnings

import numpy as np
import pandas as pd

from toolmaze.analysis.counting import Sample
from toolmaze.analysis.estimates import Estimate, Floats, t_quantile
from toolmaze.analysis.metrics import with_interval
from toolmaze.analysis.scaling.fit import MIN_SIZES
from toolmaze.analysis.scaling.inputs import Sizes
from toolmaze.analysis.scaling.series import series_of
from toolmaze.records import Json

MIN_EVENTS = 5  # of each outcome, and tasks
_COLUMNS = ["series", "metric", "effects", *with_interval("odds_ratio"), "models", "tasks", "trials", "note"]


def _trials(episodes: pd.DataFrame, metric: str, judge: str) -> pd.DataFrame:
    """A row for each clean episode (TSR) or each hit (PRR), with `good` as 0 or 1."""
    sample = Sample(episodes, judge)
    counts = sample.counts(metric)
    whole = np.where((sample.mode == 0) == (metric == "tsr"), counts.whole, 0).astype(int)
    source = np.repeat(np.arange(len(episodes)), whole)
    place_in_episode = np.arange(len(source)) - np.repeat(whole.cumsum() - whole, whole)
    trials = episodes.reindex(columns=["model", "params_b", "family", "level", "mode"]).iloc[source]
    good = (place_in_episode < counts.part[source]).astype(float)
    return trials.assign(good=good, task=sample.cluster[source]).reset_index(drop=True)


def _informative(trials: pd.DataFrame, effects: list[str]) -> pd.DataFrame:
    """A level, mode or family whose trials all end alike has an infinite effect, and says nothing of size."""
    for effect in effects:
        mixed = trials.groupby(effect)["good"].transform("nunique") > 1
        if not mixed.all():
            return _informative(trials[mixed], effects)
    return trials


def _design(trials: pd.DataFrame, effects: list[str]) -> Floats:
    dummies = [pd.get_dummies(trials[effect], drop_first=True) for effect in effects]
    return np.column_stack([np.log10(trials["params_b"]), np.ones(len(trials)), *dummies]).astype(float)


def _obstacle(trials: pd.DataFrame, design: Floats) -> str | None:
    if min(trials["good"].sum(), (1 - trials["good"]).sum(), trials["task"].nunique()) < MIN_EVENTS:
        return f"Too little to fit: it needs {MIN_EVENTS} tasks, successes and failures."
    if trials["params_b"].nunique() < MIN_SIZES:
        return "Fewer than three sizes have both successes and failures to compare."
    if np.linalg.matrix_rank(design) < design.shape[1]:
        return "Size cannot be told apart from the other effects."
    return None


def _fit(trials: pd.DataFrame, effects: list[str]) -> Json:
    from statsmodels.genmod.families import Binomial
    from statsmodels.genmod.generalized_linear_model import GLM

    row: Json = {"effects": ", ".join(effects), "models": trials["model"].nunique()}
    row |= {"tasks": trials["task"].nunique(), "trials": len(trials)}
    if trials["params_b"].nunique() < MIN_SIZES:
        return row | {"note": "A fit needs at least three different sizes."}
    trials = _informative(trials, effects)
    design = _design(trials, effects)
    if obstacle := _obstacle(trials, design):
        return row | {"note": obstacle}
    model = GLM(trials["good"].to_numpy(), design, Binomial())
    with warnings.catch_warnings(action="ignore"):  # separation, which the standard error shows below
        plain = model.fit()
        if not plain.converged or not plain.bse[0] < 100:
            return row | {
                "note": "Size separates successes from failures, so the slope has no finite estimate."
            }
        clustered = model.fit(
            plain.params, cov_type="cluster", cov_kwds={"groups": trials["task"].to_numpy()}
        )
    # The clustered error alone is too small when events are few.
    half = t_quantile(trials["task"].nunique() - 1) * max(plain.bse[0], clustered.bse[0])
    odds = np.exp(plain.params[0] + np.array([0, -half, half]))
    return row | Estimate(*odds).columns("odds_ratio", scale=1)


def binomial_scaling(results: pd.DataFrame, sizes: Sizes | None = None, judge: str = "ours") -> pd.DataFrame:
    """The factor by which the odds of a clean success (TSR) and of a recovery (PRR) grow with tenfold size.

    Where several families are known and one has several sizes, a second row gives the slope within families.
    Intervals are clustered by task: they hold for these models on other tasks, and not for other models.
    """
    table = []
    for series in series_of(results, sizes, judge):
        for metric, effects in (("tsr", ["level"]), ("prr", ["level", "mode"])):
            if np.isnan(Sample(series.episodes, judge).counts(metric).part).any():
                table.append({"series": series.name, "metric": metric, "note": "Some scores are unknown."})
                continue
            trials = _trials(series.episodes, metric, judge)
            sizes_by_family = trials.groupby("family")["params_b"].nunique()
            by_family = (
                trials["family"].notna().all() and len(sizes_by_family) > 1 and sizes_by_family.max() > 1
            )
            for chosen in [effects, [*effects, "family"]] if by_family else [effects]:
                table.append({"series": series.name, "metric": metric} | _fit(trials, chosen))
    return pd.DataFrame(table, columns=_COLUMNS)
