"""A run's models as scale points, in series that differ in nothing but the model."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from toolmaze.analysis.counting import Sample, conditions
from toolmaze.analysis.estimates import Estimate, rate_interval
from toolmaze.analysis.frames import short_names
from toolmaze.analysis.scaling.fit import Scaling
from toolmaze.analysis.scaling.inputs import model_sizes
from toolmaze.records import Json

_SHARED = {
    "suite": "{} suite",
    "suite_version": "v{}",
    "prompt": "{} prompt",
    "tool_format": "{} tool calls",
    "guards": "+{}",
    "error_help": "errors with {}",
}


class Series(NamedTuple):
    name: str
    points: pd.DataFrame
    left_out: dict[str, str]
    episodes: pd.DataFrame  # of the models that can be compared, with params_b and family


def _point(rows: pd.DataFrame, judge: str) -> Json:
    sample = Sample(rows, judge)
    clean = sample.mode == 0
    tsr = sample.average("tsr", clean)
    # A mean over only the modes in which a model met its fault would not be the others' measure.
    hit_modes = set(sample.mode[sample.counts("prr").whole > 0])
    complete = hit_modes == set(sample.mode[~clean])
    prr = rate_interval(sample.average("prr", ~clean)) if complete else Estimate()
    counts = {"tasks": tsr.tasks if tsr else 0, "hits": int(sample.counts("prr").whole.sum())}
    return rate_interval(tsr).columns("tsr") | prr.columns("prr") | counts


def _series(name: str, episodes: pd.DataFrame, sizes: pd.DataFrame, judge: str) -> Series:
    names = short_names(episodes["model"].unique())
    size_of = sizes.set_index("model").to_dict("index")
    fullest_first = sorted(conditions(episodes), key=lambda side: -len(side[1]))
    cells = [set(zip(rows["level"], rows["mode"], strict=True)) for _, rows in fullest_first]
    usual = max(cells, key=lambda own: (cells.count(own), len(own)))
    points: dict[str, Json] = {}
    left_out, kept = {}, []
    for (identity, rows), own in zip(fullest_first, cells, strict=True):
        label, size = names[identity["model"]], size_of[identity["model"]]
        if label in points:
            label = f"{identity['condition']} (again)"
            left_out[label] = "the same model is there already, with other settings"
        elif own != usual:
            left_out[label] = "it was not scored on the same levels and modes as the others"
        elif pd.notna(size["params_b"]):
            kept.append(rows.assign(params_b=size["params_b"], family=size["family"]))
        point = {"model": label, "params_b": size["params_b"], **_point(rows, judge)}
        points[label] = point | {"family": size["family"], "source": size["source"]}
    return Series(name, pd.DataFrame(list(points.values())), left_out, pd.concat(kept or [episodes[:0]]))


def series_of(results: pd.DataFrame, sizes: str | Path | None, judge: str) -> Iterator[Series]:
    """The series with the most models comes first. Scripted and users' agents are in none."""
    scored = results[(results["player"] == "model") & results["success"].notna()]
    known = model_sizes(scored["model"].unique(), sizes)
    one_version = (scored.groupby("suite")["suite_version"].nunique() == 1).all()
    groups = [rows for _, rows in scored.groupby(list(_SHARED), dropna=False)]
    for rows in sorted(groups, key=lambda rows: -rows["model"].nunique()):
        shared = rows.iloc[0][list(_SHARED)].drop(["suite_version"] if one_version else []).dropna()
        name = ", ".join(_SHARED[str(setting)].format(value) for setting, value in shared.items())
        yield _series(name, rows, known, judge)


def scale_run(
    results: pd.DataFrame, sizes: str | Path | None = None, judge: str = "ours"
) -> dict[str, Scaling]:
    """A fit for each suite, prompt, tool format and set of guards. `sizes` extends the table of sizes."""
    return {
        series.name: Scaling(series.points, series.left_out) for series in series_of(results, sizes, judge)
    }
