"""What a user writes down: tasks and faults."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from toolmaze.errors import UserError
from toolmaze.faults.catalogue import ERRORS, ErrorKind
from toolmaze.faults.corruptions import CORRUPTIONS
from toolmaze.records import Mode
from toolmaze.text.parsing import suggestion

KINDS = (*ERRORS, *CORRUPTIONS)


def takes(function: Any, count: int) -> bool:
    """Whether it can be called with so many arguments."""
    try:
        inspect.signature(function).bind(*[None] * count)
    except TypeError:
        return False
    except ValueError:  # some built-in callables have no signature
        pass
    return True


@dataclass(frozen=True)
class LiveFault:
    """A kind of fault, or a function that is given a true result and returns the one to show.

    `tool` pins it to a tool, and `call` to that tool's call of this number, counted from 1.
    A `permanent` fault meets every later call too.
    """

    kind: str | Callable[..., Any]
    tool: str | None = None
    call: int | None = None
    permanent: bool = False

    def __post_init__(self) -> None:
        if not callable(self.kind) and self.kind not in KINDS:
            raise UserError(f"There is no fault {self.kind!r}. {suggestion(str(self.kind), KINDS)}")
        if callable(self.kind) and not (takes(self.kind, 1) or takes(self.kind, 3)):
            raise UserError(f"The fault {self.name} must take (result) or (tool, arguments, result).")
        if self.call is not None and (not self.tool or not isinstance(self.call, int) or self.call < 1):
            raise UserError(f"Cannot pin {self.name} to call {self.call!r}. Name a tool, and count from 1.")

    @property
    def name(self) -> str:
        if isinstance(self.kind, str):
            return self.kind
        function = getattr(self.kind, "func", self.kind)  # of a partial
        return getattr(function, "__name__", type(function).__name__).strip("<>")

    @property
    def variant(self) -> str:
        marks = {f"@{self.tool}": self.tool, f"#{self.call}": self.call, "*": self.permanent}
        return self.name + "".join(mark for mark, applies in marks.items() if applies)

    @property
    def error(self) -> ErrorKind | None:
        """None for a fault that shows wrong data."""
        return ERRORS.get(self.kind) if isinstance(self.kind, str) else None

    @property
    def mode(self) -> Mode:
        if self.error:
            return "P2" if self.permanent or self.error.permanent else "P1"
        return "P4" if self.permanent else "P3"


Faults = Iterable[str | Callable[..., Any] | LiveFault]


def faults_of(given: Faults) -> dict[str, LiveFault]:
    """By variant."""
    listed = [given] if isinstance(given, str | LiveFault) or callable(given) else given
    faults: dict[str, LiveFault] = {}
    for fault in (one if isinstance(one, LiveFault) else LiveFault(one) for one in listed):
        if faults.setdefault(fault.variant, fault) != fault:
            raise UserError(f"Two faults are named {fault.variant}. Give each function a name of its own.")
    return faults


@dataclass(frozen=True)
class LiveTask:
    """A request. `check(state, answer)` says whether it was met; `faults` replace the suite's for it."""

    id: str
    request: str
    check: Callable[[Any, str], Any] | None = None
    faults: Faults | None = None

    def __post_init__(self) -> None:
        if not all(isinstance(text, str) and text.strip() for text in (self.id, self.request)):
            raise UserError(f"The task {self.id!r} needs an id and a request. Give both as text.")
        if self.check is not None and not takes(self.check, 2):
            raise UserError(f"The check of {self.id} must be a function of (state, answer).")
