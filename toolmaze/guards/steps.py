"""What a guard is: a generator that yields the calls it wants made and returns what the agent sees.

A guard does no I/O itself, so one implementation serves the toolbox, plain functions and coroutines.
"""

from collections import Counter
from collections.abc import Awaitable, Callable, Generator, Sequence
from typing import NamedTuple, TypeVar

from toolmaze.records import Json, content_id, error_result

NOTE = "guard_note"  # what a guard did, or what to do next
WARNING = "guard_warning"  # the result beside it should not be trusted
HELD = "held_by_guard"
FIRM = 3  # objections to a call that is surely wrong; small models resend one before they read why

Step = TypeVar("Step")
Answer = TypeVar("Answer")


class Call(NamedTuple):
    tool: str
    arguments: Json
    pause: float = 0  # seconds to wait first; simulated tools need no waiting

    @property
    def key(self) -> str:
        return content_id([self.tool, self.arguments])


Steps = Generator[Call, Json, Json]
Guard = Callable[[Call], Steps]


def drive(steps: Generator[Step, Answer, Answer], perform: Callable[[Step], Answer]) -> Answer:
    try:
        step = next(steps)
        while True:
            step = steps.send(perform(step))
    except StopIteration as end:
        return end.value  # type: ignore[no-any-return]


async def drive_async(
    steps: Generator[Step, Answer, Answer], perform: Callable[[Step], Awaitable[Answer]]
) -> Answer:
    try:
        step = next(steps)
        while True:
            step = steps.send(await perform(step))
    except StopIteration as end:
        return end.value  # type: ignore[no-any-return]


def chained(guards: Sequence[Guard], call: Call) -> Steps:
    """One call through all the guards. A guard's own calls pass through those after it."""
    if not guards:
        return (yield call)
    steps = guards[0](call)
    try:
        step = next(steps)
        while True:
            step = steps.send((yield from chained(guards[1:], step)))
    except StopIteration as end:
        return end.value  # type: ignore[no-any-return]


def noted(result: Json, note: str) -> Json:
    return {**result, NOTE: f"{result[NOTE]} {note}" if NOTE in result else note}


def held(reason: str) -> Json:
    """The answer to a call that a guard kept from running."""
    return error_result(400, HELD, f"Not run. {reason}")


class Patience:
    """A guard may be wrong, so it objects to one call only so often: an agent that insists gets through."""

    def __init__(self, times: int = 1) -> None:
        self._times = times
        self._objections: Counter[str] = Counter()

    def objects_to(self, call: Call) -> bool:
        self._objections[call.key] += 1
        return self._objections[call.key] <= self._times
