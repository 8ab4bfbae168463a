"""Scripted agents that are handed a task's hidden part. They test the judges, and are never models."""

from collections.abc import Callable
from importlib import import_module

from toolmaze.errors import UserError
from toolmaze.records import Scenario
from toolmaze.toolbox import Toolbox

REFERENCE_AGENTS = ("oracle", "careful", "replan", "retry", "naive", "twice", "quitter", "idle")


def reference_agent(name: str, scenario: Scenario) -> Callable[[Toolbox], str]:
    """The named agent for one scenario. Each family has a module here, with its `AGENTS`."""
    if name not in REFERENCE_AGENTS:
        raise UserError(f"There is no reference agent '{name}'. Use one of {', '.join(REFERENCE_AGENTS)}.")
    agent: Callable[[Toolbox], str] = import_module(f"{__name__}.{scenario.family}").AGENTS[name](scenario)
    return agent
