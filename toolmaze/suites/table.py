"""Each suite's size, and the protocol under which it is run."""

from typing import NamedTuple

from toolmaze.errors import UserError
from toolmaze.records import Limits, Scenario


class Suite(NamedTuple):
    family: str
    tasks_per_level: int
    limits: Limits
    temperature: float
    max_tokens: int


SUITES = {
    "paper": Suite("maze", 100, Limits(), 1.0, 16_000),
    "short": Suite("maze", 25, Limits(), 1.0, 16_000),
    "grounded": Suite("grounded", 10, Limits(max_steps=20, calls_per_step=1), 0.4, 8_000),
}


def protocol(scenario: Scenario) -> Suite:
    name = scenario.suite.split("+")[0]  # turned knobs follow the name
    if name not in SUITES:
        raise UserError(f"Scenario {scenario.task_id} is of the unknown suite '{name}'. Upgrade ToolMaze.")
    return SUITES[name]
