"""TSR, PRR, RC and the composite by condition, level and mode, in percent."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from toolmaze.analysis.counting import (
    ALL,
    IDENTITY,
    RATES,
    WEIGHT,
    Sample,
    choose,
    conditions,
    judged,
    mode_groups,
)
from toolmaze.analysis.estimates import Estimate, Mask, macro_average, mean_of, rate_interval
from toolmaze.analysis.frames import is_unknown
from toolmaze.analysis.settings import LABELS
from toolmaze.analysis.shared import CONTEST, NOTHING_SHARED, shared, solved_by_all
from toolmaze.errors import UserError
from toolmaze.records import MODES, UNSCORED, Json

METRICS = (*RATES, "composite", "twin_success")
PLAYERS = ("model", "agent", "published", "reference")


def with_interval(*names: str) -> list[str]:
    return [name + end for name in names for end in ("", "_low", "_high")]


_RANKED = [*with_interval("composite", "tsr", "prr", "exposure", "rc"), "tasks", "scored", "hits"]
MEASURES = [
    *("tasks", "planned", "scored", "errored", "unknown"),
    *with_interval("tsr"),
    *("tsr_worst", "tsr_best"),
    *with_interval("prr"),
    "hits",
    *with_interval("exposure", "rc"),
    "rc_episodes",
    *with_interval("composite", "twin_success"),
    "twin_episodes",
    *(f"shared_{name}" for name in (*_RANKED, *with_interval("twin_success"), "twin_tasks")),
]
# A notebook shows a wide frame's first and last ten columns.
_FIRST = ["condition", "level", "mode", "tsr", "prr", "rc", "twin_success", "composite", "tasks", "scored"]
_LAST = [
    name for name in with_interval("tsr", "prr", "rc", "twin_success", "composite") if name not in _FIRST
]
SUMMARY = [
    *_FIRST,
    *(name for name in (*MEASURES, "left_out", *IDENTITY) if name not in _FIRST + _LAST),
    *_LAST,
]
_COUNTS = ("tasks", "planned", "scored", "errored", "unknown", "hits", "episodes")


def summary_frame(rows: list[Json]) -> pd.DataFrame:
    types = {name: "Int64" if name.endswith(_COUNTS) else "float64" for name in MEASURES}
    return pd.DataFrame(rows, columns=SUMMARY).astype(types | dict.fromkeys(["left_out", *LABELS], "str"))


def summarize(results: pd.DataFrame, judge: str = "ours", rc_over: str = "hits") -> pd.DataFrame:
    """A row for each condition, level and mode, with the level `all` and the modes `faulted` and `all`.

    `judge` is `ours`, `paper` or `exact`. `rc_over` is `hits` (episodes with one) or `all` (as the paper).
    The columns `shared_...` are on the scenarios that all compared conditions have scored.
    """
    results = judged(results, judge)
    rows = {_cell(row): row for row in summary_rows(results, judge, rc_over)}
    for _, rivals in results.groupby(CONTEST, dropna=False):
        found = shared(rivals)
        for identity, kept in conditions(found.rows):
            name = identity["condition"]
            is_whole = name not in found.left_out and kept[WEIGHT].nunique() == 1
            own = [row for cell, row in rows.items() if cell[0] == name and row["scored"]]
            for row in own if is_whole else summary_rows(kept, judge, rc_over):
                rows[_cell(row)] |= {f"shared_{measure}": row.get(measure) for measure in _RANKED}
        for identity, kept in conditions(solved_by_all(found.rows)):
            sample = Sample(kept)
            for level, mode, keep in _slices(sample, kept, by_level=True):
                linear = sample.average("twin_success", keep)
                twins = rate_interval(linear).columns("shared_twin_success")
                rows[identity["condition"], level, mode] |= twins | {
                    "shared_twin_tasks": linear and linear.tasks
                }
        for name, what in found.left_out.items():
            rows[name, ALL, ALL]["left_out"] = what
    return summary_frame(list(rows.values()))


def _cell(row: Json) -> tuple[str, str, str]:
    return row["condition"], row["level"], row["mode"]


def _slices(sample: Sample, rows: pd.DataFrame, by_level: bool) -> Iterator[tuple[str, str, Mask]]:
    levels = {level: sample.level == code for code, level in enumerate(sample.levels) if by_level}
    levels[ALL] = np.ones(len(rows), dtype=bool)
    modes = {name: sample.in_modes(group) for name, group in mode_groups(rows["mode"].unique()).items()}
    for level, mode in product(levels, modes):
        if (keep := levels[level] & modes[mode]).any():
            yield level, mode, keep


def summary_rows(results: pd.DataFrame, judge: str, rc_over: str, by_level: bool = True) -> Iterator[Json]:
    """Each condition's measures on the rows that it has here."""
    for identity, rows in conditions(results):
        sample = Sample(rows, judge, rc_over)
        errored = rows["outcome"].isin(UNSCORED).to_numpy(dtype=bool)
        for level, mode, keep in _slices(sample, rows, by_level):
            composite = _composite(sample, keep) if mode == ALL else Estimate()
            cell = {"level": level, "mode": mode, **composite.columns("composite")}
            yield identity | cell | _measures(sample, keep, errored)


def _measures(sample: Sample, keep: Mask, errored: Mask) -> Json:
    row: Json = {}
    for metric in (*RATES, "twin_success"):
        row |= rate_interval(sample.average(metric, keep)).columns(metric)
    successes = sample.counts("tsr")
    scored = keep & (successes.whole > 0)
    row |= {
        "tasks": len(np.unique(sample.task[scored])),
        "planned": keep.sum(),
        "scored": scored.sum(),
        "errored": (keep & errored).sum(),
        "unknown": (keep & np.isnan(successes.part + sample.counts("prr").part)).sum(),
    }
    if sample.counts("exposure").whole[keep].any():
        row["hits"] = np.nansum(sample.counts("hits").part[keep])
        row["twin_episodes"] = sample.counts("twin_success").whole[keep].sum()
    if sample.counts("rc").whole.any() and sample.counts("exposure").whole[keep].any():
        row["rc_episodes"] = sample.counts("rc").whole[keep].sum()
    for name, assumed in (("tsr_worst", 0), ("tsr_best", 1)):
        row[name] = row["tsr"]
        if row["errored"]:
            filled = replace(
                successes, part=successes.part + assumed * errored, whole=successes.whole + errored
            )
            bound = macro_average(filled.where(keep))
            row[name] = bound.value * 100 if bound else np.nan
    return row


def _composite(sample: Sample, keep: Mask) -> Estimate:
    """Defined only where every mode has its TSR, and every faulted mode its PRR and RC."""
    for metric, needed in (("tsr", len(MODES)), ("prr", len(MODES) - 1), ("rc", len(MODES) - 1)):
        if len(np.unique(sample.mode[keep & (sample.counts(metric).whole > 0)])) < needed:
            return Estimate()
    tsr, prr, rc = (sample.average(metric, keep) for metric in ("tsr", "prr", "rc"))
    return rate_interval(mean_of([tsr, prr, rc.complement()])) if tsr and prr and rc else Estimate()


def rate_by(results: pd.DataFrame, column: str, by: Sequence[str] = ("condition",)) -> pd.DataFrame:
    """Any column of values from 0 to 1 as a rate in percent, averaged and clustered as TSR is.

    Empty cells are left out, unless they are scores that are unknown: then the rate is empty.
    """
    by = [by] if isinstance(by, str) else list(by)
    for name in (column, *by):
        choose("column", name, list(results.columns))
    known = results[results[column].notna() | is_unknown(results, column)]
    if not known[column].dropna().astype(float).between(0, 1).all():
        raise UserError(f"'{column}' is not a rate. Give a column of values from 0 to 1.")
    table = []
    for key, rows in known.groupby(by, dropna=False):
        values = Sample(rows.assign(value=rows[column])).counts("value")
        linear = macro_average(values) if rows[column].notna().all() else None
        counts = {"n": len(rows), "tasks": values.tasks}
        table.append(dict(zip(by, key, strict=True)) | rate_interval(linear).columns(column) | counts)
    return pd.DataFrame(table, columns=[*by, *with_interval(column), "n", "tasks"])


def on_shared(summary: pd.DataFrame) -> pd.DataFrame:
    """The summary as it is on the scenarios that all compared conditions have scored.

    A condition that is compared with none, or is published, keeps its own figures.
    """
    if "shared_tsr" not in summary:
        return summary.assign(left_out=None, start=None)
    compared = summary["shared_scored"].notna().groupby(summary["condition"]).transform("any")
    changed = {name: summary[f"shared_{name}"].where(compared, summary[name]) for name in _RANKED}
    return summary.assign(**changed)[~compared | summary["shared_scored"].notna()]


def overall(summary: pd.DataFrame) -> pd.DataFrame:
    """One row per condition, on shared scenarios: models and users' agents, published, then scripted.

    Each kind has its best first. `ranked_by` is the composite, or TSR where a rival has no composite.
    """
    rows = on_shared(summary[(summary["level"] == ALL) & (summary["mode"] == ALL)])
    unranked = (rows["left_out"] == NOTHING_SHARED) | rows["tsr"].isna()
    rivals = [rows["player"] == "reference", *(rows[name] for name in CONTEST)]
    by_composite = (rows["composite"].notna() | unranked).groupby(rivals, dropna=False).transform("all")
    keys = {
        "kind": rows["player"].replace("agent", "model").map(PLAYERS.index),
        "worth": -rows["composite"].where(by_composite, rows["tsr"]).mask(unranked).round(9),
    }
    ranked_by = pd.Series(np.where(by_composite, "composite", "tsr"), rows.index, "str").mask(unranked)
    ordered = rows.assign(**keys, ranked_by=ranked_by).sort_values(["kind", *CONTEST, "worth"])
    return ordered.drop(columns=list(keys))


def leaderboard(summary: pd.DataFrame) -> pd.DataFrame:
    """Each condition's means over levels and modes, on the scenarios that all its rivals have scored.

    Where that is not all that it played, the column `left_out` says what does not count.
    """
    columns = ["condition", "player", *with_interval("composite", "tsr", "prr", "exposure", "rc")]
    board = overall(summary)
    columns += ["tasks", "scored", "errored", "hits", *["left_out"] * bool(board["left_out"].notna().any())]
    return board[columns].reset_index(drop=True)


def slices(summary: pd.DataFrame, by: str) -> pd.DataFrame:
    """The rows for each mode (over all levels), or for each level (over all modes)."""
    other = {"mode": "level", "level": "mode"}[choose("axis", by, ("mode", "level"))]
    return summary[summary[other] == ALL]


def wide(summary: pd.DataFrame, metric: str = "tsr", by: str = "mode") -> pd.DataFrame:
    """One metric as a printed table has it: a row for each condition, and columns for each mode or level."""
    rows = slices(summary, by).dropna(subset=[choose("metric", metric, METRICS)])
    table = overall(summary)[["condition", "player"]].set_index("condition")
    denominator = {"prr": "hits", "rc": "rc_episodes", "twin_success": "twin_episodes"}.get(metric, "scored")
    order = [*MODES, "faulted", ALL] if by == "mode" else [*sorted(set(rows[by]) - {ALL}), ALL]
    for name in order:
        part = rows[rows[by] == name].set_index("condition")
        if len(part) and not (name == ALL and by == "mode" and metric not in ("tsr", "composite")):
            table[with_interval(name)] = part[with_interval(metric)].reindex(table.index).to_numpy()
            table[f"{name}_n"] = part["scored" if metric == "exposure" else denominator]
    return table.reset_index()


def completeness(trials: pd.DataFrame) -> pd.DataFrame:
    """Per condition: how much was scored, and TSR if every errored episode had failed, or had succeeded."""
    totals = overall(summary_frame(list(summary_rows(trials, "ours", "hits", by_level=False))))
    waiting = trials["outcome"].isna().groupby(trials["condition"]).sum()
    totals["pending"] = totals["condition"].map(waiting).astype("Int64")
    columns = [
        "condition",
        "planned",
        "scored",
        "errored",
        "pending",
        "unknown",
        "tsr",
        "tsr_worst",
        "tsr_best",
    ]
    return totals[columns].reset_index(drop=True)
