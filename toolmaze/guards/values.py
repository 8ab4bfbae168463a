"""Compares names and values as loosely as a reader would."""

import json
import math
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_NUMBER = re.compile(r"(?<![\w.-])-?\d[\d,]*(?:\.\d+)?(?![\w-])")
QUOTED_CHARACTERS = 60


@lru_cache(maxsize=4096)
def words(name: str) -> frozenset[str]:
    """The words of a name or a sentence, in lower case and singular."""
    found = (word.lower() for word in _WORD.findall(name))
    return frozenset(re.sub(r"(?<=\w\w)ies$", "y", word).removesuffix("s") or word for word in found)


# Prose and program output may be empty, and prose may quote anything.
FREE_TEXT = words("body comment content description log message note output query sql stderr stdout text")


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def canonical(value: Any) -> str | float:
    """5, 5.0 and "5" are equal, and so are letter case and spacing."""
    text = " ".join(str(value).casefold().split())
    try:
        return float(text) if math.isfinite(float(text)) else text
    except ValueError:
        return text


def leaves(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Every plain value inside `value`, with the key that it stands under."""
    pending = [(name, value)]
    while pending:
        name, value = pending.pop()
        if isinstance(value, dict):
            pending.extend((str(key), inner) for key, inner in reversed(value.items()))
        elif isinstance(value, list):
            pending.extend((name, inner) for inner in reversed(value))
        else:
            yield name, value


def numbers_in(text: str) -> list[float]:
    """The numbers that stand alone: not those in a date, an id or a phone number."""
    return [float(number.replace(",", "")) for number in _NUMBER.findall(text)]


def mentions(text: str, value: Any) -> bool:
    """Whether the text holds the whole value, and not just a longer word or number that contains it."""
    wanted = canonical(value)
    if isinstance(wanted, float):
        return wanted in numbers_in(text)
    text = " ".join(text.casefold().split())
    return bool(wanted) and wanted in text and bool(re.search(rf"(?<!\w){re.escape(wanted)}(?!\w)", text))


def uses(arguments: Any, value: Any) -> bool:
    """Whether an argument is the value, or is text that states it."""
    return any(
        canonical(argument) == canonical(value) or (isinstance(argument, str) and mentions(argument, value))
        for _, argument in leaves(arguments)
    )


def quoted(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= QUOTED_CHARACTERS else f"{text[:QUOTED_CHARACTERS]}..."
