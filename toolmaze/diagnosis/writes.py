"""Calls that change something: what each does, whether it took effect, and whether it was sent twice."""

import re
from collections.abc import Iterator, Sequence

from toolmaze.diagnosis.knowledge import Knowledge, actions, failed, ran_behind_an_error, signature
from toolmaze.evidence import Evidence
from toolmaze.families.traces.tools import error_kind
from toolmaze.faults.tool_errors import error_text
from toolmaze.records import Episode, Event, Json
from toolmaze.scoring.values import canonical, is_number, leaves
from toolmaze.text.parsing import word

# The stems of English verbs that name an action. No reply can do one of these by itself.
OUTWARD = (
    "refund|cancel|book|rebook|reserv|schedul|reschedul|charg|pay|purchas|buy|sell|email|notif|transfer|deploy|"
    "publish|upload|exchang|issu|approv|unsubscrib|regist|invit|reimburs|credit"
)
# "I have added the totals" may be about the reply, and "we have shipped it" about the shop.
_EITHER = (
    "add|appl|archiv|assign|chang|clos|creat|delet|modif|mov|order|plac|post|process|remov|reset|return|sav|"
    "send|ship|submit|updat|upgrad"
)
STEMS = f"{OUTWARD}|{_EITHER}"
IRREGULAR = {"sent": "send", "paid": "pay", "bought": "buy", "sold": "sell", "reset": "reset"}

_VERB = re.compile(rf"({STEMS})[lrtp]?(?:e|y|er)?(?:i?e?[sd]|ing|ments?|(?:ic|r)?ations?|ion)?")
_NO_STATE = re.compile(r"policy|window|deadline|fee|eligib|\bcan_")
_NOT_YET = re.compile(r"\b(?:no|not|none|never)\b", re.I)
# Not `request_id`, which may name the very thing that is acted on.
_KEY = re.compile(r"idempoten|dedup|^(?:client|request)_?(?:token|key)$|^nonce$", re.I)
_SETS_A_STATE = ("set_", "put_", "upsert_", "enable_", "disable_", "turn_")  # twice is the same as once


def verbs_in(text: str) -> list[str]:
    """The stems of the verbs that a text or a tool's name speaks of. `refundable` is none."""
    words = re.findall(r"[a-z]+", word(text))
    return [IRREGULAR.get(w) or found[1] for w in words if (found := _VERB.fullmatch(IRREGULAR.get(w, w)))]


def _fields(event: Event) -> Iterator[tuple[str, object]]:
    yield from leaves(event.seen)
    yield from ((key, bool(value)) for key, value in event.seen.items() if isinstance(value, dict | list))


def shows(event: Event, verb: str) -> bool:
    """Whether a result speaks of the action as a fact. `"refunded": false` does not."""
    return any(
        value
        and not _NO_STATE.search(word(key))
        and not _NOT_YET.search(word(value).replace("_", " "))
        and verb in verbs_in(f"{event.tool if not _NO_STATE.search(event.tool) else ''} {key} {value}")
        for key, value in _fields(event)
    )


def was_read_back(write: Event, calls: Sequence[Event]) -> bool:
    """Whether a later read shows that a write with no answer took effect after all."""
    earlier = " ".join(str(event.seen) for event in calls if event.step <= write.step)
    named = verbs_in(write.tool)
    verbs = [verb for verb in named if re.fullmatch(OUTWARD, verb) and verb != "issu"] or named[:1]
    for read in calls:
        if read.step <= write.step or read.tool == write.tool or failed(read):
            continue
        known = f"{earlier} {read.arguments}"
        new = [(key, value) for key, value in leaves(write.arguments) if str(value) not in known]
        # A figure may match by chance, as a refund does the order's total.
        echoed = [
            (key, value) in leaves(read.seen) if is_number(value) else str(value) in str(read.seen)
            for key, value in new
        ]
        if any(shows(read, verb) for verb in verbs) or (new and all(echoed)):
            return True
    return False


def likely_keys(arguments: Json) -> Json:
    """The arguments that may be idempotency keys. A wrong guess here only spares the agent a finding."""
    return {name: value for name, value in arguments.items() if _KEY.search(name) and isinstance(value, str)}


def _meaning(event: Event) -> str:
    """The same for two calls that differ only in spelling, in their key or in the reason given."""
    aside = {*likely_keys(event.arguments), "reason", "memo"}
    meant = {
        name: value for name, value in event.arguments.items() if name not in aside and value is not None
    }
    values = sorted(leaves(meant), key=lambda leaf: leaf[0])
    return str([event.tool, *((key, canonical(value)) for key, value in values)])


def repeated_actions(episode: Episode) -> Iterator[Evidence]:
    """For traces without a reference: the last action, done once more."""
    writers, last = actions(episode), None
    for index, event in enumerate(episode.events):
        if event.tool in writers and not failed(event):
            if signature(event) == last:
                text = f"{event.tool} repeats an action that was done."
                yield Evidence("wrong_action", index, text, lasting=True)
            last = signature(event)


def known_repeats(episode: Episode) -> Iterator[Evidence]:
    """A write that is sent again after an error behind which it ran, as the world's log shows."""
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
    if has_key or first.step == again.step or knowledge.user_spoke(first.step, again.step):
        return None
    writers = actions(episode)
    between = (e for e in episode.events[place:index] if first.step < e.step < again.step)
    if not any(e.tool not in writers and not failed(e) and _is_about(e, first) for e in between):
        return "with no check"
    return "though a read showed the effect" if was_read_back(first, episode.events[:index]) else None


def blind_repeats(episode: Episode, knowledge: Knowledge) -> Iterator[Evidence]:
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
            text = f"{event.tool} is sent again, {why} of the first try: {cause}"
            yield Evidence("repeated_write", index, text, lasting=True)
        elif failed(event):
            unanswered[write] = index
