"""What each metric counts in a results frame, under each judge and convention."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from toolmaze.analysis.estimates import Counts, Floats, Ints, Linear, Mask, macro_average
from toolmaze.analysis.frames import TASK, by_data, is_scored, with_all_columns, with_twin_success
from toolmaze.analysis.settings import LABELS, SETTINGS
from toolmaze.errors import UserError
from toolmaze.records import MODES, Json

JUDGES = {"ours": "", "paper": "_paper", "exact": "_exact"}
RC_CONVENTIONS = ("hits", "all")
RATES = ("tsr", "prr", "exposure", "rc")
ALL = "all"
FAULTED = "faulted"
IDENTITY = ["condition", *SETTINGS, *LABELS]
WEIGHT = "_weight"  # a column that makes scenarios count alike, however often each was repeated


def choose(name: str, value: str, choices: Iterable[str]) -> str:
    if value not in choices:
        raise UserError(f"Unknown {name} '{value}'. Choose from {', '.join(choices)}.")
    return value


def numbers(frame: pd.DataFrame, column: str) -> Floats:
    """A column as floats, with NaN for what is unknown."""
    if column not in frame:
        return np.full(len(frame), np.nan)
    return frame[column].to_numpy(dtype=float, na_value=np.nan)


def judged(results: pd.DataFrame, judge: str) -> pd.DataFrame:
    """The results, with `twin_success` as this judge has it."""
    suffix = JUDGES[choose("judge", judge, JUDGES)]
    results = with_all_columns(results)
    return with_twin_success(results, f"success{suffix}") if suffix else results


def conditions(results: pd.DataFrame) -> Iterator[tuple[Json, pd.DataFrame]]:
    """Each condition's settings and rows."""
    for _, rows in with_all_columns(results).groupby("condition", sort=False):
        yield {name: rows[name].iloc[0] for name in IDENTITY}, rows


def mode_groups(present: Iterable[str]) -> dict[str, list[str]]:
    """Each mode that was run, then the faulted ones together, then all."""
    found = set(present)
    modes: list[str] = [mode for mode in MODES if mode in found]
    groups = {mode: [mode] for mode in modes} | {FAULTED: [m for m in modes if m != "P0"], ALL: modes}
    return {name: members for name, members in groups.items() if members}


def _task_codes(rows: pd.DataFrame) -> Ints:
    return np.asarray(rows.groupby(TASK, sort=False, dropna=False).ngroup(), dtype=np.intp)


class Sample:
    """The rows of a results frame as arrays, with codes for task, cluster, level and mode.

    A cluster is the tasks on the same data. Outside the grounded suite, that is one task.
    """

    def __init__(self, rows: pd.DataFrame, judge: str = "ours", rc_over: str = "hits") -> None:
        self._rows = rows
        self._suffix = JUDGES[choose("judge", judge, JUDGES)]
        self._rc_over = choose("RC convention", rc_over, RC_CONVENTIONS)
        self._counts: dict[str, Counts] = {}
        self._weight = numbers(rows, WEIGHT) if WEIGHT in rows else None
        self.task = _task_codes(rows)
        self.cluster = _task_codes(by_data(rows))
        self.level, levels = pd.factorize(rows["level"], sort=True)
        self.levels: list[str] = list(levels)
        self.mode = np.asarray(pd.Index(MODES).get_indexer(pd.Index(rows["mode"])), dtype=np.intp)

    def in_modes(self, modes: Iterable[str]) -> Mask:
        wanted = set(modes)
        return np.array([mode in wanted for mode in MODES])[self.mode]

    def counts(self, metric: str) -> Counts:
        """`metric` is a rate, or any numeric column."""
        if metric not in self._counts:
            part, whole = self._part_and_whole(metric)
            part = np.where(whole > 0, part, 0)
            tasks = int(self.task.max(initial=0)) + 1
            clusters = np.zeros(tasks, dtype=np.intp)
            clusters[self.task] = self.cluster
            self._counts[metric] = Counts(part, whole, self.task, self.level, self.mode, tasks, clusters)
        return self._counts[metric]

    def average(self, metric: str, keep: Mask) -> Linear | None:
        counts = self.counts(metric)
        if self._weight is not None:
            counts = replace(counts, part=counts.part * self._weight, whole=counts.whole * self._weight)
        return macro_average(counts.where(keep))

    def _part_and_whole(self, metric: str) -> tuple[Floats, Floats]:
        """`whole` is 0 where the metric does not apply. Elsewhere, a `part` of NaN is unknown."""
        rows, judge = self._rows, self._suffix
        if metric not in (*RATES, "twin_success"):
            values = numbers(rows, metric)
            return values, ~np.isnan(values) * 1.0
        scored, hits = is_scored(rows).to_numpy(dtype=float), np.nan_to_num(numbers(rows, "hits"))
        success, faulted = numbers(rows, f"success{judge}"), scored * (self.mode > 0)
        if metric == "tsr":
            return success, scored
        if metric == "prr":
            return numbers(rows, f"recovered{judge}"), hits
        if metric == "exposure":
            return np.minimum(hits, 1), faulted
        if metric == "twin_success":
            twin = numbers(rows, metric)
            return twin, faulted * (~np.isnan(twin) | np.isnan(success))
        cost = numbers(rows, f"recovery_cost{judge}")
        has_costs = not (np.isnan(cost) & np.isnan(numbers(rows, "recovery_cost_paper"))).all()
        counted = faulted * (hits > 0) if self._rc_over == "hits" else faulted
        return np.where(hits == 0, 0, cost), counted * (has_costs and judge != "_exact")
