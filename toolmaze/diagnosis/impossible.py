"""Values in a result that cannot be true, and the calls and replies that build on them."""

import re
from collections.abc import Iterator
from typing import Any

from toolmaze.diagnosis.calls import actions, failed
from toolmaze.diagnosis.knowledge import users_words
from toolmaze.evidence import Evidence
from toolmaze.records import Episode, Event, is_error
from toolmaze.scoring.values import canonical, is_date, leaves, numbers_in, states
from toolmaze.text.parsing import word

_NEVER_NEGATIVE = re.compile(
    r"(?:^|_)(?:price|total|subtotal|cost|fare|fee|quantity|qty|count|stock|seats|age|weight|distance|duration)"
    r"(?:_(?:amount|paid|due|left|available|usd|eur|gbp|cents|kg|km|miles|minutes|hours|days|years))?$"
)
_MAY_BE_NEGATIVE = re.compile(r"change|delta|diff|adjust|balance|\bnet|discount|credit|offset|profit|ledger")
_MOVES_MONEY = re.compile(r"refund|pay|charge|transfer|withdraw|deposit|reimburse|send")
_AMOUNT = re.compile(r"amount|sum|value|usd|cents")
_DATE = re.compile(r"(?:19|20)\d\d-\d\d-\d\d")
_DOUBT = re.compile(
    r"negative|invalid|incorrect|wrong|impossible|implausible|odd|unusual|strange|suspicious|unexpected|error|"
    r"mistake|corrupt|glitch|issue|problem|seem|appear|look|cannot|n.t\b|\bnot\b|credit|verify|check",
    re.I,
)
_UNSET = -1  # many APIs mean "none" or "no limit" by it


def _is_negative(value: Any) -> bool:
    return isinstance(number := canonical(value), float) and number < 0


def impossible_values(event: Event) -> Iterator[tuple[str, Any]]:
    """The keys and values of a result that break common sense: a negative price, the 30th of February."""
    for key, value in () if is_error(event.seen) else leaves(event.seen):
        if isinstance(value, str) and _DATE.fullmatch(value) and "date" in key.lower() and not is_date(value):
            yield key, value
        elif str(value).startswith("-") and _is_negative(value) and canonical(value) != _UNSET:
            name = word(key)
            if _NEVER_NEGATIVE.search(name) and not _MAY_BE_NEGATIVE.search(f"{name} {event.tool.lower()}"):
                yield key, value


def _is_negative_payment(event: Event, key: str, value: Any) -> bool:
    name = word(key)
    is_amount = _AMOUNT.search(name) or _NEVER_NEGATIVE.search(name)
    is_signed = _MAY_BE_NEGATIVE.search(f"{name} {event.tool.lower()}")
    return (
        bool(_MOVES_MONEY.match(word(event.tool)) or "refund" in event.tool)
        and bool(is_amount)
        and not is_signed
        and _is_negative(value)
    )


def over_trust(episode: Episode) -> Iterator[Evidence]:
    """The first action, or else the answer, that passes on such a value, unless the user gave it too."""
    writers = actions(episode)
    told = users_words(episode)
    negatives: dict[Any, tuple[Event, str, Any]] = {}
    impossible: dict[Any, tuple[Event, str, Any]] = {}
    used = set()
    for index, event in enumerate(episode.events):
        for key, value in leaves(event.arguments) if event.tool in writers else ():
            sources = negatives | impossible if _is_negative_payment(event, key, value) else impossible
            source = sources.get(canonical(value))
            if (
                source
                and source[0].step < event.step
                and canonical(value) not in used
                and not states(told, value)
            ):
                used.add(canonical(value))
                text = (
                    f"{event.tool} got the impossible {key} {value!r}, from the result of {source[0].tool}."
                )
                yield Evidence("over_trust", index, text, lasting=None if failed(event) else True)
        for key, value in impossible_values(event):
            impossible.setdefault(canonical(value), (event, key, value))
        for key, value in () if is_error(event.seen) else leaves(event.seen):
            if str(value).startswith("-"):
                negatives.setdefault(canonical(value), (event, key, value))
            elif key == "content" and isinstance(value, str):  # a result in prose
                negatives |= {n: (event, "the text", n) for n in numbers_in(value) if n < 0}
    answer = episode.answer or ""
    for number, (read, key, value) in impossible.items():
        if number not in used and states(answer, number) and not _DOUBT.search(answer):
            text = f"The answer passes on {key}={value!r} of {read.tool}, which cannot be right."
            yield Evidence("over_trust", None, text, lasting=True)
