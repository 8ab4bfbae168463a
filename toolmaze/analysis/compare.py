"""Differences in percentage points, paired by task, with Holm's correction over each table."""

import json
from collections.abc import Iterator, Sequence
from itertools import combinations
from math import ceil, sqrt

import numpy as np
import pandas as pd
from scipy import special

from toolmaze.analysis.counting import ALL, FAULTED, Sample, choose, conditions, judged, mode_groups
from toolmaze.analysis.estimates import ALPHA, Difference, Ints, Mask, Z, difference
from toolmaze.analysis.metrics import with_interval
from toolmaze.analysis.settings import FOLDER, SETTINGS, of_guards
from toolmaze.analysis.shared import paired
from toolmaze.errors import UserError
from toolmaze.records import EXPLICIT_MODES, IMPLICIT_MODES, MODES, PERMANENT_MODES, Json

CANNOT_TELL = "cannot tell"
# The settings in which two compared conditions may differ, and the value that the others are held against.
FACTORS: dict[str, tuple[list[str], str | None]] = {
    "model": (["model", "player", "settings"], None),
    "prompt": (["prompt"], "standard"),
    "guards": (["guards"], ""),
    "tool_format": (["tool_format"], "native"),
    "error_help": (["error_help"], ""),
    "start": (["start"], "beginning"),
    "condition": ([name for name in SETTINGS if name not in ("suite", "suite_version", "start")], None),
}
PERSISTENCE = {
    "transient": (["P1"], ["P3"]),
    "permanent": (["P2"], ["P4"]),
    "overall": (list(EXPLICIT_MODES), list(IMPLICIT_MODES)),
}
_TEST = [*with_interval("difference"), "tasks", "task_sd", "p"]
COMPARISON = ["condition", "baseline", "player", "metric", "mode", "value", "baseline_value", *_TEST]
GAP = ["condition", "player", "metric", "faults", "explicit", "implicit", *_TEST]
_EXTRAS = {"extra_tool_calls": "tool_calls", "extra_model_calls": "model_calls", "extra_tokens": "tokens"}

_Side = tuple[Json, pd.DataFrame]


def _test_columns(result: Difference, tasks: int) -> Json:
    return result.estimate.columns("difference") | {
        "tasks": tasks,
        "task_sd": result.task_sd * 100,
        "p": result.p,
    }


def corrected(rows: list[Json], columns: list[str]) -> pd.DataFrame:
    """Adds `p_holm` and `verdict`. Scripted agents are corrected apart, so they cost models no power."""
    from statsmodels.stats.multitest import multipletests

    table = pd.DataFrame(rows, columns=columns).astype({"p": float, "difference": float, "tasks": "Int64"})
    table["p_holm"] = np.nan
    tested = table[table["p"].notna()]
    for _, family in tested.groupby(tested["player"] == "reference"):
        table.loc[family.index, "p_holm"] = multipletests(family["p"], method="holm")[1]
    direction = np.where(table["difference"] > 0, "higher", "lower")
    verdict = pd.Series(np.where(table["p_holm"] < ALPHA, direction, CANNOT_TELL), dtype="str")
    return table.assign(verdict=verdict.where(table["p"].notna()))


def _differ_only_in(one: Json, other: Json, free: list[str]) -> bool:
    for name in set(SETTINGS) - {*free, "settings"}:
        if len({None if pd.isna(side[name]) else side[name] for side in (one, other)}) > 1:
            return False
    if "settings" in free:
        return True
    first, second = (json.loads(side["settings"]) for side in (one, other))
    # A folder is named only for a condition that several folders hold.
    ignored = {FOLDER} - (first.keys() & second.keys())
    ignored |= {key for key in first | second if "guards" in free and of_guards(key)}
    return all(first.get(key, ...) == second.get(key, ...) for key in (first | second).keys() - ignored)


def _pairs(results: pd.DataFrame, factor: str) -> Iterator[tuple[_Side, _Side]]:
    free, usual = FACTORS[choose("factor", factor, FACTORS)]
    sides = [side for side in conditions(results) if factor == "guards" or side[0]["player"] != "reference"]

    def is_usual(side: _Side) -> bool:
        return usual is not None and ("" if pd.isna(side[0][factor]) else side[0][factor]) == usual

    for first, second in combinations(sides, 2):
        if not _differ_only_in(first[0], second[0], free):
            continue
        if usual is None or (is_usual(second) and not is_usual(first)):
            yield first, second
        elif is_usual(first) and not is_usual(second):
            yield second, first


def _contrast(sample: Sample, metric: str, first: Mask, second: Mask, match: Ints) -> Json | None:
    """`first - second` over the cells (as `match` codes them) in which both have something to count."""
    counted = sample.counts(metric).whole > 0
    shared = np.isin(match, np.intersect1d(match[first & counted], match[second & counted]))
    one, other = (sample.average(metric, side & shared) for side in (first, second))
    if one is None or other is None:
        return None
    tasks = int(np.count_nonzero(one.weight + other.weight))
    return {"value": one.value * 100, "baseline_value": other.value * 100} | _test_columns(
        difference(one, other), tasks
    )


def _comparisons(
    results: pd.DataFrame, factor: str, metric: str, modes: Sequence[str] | None, judge: str, rc_over: str
) -> Iterator[Json]:
    choose("metric", metric, ("tsr", "prr", "rc", "twin_success"))
    modes = [modes] if isinstance(modes, str) else modes
    for mode in modes or ():
        choose("mode", mode, [*MODES, FAULTED, ALL])
    for (identity, rows), (baseline, baseline_rows) in _pairs(judged(results, judge), factor):
        both = paired(rows, baseline_rows, metric if metric == "twin_success" else None)
        both = both.assign(tokens=both["prompt_tokens"] + both["completion_tokens"])
        sample, first = Sample(both, judge, rc_over), both["first"].to_numpy(dtype=bool)
        cell = sample.level * len(MODES) + sample.mode
        groups = mode_groups(both["mode"].unique())
        if modes is None:
            # The pooled row would only repeat a test where one mode is all that it holds.
            groups = {name: group for name, group in groups.items() if name in MODES or len(group) > 1}
        for name in modes or [name for name in groups if name != ALL]:
            keep = sample.in_modes(groups.get(name, ()))
            if row := _contrast(sample, metric, keep & first, keep & ~first, cell):
                row |= identity | {"baseline": baseline["condition"], "metric": metric, "mode": name}
                for extra, column in _EXTRAS.items() if factor == "guards" else ():
                    sides = (sample.average(column, keep & side) for side in (first, ~first))
                    row |= difference(*sides, rates=False).estimate.columns(extra, scale=1)
                yield row


def compare(
    results: pd.DataFrame,
    factor: str = "model",
    metric: str = "tsr",
    modes: Sequence[str] | None = (ALL,),
    judge: str = "ours",
    rc_over: str = "hits",
) -> pd.DataFrame:
    """`condition` less `baseline`, for each two conditions that differ in `factor` alone.

    Only scenarios that both have scored are used. `modes=None` gives each mode, then the faulted ones as one.
    """
    return corrected(list(_comparisons(results, factor, metric, modes, judge, rc_over)), COMPARISON)


def prompt_effect(results: pd.DataFrame, metric: str = "tsr", judge: str = "ours") -> pd.DataFrame:
    """Each prompt against the standard one, by mode."""
    return compare(results, "prompt", metric, None, judge)


def guard_effects(
    results: pd.DataFrame, metric: str = "tsr", judge: str = "ours", modes: Sequence[str] | None = None
) -> pd.DataFrame:
    """Each guarded condition against its unguarded twin, by mode, with the extra calls and tokens an episode.

    The row for P0 is the harm on clean tasks. Fewer `modes`, chosen beforehand, leave Holm's test more power.
    """
    rows = list(_comparisons(results, "guards", metric, modes, judge, "hits"))
    return corrected(rows, [*COMPARISON, "guards", *with_interval(*_EXTRAS)])


def gap(results: pd.DataFrame, metric: str = "prr", judge: str = "ours") -> pd.DataFrame:
    """Explicit faults less implicit ones: P1 - P3 (transient), P2 - P4 (permanent) and their mean."""
    choose("metric", metric, ("tsr", "prr"))
    table = []
    for identity, rows in conditions(results):
        sample = Sample(rows, judge)
        cell = sample.level * 2 + sample.in_modes(PERMANENT_MODES)
        found: list[Json] = []
        for faults, (explicit, implicit) in PERSISTENCE.items():
            row = _contrast(sample, metric, sample.in_modes(explicit), sample.in_modes(implicit), cell)
            if row and (faults != "overall" or len(found) == 2):
                sides = {"explicit": row["value"], "implicit": row["baseline_value"]}
                found.append(identity | row | sides | {"metric": metric, "faults": faults})
        table += found
    return corrected(table, GAP)


def tasks_needed(points: float, task_sd: float = 50 * sqrt(2), power: float = 0.8) -> int:
    """How many tasks show a true difference of `points` at the 5% level, with this power.

    `task_sd` is the column of that name in a comparison from a pilot run. The default is for one episode a
    task and side, near 50%, with no help from pairing.
    """
    if not (0 < abs(points) <= 100 and 0 < task_sd < np.inf and 0.5 <= power < 1):
        raise UserError(
            "Give a difference within 100 points, a task_sd above 0 and a power from 0.5 to below 1."
        )
    # Guenther's correction makes the normal formula agree with the t test's.
    return max(2, ceil(((Z + special.ndtri(power)) * task_sd / points) ** 2 + Z**2 / 2))
