"""The maze's tools at work in one episode."""

from typing import Any

from toolmaze.families.maze.definitions import TEXT
from toolmaze.families.maze.responses import respond
from toolmaze.families.maze.task import Task
from toolmaze.families.maze.values import is_numeric, options
from toolmaze.family import World
from toolmaze.records import Effect, Fault, Json, Scenario, error_result
from toolmaze.scoring.values import canonical, is_date


class MazeWorld(World):
    def __init__(self, scenario: Scenario) -> None:
        self._task = Task.of(scenario)
        self._effects: list[Effect] = []
        self._existing: dict[tuple[str, str | float], Any] = {}
        for kind, value in self._task.facts.items():
            self._admit(kind, value)

    def node_of(self, tool: str, arguments: Json) -> str | None:
        return tool if self._task.does_its_step(tool, arguments) else None

    def call(self, tool: str, arguments: Json) -> Json:
        definition = self._task.tools[tool]
        values = {}
        for parameter, kind in definition.inputs.items():
            values[parameter] = self._accepted(kind, arguments[parameter])
            if values[parameter] is None:
                return self._rejection(parameter, kind, arguments[parameter])
        response = respond(self._task, tool, values)
        if definition.gives:
            self._admit(definition.gives, response[definition.gives])
        if definition.effect:
            typed = {kind: values[parameter] for parameter, kind in definition.inputs.items()}
            self._effects.append(Effect(kind=definition.effect, values=typed))
        return response

    def corrupt(self, fault: Fault, result: Json) -> Json:
        shown = fault.response
        definition = self._task.tools[fault.node]
        for field, kind in {**definition.inputs, str(definition.gives): str(definition.gives)}.items():
            self._admit(kind, shown[field])
        return shown

    def peek(self, tool: str, arguments: Json) -> Json:
        return self.call(tool, arguments)

    def effects(self) -> list[Effect]:
        return self._effects

    def _admit(self, kind: str, value: Any) -> None:
        self._existing.setdefault((self._task.lineage(kind)[-1], canonical(value)), value)

    def _accepted(self, kind: str, argument: Any) -> Any:
        """The argument as the world spells it, or None if there is no such thing."""
        if kind == TEXT:
            return argument
        spec = self._task.types[kind]
        if is_numeric(spec, self._task.tables) or (spec.days and is_date(argument)):
            return argument
        wanted = canonical(argument)
        listed = (option for option in options(spec, self._task.tables) if canonical(option) == wanted)
        return self._existing.get((self._task.lineage(kind)[-1], wanted), next(listed, None))

    def _rejection(self, parameter: str, kind: str, argument: Any) -> Json:
        spec = self._task.types[kind]
        next_step = f"Take {parameter} from the request or from the result of another tool, then call again."
        if spec.days:
            message = f"{parameter} must be a date as YYYY-MM-DD, not {argument[:100]!r}."
            return error_result(422, "invalid_date", message, next_step=next_step)
        # Identifiers are never listed: that would give away values that only a tool may supply.
        listed = {"valid_values": list(options(spec, self._task.tables))} if spec.choices else {}
        message = f"No record matches {parameter} {argument[:100]!r}."
        return error_result(404, "not_found", message, next_step=next_step, **listed)
