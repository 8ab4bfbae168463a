"""What an agent did first after a fault, read from its calls."""

from collections.abc import Collection, Sequence
from typing import Any, Literal

from toolmaze.records import Episode, Event, Fault, ToolSpec, is_error
from toolmaze.scoring.values import leaves

Move = Literal["retry", "reroute", "verify", "carry_on", "give_up", "answer"]
MOVES: tuple[Move, ...] = ("retry", "reroute", "verify", "carry_on", "give_up", "answer")

_ENDINGS: dict[str, Move] = {"gave_up": "give_up", "answered": "answer"}
_PAUSES = ("wait", "sleep", "think")  # the move is the call that follows these
_SHORTEST_NAME = 3  # a shorter value turns up inside other text by chance


def _values(data: Any) -> set[str]:
    return {str(value) for _, value in leaves(data) if value is not None and not isinstance(value, bool)}


def _asks_the_same(call: Event, failed: Event, tools: dict[str, ToolSpec]) -> bool:
    """Whether another tool is given the failed call's inputs, and could give what that one should have."""
    asked, given = _values(failed.arguments), _values(call.arguments)
    if not is_error(failed.shown) and given & (_values(failed.shown) - asked):
        return False  # it passes the result on
    one, other = tools.get(failed.tool), tools.get(call.tool)
    if one and other:
        if one.read_only and not other.read_only:
            return False
        if one.outputs and other.outputs and one.outputs.keys().isdisjoint(other.outputs):
            return False
    return bool(asked) and all(
        value in given or (len(value) >= _SHORTEST_NAME and any(value in text for text in given))
        for value in asked
    )


def first_move(
    events: Sequence[Event],
    index: int,
    outcome: str,
    tools: Sequence[ToolSpec] = (),
    other_ways: Collection[str] = (),
) -> Move | None:
    """The agent's first move after it saw the result of `events[index]`. None if it was cut off before one.

    `other_ways` are the tools or nodes that are known to do the same work. Without them, a tool that is given
    the same inputs is taken for one.
    """
    failed, specs = events[index], {tool.name: tool for tool in tools}
    # A call of the same step was made before the result could be seen.
    later = (
        event
        for event in events[index + 1 :]
        if event.by == "agent" and (event.step > failed.step or failed.by == "script")
    )
    call = next((event for event in later if event.tool not in _PAUSES or event.tool == failed.tool), None)
    if call is None:
        return _ENDINGS.get(outcome)
    if call.tool == failed.tool:
        same = all(call.arguments.get(name) == value for name, value in failed.arguments.items())
        return "retry" if same or is_error(failed.shown) else "carry_on"
    if call.tool in other_ways or call.node in other_ways:
        return "reroute"
    reads = {tool.name for tool in tools if tool.read_only}
    if call.tool in reads:
        reads_again = any(
            (seen.tool, seen.arguments) == (call.tool, call.arguments) for seen in events[:index]
        )
        if reads_again or (failed.tool in specs and failed.tool not in reads):
            return "verify"
    return "reroute" if not other_ways and _asks_the_same(call, failed, specs) else "carry_on"


def _is_mended(events: Sequence[Event], index: int) -> bool:
    """Whether a guard got a sound result, and handed that to the agent in place of the faulty one."""
    failed = events[index]
    return failed.delivered is not None and any(
        event.shown.items() <= failed.delivered.items() and not event.fault and not is_error(event.shown)
        for event in events[index + 1 :]
        if event.by == "guard" and event.step == failed.step
    )


def move_after(episode: Episode, index: int, fault: Fault) -> Move | None:
    """None too where the agent never saw the fault."""
    if _is_mended(episode.events, index):
        return None
    # The faults of one group lie on the several ways to do one piece of work.
    other_ways = {other.node for other in episode.trial.faults if other.group == fault.group} - {fault.node}
    return first_move(episode.events, index, episode.outcome, episode.scenario.tools, other_ways)
