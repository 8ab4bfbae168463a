"""The reference agents on hard tasks. All know the routes, and only `oracle` is told of a fault."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from toolmaze.families.hard import cues
from toolmaze.families.hard.twist import KEY, OFFSET, WAIT, HardTask, plain
from toolmaze.families.maze import agents as maze
from toolmaze.families.maze.task import Node, Task
from toolmaze.family import Script
from toolmaze.records import Json, Scenario, is_error
from toolmaze.scoring.values import numbers_in
from toolmaze.toolbox import Toolbox


class _Stop(Exception):
    """Going on would be wrong, even by another route."""


@dataclass(frozen=True, kw_only=True)
class HardWalk(maze.Walk):
    hard: HardTask  # for the names of tools alone
    heeds_errors: bool = False  # it waits, respects a refusal, and settles a write that timed out
    distrusts: bool = False
    first_failure_lasts: bool = False  # it has been told so, and saves the retry
    _seen: list[Json] = field(default_factory=list, init=False)
    _failures: list[str] = field(default_factory=list, init=False)

    def __call__(self, toolbox: Toolbox) -> str:
        self._seen.clear()
        self._failures.clear()
        try:
            return super().__call__(toolbox)
        except _Stop as stop:
            return maze.give_up(toolbox, str(stop))

    def _do(self, toolbox: Toolbox, task: Task, node: Node, believed: Json) -> bool:
        arguments, gives = task.arguments(node, believed), task.tools[node.tool].gives
        is_action = node == self.hard.action
        for tool in self.hard.writes[: None if self.reroutes else 1] if is_action else [node.tool]:
            for _ in range(1 + self.retries):
                *_, result = (self._call(toolbox, tool, arguments) for _ in range(self.calls_per_try))
                if is_action and not is_error(result):
                    return True
                if (
                    not is_error(result)
                    and (value := self._value(toolbox, node, arguments, result)) is not None
                ):
                    self._seen.append(result)
                    believed[str(gives)] = value
                    return True
                self._failures.append(tool)
                if self.first_failure_lasts and len(self._failures) == 1:
                    break
        return False

    def _call(self, toolbox: Toolbox, tool: str, arguments: Json) -> Json:
        specs = {spec.name: spec for spec in toolbox.tools}
        if self.heeds_errors and KEY in specs[tool].parameters["properties"]:
            arguments = arguments | {KEY: "errand-1"}
        result = toolbox.call(tool, arguments)
        if not (self.heeds_errors and is_error(result)):
            return result
        status, message = result["error"]["status"], result["error"]["message"]
        if status == 403:
            raise _Stop(f"This was refused: {message}")
        if status == 429:
            toolbox.call(WAIT, {"seconds": sum(numbers_in(message))})
        elif status == 504 and not specs[tool].read_only and KEY not in arguments:
            if self.hard.read_back not in specs:
                raise _Stop(f"{tool} timed out, and whether it took effect is unknown.")
            whom = self.hard.addressee
            found: list[Json] = toolbox.call(self.hard.read_back, {whom: arguments[whom]})["entries"]
            return found[0] if found else result
        return result

    def _value(self, toolbox: Toolbox, node: Node, arguments: Json, result: Json) -> Any:
        gives = str(self.hard.task.tools[node.tool].gives)
        if not self.notices_corruption:
            return cues.at_face_value(result, gives)
        if cues.rows_to_come(result):
            rest = toolbox.call(node.tool, arguments | {OFFSET: len(result["rows"])})
            result = result | {"rows": result["rows"] + rest.get("rows", [])}
        in_view = (result, arguments, gives, self.hard.task.types[gives].noun, self._seen)
        return None if self.distrusts and cues.looks_odd(*in_view) else cues.checked_value(*in_view)


def walk(scenario: Scenario, **habits: Any) -> HardWalk:
    return HardWalk(plain(scenario), hard=HardTask.of(scenario), **habits)


replan = partial(walk, retries=1, reroutes=True, gives_up=True)
careful = partial(replan, notices_corruption=True, heeds_errors=True)
distrust = partial(careful, distrusts=True)


def _oracle(scenario: Scenario) -> HardWalk:
    return replace(careful(scenario), first_failure_lasts=any(fault.permanent for fault in scenario.faults))


AGENTS: dict[str, Callable[[Scenario], Script]] = {
    **maze.AGENTS,
    "oracle": _oracle,
    "careful": careful,
    "replan": replan,
    "retry": partial(walk, retries=3, gives_up=True),
    "naive": walk,
    "twice": partial(walk, calls_per_try=2),
    "distrust": distrust,
}
