"""The maze: graph-shaped errands over simulated tools.

Every command loads this file, so what only generates, checks or rewords is imported where it is used.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice

from toolmaze.errors import UserError
from toolmaze.families.maze.agents import AGENTS
from toolmaze.families.maze.definitions import LEVELS, VERSIONS
from toolmaze.families.maze.judging import facts_of, inspect
from toolmaze.families.maze.task import Task
from toolmaze.families.maze.world import MazeWorld
from toolmaze.family import Family, Flaw, Graph, Recipe, Suite, World
from toolmaze.records import Scenario

_KNOBS = ("distractors", "route_length", "groups", "fault_duration", "corpus", "replace_corpus")


class Maze(Family):
    name = "maze"
    suites = (
        Suite("paper", LEVELS, 100, versions=VERSIONS, knobs=_KNOBS),
        Suite("short", LEVELS, 25, versions=VERSIONS, knobs=_KNOBS),
    )
    agents = AGENTS
    slow = False
    has_routes = True
    facts = staticmethod(facts_of)
    inspect = staticmethod(inspect)

    def tasks(self, recipe: Recipe, level: str) -> Iterator[list[Scenario]]:
        from toolmaze.families.maze.generator import Generator

        return Generator(recipe).tasks(level)

    def open_world(self, scenario: Scenario) -> World:
        return MazeWorld(Task.of(scenario))

    def flaws(self, scenarios: Sequence[Scenario]) -> Iterator[Flaw]:
        from toolmaze.families.maze.checks import flaws

        return flaws(scenarios)

    def graph(self, scenario: Scenario) -> Graph:
        return Task.of(scenario).graph()

    def victims(self, scenario: Scenario) -> tuple[str, ...]:
        if victims := Task.of(scenario).victims:
            return victims
        number = scenario.task_id.rpartition("-")[2]
        if "+" in scenario.suite or not number.isdecimal():
            raise UserError(
                f"Version {scenario.suite_version} of the suite {scenario.suite} cannot start at the fault. "
                "Use version 2, in a new folder, or leave out --start."
            )
        count = 2 ** int(number).bit_length()  # so that a level is made again only a few times
        return _victims_of_version_1(scenario.suite, scenario.seed, scenario.level, count)[int(number)]

    def domain_of(self, scenario: Scenario, tool: str) -> str | None:
        definition = Task.of(scenario).tools.get(tool)
        return definition.domain if definition else None

    def reworded(
        self, scenarios: Sequence[Scenario], model: str, api_base: str | None, api_key_env: str | None = None
    ) -> list[Scenario]:
        from toolmaze.families.maze.rewording import reword

        return reword(scenarios, model, api_base, api_key_env)


family = Maze()


@lru_cache(64)
def _victims_of_version_1(suite: str, seed: int, level: str, count: int) -> list[tuple[str, ...]]:
    """Its tasks do not list their victims, so the level's first tasks are made again."""
    tasks = islice(family.tasks(Recipe(suite=suite, version=1, seed=seed), level), count)
    return [tuple(fault.node for fault in task[-1].faults) for task in tasks]


__all__ = ["Task", "family"]
