"""A run's models as scale points, in series that differ in nothing but the model."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from toolmaze.analysis.counting import Sample, choose, conditions, judged
from toolmaze.analysis.estimates import Estimate, rate_interval
from toolmaze.analysis.frames import is_scored
from toolmaze.analysis.labels import FROM_THE_FAULT, differences, distinct, short_names
from toolmaze.analysis.metrics import with_interval
from toolmaze.analysis.scaling.fit import MEASURES, MIN_SIZES, Scaling
from toolmaze.analysis.scaling.inputs import Sizes, SizeTables
from toolmaze.analysis.settings import FOLDER, SERVER
from toolmaze.analysis.shared import NOTHING_SHARED, shared, solved_by_all
from toolmaze.records import Json

_SHARED = {
    "suite": "{} suite",
    "suite_version": "v{}",
    "start": FROM_THE_FAULT,
    "prompt": "{} prompt",
    "tool_format": "{} tool calls",
    "guards": "+{}",
    "error_help": "errors with {}",
}
_THINKING = "local.thinking"
_POINTS = ["model", "params_b", *with_interval("tsr", *MEASURES), "tasks", "hits", "family", "source"]


class Series(NamedTuple):
    name: str
    points: pd.DataFrame
    left_out: dict[str, str]
    note: str | None
    episodes: pd.DataFrame  # those behind the fit, with params_b and family


class _Member(NamedTuple):
    """One condition. How a model is served, as its server or quantisation, may differ within a series."""

    identity: Json
    rows: pd.DataFrame
    asked: Json
    served: Json
    label: str | None
    size: Json


def _member(identity: Json, rows: pd.DataFrame, sizes: SizeTables) -> _Member:
    settings = json.loads(identity["settings"])
    if not settings.get(_THINKING):
        settings.pop(_THINKING, None)  # as with a model that cannot think
    serving = [key for key in settings if key in (SERVER, FOLDER) or key.startswith("local.")]
    served = {key: settings.pop(key) for key in serving if key != _THINKING}
    label: str | None = identity["model_label"] if pd.notna(identity["model_label"]) else None
    size = sizes.find(identity["model"], label, max(rows["stated_params_b"].dropna(), default=None))
    return _Member(identity, rows, settings, served, label, size)


def _layers(members: list[_Member]) -> Iterator[list[_Member]]:
    """Groups with each model once. Of a model's conditions, the one served most like the rest is first."""
    while members:
        uses = Counter(str(item) for member in members for item in member.served.items())
        keys = {key for member in members for key in member.served}
        uses.update(key for member in members for key in keys - member.served.keys())
        likeness = [
            sum(uses[str((key, member.served[key])) if key in member.served else key] for key in keys)
            for member in members
        ]
        first: dict[object, int] = {}
        for index in sorted(range(len(members)), key=lambda i: (-likeness[i], str(members[i].served))):
            # Servers of different models can answer to one name.
            first.setdefault((members[index].identity["model"], str(members[index].size["params_b"])), index)
        yield [members[index] for index in sorted(first.values())]
        members = [member for index, member in enumerate(members) if index not in first.values()]


def _recovery(sample: Sample, metric: str) -> Estimate:
    """A mean over only the modes in which a model has something to count would not be the others' measure."""
    faulted = sample.mode > 0
    complete = set(sample.mode[sample.counts(metric).whole > 0]) == set(sample.mode[faulted])
    return rate_interval(sample.average(metric, faulted)) if complete else Estimate()


def _point(rows: pd.DataFrame, solved: pd.DataFrame, judge: str) -> Json:
    sample = Sample(rows, judge)
    tsr = sample.average("tsr", sample.mode == 0)
    point: Json = {"tasks": tsr.tasks if tsr else 0, "hits": int(sample.counts("prr").whole.sum())}
    point |= rate_interval(tsr).columns("tsr")
    point |= _recovery(sample, "prr").columns("prr") | _recovery(sample, "twin_success").columns(
        "twin_success"
    )
    return point | _recovery(Sample(solved), "twin_success").columns("shared_twin_success")


def _series(name: str, members: list[_Member], judge: str) -> Series:
    short = short_names(member.identity["model"] for member in members)
    names = distinct(member.label or short[member.identity["model"]] for member in members)
    rows_of, size_of = {}, {}
    for model, member in zip(names, members, strict=True):
        size = size_of[model] = member.size
        rows_of[model] = member.rows.assign(
            condition=model, model=model, params_b=size["params_b"], family=size["family"]
        )
    sized = [model for model in names if pd.notna(size_of[model]["params_b"])]
    # One model that lacks a whole measure is left out, where it would otherwise take that from all the rest.
    whole = [model for model in sized if (rows_of[model]["mode"] == "P0").nunique() == 2]
    rivals = whole if len({size_of[model]["params_b"] for model in whole}) >= MIN_SIZES else sized
    left_out = {model: "it lacks clean or faulted episodes" for model in sized if model not in rivals}
    found = shared(pd.concat([rows_of[model] for model in rivals] or [rows_of[names[0]][:0]]))
    apart = [model for model, what in found.left_out.items() if what == NOTHING_SHARED]
    left_out |= dict.fromkeys(apart, "it shares no scenario with the others")
    solved, kept = solved_by_all(found.rows), {who["condition"]: rows for who, rows in conditions(found.rows)}
    points = [
        size_of[model]
        | _point(kept.get(model, rows_of[model]), solved[solved["condition"] == model], judge)
        | {"model": model}
        for model in names
    ]
    extras = ", ".join(f"{model} ({what})" for model, what in found.left_out.items() if model not in apart)
    note = (
        f"The fit uses only what all its models played, and leaves out some of {extras}." if extras else None
    )
    return Series(name, pd.DataFrame(points, columns=_POINTS), left_out, note, found.rows)


def _name(identity: Json, one_version: bool) -> str:
    shown = {setting: identity[setting] for setting in _SHARED if pd.notna(identity[setting])}
    if pd.notna(identity["prompt_label"]):
        shown["prompt"] = identity["prompt_label"]
    hidden = ["suite_version"] * one_version + ["start"] * (shown["start"] != "fault")
    return ", ".join(_SHARED[key].format(value) for key, value in shown.items() if key not in hidden)


def _common(layer: list[_Member]) -> Json:
    served = layer[0].served.items()
    return layer[0].asked | {
        key: value for key, value in served if all(m.served.get(key) == value for m in layer)
    }


def series_of(results: pd.DataFrame, sizes: Sizes | None, judge: str) -> Iterator[Series]:
    """The series with the most models comes first. Scripted and users' agents are in none."""
    results, known = judged(results, judge), SizeTables(sizes)
    scored = results[(results["player"] == "model") & is_scored(results)]
    one_version = bool((scored.groupby("suite")["suite_version"].nunique() == 1).all())
    groups = defaultdict(list)
    for member in (_member(*side, known) for side in conditions(scored)):
        alike = [str(member.identity[setting]) for setting in _SHARED]
        groups[(*alike, json.dumps(member.asked, sort_keys=True))].append(member)
    layers = sorted(
        (layer for key in sorted(groups) for layer in _layers(groups[key])), key=len, reverse=True
    )
    plain = [_name(layer[0].identity, one_version) for layer in layers]
    names = []
    for layer, name in zip(layers, plain, strict=True):
        namesakes = [_common(other) for other, its in zip(layers, plain, strict=True) if its == name]
        names.append(", ".join([name, *differences(_common(layer), namesakes)]))
    for layer, name in zip(layers, distinct(names), strict=True):
        yield _series(name, layer, judge)


def scale_run(
    results: pd.DataFrame, sizes: Sizes | None = None, judge: str = "ours", measure: str = "prr"
) -> dict[str, Scaling]:
    """A fit for each suite, start, prompt, guards and settings, on the scenarios that its models share.

    `sizes` is a file or frame with model and params_b, or a dict. It extends the run's and the bundled sizes.
    """
    choose("measure", measure, MEASURES)
    return {
        series.name: Scaling(series.points, series.left_out, measure, series.note)
        for series in series_of(results, sizes, judge)
    }


def scale_points(
    results: pd.DataFrame,
    sizes: Sizes | None = None,
    judge: str = "ours",
    measure: str = "prr",
    series: str | None = None,
) -> pd.DataFrame:
    """One row per model, ready to fit: params_b, and each measure in percent with its interval.

    These are the rows that `scale_run` fits for one series: by default the first, which has the most models.
    """
    fits = scale_run(results, sizes, judge, measure)
    if not fits:
        return pd.DataFrame(columns=[*_POINTS, "series"])
    name = next(iter(fits)) if series is None else choose("series", series, fits)
    return fits[name].fitted.assign(series=name).reset_index(drop=True)
