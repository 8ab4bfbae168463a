"""The `hard` suite: maze errands stated as goals, under faults that take judgment."""

from toolmaze.families.hard.agents import AGENTS
from toolmaze.families.hard.checks import flaws
from toolmaze.families.hard.generator import tasks
from toolmaze.families.hard.inspection import inspect
from toolmaze.families.hard.twist import HardTask, plain
from toolmaze.families.hard.verdict import facts_of
from toolmaze.families.hard.world import HardWorld
from toolmaze.families.maze import task
from toolmaze.families.maze.generator import LEVELS
from toolmaze.family import Family, Graph, Suite, World
from toolmaze.records import Scenario


def victims(scenario: Scenario) -> tuple[str, ...]:
    """P0 hands over at the read that most kinds aim at. A fault on the action hands over there instead."""
    return tuple(dict.fromkeys(fault.node for fault in scenario.faults)) or HardTask.of(scenario).twist.reads


def graph(scenario: Scenario) -> Graph:
    """The maze's graph, with the batch tool as a second way to do the action."""
    drawn, (action, *batch) = task.graph(plain(scenario)), HardTask.of(scenario).writes
    if not batch:
        return drawn
    return Graph(
        roles=drawn.roles | {batch[0]: "action"},
        edges=(*drawn.edges, *((maker, batch[0], value) for maker, to, value in drawn.edges if to == action)),
        groups=(*drawn.groups, ((action,), (batch[0],))),
        routes=(*drawn.routes, *((*route[:-1], batch[0]) for route in drawn.routes)),
    )


class Hard(Family):
    name = "maze"  # which is part of its scenarios' ids
    suites = (Suite("hard", LEVELS, 30),)
    agents = AGENTS
    slow = False
    has_routes = True
    tasks = staticmethod(tasks)
    facts = staticmethod(facts_of)
    inspect = staticmethod(inspect)
    flaws = staticmethod(flaws)
    victims = staticmethod(victims)
    graph = staticmethod(graph)

    def open_world(self, scenario: Scenario) -> World:
        return HardWorld(scenario)

    def domain_of(self, scenario: Scenario, tool: str) -> str | None:
        hard = HardTask.of(scenario)
        definition = hard.task.tools.get(hard.as_meant(tool, {})[0])
        return definition.domain if definition else None


family = Hard()
