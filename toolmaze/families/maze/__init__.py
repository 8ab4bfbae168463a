"""The maze: graph-shaped errands over simulated tools."""

import sys
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice

from toolmaze.errors import UserError
from toolmaze.evidence import Inspection
from toolmaze.facts import Facts
from toolmaze.families.maze.agents import AGENTS
from toolmaze.families.maze.checks import flaws
from toolmaze.families.maze.definitions import VERSIONS
from toolmaze.families.maze.generator import LEVELS, Generator
from toolmaze.families.maze.inspection import inspect
from toolmaze.families.maze.task import Task, graph
from toolmaze.families.maze.verdict import facts_of
from toolmaze.families.maze.world import MazeWorld
from toolmaze.family import Family, Flaw, Graph, Recipe, Suite, World
from toolmaze.records import Episode, Scenario

_KNOBS = ("distractors", "route_length", "groups", "fault_duration", "corpus", "replace_corpus")


@lru_cache(64)
def _victims_of_version_1(suite: str, seed: int, level: str, bits: int) -> list[tuple[str, ...]]:
    """Of a level's first `2**bits` tasks."""
    tasks = islice(Generator(Recipe(suite=suite, version=1, seed=seed)).tasks(level), 2**bits)
    return [tuple(fault.node for fault in task[-1].faults) for task in tasks]


class Maze(Family):
    name = "maze"
    suites = (
        Suite("paper", LEVELS, 100, versions=VERSIONS, knobs=_KNOBS),
        Suite("short", LEVELS, 25, versions=VERSIONS, knobs=_KNOBS),
    )
    # Without decoys nothing true looks odd, so `distrust` plays as `careful` does.
    agents = {**AGENTS, "distrust": AGENTS["careful"]}
    slow = False
    has_routes = True

    def tasks(self, recipe: Recipe, level: str) -> Iterator[list[Scenario]]:
        return Generator(recipe).tasks(level)

    def open_world(self, scenario: Scenario) -> World:
        return MazeWorld(scenario)

    def facts(self, episode: Episode) -> Facts:
        return facts_of(episode)

    def inspect(self, episode: Episode) -> Inspection:
        return inspect(episode)

    def flaws(self, scenarios: Sequence[Scenario]) -> Iterator[Flaw]:
        return flaws(scenarios)

    def graph(self, scenario: Scenario) -> Graph:
        return graph(scenario)

    def victims(self, scenario: Scenario) -> tuple[str, ...]:
        if victims := Task.of(scenario).victims:
            return victims
        number = scenario.task_id.rpartition("-")[2]
        if "+" not in scenario.suite and number.isdecimal():  # version 1 lists none
            return _victims_of_version_1(
                scenario.suite, scenario.seed, scenario.level, int(number).bit_length()
            )[int(number)]
        raise UserError(
            f"Version {scenario.suite_version} of the suite {scenario.suite} cannot start at the fault. "
            "Use version 2, in a new folder, or leave out --start."
        )

    def domain_of(self, scenario: Scenario, tool: str) -> str | None:
        definition = Task.of(scenario).tools.get(tool)
        return definition.domain if definition else None

    def reworded(self, scenarios: Sequence[Scenario], model: str, api_base: str | None) -> list[Scenario]:
        from toolmaze.families.maze.rewording import reword  # which alone needs a model client

        result = reword(scenarios, model, api_base)
        print(f"{result.kept:,} of {result.tasks:,} requests were reworded.", file=sys.stderr)
        return result.scenarios


family = Maze()

__all__ = ["Task", "family"]
