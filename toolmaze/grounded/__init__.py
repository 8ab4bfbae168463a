"""Tasks over real files, CSVs and SQLite, on which agents fail of their own accord."""

from toolmaze.grounded.generator import FAMILIES, HINT_PAIRS, LEVELS, VERSION, tasks
from toolmaze.grounded.inspection import inspect
from toolmaze.grounded.observation import Observation, Sign, observe
from toolmaze.grounded.sandbox import require_sandbox
from toolmaze.grounded.verdicts import judge
from toolmaze.grounded.world import GroundedWorld as open_world

SLOW_TOOLS = True  # code may run for seconds, so the model loop calls these tools on a thread

__all__ = [
    "FAMILIES",
    "HINT_PAIRS",
    "LEVELS",
    "VERSION",
    "Observation",
    "Sign",
    "inspect",
    "judge",
    "observe",
    "open_world",
    "require_sandbox",
    "tasks",
]
