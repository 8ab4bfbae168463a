"""Results frames drawn from known rates, for testing statistics. No model or agent is behind them."""

import numpy as np
import pandas as pd
from scipy import special

from toolmaze.analysis.frames import frame
from toolmaze.records import MODES

LEVELS = ("C1", "C2", "C3", "C4")
LEVEL_SHIFT = np.array([0.3, 0.1, -0.1, -0.3])
TASK_SHARE = 0.6  # of the variance of every outcome, which is what correlates modes and models
EXPOSURE = 0.8
RATES = (0.7, 0.6, 0.35, 0.2, 0.15)


def true_rates(rates=RATES):
    """The chance of success by level and mode. Recovery has the same chance, given a hit."""
    return special.ndtr(special.ndtri(np.array(rates)) + LEVEL_SHIFT[:, None])


def outcomes(rng, difficulty, rates=RATES):
    """Scores for each task and mode. `difficulty` is standard normal, one value a task; C4 has two groups."""
    tasks = len(difficulty)
    level = np.arange(tasks) % len(LEVELS)
    threshold = special.ndtri(true_rates(rates))[level]

    def draw():
        noise = rng.normal(size=(tasks, len(MODES)))
        return TASK_SHARE**0.5 * difficulty[:, None] + (1 - TASK_SHARE) ** 0.5 * noise < threshold

    success = draw()
    hits = (rng.random((tasks, 1)) < EXPOSURE) * (np.arange(len(MODES)) > 0) * (1 + (level == 3))[:, None]
    recovered = success * (hits > 0) * 1 + draw() * (hits > 1)
    cost = np.where(hits > 0, np.where(success, 0.25, 1.0), np.nan)
    scores = {"success": success * 1, "hits": hits, "recovered": recovered, "recovery_cost": cost}
    return {name: values.ravel() for name, values in scores.items()}


def rows(model="m", rates=RATES, tasks=20, seed=0, **fields):
    """One condition's rows. Conditions with the same number of tasks share each task's difficulty."""
    scores = pd.DataFrame(
        outcomes(np.random.default_rng([seed, 1]), np.random.default_rng(0).normal(size=tasks), rates)
    )
    made = []
    for index, score in enumerate(scores.to_dict("records")):
        task, mode = divmod(index, len(MODES))
        paper = {"success_paper": score["success"], "recovered_paper": score["recovered"]}
        paper["recovery_cost_paper"] = np.nan_to_num(score["recovery_cost"])
        made.append(row(model, f"t{task}", MODES[mode], level=LEVELS[task % 4], **(score | paper | fields)))
    return made


def row(model="m", task_id="t0", mode="P0", **fields):
    usual = {
        "player": "model",
        "suite": "short",
        "suite_version": 1,
        "seed": 0,
        "start": "beginning",
        "level": "C1",
        "repeat": 0,
    }
    usual |= {"prompt": "standard", "guards": None, "tool_format": "native", "error_help": None}
    usual |= {
        "settings": "{}",
        "outcome": "answered",
        "tool_calls": 3,
        "hits": 0,
        "recovered": 0,
        "start": "beginning",
    }
    return usual | {"model": model, "task_id": task_id, "mode": mode} | fields


def results(*conditions):
    return frame(each for condition in conditions for each in condition).reset_index(drop=True)
