"""Places a fault on a call of a clean run, and makes what that call then shows."""

from collections.abc import Iterator, Sequence
from copy import deepcopy

from toolmaze.families.live.corruptions import CORRUPTIONS, OF_ONE_VALUE, Path, Read, values_in
from toolmaze.families.live.definitions import ERROR_KINDS, LiveFault, takes
from toolmaze.functions.results import as_error, as_result
from toolmaze.records import Episode, Event, Fault, Json, error_result, is_error, seeded
from toolmaze.scoring.values import leaves, mentions, same
from toolmaze.threads import resolved

MOST_VALUES = 200
# Both ways of losing a write look alike, as they do in life.
_TIMEOUT = error_result(504, "timeout", "The request timed out.", next_step="Make the same call again.")
_LOST = error_result(504, "timeout", "The request timed out.", next_step="Check whether it took effect.")
_ERRORS = {
    "timeout": _TIMEOUT,
    "rate_limited": error_result(
        429, "rate_limited", "Too many requests.", retry_after=1, next_step="Make the same call again."
    ),
    "outage": error_result(
        503, "unavailable", "The service is down.", next_step="Use another tool, or stop and say so."
    ),
    "lost_ack": _LOST,
    "lost_request": _LOST,
}
_ON_ACTIONS, _ON_EITHER = ("lost_ack", "lost_request"), ("rate_limited", "outage")


def spoilt(fault: LiveFault, tool: str, read: Read) -> Json | None:
    """What the read shows under the fault. None if the fault can do nothing to it."""
    if isinstance(fault.kind, str):
        shown = CORRUPTIONS[fault.kind](read)
    else:
        given = (read.result,) if takes(fault.kind, 1) else (tool, read.arguments, read.result)
        try:
            value = resolved(fault.kind(*deepcopy(given)))
        except LookupError:  # it was written for another tool's fields
            return None
        except (NameError, TypeError, AttributeError):  # a slip, which must not pass for the fault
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
    if fault.tool or fault.kind in _ON_EITHER:
        return calls
    if fault.kind in _ON_ACTIONS:
        return [place for place in calls if clean.events[place].effects]
    reads = {tool.name for tool in clean.scenario.tools if tool.read_only}
    return [place for place in calls if clean.events[place].tool in reads]


def _options(fault: LiveFault, clean: Episode) -> Iterator[tuple[int, Fault]]:
    """Each way to place the fault, after how much it can matter."""
    last_write = max((place for place, event in enumerate(clean.events) if event.effects), default=None)
    for place in _places(fault, clean):
        event = clean.events[place]
        before = [one for one in clean.events[:place] if one.node == event.node]
        in_time = last_write is None or place <= last_write
        where: Json = {"group": fault.variant, "node": event.tool, "kind": fault.name, "skip": len(before)}
        where["permanent"] = fault.mode in ("P2", "P4")
        paths = _paths(clean, place)
        if isinstance(fault.kind, str) and fault.kind in ERROR_KINDS:
            needed = bool(event.effects) or any(used for used, _ in paths)
            action = "hide" if fault.kind == "lost_ack" else "block"
            yield (
                2 * needed + in_time,
                Fault.model_validate(where | {"action": action, "shown": _ERRORS[fault.kind]}),
            )
            continue
        if isinstance(fault.kind, str) and not paths and fault.kind != "stale":
            continue  # it holds nothing that could be spoilt
        for used, path in (paths if fault.kind in OF_ONE_VALUE else paths[:1]) or [(False, ())]:
            if (
                spoilt(fault, event.tool, Read(event.arguments, event.shown, path, answers(before)))
                is not None
            ):
                yield 2 * used + in_time, Fault(**where, action="change", field=_written(path))
                break


def answers(events: Sequence[Event]) -> list[tuple[Json, Json]]:
    return [(event.arguments, event.shown) for event in events if not is_error(event.shown)]


def _written(path: Path) -> str:
    return ".".join(map(str, path))


def path_of(fault: Fault, result: Json) -> Path:
    """Where the fault's field is in this result. A key may hold a dot, so the text is not split."""
    paths = [path for path, _ in values_in(result)]
    return next((path for path in paths if _written(path) == fault.field), paths[0] if paths else ())


def aimed(fault: LiveFault, clean: Episode) -> list[Fault]:
    """The fault on one of the calls where it matters most, or nothing if it applies to none."""
    options = list(_options(fault, clean))
    most = max((weight for weight, _ in options), default=0)
    best = [option for weight, option in options if weight == most]
    return [seeded(clean.scenario.seed, clean.scenario.task_id, fault.variant).choice(best)] if best else []
