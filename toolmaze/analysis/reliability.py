"""pass^k: the chance that all of k tries at a task succeed."""

from collections.abc import Iterable, Sequence
from math import comb
from statistics import fmean

import numpy as np
import pandas as pd

from toolmaze.analysis.counting import JUDGES, Sample, choose, conditions, mode_groups
from toolmaze.analysis.estimates import rate_interval
from toolmaze.analysis.frames import SCENARIO, is_scored
from toolmaze.analysis.metrics import with_interval


def _all_succeed(successes: int, tries: int, k: int) -> float:
    return comb(successes, k) / comb(tries, k) if tries >= k else np.nan


def pass_k(tasks: Iterable[Sequence[bool]]) -> dict[int, float]:
    """pass^k as a share, for each k, from each task's successes. A task counts for k if it has k tries."""
    counts = [(sum(map(bool, tries)), len(tries)) for tries in tasks]
    return {
        k: fmean(_all_succeed(successes, tries, k) for successes, tries in counts if tries >= k)
        for k in range(1, max((tries for _, tries in counts), default=0) + 1)
    }


def pass_k_table(results: pd.DataFrame, judge: str = "ours") -> pd.DataFrame:
    """pass^k in percent by condition and mode, over the repeats of each scenario, macro-averaged."""
    success = "success" + JUDGES[choose("judge", judge, JUDGES)]
    table = []
    for identity, rows in conditions(results[is_scored(results)]):
        if rows[success].isna().any():
            continue
        scenarios = rows.groupby(SCENARIO, dropna=False)[success].agg(["sum", "count"]).reset_index()
        for k in range(1, scenarios["count"].max() + 1):
            chances = [
                _all_succeed(*tally, k) for tally in zip(scenarios["sum"], scenarios["count"], strict=True)
            ]
            sample = Sample(scenarios.assign(chance=chances))
            for mode, group in mode_groups(scenarios["mode"]).items():
                if linear := sample.average("chance", sample.in_modes(group)):
                    cell = {"mode": mode, "k": k, "tasks": linear.tasks}
                    table.append(identity | cell | rate_interval(linear).columns("pass_k"))
    return pd.DataFrame(
        table, columns=["condition", "player", "mode", "k", *with_interval("pass_k"), "tasks"]
    )
