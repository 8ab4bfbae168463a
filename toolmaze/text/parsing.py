"""Reads keys and lists as people type them, and says in one line what is wrong with the rest."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from typing import Any

from pydantic import ValidationError

_NOTHING = ("", "none", "null", "-")


def word(text: Any) -> str:
    """`Max tokens`, `max-tokens` and `maxTokens` are all `max_tokens`."""
    return re.sub(r"[\s_-]+|(?<=[a-z])(?=[A-Z])", "_", str(text).strip()).lower()


def is_nothing(value: Any) -> bool:
    return value is None or (isinstance(value, str) and value.strip().lower() in _NOTHING)


def suggestion(name: str, known: Sequence[str]) -> str:
    close = get_close_matches(name, known, n=1)
    return f"Did you mean '{close[0]}'?" if close else f"Choose from {', '.join(known)}."


def items(value: Any, separators: str = r"[,;\s]+") -> list[Any]:
    """A list from a list, one value, or text such as `C1, C2`."""
    if value is None:
        return []
    if isinstance(value, str):
        return [item.strip() for item in re.split(separators, value) if item.strip()]
    if isinstance(value, list | tuple):
        return [item.strip() if isinstance(item, str) else item for item in value]
    return [value]


def one_line(error: ValidationError) -> str:
    """The first fault that pydantic found: where it is, then what is wrong."""
    first = error.errors()[0]
    where = " ".join(f"item {part + 1}" if isinstance(part, int) else part for part in first["loc"])
    if first["type"] == "value_error":
        what = str(first["ctx"]["error"])
    elif first["type"] == "missing":
        what = "is missing. Add it."
    else:
        what = f"{first['msg'].replace('Input should', 'must')}, not {repr(first['input'])[:60]}"
    return f"{where}: {what}".removeprefix(": ") + ("" if what.endswith((".", "?")) else ".")
