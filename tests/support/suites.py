"""Scenarios that tests share, generated once in a process."""

from functools import cache

import toolmaze


@cache
def suite(name="paper", seed=0, tasks_per_level=4, **selection):
    return toolmaze.generate(name, seed, tasks_per_level=tasks_per_level, **selection)


def scenario(level, mode):
    return next(one for one in suite() if (one.level, one.mode) == (level, mode))
