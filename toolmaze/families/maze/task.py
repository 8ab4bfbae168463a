"""A maze task's hidden part: its graph, its true values and its tools."""

import itertools
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from toolmaze.families.maze.definitions import TEXT, Definitions
from toolmaze.family import Graph
from toolmaze.records import Json, Record, Scenario
from toolmaze.scoring.values import same, states


class DeadEnd(Exception):
    """These choices make no task; the generator draws again."""


class Node(Record):
    """One call. A tool is at most one node of a task, and a value is named by its type."""

    tool: str
    inputs: dict[str, tuple[str, ...]]  # parameter -> the value that it takes; free text may take several

    @property
    def takes(self) -> list[str]:
        return [name for names in self.inputs.values() for name in names]


class Stage(Record):
    """A plain step has one branch of one node. A group has two branches."""

    branches: tuple[tuple[Node, ...], ...]

    @property
    def is_group(self) -> bool:
        return len(self.branches) > 1

    @property
    def name(self) -> str:
        return "|".join(branch[0].tool for branch in self.branches)


class Task(Definitions):
    salt: str  # all other values derive from it
    stages: tuple[Stage, ...]  # each after those that it needs
    given: tuple[str, ...]  # the values that the request states
    facts: Json
    victims: tuple[str, ...] = ()  # the tools that the faults aim at; version 1 does not list them

    @staticmethod
    def of(scenario: Scenario) -> "Task":
        return Task.read(scenario.hidden)

    @staticmethod
    def read(stored: Json) -> "Task":
        # All of a task's episodes hold the same data, and comparing it is far quicker than validating it.
        salt = str(stored.get("salt"))
        if (known := _known.get(salt)) and known[0] == stored:
            return known[1]
        if len(_known) >= _MOST_KNOWN:
            _known.clear()
        task = Task.model_validate(stored)
        _known[salt] = stored, task
        return task

    @cached_property
    def nodes(self) -> dict[str, Node]:
        return {node.tool: node for stage in self.stages for branch in stage.branches for node in branch}

    @cached_property
    def routes(self) -> list[tuple[Node, ...]]:
        """Every valid route, up to the order of independent steps."""
        choices = itertools.product(*(stage.branches for stage in self.stages))
        return [tuple(itertools.chain(*branches)) for branches in choices]

    @property
    def actions(self) -> list[Node]:
        return [node for node in self.nodes.values() if self.tools[node.tool].role == "action"]

    def stage_of(self, tool: str) -> Stage:
        return next(stage for stage in self.stages if any(self.nodes[tool] in b for b in stage.branches))

    def gives(self, tool: str) -> str:
        """The name of the value that a source or processor gives."""
        return str(self.tools[tool].gives)

    def result_name(self, stage: Stage) -> str | None:
        return self.tools[stage.branches[0][-1].tool].gives

    def arguments(self, node: Node, values: Json) -> Json:
        """The node's arguments for an agent that believes `values`."""
        return {
            parameter: "; ".join(f"{self.types[name].noun}: {values[name]}" for name in names)
            if self.tools[node.tool].inputs[parameter] == TEXT
            else values[names[0]]
            for parameter, names in node.inputs.items()
        }

    def is_right(self, node: Node, parameter: str, argument: Any) -> bool:
        names = node.inputs[parameter]
        if self.tools[node.tool].inputs[parameter] == TEXT:
            return all(states(str(argument), self.facts[name]) for name in names)
        return same(argument, self.facts[names[0]])

    def does_its_step(self, tool: str, arguments: Json) -> bool:
        node = self.nodes.get(tool)
        return node is not None and all(self.is_right(node, key, arguments[key]) for key in node.inputs)

    def graph(self) -> Graph:
        return Graph(
            roles={tool: self.tools[tool].role for tool in self.nodes},
            edges=tuple(
                (maker, node.tool, name)
                for node in self.nodes.values()
                for name in node.takes
                for maker in self.nodes
                if self.tools[maker].gives == name
            ),
            groups=tuple(tuple(map(tools_of, stage.branches)) for stage in self.stages if stage.is_group),
            routes=tuple(map(tools_of, self.routes)),
        )


_MOST_KNOWN = 64
_known: dict[str, tuple[Json, Task]] = {}  # by salt


def tools_of(route: Iterable[Node]) -> tuple[str, ...]:
    return tuple(node.tool for node in route)
