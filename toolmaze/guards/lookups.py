"""Tells an agent where a value that it lacks is to be had, as exactly as the tools' specs allow."""

from typing import Any

from toolmaze.guards.catalog import Catalog
from toolmaze.guards.recover import is_down
from toolmaze.guards.steps import WARNING, Call
from toolmaze.guards.values import quoted, words
from toolmaze.records import Json, is_error
from toolmaze.scoring.values import canonical


class Lookups:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._values: dict[str, Any] = {}  # the latest of each field that a tool gave
        self._broken: set[str] = set()

    def add(self, call: Call, result: Json) -> None:
        if is_down(result) if is_error(result) else WARNING in result:
            self._broken.add(call.tool)
        elif not is_error(result):
            self._broken.discard(call.tool)
            self._values.update(
                (field, value) for field, value in result.items() if field not in call.arguments
            )

    def for_parameter(self, call: Call, parameter: str) -> str | None:
        if self._has_given(call.tool) and self._catalog.is_read(call.tool):
            return None
        argument = call.arguments.get(parameter)
        makers = [
            tool
            for tool in self._reads(call.tool)
            if self._catalog.fed(tool, call.tool) == parameter or self._field(tool) == argument
        ]
        for maker in filter(self._has_given, makers):
            value = self._values[self._field(maker)]
            if canonical(value) == canonical(argument):
                return None
            return f"Call {call.tool} with {parameter} = {quoted(value)}."
        return self._first_step(makers, {call.tool})

    def for_number(self, request: str) -> str | None:
        """None if no number that the request speaks of is still to be looked up."""
        asked = words(request)
        shared = {
            tool: len(words(self._field(tool)) & asked)
            for tool in self._reads()
            if self._catalog.gives_number(tool) and not self._has_given(tool) and not self._is_passed(tool)
        }
        return self._first_step(
            sorted((tool for tool in shared if shared[tool]), key=lambda t: -shared[t]), set()
        )

    def _first_step(self, makers: list[str], visited: set[str]) -> str | None:
        step = self._next_call(makers, visited)
        if step or not self._broken & visited:
            return step
        return f"The tool for it is broken. If no other gives it, {self._catalog.give_up}."

    def _next_call(self, makers: list[str], visited: set[str]) -> str | None:
        for maker in makers:
            is_new = maker not in visited
            visited.add(maker)
            if maker in self._broken or not is_new:
                continue
            feeders = [tool for tool in self._reads(maker) if self._catalog.fed(tool, maker)]
            for feeder in filter(self._has_given, feeders):
                value = quoted(self._values[self._field(feeder)])
                return f"First call {maker} with {self._catalog.fed(feeder, maker)} = {value}."
            if step := self._next_call(feeders, visited) if feeders else f"First call {maker}.":
                return step
        return None

    def _reads(self, but: str = "") -> list[str]:
        return [tool for tool in self._catalog.specs if tool != but and self._catalog.is_read(tool)]

    def _field(self, tool: str) -> str:
        return self._catalog.main_output(tool) or ""

    def _has_given(self, tool: str) -> bool:
        return self._field(tool) in self._values

    def _is_passed(self, tool: str) -> bool:
        """Whether what this tool's output is needed for has been had by another route."""
        return any(self._catalog.fed(tool, taker) and self._has_given(taker) for taker in self._reads(tool))
