"""Interventions between an agent and its tools or its model. A guard sees only what the agent sees."""

from toolmaze.guards.assemble import GUARDS, check_guards, tool_guards
from toolmaze.guards.contracts import Contracts

__all__ = ["GUARDS", "Contracts", "check_guards", "tool_guards"]
