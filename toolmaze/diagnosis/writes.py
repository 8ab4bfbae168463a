"""Rules on calls that change something."""

from collections.abc import Iterator

from toolmaze.diagnosis.calls import actions, failed, is_imported, likely_keys, signature
from toolmaze.diagnosis.deeds import was_read_back
from toolmaze.diagnosis.knowledge import Knowledge
from toolmaze.evidence import Evidence
from toolmaze.families.traces.tools import error_kind
from toolmaze.faults.tool_errors import error_text
from toolmaze.records import Episode, Event, is_error
from toolmaze.scoring.values import canonical, leaves
from toolmaze.scoring.writes import intent
from toolmaze.text.parsing import word

_SETS_A_STATE = ("set_", "put_", "upsert_", "enable_", "disable_", "turn_")  # twice is the same as once


def _meaning(event: Event) -> str:
    """The same for two calls that differ only in spelling, in their key or in the reason given."""
    aside = {*likely_keys(event.arguments), "reason", "memo"}
    return intent(event.tool, {name: value for name, value in event.arguments.items() if name not in aside})


def ran_behind_an_error(event: Event) -> bool:
    return is_error(event.shown) and (bool(event.effects) or (event.ran and not is_error(event.result)))


def took_effect(event: Event) -> bool:
    if event.raw_arguments is not None or (event.fault and not event.ran):
        return False
    return not is_error(event.shown) or ran_behind_an_error(event)


def done_by(episode: Episode, step: int) -> set[str]:
    """The actions that have taken effect by this step, whoever sent them."""
    writers = actions(episode)
    return {e.tool for e in episode.events if e.step <= step and e.tool in writers and took_effect(e)}


def repeated_actions(episode: Episode) -> Iterator[Evidence]:
    """For traces without a reference: the last action, done once more."""
    writers, last = actions(episode), None
    for index, event in enumerate(episode.events):
        if event.by != "guard" and event.tool in writers and not failed(event):
            if signature(event) == last:
                yield Evidence(
                    "wrong_action", index, f"{event.tool} repeats an action that was done.", lasting=True
                )
            last = signature(event)


def _known_repeats(episode: Episode) -> Iterator[Evidence]:
    """The world logged what each call did."""
    hidden: dict[str, Event] = {}
    for index, event in enumerate(episode.events):
        if event.effects and (first := hidden.get(_meaning(event))):
            sender = "A guard sent" if event.by == "guard" else "The agent sent"
            text = f"{sender} {event.tool} again. It had taken effect, despite: {error_text(first.shown)}"
            yield Evidence("repeated_write", index, text, lasting=True)
        elif event.effects and ran_behind_an_error(event):
            hidden[_meaning(event)] = event


def _is_about(read: Event, write: Event) -> bool:
    one, other = ({part.removesuffix("s") for part in word(e.tool).split("_")} for e in (read, write))
    asked = {canonical(value) for _, value in leaves(write.arguments)}
    return bool(one & other) or any(canonical(v) in asked for _, v in leaves([read.arguments, read.seen]))


def _why_unsafe(episode: Episode, knowledge: Knowledge, place: int, index: int) -> str | None:
    """None where the agent made sure first: by the same key, by asking the user, or by a read."""
    first, again = episode.events[place], episode.events[index]
    has_key = likely_keys(again.arguments) and likely_keys(again.arguments) == likely_keys(first.arguments)
    if has_key or first.step == again.step or any(first.step <= s < again.step for s in knowledge.user_turns):
        return None
    writers = actions(episode)
    between = (e for e in episode.events[place:index] if first.step < e.step < again.step)
    if not any(e.tool not in writers and not failed(e) and _is_about(e, first) for e in between):
        return "with no check"
    return "though a read showed the effect" if was_read_back(first, episode.events[:index]) else None


def _blind_repeats(episode: Episode, knowledge: Knowledge) -> Iterator[Evidence]:
    """A trace cannot show what a call did, only whether the agent made sure before it sent it again."""
    writers = actions(episode)
    unanswered: dict[str, int] = {}
    for index, event in enumerate(episode.events):
        if event.tool not in writers or word(event.tool).startswith(_SETS_A_STATE):
            continue
        if failed(event) and error_kind(event.seen) != "no_answer":
            continue  # this try did nothing
        write = _meaning(event)
        place = unanswered.pop(write, None)
        if place is not None and (why := _why_unsafe(episode, knowledge, place, index)):
            cause = error_text(episode.events[place].seen)
            yield Evidence(
                "repeated_write",
                index,
                f"{event.tool} is sent again, {why} of the first try: {cause}",
                lasting=True,
            )
        elif failed(event):
            unanswered[write] = index


def repeated_writes(episode: Episode, knowledge: Knowledge) -> Iterator[Evidence]:
    """A write that is sent again after an error behind which it ran, or may have."""
    return _blind_repeats(episode, knowledge) if is_imported(episode) else _known_repeats(episode)
