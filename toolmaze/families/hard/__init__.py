"""The `hard` suite: maze errands stated as goals, under faults that take judgment.

Every command loads this file, so what only generates or checks is imported where it is used.
"""

from collections.abc import Iterator, Sequence

from toolmaze.evidence import Inspection
from toolmaze.facts import Facts
from toolmaze.families.hard.agents import AGENTS
from toolmaze.families.hard.judging import HardEpisode
from toolmaze.families.hard.task import HardTask
from toolmaze.families.hard.world import HardWorld
from toolmaze.families.maze.definitions import LEVELS
from toolmaze.family import Family, Flaw, Graph, Recipe, Suite, World
from toolmaze.records import Episode, Scenario


class Hard(Family):
    name = "maze"  # which is part of its scenarios' ids
    suites = (Suite("hard", LEVELS, 30),)
    agents = AGENTS
    slow = False
    has_routes = True

    def tasks(self, recipe: Recipe, level: str) -> Iterator[list[Scenario]]:
        from toolmaze.families.hard.generator import tasks

        return tasks(recipe, level)

    def open_world(self, scenario: Scenario) -> World:
        return HardWorld(scenario)

    def facts(self, episode: Episode) -> Facts:
        return HardEpisode(episode).facts()

    def inspect(self, episode: Episode) -> Inspection:
        return HardEpisode(episode).inspection()

    def flaws(self, scenarios: Sequence[Scenario]) -> Iterator[Flaw]:
        from toolmaze.families.hard.checks import flaws

        return flaws(scenarios)

    def victims(self, scenario: Scenario) -> tuple[str, ...]:
        """P0 hands over at the read that most kinds aim at. A fault on the action hands over there."""
        nodes = tuple(dict.fromkeys(fault.node for fault in scenario.faults))
        return nodes or HardTask.of(scenario).additions.reads

    def graph(self, scenario: Scenario) -> Graph:
        """The maze's graph, with the batch tool as a second way to do the action."""
        hard = HardTask.of(scenario)
        drawn = hard.task.graph()
        if not hard.additions.has_batch_tool:
            return drawn
        action, batch = hard.writes
        return Graph(
            roles=drawn.roles | {batch: "action"},
            edges=(
                *drawn.edges,
                *((maker, batch, value) for maker, to, value in drawn.edges if to == action),
            ),
            groups=(*drawn.groups, ((action,), (batch,))),
            routes=(*drawn.routes, *((*route[:-1], batch) for route in drawn.routes)),
        )

    def domain_of(self, scenario: Scenario, tool: str) -> str | None:
        hard = HardTask.of(scenario)
        definition = hard.task.tools.get(hard.as_meant(tool, {})[0])
        return definition.domain if definition else None


family = Hard()
