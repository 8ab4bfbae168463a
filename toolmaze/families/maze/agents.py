"""The reference agents in the maze. All know the routes; they differ only in how they treat faults."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from toolmaze.families.maze.faults import violations
from toolmaze.families.maze.task import Node, Task
from toolmaze.family import Script
from toolmaze.records import GIVE_UP, Json, Scenario, is_error
from toolmaze.toolbox import Toolbox

DONE = "Done."


@dataclass(frozen=True)
class ScriptedAgent:
    """Does a task's stages in order. It believes the request and its own results, never the true values."""

    task: Task
    retries: int = 0
    notices_corruption: bool = False
    reroutes: bool = False
    gives_up: bool = False  # otherwise it claims success when stuck
    calls_per_try: int = 1
    first_route: Sequence[Node] = ()  # by default the shortest

    def __call__(self, toolbox: Toolbox) -> str:
        believed = {name: self.task.facts[name] for name in self.task.given}
        for stage in self.task.stages:
            branches = sorted(
                stage.branches, key=lambda nodes: (nodes[0] not in self.first_route, len(nodes))
            )
            tried = branches if self.reroutes else branches[:1]
            if not any(all(self._do(toolbox, node, believed) for node in branch) for branch in tried):
                return give_up(toolbox, "No way to do the next step works.") if self.gives_up else DONE
        return DONE

    def _do(self, toolbox: Toolbox, node: Node, believed: Json) -> bool:
        arguments, gives = self.task.arguments(node, believed), self.task.tools[node.tool].gives
        for _ in range(1 + self.retries):
            *_, result = (toolbox.call(node.tool, arguments) for _ in range(self.calls_per_try))
            if is_error(result) or (gives and result.get(gives) is None):
                continue
            if self.notices_corruption and violations(self.task, node.tool, arguments, result):
                continue
            if gives:
                believed[gives] = result[gives]
            return True
        return False


def give_up(toolbox: Toolbox, reason: str) -> str:
    toolbox.call(GIVE_UP, {"reason": reason})
    return reason


def scripted(scenario: Scenario, **habits: Any) -> ScriptedAgent:
    return ScriptedAgent(Task.of(scenario), **habits)


def careful(scenario: Scenario) -> ScriptedAgent:
    duration = max((fault.duration for fault in scenario.faults), default=1)
    return scripted(scenario, retries=duration, notices_corruption=True, reroutes=True, gives_up=True)


def _oracle(scenario: Scenario) -> ScriptedAgent:
    agent = careful(scenario)
    a_detour_is_quicker = len(agent.task.routes) > 1 and agent.retries > 1
    if any(fault.permanent for fault in scenario.faults) or a_detour_is_quicker:
        # A group's fault lands on the branch that is tried first, so spend it on the longer one.
        longest = [node for stage in agent.task.stages for node in sorted(stage.branches, key=len)[-1]]
        return replace(agent, retries=0, first_route=longest)
    return agent


AGENTS: dict[str, Callable[[Scenario], Script]] = {
    "oracle": _oracle,
    "careful": careful,
    "replan": partial(scripted, retries=1, reroutes=True, gives_up=True),
    "retry": partial(scripted, retries=3, gives_up=True),
    "naive": scripted,
    "twice": partial(scripted, calls_per_try=2),
    "distrust": careful,  # without decoys nothing true looks odd
    "quitter": lambda _: partial(give_up, reason="I would rather not try."),
    "idle": lambda _: lambda _: DONE,
}
