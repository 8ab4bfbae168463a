"""Compares names and values as loosely as a reader would."""

import json
import re
from functools import lru_cache
from typing import Any

from toolmaze.scoring.values import canonical, leaves, mentions

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
QUOTED_CHARACTERS = 60


@lru_cache(maxsize=4096)
def words(name: str) -> frozenset[str]:
    """The words of a name or a sentence, in lower case and singular."""
    found = (word.lower() for word in _WORD.findall(name))
    return frozenset(re.sub(r"(?<=\w\w)ies$", "y", word).removesuffix("s") or word for word in found)


# Prose and program output may be empty, and prose may quote anything.
FREE_TEXT = words("body comment content description log message note output query sql stderr stdout text")


def uses(arguments: Any, value: Any) -> bool:
    """Whether an argument is the value, or is text that states it."""
    return any(
        canonical(argument) == canonical(value) or (isinstance(argument, str) and mentions(argument, value))
        for _, argument in leaves(arguments)
    )


def quoted(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= QUOTED_CHARACTERS else f"{text[:QUOTED_CHARACTERS]}..."
