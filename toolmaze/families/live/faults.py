"""`LiveFault`: what a fault shows, and which call of a clean run it is placed on."""

from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from toolmaze.errors import UserError
from toolmaze.families.live.tools import takes
from toolmaze.faults.catalogue import ERRORS, ErrorKind
from toolmaze.faults.corruptions import CORRUPTIONS, OF_ONE_VALUE, Path, Read, name_of, values_in
from toolmaze.functions import as_error, as_result
from toolmaze.records import Episode, Fault, Json, Mode, is_error, seeded
from toolmaze.scoring.values import leaves, mentions, same
from toolmaze.text.parsing import suggestion
from toolmaze.threads import resolved

KINDS = (*ERRORS, *CORRUPTIONS)
MOST_VALUES = 200
SLIPS = (NameError, TypeError, AttributeError)  # in a user's fault, which must not pass for the fault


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


def corrupted(fault: LiveFault, tool: str, read: Read) -> Json | None:
    """What the read shows under the fault. None if the fault can do nothing to it."""
    if isinstance(fault.kind, str):
        shown = CORRUPTIONS[fault.kind](read)
    else:
        given = (read.result,) if takes(fault.kind, 1) else (tool, read.arguments, read.result)
        try:
            value = resolved(fault.kind(*deepcopy(given)))
        except LookupError:  # it was written for another tool's fields
            return None
        except SLIPS:
            raise
        except Exception as error:
            value = as_error(error)
        shown = None if value is None else as_result(value, str)
    return None if shown == read.result else shown


def _paths(clean: Episode, place: int) -> list[tuple[bool, Path]]:
    """A result's values, each with whether the agent went on to use it. Those come first, and echoes last."""
    event = clean.events[place]
    later = [value for one in clean.events[place + 1 :] for _, value in leaves(one.arguments)]
    asked = [value for _, value in leaves(event.arguments)]
    ranked = []
    for path, value in list(values_in(event.shown))[:MOST_VALUES]:
        echo = any(same(value, one) for one in asked)
        used = any(same(value, one) for one in later) or mentions(clean.answer or "", value)
        ranked.append((used and not echo, not echo, path))
    return [(used, path) for used, _, path in sorted(ranked, key=lambda one: one[:2], reverse=True)]


def _places(fault: LiveFault, clean: Episode) -> list[int]:
    """The agent's calls that the fault may meet."""
    calls = [place for place, event in enumerate(clean.events) if event.by == "agent" and event.node]
    if fault.tool:
        calls = [place for place in calls if clean.events[place].tool == fault.tool]
        if fault.call:
            return calls[fault.call - 1 : fault.call]
    calls = [place for place in calls if not is_error(clean.events[place].shown)]
    meets = fault.error.meets if fault.error else "read"
    if fault.tool or meets == "any":
        return calls
    if meets == "action":
        return [place for place in calls if clean.events[place].effects]
    reads = {tool.name for tool in clean.scenario.tools if tool.read_only}
    return [place for place in calls if clean.events[place].tool in reads]


def _options(fault: LiveFault, clean: Episode) -> Iterator[tuple[tuple[bool, bool], Fault]]:
    """Each way to place the fault, after whether it meets something needed, and does so in time to matter."""
    last_write = max((place for place, event in enumerate(clean.events) if event.effects), default=None)
    for place in _places(fault, clean):
        event, paths = clean.events[place], _paths(clean, place)
        before = [one for one in clean.events[:place] if one.node == event.node]
        in_time = last_write is None or place <= last_write
        where: Json = {"group": fault.variant, "node": event.tool, "kind": fault.name, "skip": len(before)}
        where["permanent"] = fault.mode in ("P2", "P4")
        if fault.error:
            needed = bool(event.effects) or any(used for used, _ in paths)
            yield (needed, in_time), Fault(**where, action=fault.error.action, shown=fault.error.shown)
            continue
        if fault.kind not in OF_ONE_VALUE:
            paths = paths[:1]
        if not paths and (callable(fault.kind) or fault.kind == "stale"):  # these need no value to work on
            paths = [(False, ())]
        earlier = [(one.arguments, one.shown) for one in before if not is_error(one.shown)]
        for used, path in paths:
            if corrupted(fault, event.tool, Read(event.arguments, event.shown, path, earlier)) is not None:
                yield (used, in_time), Fault(**where, action="change", field=name_of(path))
                break


def placed(fault: LiveFault, clean: Episode) -> list[Fault]:
    """The fault on one of the calls where it matters most, or nothing if it applies to none."""
    if not (options := list(_options(fault, clean))):
        return []
    most = max(weight for weight, _ in options)
    best = [option for weight, option in options if weight == most]
    return [seeded(clean.scenario.seed, clean.scenario.task_id, fault.variant).choice(best)]
