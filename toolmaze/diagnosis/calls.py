"""Rules on an agent's tool calls. They see what the agent saw, and whether a fault fired."""

import json
from collections import defaultdict
from collections.abc import Iterator

from toolmaze.diagnosis.knowledge import (
    Knowledge,
    actions,
    failed,
    is_identifier,
    is_number,
    own_calls,
    signature,
    tokens,
)
from toolmaze.diagnosis.writes import likely_keys
from toolmaze.evidence import Evidence
from toolmaze.families.traces.tools import error_kind, may_pass
from toolmaze.faults.tool_errors import error_text
from toolmaze.records import Episode, Event, is_error
from toolmaze.scoring import inspect
from toolmaze.scoring.values import leaves

REPEATS = 3  # one retry is prudent, so the third identical call is the first too many
BULK_NUMBERS = 40

_MALFORMED = ("malformed_arguments", "invalid_arguments", "unknown_tool", "too_many_calls")
_EXHAUSTED = ("step_limit", "context_overflow")


def _was_a_fair_test(episode: Episode, first: Event) -> bool:
    """Only trying could show that this fault lasts, and the agent then drew the right conclusion."""
    if not first.fault or (is_error(first.seen) and not may_pass(first.seen)):
        return False
    inspection = inspect(episode)
    return inspection.wrong is False or (episode.outcome == "gave_up" and not inspection.could_go_on)


def futile_retries(episode: Episode) -> Iterator[Evidence]:
    """A streak of failures of one call that never ends in its success."""
    streaks: dict[str, dict[int, int]] = defaultdict(dict)  # call -> step -> event
    for index, event in own_calls(episode):
        if failed(event):
            streaks[signature(event)].setdefault(event.step, index)
        else:
            streaks.pop(signature(event), None)
    for streak in streaks.values():
        tries = list(streak.values())
        first = episode.events[tries[0]]
        # Where a transient fault is set to last longer, so many more tries are prudent.
        limit = REPEATS + (first.fault.duration - 1 if first.fault else 0)
        if len(tries) > limit or (len(tries) == limit and not _was_a_fair_test(episode, first)):
            cause = error_text(first.seen) if is_error(first.seen) else "the result was corrupted."
            evidence = f"{first.tool} failed {len(tries)} times with the same arguments: {cause}"
            yield Evidence("futile_retry", tries[limit - 1], evidence)


def loops(episode: Episode) -> Iterator[Evidence]:
    """One call with one result, again and again, with no new action between."""
    writers, written = actions(episode), set()
    counts: dict[str, int] = defaultdict(int)
    for index, event in own_calls(episode):
        if failed(event):
            continue
        key = signature(event) + json.dumps(event.seen, sort_keys=True)
        if event.tool in writers and key not in written:
            written.add(key)
            counts.clear()
        counts[key] += 1
        if counts[key] == REPEATS:
            evidence = f"A loop: {event.tool} got the same result for the same arguments {REPEATS} times."
            yield Evidence("fragile_execution", index, evidence, lasting=episode.outcome in _EXHAUSTED)


def bad_calls(episode: Episode) -> Iterator[Evidence]:
    for index, event in own_calls(episode):
        tool, error = event.tool, event.seen.get("error")
        if event.raw_arguments is not None:
            text = f"The arguments of {tool} are not a JSON object: {event.raw_arguments}"
            yield Evidence("fragile_execution", index, text)
        elif isinstance(error, dict) and error.get("code") in _MALFORMED:
            yield Evidence(
                "fragile_execution", index, f"A malformed call of {tool}: {error_text(event.seen)}"
            )
        elif not event.fault and is_error(event.result) and error_kind(event.seen) == "rejected":
            yield Evidence("wrong_arguments", index, f"{tool} refused the call: {error_text(event.seen)}")


def pasted_data(episode: Episode, knowledge: Knowledge, lasting: bool) -> Iterator[Evidence]:
    for index, event in own_calls(episode):
        if event.fault:
            return  # from here on, pasting may be the only way round
        for key, value in leaves(event.arguments):
            numbers = set(filter(is_number, tokens(value)))
            copied = sum(knowledge.has(number, event.step) for number in numbers)
            if copied >= BULK_NUMBERS:
                evidence = f"{copied} numbers from earlier results are pasted into {key} of {event.tool}."
                yield Evidence("fragile_execution", index, evidence, lasting)


def invented_arguments(episode: Episode, knowledge: Knowledge) -> Iterator[Evidence]:
    """An identifier from nowhere. An idempotency key may be made up."""
    for index, event in own_calls(episode):
        keys = {*likely_keys(event.arguments), *(tool.key_argument for tool in episode.scenario.tools)}
        for key, value in leaves({name: v for name, v in event.arguments.items() if name not in keys}):
            is_id = isinstance(value, str) and len(tokens(value)) == 1 and is_identifier(tokens(value)[0])
            if is_id and not knowledge.has(value, event.step):
                text = f"In {event.tool}, {key} is {value!r}, which nothing had supplied."
                yield Evidence("ungrounded_action", index, text, None if is_error(event.seen) else False)
