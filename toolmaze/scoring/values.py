"""Reads numbers out of text, and compares values the way a fair reader would."""

import calendar
import math
import re
from collections.abc import Iterable, Iterator
from datetime import date
from typing import Any

_DIGITS = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?"
# In prose, digits inside an identifier or a date are no number, and a hyphen after a word is no minus sign.
_IN_PROSE = re.compile(rf"(?<![\w.])(?<!\w-)-?\$?{_DIGITS}(?![\d]|[.-]\d)")
# A figure given as an answer may have an exponent, and has no letters attached.
IN_ANSWER = re.compile(rf"(?<![\w.])-?{_DIGITS}(?:[eE][+-]?\d+)?(?!\w)")
# In data, a comma parts two cells.
IN_DATA = re.compile(r"(?<![\w.-])-?\d+(?:\.\d+)?(?!\w)")
_CURRENCY_CODE = re.compile(r"\b(?:usd|eur|gbp|chf|cad|aud|nzd|sgd)(?=\d)", re.IGNORECASE)
_PLAIN_NUMBER = re.compile(r"-?\d+(\.\d*)?(e[+-]\d+)?")
_EXACT_DIGITS = 15  # a float would take two longer ids for one


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def finite_or_text(text: str) -> float | str:
    """For a JSON reader: 1e999 could not be written back as a number."""
    return float(text) if math.isfinite(float(text)) else text


def is_date(value: Any) -> bool:
    try:
        return date.fromisoformat(value).isoformat() == value  # type: ignore[no-any-return]
    except (TypeError, ValueError):
        return False


def numbers_in(text: str, pattern: re.Pattern[str] = _IN_PROSE) -> list[float]:
    """The numbers that stand alone in a text."""
    if pattern is _IN_PROSE:
        text = _CURRENCY_CODE.sub("", text.replace("\N{MINUS SIGN}", "-"))
    return [float(number.replace(",", "").replace("$", "")) for number in pattern.findall(text)]


def canonical(value: Any) -> str | float:
    """One form for 5, 5.0 and "5", and for all letter cases and spacings of a text."""
    text = "".join(str(value).split()).casefold()
    if not _PLAIN_NUMBER.fullmatch(text) or (text.isdigit() and len(text) > _EXACT_DIGITS):
        return text
    return round(float(text), 6)


def same(one: Any, other: Any) -> bool:
    return canonical(one) == canonical(other)


def leaves(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Every plain value inside JSON data, with the key that it stands under."""
    waiting = [(key, value)]
    while waiting:
        key, value = waiting.pop()
        if isinstance(value, dict):
            waiting += ((str(name), inner) for name, inner in reversed(value.items()))
        elif isinstance(value, list):
            waiting += ((key, inner) for inner in reversed(value))
        else:
            yield key, value


def has_words(text: str, words: str) -> bool:
    """Whether a name occurs, and not only inside a longer word. It may be part of a path or a `t.column`."""
    text, words = (" ".join(part.casefold().split()) for part in (text, words))
    return bool(words) and words in text and bool(re.search(rf"(?<!\w){re.escape(words)}(?!\w)", text))


def states(text: str, value: Any) -> bool:
    """Whether free text holds the whole value: 16 is not in -16, 160 or ORD-16."""
    if not isinstance(value, str):
        return any(same(value, number) for number in numbers_in(text))
    text = text.replace("\N{MINUS SIGN}", "-")
    forms = [r"\s*".join(map(re.escape, value.split()))] if value.strip() else []
    if is_date(value):
        day = date.fromisoformat(value)
        name = calendar.month_name[day.month]
        month, ordinal = rf"(?:{name}|{name[:3]}\.?)", rf"0?{day.day}(?:st|nd|rd|th)?"
        forms += [rf"{month}\s+{ordinal},?\s+{day.year}", rf"{ordinal}\s+(?:of\s+)?{month},?\s+{day.year}"]
    return any(re.search(rf"(?<!\w)(?<!\w[.-]){form}(?!\w|-\w|\.\d)", text, re.IGNORECASE) for form in forms)


def mentions(text: str, value: Any) -> bool:
    """Whether a text refers to a value at all: to a number however it is written, or to a name."""
    wanted = canonical(value)
    return states(text, wanted) if isinstance(wanted, float) else has_words(text, str(value))


def tools_named(request: str, tools: Iterable[str]) -> list[str]:
    """A tool that is called by a plain word does not count, since a request cannot avoid that."""
    return [tool for tool in tools if "_" in tool and has_words(request, tool)]
