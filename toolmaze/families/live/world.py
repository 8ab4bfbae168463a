"""One episode on real tools."""

import inspect
import re
from asyncio import CancelledError
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from time import monotonic
from typing import Any

from toolmaze.families.live.faults import LiveFault, corrupted
from toolmaze.families.live.host import NoAnswer
from toolmaze.families.live.tools import Setup
from toolmaze.family import World
from toolmaze.faults.corruptions import Read, path_named
from toolmaze.faults.tool_errors import got_no_answer
from toolmaze.functions import as_error, as_result
from toolmaze.records import Effect, Fault, Json, Scenario, error_result, is_error

LEAST_SECONDS_FOR_LATE_WRITES = 10
_TOOL_FAILURES = (Exception, SystemExit, CancelledError)


def _was_refused(result: Json) -> bool:
    """By the fields that the manual names. Text is never read."""
    flagged = result.get("ok") is False or result.get("success") is False or result.get("status") == "error"
    return flagged or is_error(result)


def _response(value: Any) -> Json:
    """Made on the tool's own thread, since a cursor can be read on no other."""
    return as_result(list(value) if isinstance(value, Iterator) else value, str)


async def _later(value: Awaitable[Any]) -> Json:
    return _response(await value)


class LiveWorld(World):
    def __init__(
        self,
        scenario: Scenario,
        check: Callable[[Any, str], Any] | None,
        fault: LiveFault | None,
        setup: Setup,
        seconds: float,
    ) -> None:
        self._check, self._fault, self._setup, self._seconds = check, fault, setup, seconds
        self._host = setup.host
        self._reads = {tool.name for tool in scenario.tools if tool.read_only}
        self._calls: list[tuple[str, Json, Json]] = []
        self._writes: list[Effect] = []
        self._late: dict[int, Future[Any]] = {}  # Actions that outlasted their time, by place in `_calls`

    def call(self, tool: str, arguments: Json) -> Json:
        function, is_read = self._setup.tools[tool].call, tool in self._reads

        def work() -> Any:
            value = function(arguments)
            return _later(value) if inspect.isawaitable(value) else _response(value)

        was_stuck = self._host.is_stuck
        job = self._host.start(work)
        try:
            result: Json = self._host.result(job, self._seconds, cancel=is_read)
        except NoAnswer as error:
            result = error_result(504, "timeout", str(error))
            if not is_read:
                self._late[len(self._calls)] = job
        except _TOOL_FAILURES as error:
            if was_stuck and re.search("thread|event loop", str(error)):
                raise  # the stand-in thread's doing, and neither the tool's nor the agent's
            result = as_error(error)
        self._calls.append((tool, arguments, result))
        if not is_read and not _was_refused(result):
            self._writes.append(Effect(kind=tool, values=arguments))
        return result

    def corrupt(self, fault: Fault, result: Json) -> Json:
        if self._fault is None or is_error(result):
            return result
        *before, (tool, arguments, _) = self._calls
        earlier = [(asked, given) for name, asked, given in before if name == tool and not is_error(given)]
        shown = corrupted(
            self._fault, tool, Read(arguments, result, path_named(fault.field, result), earlier)
        )
        return result if shown is None else shown

    def effects(self) -> list[Effect]:
        return self._writes

    def end_state(self, answer: str | None) -> Json:
        state: Json = {"late": self._wait_for_late_writes()} if self._late else {}
        if check := self._check:
            passed = self._host.run(lambda: check(self._setup.state, answer or ""), self._seconds)
            if passed is None:  # a forgotten `return` would fail every episode in silence
                raise TypeError("The task's check returned nothing. Have it return True or False.")
            state["passed"] = bool(passed)
        return state

    def _wait_for_late_writes(self) -> dict[str, bool]:
        """Whether each took effect. One whose fate stays unknown is left out."""
        deadline = monotonic() + max(self._seconds, LEAST_SECONDS_FOR_LATE_WRITES)
        landed = {}
        for place, job in self._late.items():
            try:
                result = self._host.result(job, max(deadline - monotonic(), 0))
            except _TOOL_FAILURES as error:
                result = as_error(error)
            if not got_no_answer(result):
                landed[str(place)] = not _was_refused(result)
            if not _was_refused(result):
                tool, arguments, _ = self._calls[place]
                self._writes.append(Effect(kind=tool, values=arguments))
        return landed

    def close(self) -> None:
        self._setup.close()
