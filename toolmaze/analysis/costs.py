"""What successes cost, and how often a model's replies had to be mended."""

import json
from collections import Counter

import numpy as np
import pandas as pd

from toolmaze.analysis.counting import Sample, conditions, numbers
from toolmaze.analysis.estimates import Estimate, Floats, Ints, t_quantile
from toolmaze.analysis.frames import is_scored
from toolmaze.analysis.metrics import with_interval

_PER_SUCCESS = ("per_success_usd", "tokens_per_success", "tool_calls_per_success")


def _per_success(amount: Floats, success: Floats, task: Ints) -> Estimate:
    """A ratio of totals, with the delta method's interval on its logarithm. Unknown if any amount is."""
    if np.isnan(amount + success).any() or not success.any():
        return Estimate()
    ratio = float(amount.sum() / success.sum())
    tasks = task.max() + 1
    if tasks < 2 or not ratio:
        return Estimate(ratio)
    residual = np.bincount(task, amount / amount.sum() - success / success.sum())
    factor = np.exp(t_quantile(tasks - 1) * np.sqrt(residual @ residual * tasks / (tasks - 1)))
    return Estimate(ratio, ratio / factor, ratio * factor)


def cost_per_success(results: pd.DataFrame) -> pd.DataFrame:
    """All that a condition's scored episodes used, failures included, over its successes.

    `cost_usd` is as if each episode ran alone. `paid_usd` is what was spent, on errored episodes too.
    """
    table = []
    for identity, rows in conditions(results):
        scored = rows[is_scored(rows)]
        success, cost = numbers(scored, "success"), numbers(scored, "cost_usd")
        tokens = numbers(scored, "prompt_tokens") + numbers(scored, "completion_tokens")
        row = identity | {"scored": len(scored), "successes": success.sum()}
        paid_known = len(scored) and scored["paid_usd"].notna().all()
        row["cost_usd"] = cost.sum() if len(scored) else np.nan
        row["paid_usd"] = rows["paid_usd"].sum() if paid_known else np.nan
        task = Sample(scored).cluster
        for name, amount in zip(_PER_SUCCESS, (cost, tokens, numbers(scored, "tool_calls")), strict=True):
            row |= _per_success(amount, success, task).columns(name, scale=1)
        table.append(row)
    totals = ["condition", "player", "scored", "successes", "cost_usd", "paid_usd"]
    return pd.DataFrame(table, columns=[*totals, *with_interval(*_PER_SUCCESS)]).astype(
        {"successes": "Int64"}
    )


def repairs(results: pd.DataFrame) -> pd.DataFrame:
    """For each condition that calls a model: how many odd replies were mended, in all and by kind."""
    totals = ["condition", "episodes", "model_calls", "episodes_repaired", "repairs"]
    table = []
    for identity, rows in conditions(
        results[results["repairs"].notna() & (results["player"] != "reference")]
    ):
        kinds: Counter[str] = Counter()
        for text in rows["repair_kinds"].dropna():
            kinds.update(json.loads(text))
        counts = (len(rows), rows["model_calls"].sum(), (rows["repairs"] > 0).sum(), rows["repairs"].sum())
        table.append({**kinds, **dict(zip(totals, (identity["condition"], *counts), strict=True))})
    found = sorted({kind for row in table for kind in row} - set(totals))
    return pd.DataFrame(table, columns=[*totals, *found]).fillna(0).astype(dict.fromkeys(found, int))
