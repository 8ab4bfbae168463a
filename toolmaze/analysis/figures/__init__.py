"""Figures of the analysis frames, in one colour-blind-safe style. Each is a matplotlib Figure."""

from toolmaze.analysis.figures.effects import differences, gap, guard_effects
from toolmaze.analysis.figures.rates import by_level, by_mode, leaderboard, pass_k
from toolmaze.analysis.figures.sizes import leave_one_out, scale
from toolmaze.analysis.figures.style import save

__all__ = [
    "by_level",
    "by_mode",
    "differences",
    "gap",
    "guard_effects",
    "leaderboard",
    "leave_one_out",
    "pass_k",
    "save",
    "scale",
]
