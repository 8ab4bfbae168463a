"""Looking at a comparison several times as its tasks come in, with no more false alarms than one look."""

from functools import cache
from math import ceil, sqrt
from typing import Literal

import numpy as np
import pandas as pd
from scipy import special

from toolmaze.analysis.estimates import ALPHA, Estimate, Floats
from toolmaze.records import Record

Decision = Literal["better", "no worse", "worse", "cannot tell"]

LOOKS = 10
FEWEST_TASKS = 8  # at a look before the last
SPENDING_POWER = 3  # alpha is spent as the share of tasks to this power (Kim and DeMets)
_GRID = 801


def look_sizes(tasks: int) -> list[int]:
    """How many tasks have been played at each look."""
    even = {ceil(tasks * number / LOOKS) for number in range(1, LOOKS)}
    return [*sorted(size for size in even if FEWEST_TASKS <= size < tasks), tasks]


def _crossing(limit: float, scores: Floats, mass: Floats, step: float, target: float) -> float:
    beyond = special.ndtr((scores - limit) / step) + special.ndtr((-limit - scores) / step)
    return float(mass @ beyond) - target


@cache
def look_alphas(sizes: tuple[int, ...], alpha: float = ALPHA) -> tuple[float, ...]:
    """The two-sided level of each look's interval, such that all of them hold together at level `alpha`.

    The sum of the tasks' differences is a random walk. Its density among the walks that have crossed no limit
    is carried from look to look, and each limit is set so that the look spends its part of `alpha`.
    """
    from scipy.optimize import brentq

    scores, mass, before, alphas = np.zeros(1), np.ones(1), 0.0, []
    for share in (size / sizes[-1] for size in sizes):
        step, spend = sqrt(share - before), alpha * (share**SPENDING_POWER - before**SPENDING_POWER)
        limit = brentq(_crossing, 0, 10, args=(scores, mass, step, spend))
        alphas.append(round(2 * float(special.ndtr(-limit / sqrt(share))), 10))
        edges = np.linspace(-limit, limit, _GRID)
        mass = mass @ np.diff(special.ndtr((edges - scores[:, None]) / step))
        scores, before = (edges[1:] + edges[:-1]) / 2, share
    return tuple(alphas)


def decide(low: float, high: float, margin: float) -> Decision:
    """From the interval of new less old. A loss that is surely within the margin is no worse."""
    if low > 0:
        return "better"
    if low > -margin:
        return "no worse"
    return "worse" if high < 0 else "cannot tell"


def without_flips(found: Estimate, changes: Floats, alpha: float) -> Estimate:
    """Where no scenario got worse, the lower limit is the share of scenarios that could have gone unseen.

    All is in points. The same holds for the upper limit. This takes a task's scenarios as independent, so it
    is not for a look that could be followed by another.
    """
    unseen = 100 * (1 - alpha ** (1 / len(changes)))
    low = found.low if (changes < 0).any() else max(found.low, -unseen)
    return Estimate(found.value, low, found.high if (changes > 0).any() else min(found.high, unseen))


def is_settled(verdict: Decision, difference: float | None, margin: float) -> bool:
    """Whether to stop before the last look. A run that is ahead by over the margin may yet prove better."""
    return (difference or 0) <= margin if verdict == "no worse" else verdict != "cannot tell"


def task_name(seed: int, level: str, task_id: str) -> str:
    return f"{seed} {level} {task_id}"


def task_names(rows: pd.DataFrame) -> "pd.Series[str]":
    names = map(task_name, rows["seed"], rows["level"], rows["task_id"])
    return pd.Series(list(names), rows.index, "str")


class Look(Record):
    verdict: Decision
    difference: float | None  # in points. None if no scenario was scored on both sides
    interval: tuple[float, float] | None
    played: int  # the tasks that the folder held, which can be more than the look is at
    unscored: tuple[str, ...] = ()  # trial ids


class Schedule(Record):
    """What `Manifest.gates` holds for a condition: the plan of `--against`, and the looks so far."""

    against: str  # the old condition's name
    old_results: str  # a digest
    margin: float
    order: tuple[str, ...]  # each `task_name`
    sizes: tuple[int, ...]
    alphas: tuple[float, ...]
    looks: tuple[Look, ...] = ()

    @property
    def is_over(self) -> bool:
        settled = any(is_settled(look.verdict, look.difference, self.margin) for look in self.looks)
        return settled or len(self.looks) == len(self.sizes)

    def seen(self, rows: pd.DataFrame) -> tuple[pd.DataFrame, int]:
        """The rows of its condition that may be compared, and the index of the look whose level applies.

        These are the last look's, so that asking again gives the same answer, unless more was played since.
        """
        names = task_names(rows)
        if self.is_over and names.nunique() <= self.looks[-1].played:
            last, unscored = len(self.looks) - 1, rows["trial_id"].isin(self.looks[-1].unscored)
            return rows[names.isin(self.order[: self.sizes[last]]) & ~unscored], last
        reached = sum(size <= names.nunique() for size in self.sizes)
        return rows, max(reached - 1, 0)

    def describe(self, name: str, rows: pd.DataFrame) -> str:
        """How the run of the condition `name`, which now has these rows, ended."""
        compared = f"{name} was compared with {self.against} as it ran"
        if not self.is_over:
            return f"{compared}, and has no verdict after {len(self.looks)} of {len(self.sizes)} looks."
        look, tasks = self.looks[-1], self.sizes[len(self.looks) - 1]
        ended = f"stopped early, after {tasks:,} of" if tasks < self.sizes[-1] else "played all"
        found = ""
        if look.interval:
            found = f", {look.difference:+z.1f} points ({look.interval[0]:z.1f} to {look.interval[1]:z.1f})"
        since = " More tasks were played afterwards." if task_names(rows).nunique() > look.played else ""
        return (
            f"{compared}, and {ended} {self.sizes[-1]:,} tasks (look {len(self.looks)} of {len(self.sizes)}) "
            f"with the verdict '{look.verdict}'{found}, at a margin of {self.margin:g}.{since}"
        )
