"""What an action does, by the stem of its English verb, and whether a result shows that it was done."""

import re
from collections.abc import Iterator, Sequence

from toolmaze.diagnosis.calls import failed
from toolmaze.records import Event
from toolmaze.scoring.values import is_number, leaves
from toolmaze.text.parsing import word

# No reply can do one of these by itself.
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

_DEED = re.compile(rf"({STEMS})[lrtp]?(?:e|y|er)?(?:i?e?[sd]|ing|ments?|(?:ic|r)?ations?|ion)?")
_NO_STATE = re.compile(r"policy|window|deadline|fee|eligib|\bcan_")
_NOT_YET = re.compile(r"\b(?:no|not|none|never)\b", re.I)


def deeds_in(text: str) -> list[str]:
    """The stems of the deeds that a text or a tool's name speaks of. `refundable` is none."""
    words = re.findall(r"[a-z]+", word(text))
    return [IRREGULAR.get(w) or found[1] for w in words if (found := _DEED.fullmatch(IRREGULAR.get(w, w)))]


def _fields(event: Event) -> Iterator[tuple[str, object]]:
    yield from leaves(event.seen)
    yield from ((key, bool(value)) for key, value in event.seen.items() if isinstance(value, dict | list))


def shows(event: Event, deed: str) -> bool:
    """Whether a result speaks of the deed as a fact. `"refunded": false` does not."""
    return any(
        value
        and not _NO_STATE.search(word(key))
        and not _NOT_YET.search(word(value).replace("_", " "))
        and deed in deeds_in(f"{event.tool if not _NO_STATE.search(event.tool) else ''} {key} {value}")
        for key, value in _fields(event)
    )


def was_read_back(write: Event, calls: Sequence[Event]) -> bool:
    """Whether a later read shows that a write with no answer took effect after all."""
    earlier = " ".join(str(event.seen) for event in calls if event.step <= write.step)
    named = deeds_in(write.tool)
    deeds = [deed for deed in named if re.fullmatch(OUTWARD, deed) and deed != "issu"] or named[:1]
    for read in (event for event in calls if event.step > write.step and not failed(event)):
        if read.tool == write.tool:
            continue
        known = f"{earlier} {read.arguments}"
        new = [(key, value) for key, value in leaves(write.arguments) if str(value) not in known]
        # A figure may match by chance, as a refund does the order's total.
        echoed = [
            (key, value) in leaves(read.seen) if is_number(value) else str(value) in str(read.seen)
            for key, value in new
        ]
        if any(shows(read, deed) for deed in deeds) or (new and all(echoed)):
            return True
    return False
