"""The 95% intervals against known truth, with 100 tasks whose modes and models are correlated.

Run with -s to see the coverages.
"""

from collections import defaultdict
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import special

from tests.support import simulated
from toolmaze import analysis
from toolmaze.analysis.estimates import Counts, difference, macro_average, rate_interval
from toolmaze.analysis.scaling import Line, slope_ratio

RUNS = 1000  # the standard error of a coverage is 0.7 points
TASKS = 100
TASK, MODE = np.divmod(np.arange(TASKS * 5), 5)
LEVEL = TASK % 4
BETTER = (0.75, 0.7, 0.5, 0.25, 0.25)
SIZES = np.array([27.0, 35, 229, 397, 754, 862])


def average(scores, metric, modes):
    part, whole = (
        (scores["success"], np.ones(len(TASK))) if metric == "tsr" else (scores["recovered"], scores["hits"])
    )
    return macro_average(Counts(part * 1.0, whole * 1.0, TASK, LEVEL, MODE, TASKS), np.isin(MODE, modes))


def truth(rates, modes):
    return simulated.true_rates(rates)[:, modes].mean()


def assert_coverage(covered):
    coverages = {name: round(100 * float(np.mean(hits)), 1) for name, hits in covered.items()}
    print(coverages)
    assert all(93 <= coverage <= 97 for coverage in coverages.values()), coverages


def test_the_simulated_estimators_are_those_of_the_tables():
    """The simulations skip pandas for speed, so this ties them to what users call."""
    made = {
        name: simulated.rows(name, rates, TASKS, seed)
        for name, rates, seed in (("a", BETTER, 1), ("b", simulated.RATES, 2))
    }
    scores = {
        name: {key: column.to_numpy() for key, column in pd.DataFrame(rows).items()}
        for name, rows in made.items()
    }
    results = simulated.results(*made.values())
    board = analysis.leaderboard(analysis.summarize(results)).set_index("condition")
    for metric in ("tsr", "prr"):
        first, second = (average(scores[name], metric, range(5)) for name in made)
        shown = board.loc["a", [metric, f"{metric}_low", f"{metric}_high"]]
        assert list(shown / 100) == pytest.approx(rate_interval(first))
        compared = analysis.compare(results, metric=metric).loc[
            0, ["difference", "difference_low", "difference_high"]
        ]
        assert list(compared / 100) == pytest.approx(difference(first, second).estimate)


def test_rates_and_paired_differences():
    rng, covered = np.random.default_rng(0), defaultdict(list)
    cases = [("tsr", [0]), ("tsr", [4]), ("tsr", [0, 1, 2, 3, 4]), ("prr", [1]), ("prr", [1, 2, 3, 4])]
    truths = [(truth(simulated.RATES, modes), truth(BETTER, modes)) for _, modes in cases]
    true_gap = truth(simulated.RATES, [1, 2]) - truth(simulated.RATES, [3, 4])
    for _ in range(RUNS):
        difficulty = rng.normal(size=TASKS)
        usual, better = (simulated.outcomes(rng, difficulty, rates) for rates in (simulated.RATES, BETTER))
        for (metric, modes), (true_usual, true_better) in zip(cases, truths, strict=True):
            base = average(usual, metric, modes)
            _, low, high = rate_interval(base)
            covered[f"{metric} {modes}"].append(low <= true_usual <= high)
            _, low, high = difference(average(better, metric, modes), base).estimate
            covered[f"{metric} {modes} difference"].append(low <= true_better - true_usual <= high)
        _, low, high = difference(average(usual, "prr", [1, 2]), average(usual, "prr", [3, 4])).estimate
        covered["gap"].append(low <= true_gap <= high)
    assert_coverage(covered)


def measured(rng, rates, difficulty):
    """Each model's rate on the same 100 tasks, in percent."""
    latent = 0.6**0.5 * difficulty + 0.4**0.5 * rng.normal(size=(len(rates), TASKS))
    return 100 * (latent < special.ndtri(np.clip(rates, 1, 99) / 100)[:, None]).mean(axis=1)


@pytest.mark.parametrize(("prr_slope", "scatter"), [(15, 2), (5, 7)], ids=["clear", "like the paper"])
def test_the_slope_ratio(prr_slope, scatter):
    rng, covered = np.random.default_rng(0), defaultdict(list)
    if_unbounded_counts = []
    decades, true_ratio = np.log10(SIZES / 200), 18 / prr_slope
    for _ in range(RUNS):
        difficulty = rng.normal(size=TASKS)
        own = rng.multivariate_normal([0, 0], scatter**2 * np.array([[1, 0.5], [0.5, 1]]), size=len(SIZES))
        tsr = measured(rng, 55 + 18 * decades + own[:, 0], difficulty)
        prr = np.mean(
            [measured(rng, 38 + prr_slope * decades + own[:, 1], difficulty) for _ in range(4)], axis=0
        )
        _, interval, excluded = slope_ratio(Line(SIZES, tsr).fit, Line(SIZES, prr).fit)
        inside = (
            interval[0] <= true_ratio <= interval[1]
            if interval
            else not (excluded and excluded[0] < true_ratio < excluded[1])
        )
        covered["ratio"].append(inside)
        if_unbounded_counts.append(inside or interval is None)
        _, low, high = Line(SIZES, tsr - prr).slope
        covered["difference of slopes"].append(low <= 18 - prr_slope <= high)
    # Reading "unbounded" as "any value" ignores what the set excludes, and so errs on the safe side.
    print(f"{np.mean(if_unbounded_counts):.1%} if every unbounded interval counts as covering")
    assert_coverage(covered)


def test_two_tasks_a_level_that_agree_are_no_surer_than_independent_ones():
    def interval(solved):
        tasks = np.arange(8)
        counts = Counts(np.array(solved, float), np.ones(8), tasks, tasks // 2, np.zeros(8, int), 8)
        return rate_interval(macro_average(counts))

    assert interval([1, 1, 1, 1, 0, 0, 0, 0]) == pytest.approx((0.5, 0.215, 0.785), abs=0.001)
    outcomes = [(solved, interval(solved)) for solved in product((0, 1), repeat=8)]
    for rate in np.arange(0.05, 1, 0.025):
        covering = [sum(solved) for solved, found in outcomes if found.low <= rate <= found.high]
        assert sum(rate**wins * (1 - rate) ** (8 - wins) for wins in covering) > 0.91
