"""One episode on real tools."""

import inspect
import re
from asyncio import CancelledError
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Mapping
from typing import Any

from toolmaze.families.live.aiming import path_of, spoilt
from toolmaze.families.live.corruptions import Read
from toolmaze.families.live.definitions import LiveFault, LiveTask
from toolmaze.families.live.host import Host, NoAnswer
from toolmaze.families.live.tools import Opened
from toolmaze.family import World
from toolmaze.functions.results import VALUE, as_error, as_result
from toolmaze.records import Effect, Fault, Json, Scenario, error_result, is_error
from toolmaze.secrets import scrubbed

_ERROR_AS_TEXT = re.compile(r"\s*(?:error|failed)\b", re.IGNORECASE)


def _was_refused(result: Json) -> bool:
    said_so = (
        any(result.get(field) is False for field in ("ok", "success")) or result.get("status") == "error"
    )
    return is_error(result) or said_so or bool(_ERROR_AS_TEXT.match(str(result.get(VALUE, ""))))


def _response(value: Any) -> Json:
    """Made on the tool's own thread, since a cursor can be read on no other."""
    return as_result(list(value) if isinstance(value, Iterator) else value, str)


async def _later(value: Awaitable[Any]) -> Json:
    return _response(await value)


class LiveWorld(World):
    def __init__(
        self,
        scenario: Scenario,
        task: LiveTask,
        faults: Mapping[str, LiveFault],
        opened: Opened,
        host: Host,
        seconds: float,
        release: Callable[[], None],
    ) -> None:
        self._task, self._faults, self._opened = task, faults, opened
        self._host, self._seconds, self._release = host, seconds, release
        self._reads = {tool.name for tool in scenario.tools if tool.read_only}
        self._writes: list[Effect] = []
        self._answers: dict[str, list[tuple[Json, Json]]] = defaultdict(list)

    def call(self, tool: str, arguments: Json) -> Json:
        function = self._opened.tools[tool].call

        def work() -> Any:
            value = function(arguments)
            return _later(value) if inspect.isawaitable(value) else _response(value)

        was_stuck = self._host.is_stuck
        try:
            result: Json = self._host.run(work, self._seconds)
        except NoAnswer as error:
            result = error_result(504, "timeout", str(error))
        except (Exception, SystemExit, CancelledError) as error:
            if was_stuck and re.search("thread|event loop", str(error)):
                raise  # the stand-in thread's doing, and neither the tool's nor the agent's
            result = as_error(error)
            result["error"]["message"] = scrubbed(result["error"]["message"])
        self._answers[tool].append((arguments, result))
        if tool not in self._reads and not _was_refused(result):
            self._writes.append(Effect(kind=tool, values=arguments))
        return result

    def corrupt(self, fault: Fault, result: Json) -> Json:
        *earlier, (arguments, _) = self._answers[fault.node]
        read = Read(
            arguments, result, path_of(fault, result), [one for one in earlier if not is_error(one[1])]
        )
        shown = None if is_error(result) else spoilt(self._faults[fault.group], fault.node, read)
        return result if shown is None else shown

    def effects(self) -> list[Effect]:
        return self._writes

    def end_state(self, answer: str | None) -> Json:
        if (check := self._task.check) is None:
            return {}
        passed = self._host.run(lambda: check(self._opened.state, answer or ""), self._seconds)
        if passed is None:  # a forgotten `return` would fail every episode in silence
            raise TypeError(f"The check of {self._task.id} returned nothing. Have it return True or False.")
        return {"passed": bool(passed)}

    def close(self) -> None:
        try:
            self._opened.close()
        finally:
            self._release()
