"""Reads keys, lists and numbers as people type them, and says in one line what is wrong with the rest."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from typing import Any

from pydantic import ValidationError

_NOTHING = ("", "none", "null", "-")
_MULTIPLES = {"k": 1_000, "m": 1_000_000}
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{3})+")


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


def number(value: Any) -> Any:
    """A number from `$5`, `5 USD`, `0,7` or `1,234.5`. Anything else is left for pydantic to refuse."""
    if isinstance(value, bool):
        raise ValueError("give a number, not yes or no")
    if is_nothing(value):
        return None
    if not isinstance(value, str):
        return value
    text = re.sub(r"(?i)usd|us\$|\$|[\s'_]", "", value)
    if _THOUSANDS.fullmatch(text) and text.count(",") == 1:
        raise ValueError(
            f"'{value}' is ambiguous. Write {text.replace(',', '')} or {text.replace(',', '.')}."
        )
    decimal_comma = text.count(",") == 1 and text.rfind(",") > text.rfind(".")
    return text.replace(".", "").replace(",", ".") if decimal_comma else text.replace(",", "")


def whole_number(value: Any) -> Any:
    """A count from `16,000`, `16k`, `1.5M` or `1e6`."""
    if isinstance(value, str) and not is_nothing(value):
        text = value.strip().lower()
        if _THOUSANDS.fullmatch(text):
            return text.replace(",", "")
        multiple = _MULTIPLES.get(text[-1])
        try:
            return round(float(number(text[:-1] if multiple else text)) * (multiple or 1), 6)
        except (ValueError, TypeError):
            return value
    return number(value)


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
