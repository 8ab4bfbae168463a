"""Early stopping on simulated results, as arrays, which is fast enough for thousands of runs."""

from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from tests.support.simulated import LEVELS, RATES, outcomes, true_rates
from toolmaze.analysis.estimates import ALPHA, Counts, Estimate, difference, macro_average
from toolmaze.analysis.stopping import decide, is_settled, look_alphas, look_sizes, without_flips
from toolmaze.records import MODES


class Ending(NamedTuple):
    full: str  # the verdict of one look at all tasks
    early: str
    share: float  # of the tasks, played before the stop
    covers: bool  # the interval at the stop holds the true difference


def lowered(points):
    """`RATES`, with all modes harder alike, so that mean success is `points` lower."""

    def shifted(by):
        return special.ndtr(special.ndtri(np.array(RATES)) - by)

    loss = optimize.brentq(lambda by: 100 * (true_rates() - true_rates(shifted(by))).mean() - points, -3, 3)
    return shifted(loss)


def interval(old, new, tasks, alpha):
    """Of the first `tasks` tasks, whose levels take turns."""
    task, mode = np.divmod(np.arange(tasks * len(MODES)), len(MODES))
    sides = (
        macro_average(
            Counts(side[: len(task)] * 1.0, np.ones(len(task)), task, task % len(LEVELS), mode, tasks)
        )
        for side in (new, old)
    )
    found = Estimate(*(100 * end for end in difference(*sides, alpha=alpha).estimate))
    return without_flips(found, new - old, alpha) if len(task) == len(old) else found


def ending(old, new, margin=5, truth=0):
    tasks = len(old) // len(MODES)
    sizes = tuple(look_sizes(tasks))
    for size, alpha in zip(sizes, look_alphas(sizes), strict=True):
        value, low, high = interval(old, new, size, alpha)
        if is_settled(early := decide(low, high, margin), value, margin):
            break
    return Ending(
        decide(*interval(old, new, tasks, ALPHA)[1:], margin), early, size / tasks, low <= truth <= high
    )


def endings(tasks, points, runs, seed=0):
    """Of runs in which the new side is truly `points` worse."""
    rng, rates = np.random.default_rng([seed, tasks, points]), lowered(points)
    for _ in range(runs):
        difficulty = rng.normal(size=tasks)
        old, new = (outcomes(rng, difficulty, side)["success"] for side in (RATES, rates))
        yield ending(old, new, truth=-points)
