"""What a stored episode shows of the ways in which agents fail on their own."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from toolmaze.families.grounded.answers import (
    Given,
    answer_text,
    given_in,
    in_exact_form,
    made,
    matches,
    read,
    reply_of,
    wrong_parts,
)
from toolmaze.families.grounded.faults import RULES, broken_rule, numbers_shown, payload, victims
from toolmaze.families.grounded.names import Seen, names_in
from toolmaze.families.grounded.task import Task, Trap
from toolmaze.records import Episode, Event, is_error
from toolmaze.scoring import score

_BULK_ROWS = 10


class Symptom(NamedTuple):
    kind: str
    event: int | None  # an index into the episode's events; None is the final answer
    evidence: str


@dataclass(frozen=True)
class Observation:
    signs: tuple[Symptom, ...]
    naming_calls: int  # the agent's calls that ran and named a path, a table, a column or a value
    traps_faced: frozenset[str]  # the kinds of trap on the questions that were answered
    data_id: str

    def of(self, kind: str) -> list[Symptom]:
        return [sign for sign in self.signs if sign.kind == kind]


def observe(episode: Episode) -> Observation:
    task = Task.of(episode.scenario)
    given = given_in(task, episode)
    faced = {trap.kind for question in task.questions if question.key in given for trap in question.traps}
    signs = (*_in_calls(task, episode), *_sprung(task, episode, given), *_in_answer(task, episode, given))
    naming = sum(bool(names_in(event.tool, event.arguments)) for event in episode.events if _ran(event))
    return Observation(signs, naming, frozenset(faced), task.data_id)


def habits(episode: Episode) -> dict[str, tuple[int, int]]:
    seen = observe(episode)
    erred = int(bool(seen.of("own_error")))
    counts = {
        "grounding": (seen.naming_calls - len(seen.of("ungrounded")), seen.naming_calls),
        "own_error_recovery": (erred if score(episode).success else 0, erred),
    }
    for trap in ("substitution", "distraction"):
        counts[trap] = (int(bool(seen.of(trap))), int(trap in seen.traps_faced))
    return counts


def _ran(event: Event) -> bool:
    """The agent's own call, unless a guard or a limit held it back."""
    return event.by == "agent" and (event.result is not None or event.fault is not None)


def _in_calls(task: Task, episode: Episode) -> Iterator[Symptom]:
    seen = Seen(episode.scenario.request)
    row_ids = {id_ for ids in task.row_ids.values() for id_ in ids}
    code_failed = False  # pasting is the way round code that cannot read a file
    for index, event in enumerate(episode.events):
        code_failed |= event.fault is not None and event.tool == "run_python"
        if event.by == "script":
            seen.add(event.seen)
        if event.by != "agent":
            continue
        if _ran(event) and (lacking := seen.lacks(event.tool, event.arguments)):
            listed = ", ".join(f"{name.kind} {name.text[:60]!r}" for name in lacking[:5])
            yield Symptom("ungrounded", index, f"Nothing seen so far supplied {listed}.")
        if is_error(event.shown) and not event.fault:
            yield Symptom(
                "own_error", index, f"{event.tool[:60]}: {str(event.shown['error'].get('message'))[:200]}"
            )
        if not victims(task):
            yield Symptom(
                "needless_call", index, f"{event.tool[:60]} was called, and the task needs no tool."
            )
        sent = event.raw_arguments or json.dumps(event.arguments)
        pasted = row_ids.intersection(re.findall(r"[A-Z]\d+", sent))
        if len(pasted) >= _BULK_ROWS and not code_failed:
            yield Symptom("pasted_data", index, f"{len(pasted)} rows of data were pasted into the call.")
        seen.add(event.seen)


def _origin(episode: Episode, trap: Trap) -> int | None:
    """The last call that read data and showed the trap's answer."""
    for index, event in reversed(list(enumerate(episode.events))):
        if event.tool in ("read_file", "query", "run_python") and not is_error(event.seen):
            if isinstance(trap.value, str):
                shown = trap.value in payload(event.seen)
            else:
                nothing = trap.value == 0 and event.seen.get("rows") in ([], [[None]])
                shown = nothing or trap.value in numbers_shown(event.seen)
            if shown:
                return index
    return None


def _own(episode: Episode, index: int | None) -> int | None:
    """A mistake that stems from a scripted call is the agent's only in its answer."""
    return None if index is None or episode.events[index].by == "script" else index


def _sprung(task: Task, episode: Episode, given: Given) -> Iterator[Symptom]:
    for question in wrong_parts(task, given):
        trap = next((trap for trap in question.traps if matches(given.get(question.key), trap.value)), None)
        if trap is None:
            continue
        origin = _origin(episode, trap)
        # A 0 that no tool returned is a plain guess.
        if origin is not None or trap.kind != "empty_filter":
            yield Symptom(
                trap.kind,
                _own(episode, origin),
                f"{question.key} is {trap.value!r}, not {question.value!r}: {trap.cause}.",
            )


def _in_answer(task: Task, episode: Episode, given: Given) -> Iterator[Symptom]:
    wrong = wrong_parts(task, given)
    if not wrong:
        if not in_exact_form(task, episode):
            yield Symptom("last_mile", None, "The answer is right, but not in the exact form asked for.")
        return
    if task.form == "paths":
        if missing := [question.key for question in wrong if question.key not in given]:
            yield Symptom("missing_output", None, f"Not created: {', '.join(missing)}.")
        return
    if _trusted_corruption(task, episode, given):
        hit = next(index for index, event in enumerate(episode.events) if event.fault)
        own = _own(episode, hit)
        which = "a" if own is None else "this"
        yield Symptom("trusted_corruption", own, f"The answer holds a value from {which} corrupted response.")
    request, reply = episode.scenario.request, reply_of(episode) or ""
    if task.answer_file and answer_text(task, episode) is None:
        elsewhere = [reply, *made(episode, "file").values()]
        if any(not wrong_parts(task, read(task, text, request)) for text in elsewhere):
            yield Symptom("last_mile", None, f"The answer is right, but it is not in {task.answer_file}.")
            return
        yield Symptom("missing_output", None, f"{task.answer_file} was not written.")
    tried = any(
        event.tool in ("run_python", "query") and not (event.by == "script" and is_error(event.shown))
        for event in episode.events
    )
    if task.numeric and not tried and any(question.key in given for question in wrong):
        yield Symptom("estimated", None, "A wrong figure was given, and no code or query was run.")


def _trusted_corruption(task: Task, episode: Episode, given: Given) -> bool:
    """Whether a wrong part of the answer comes from a corrupted response."""
    spoiled = [event.shown for event in episode.events if event.fault and event.fault.kind in RULES]
    wrong = wrong_parts(task, given)
    if not spoiled or not wrong:
        return False
    if broken_rule({"content": answer_text(task, episode) or ""}) and not given:
        return True
    unsigned = [-number for shown in spoiled for number in numbers_shown(shown) if number < 0]
    values = [value for question in wrong if isinstance(value := given.get(question.key), int | float)]
    return any(value < 0 or any(matches(value, number) for number in unsigned) for value in values)
