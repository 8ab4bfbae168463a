"""One call of a user's tool under guard. Guards see JSON; the agent gets the tool's own value if it can."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import deepcopy
from typing import Any

from toolmaze.functions.results import Function, as_error, as_json, as_result, is_async
from toolmaze.guards.steps import NOTE, Call, Guard, chained, drive, drive_async
from toolmaze.records import Json, is_error


class Invocation:
    """`own` makes the agent's call as it was given, but for the arguments that a guard changed."""

    def __init__(
        self,
        functions: dict[str, Function],
        guards: Sequence[Guard],
        tool: str,
        arguments: Json,
        own: Callable[[Json], Any],
    ) -> None:
        self._functions, self._own = functions, own
        self._call = Call(tool, {name: as_json(value) for name, value in arguments.items()})
        self._steps = chained(guards, self._call)
        self._outcomes: list[tuple[Json, Any, Exception | None]] = []
        self.advised = False  # whether the exception that was raised holds a guard's advice

    def run(self, wait: Callable[[float], None]) -> Any:
        def perform(step: Call) -> Json:
            wait(step.pause)
            try:
                if step.tool != self._call.tool and is_async(self._functions[step.tool]):
                    raise TypeError(f"{step.tool} is async, so it cannot stand in for {self._call.tool}.")
                return self._ended(self._start(step))
            except Exception as error:
                return self._ended(error=error)

        return self._delivered(drive(self._steps, perform))

    async def run_async(self) -> Any:
        async def perform(step: Call) -> Json:
            await asyncio.sleep(step.pause)
            try:
                if step.tool == self._call.tool or is_async(self._functions[step.tool]):
                    return self._ended(await self._start(step))
                return self._ended(await asyncio.to_thread(self._start, step))
            except Exception as error:
                return self._ended(error=error)

        return self._delivered(await drive_async(self._steps, perform))

    def _start(self, step: Call) -> Any:
        if step.tool != self._call.tool:
            return self._functions[step.tool](**step.arguments)
        given = self._call.arguments
        return self._own({k: v for k, v in step.arguments.items() if k not in given or given[k] != v})

    def _ended(self, value: Any = None, error: Exception | None = None) -> Json:
        result = as_error(error) if error else as_result(value)
        self._outcomes.append((result, value, error))
        return deepcopy(result)

    def _delivered(self, final: Json) -> Any:
        for result, value, error in reversed(self._outcomes):
            if error and is_error(final) and final["error"] == result["error"]:
                if NOTE in final:
                    self.advised = True
                    _advise(error, final[NOTE])
                raise error
            if result == final:
                return value
        return final


def _advise(error: Exception, advice: str) -> None:
    """Frameworks show a model `str(error)` or `repr(error)`, so the advice goes into both."""
    error.add_note(advice)
    text = f"{error} {advice}".strip()
    if advice not in repr(error):
        is_message = len(error.args) == 1 and error.args[0] == str(error)
        error.args = (text,) if is_message else (*error.args, advice)
    if isinstance(error, OSError) and error.strerror and advice not in str(error):
        error.strerror = f"{error.strerror}. {advice}"
    if advice not in str(error) or advice not in repr(error):  # its class words it, as urllib's errors do
        kind, shown = type(error), f"{type(error).__name__}({text!r})"
        wording = {"__str__": lambda _: text, "__repr__": lambda _: shown, "__module__": kind.__module__}
        with suppress(TypeError):
            error.__class__ = type(kind.__name__, (kind,), wording)
