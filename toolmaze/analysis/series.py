"""A run's models as scale points, in series that differ in nothing but the model."""

import json
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from toolmaze.analysis.conditions import (
    CONTEST,
    FOLDER,
    FROM_THE_FAULT,
    SERVER,
    distinct,
    short_names,
    told_apart,
)
from toolmaze.analysis.counting import (
    NOTHING_SHARED,
    WEIGHT,
    Sample,
    choose,
    conditions,
    numbers,
    shared,
    solved_by_all,
    with_interval,
)
from toolmaze.analysis.estimates import Estimate, t_quantile
from toolmaze.analysis.frames import is_scored
from toolmaze.analysis.scaling import MEASURES, MIN_SIZES, Scaling
from toolmaze.analysis.sizes import Sizes, SizeTables
from toolmaze.records import Json

MIN_EVENTS = 5  # of each outcome, and tasks, for a logistic fit
_WORDS = {
    "prompt": "{} prompt",
    "tool_format": "{} tool calls",
    "guards": "+{}",
    "error_help": "errors with {}",
}
_THINKING = "local.thinking"
_POINTS = ["model", "params_b", *with_interval("tsr", *MEASURES), "tasks", "hits", "family", "source"]


class _Member(NamedTuple):
    """One condition of a model."""

    identity: Json
    rows: pd.DataFrame
    asked: Json
    served: Json  # such as its quantisation, which may differ within a series
    size: Json


class _Series(NamedTuple):
    points: pd.DataFrame
    left_out: dict[str, str]
    note: str | None
    episodes: pd.DataFrame  # those behind the fit, with params_b and family


def _member(identity: Json, rows: pd.DataFrame, sizes: SizeTables) -> _Member:
    identity = {name: None if pd.isna(value) else value for name, value in identity.items()}
    asked = json.loads(identity["settings"])
    thinking = asked.pop(_THINKING, None)  # switched off, it is as with a model that cannot think
    served = {
        key: asked.pop(key) for key in list(asked) if key in (SERVER, FOLDER) or key.startswith("local.")
    }
    if thinking:
        asked[_THINKING] = thinking
    stated = max(rows["stated_params_b"].dropna(), default=None)
    return _Member(
        identity, rows, asked, served, sizes.find(identity["model"], identity["model_label"], stated)
    )


def _each_model_once(members: list[_Member]) -> list[list[_Member]]:
    """Of a model's several conditions, the one that is served most like the rest is in the first series."""
    keys = {key for member in members for key in member.served}
    ways = [[f"{key}={member.served.get(key)}" for key in sorted(keys)] for member in members]
    uses = Counter(way for own in ways for way in own)
    oddness = [(-sum(uses[way] for way in own), own) for own in ways]
    series: dict[int, list[_Member]] = defaultdict(list)
    seen: Counter[str] = Counter()
    for _, member in sorted(zip(oddness, members, strict=True), key=lambda pair: pair[0]):
        model = f"{member.identity['model']} {member.size['params_b']}"  # servers can answer to one name
        series[seen[model]].append(member)
        seen[model] += 1
    return list(series.values())


def _name(identity: Json, several_versions: bool) -> str:
    parts = [f"{identity['suite']} suite"]
    if several_versions:
        parts.append(f"v{identity['suite_version']}")
    if identity["start"] == "fault":
        parts.append(FROM_THE_FAULT)
    shown = identity | {"prompt": identity["prompt_label"] or identity["prompt"]}
    return ", ".join(parts + [words.format(shown[key]) for key, words in _WORDS.items() if shown[key]])


def _all_series(results: pd.DataFrame, sizes: Sizes | None) -> Iterator[tuple[str, _Series]]:
    """The series with the most models comes first. Scripted and users' agents are in none."""
    known = SizeTables(sizes)
    scored = results[(results["player"] == "model") & is_scored(results)]
    groups = defaultdict(list)
    for identity, rows in conditions(scored):
        member = _member(identity, rows, known)
        alike = [str(identity[setting]) for setting in (*CONTEST, *_WORDS)]
        groups[(*alike, json.dumps(member.asked, sort_keys=True))].append(member)
    series = sorted(
        (one for key in sorted(groups) for one in _each_model_once(groups[key])), key=len, reverse=True
    )
    several_versions = bool((scored.groupby("suite")["suite_version"].nunique() > 1).any())
    names, settings = [], []
    for first, *rest in series:
        names.append(_name(first.identity, several_versions))
        served = {
            key: way for key, way in first.served.items() if all(m.served.get(key) == way for m in rest)
        }
        settings.append(first.asked | served)
    for name, members in zip(told_apart(names, settings), series, strict=True):
        yield name, _series(members)


def _series(members: list[_Member]) -> _Series:
    short = short_names(member.identity["model"] for member in members)
    names = distinct(member.identity["model_label"] or short[member.identity["model"]] for member in members)
    sizes = {model: member.size for model, member in zip(names, members, strict=True)}
    episodes = pd.concat(
        member.rows.assign(condition=model, params_b=member.size["params_b"], family=member.size["family"])
        for model, member in zip(names, members, strict=True)
    ).reset_index(drop=True)
    rivals, left_out = episodes.dropna(subset="params_b"), {}
    # One model that lacks a whole measure is left out, where it would otherwise take that from all the rest.
    has_both = rivals["mode"].eq("P0").groupby(rivals["condition"]).transform("nunique") == 2
    if rivals.loc[has_both, "params_b"].nunique() >= MIN_SIZES:
        left_out = dict.fromkeys(rivals.loc[~has_both, "condition"], "it lacks clean or faulted episodes")
        rivals = rivals[has_both]
    found, extras = shared(rivals), []
    for model, what in found.left_out.items():
        if what == NOTHING_SHARED:
            left_out[model] = "it shares no scenario with the others"
        else:
            extras.append(f"{model} ({what})")
    solved, points = solved_by_all(found.rows), []
    for model in names:
        rows = found.rows if model in set(found.rows["condition"]) else episodes
        sample = Sample(rows[rows["condition"] == model])
        point = sizes[model] | {"model": model, "hits": int(sample.hits.sum())}
        point |= sample.rate("tsr", sample.mode == 0) | {"tasks": len(set(sample.task[sample.mode == 0]))}
        point |= _recovery(sample, "prr") | _recovery(sample, "twin_success")
        points.append(
            point | _recovery(Sample(solved[solved["condition"] == model]), "twin_success", "shared_")
        )
    note = f"The fit uses only what all its models played, and leaves out some of {', '.join(extras)}."
    return _Series(pd.DataFrame(points, columns=_POINTS), left_out, note if extras else None, found.rows)


def _recovery(sample: Sample, metric: str, prefix: str = "") -> dict[str, float]:
    """A mean over only the modes in which a model has something to count would not be the others' measure."""
    faulted = sample.mode > 0
    complete = set(sample.mode[sample.counts(metric).whole > 0]) == set(sample.mode[faulted])
    return sample.rate(metric, faulted, prefix + metric) if complete else {}


def scale_run(results: pd.DataFrame, sizes: Sizes | None = None, measure: str = "prr") -> dict[str, Scaling]:
    """A fit for each suite, start, prompt, guards and settings, on the scenarios that its models share.

    `sizes` is a file or frame with model and params_b, or a dict. It extends the run's and the bundled sizes.
    """
    choose("measure", measure, MEASURES)
    found = _all_series(results, sizes)
    return {name: Scaling(series.points, series.left_out, measure, series.note) for name, series in found}


def scale_points(
    results: pd.DataFrame, sizes: Sizes | None = None, measure: str = "prr", series: str | None = None
) -> pd.DataFrame:
    """The rows that `scale_run` fits for one series: by default the first, which has the most models."""
    fits = scale_run(results, sizes, measure)
    if not fits:
        return pd.DataFrame(columns=[*_POINTS, "series"])
    name = next(iter(fits)) if series is None else choose("series", series, fits)
    return fits[name].fitted.assign(series=name).reset_index(drop=True)


def binomial_scaling(results: pd.DataFrame, sizes: Sizes | None = None) -> pd.DataFrame:
    """The factor by which the odds of a clean success (TSR) and of a recovery (PRR) grow with tenfold size.

    Where several families are known and one has several sizes, a second row gives the slope within families.
    Intervals are clustered by task: they hold for these models on other tasks, and not for other models.
    """
    table = []
    for name, series in _all_series(results, sizes):
        for metric, effects in (("tsr", ["level"]), ("prr", ["level", "mode"])):
            trials = _trials(Sample(series.episodes.drop(columns=WEIGHT)), metric)
            row: Json = {"series": name, "metric": metric, "models": trials["condition"].nunique()}
            row |= {"tasks": trials["task"].nunique(), "trials": len(trials)}
            table.append(row | _logistic(trials, effects))
            by_family = trials.groupby("family")["params_b"].nunique()
            if trials["family"].notna().all() and len(by_family) > 1 and by_family.max() > 1:
                table.append(row | _logistic(trials, [*effects, "family"]))
    columns = [
        "series",
        "metric",
        "effects",
        *with_interval("odds_ratio"),
        "models",
        "tasks",
        "trials",
        "note",
    ]
    return pd.DataFrame(table, columns=columns)


def _trials(sample: Sample, metric: str) -> pd.DataFrame:
    """A row for each clean episode (TSR) or each hit (PRR), with `good` as 0, 1 or unknown."""
    counts = sample.counts(metric)
    whole = np.where((sample.mode == 0) == (metric == "tsr"), counts.whole, 0).astype(int)
    trials = sample.rows.assign(part=counts.part, task=sample.cluster).reset_index(drop=True)
    trials = trials.loc[trials.index.repeat(whole)]
    good = (trials["part"] - trials.groupby(level=0).cumcount()).clip(0, 1)
    return trials.assign(good=good).reset_index(drop=True)


def _informative(trials: pd.DataFrame, effects: list[str]) -> pd.DataFrame:
    """A level, mode or family whose trials all end alike has an infinite effect, and says nothing of size."""
    for effect in effects:
        mixed = trials.groupby(effect)["good"].transform("nunique") > 1
        if not mixed.all():
            return _informative(trials[mixed], effects)
    return trials


def _logistic(trials: pd.DataFrame, effects: list[str]) -> Json:
    from statsmodels.genmod.families import Binomial
    from statsmodels.genmod.generalized_linear_model import GLM

    row = {"effects": ", ".join(effects)}
    if trials["good"].isna().any():
        return row | {"note": "Some scores are unknown."}
    if trials["params_b"].nunique() < MIN_SIZES:
        return row | {"note": "A fit needs at least three different sizes."}
    trials = _informative(trials, effects)
    good, tasks = numbers(trials, "good"), trials["task"].to_numpy()
    if min(good.sum(), (1 - good).sum(), len(set(tasks))) < MIN_EVENTS:
        return row | {"note": f"Too little to fit: it needs {MIN_EVENTS} tasks, successes and failures."}
    if trials["params_b"].nunique() < MIN_SIZES:
        return row | {"note": "Fewer than three sizes have both successes and failures to compare."}
    dummies = [pd.get_dummies(trials[effect], drop_first=True) for effect in effects]
    design = np.column_stack([np.log10(trials["params_b"]), np.ones(len(good)), *dummies]).astype(float)
    if np.linalg.matrix_rank(design) < design.shape[1]:
        return row | {"note": "Size cannot be told apart from the other effects."}
    model = GLM(good, design, Binomial())
    with warnings.catch_warnings(action="ignore"):  # separation, which the standard error shows
        plain = model.fit()
        if not plain.converged or not plain.bse[0] < 100:
            return row | {"note": "Size separates successes from failures, so no slope is finite."}
        clustered = model.fit(plain.params, cov_type="cluster", cov_kwds={"groups": tasks})
    # The clustered error alone is too small when events are few.
    half = t_quantile(len(set(tasks)) - 1) * max(plain.bse[0], clustered.bse[0])
    return row | Estimate(*np.exp(plain.params[0] + np.array([0, -half, half]))).columns(
        "odds_ratio", scale=1
    )
