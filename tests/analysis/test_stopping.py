"""Early stopping, in seeded simulations with known truth. `benchmarks/stopping.py` runs more of them."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

from tests.support.stopping import endings
from toolmaze.analysis.stopping import SPENDING_POWER, look_alphas, look_sizes

TASKS = 100


def test_the_limits_spend_alpha_as_planned():
    sizes = np.array(look_sizes(47))
    steps = np.random.default_rng(0).normal(size=(200_000, len(sizes))) * np.sqrt(np.diff(sizes, prepend=0))
    limits = -special.ndtri(np.array(look_alphas(tuple(sizes.tolist()))) / 2) * np.sqrt(sizes)
    crossed = np.maximum.accumulate(abs(steps.cumsum(axis=1)) > limits, axis=1).mean(axis=0)
    assert crossed == pytest.approx(0.05 * (sizes / 47) ** SPENDING_POWER, abs=0.0015)
    assert look_alphas((5,)) == pytest.approx((0.05,))


def test_false_alarms():
    runs = pd.DataFrame(endings(TASKS, 0, 200))
    assert runs["early"].isin(["worse", "better"]).mean() <= 0.055


def test_a_loss_of_the_margin_is_seldom_passed():
    assert pd.DataFrame(endings(TASKS, 5, 100))["early"].isin(["no worse", "better"]).mean() <= 0.03


def test_power_at_a_gap_of_10_points():
    full, early = (pd.DataFrame(endings(TASKS, 10, 100))[["full", "early"]] == "worse").mean()
    assert early >= full - 0.03 > 0.9


def test_tasks_used_at_a_gap_of_20_points():
    runs = pd.DataFrame(endings(TASKS, 20, 40))
    assert runs["share"].mean() <= 0.45
    assert set(runs["early"]) == {"worse"}
