"""Stored runs as frames, and the statistics made from them. No part of it calls a model.

`figures` draws them and `published` holds the paper's; import those two by name.
"""

from toolmaze.analysis.compare import compare, gap, guard_effects, prompt_effect, tasks_needed
from toolmaze.analysis.costs import cost_per_success, repairs
from toolmaze.analysis.methods import methods
from toolmaze.analysis.metrics import leaderboard, ranking_holds, rankings, rate_by, summarize, wide
from toolmaze.analysis.reliability import pass_k, pass_k_table
from toolmaze.analysis.runs import Run, load
from toolmaze.analysis.saving import save_dataset, save_table
from toolmaze.analysis.scaling import Scaling, binomial_scaling, compare_fits, fit_scaling, scale_run
from toolmaze.analysis.tables import readable, to_csv, to_latex, to_markdown

__all__ = [
    "Run",
    "Scaling",
    "binomial_scaling",
    "compare",
    "compare_fits",
    "cost_per_success",
    "fit_scaling",
    "gap",
    "guard_effects",
    "leaderboard",
    "load",
    "methods",
    "pass_k",
    "pass_k_table",
    "prompt_effect",
    "ranking_holds",
    "rankings",
    "rate_by",
    "readable",
    "repairs",
    "save_dataset",
    "save_table",
    "scale_run",
    "summarize",
    "tasks_needed",
    "to_csv",
    "to_latex",
    "to_markdown",
    "wide",
]
