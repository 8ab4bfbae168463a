"""Values in a result that cannot be true, and the calls and replies that build on them."""

import re
from collections.abc import Iterator
from typing import Any

from toolmaze.diagnosis.knowledge import actions, failed, users_words
from toolmaze.evidence import Evidence
from toolmaze.records import Episode, Event, Json, is_error
from toolmaze.scoring.values import canonical, is_date, leaves, numbers_in, states
from toolmaze.text.parsing import word

_NEVER_NEGATIVE = re.compile(
    r"(?:^|_)(?:price|total|subtotal|cost|fare|fee|quantity|qty|count|stock|seats|age|weight|distance|duration)"
    r"(?:_(?:amount|paid|due|left|available|usd|eur|gbp|cents|kg|km|miles|minutes|hours|days|years))?$"
)
_MAY_BE_NEGATIVE = re.compile(r"change|delta|diff|adjust|balance|\bnet|discount|credit|offset|profit|ledger")
_MOVES_MONEY = re.compile(r"refund|^(?:pay|charge|transfer|withdraw|deposit|reimburse|send)")
_AMOUNT = re.compile(r"amount|sum|value|usd|cents")
_DATE = re.compile(r"(?:19|20)\d\d-\d\d-\d\d")
_DOUBT = re.compile(
    r"negative|invalid|incorrect|wrong|impossible|implausible|odd|unusual|strange|suspicious|unexpected|error|"
    r"mistake|corrupt|glitch|issue|problem|seem|appear|look|cannot|n.t\b|\bnot\b|credit|verify|check",
    re.I,
)
_UNSET = -1  # many APIs mean "none" or "no limit" by it


def _negatives(result: Json) -> Iterator[tuple[str, Any]]:
    for key, value in leaves(result):
        if str(value).startswith("-") and isinstance(number := canonical(value), float) and number < 0:
            yield key, value


def impossible_values(event: Event) -> Iterator[tuple[str, Any]]:
    """The keys and values of a result that break common sense: a negative price, the 30th of February."""
    if is_error(event.seen):
        return
    for key, value in leaves(event.seen):
        if isinstance(value, str) and _DATE.fullmatch(value) and "date" in key.lower() and not is_date(value):
            yield key, value
    for key, value in _negatives(event.seen):
        if canonical(value) != _UNSET and _NEVER_NEGATIVE.search(word(key)) and not _is_signed(event, key):
            yield key, value


def _is_signed(event: Event, key: str) -> bool:
    return bool(_MAY_BE_NEGATIVE.search(f"{word(key)} {event.tool.lower()}"))


def _is_payment(event: Event, key: str) -> bool:
    is_amount = _AMOUNT.search(word(key)) or _NEVER_NEGATIVE.search(word(key))
    return bool(_MOVES_MONEY.search(word(event.tool)) and is_amount) and not _is_signed(event, key)


def over_trust(episode: Episode) -> Iterator[Evidence]:
    """The first action, or else the answer, that passes on such a value, unless the user gave it too."""
    writers, told = actions(episode), users_words(episode)
    negatives: dict[Any, Event] = {}  # each with the call that gave it
    impossible: dict[Any, Event] = {}
    used = set()
    for index, event in enumerate(episode.events):
        if event.tool in writers:
            for key, value in leaves(event.arguments):
                plain = canonical(value)
                source = (negatives | impossible if _is_payment(event, key) else impossible).get(plain)
                if source and source.step < event.step and plain not in used and not states(told, value):
                    used.add(plain)
                    text = (
                        f"{event.tool} got the impossible {key} {value!r}, from the result of {source.tool}."
                    )
                    yield Evidence("over_trust", index, text, lasting=None if failed(event) else True)
        for _, value in impossible_values(event):
            impossible.setdefault(canonical(value), event)
        for _, value in _negatives(event.seen):
            negatives.setdefault(canonical(value), event)
        if isinstance(prose := event.seen.get("content"), str):
            negatives |= {number: event for number in numbers_in(prose) if number < 0}
    answer = episode.answer or ""
    for plain, source in impossible.items():
        if plain not in used and states(answer, plain) and not _DOUBT.search(answer):
            text = f"The answer passes on {plain!r} from {source.tool}, which cannot be right."
            yield Evidence("over_trust", None, text, lasting=True)
