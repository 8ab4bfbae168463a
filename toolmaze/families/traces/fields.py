"""Looks into records of unknown shape without failing."""

from functools import lru_cache
from typing import Any, NamedTuple

from toolmaze.families.traces.splitting import Malformed, parse
from toolmaze.records import Json, Outcome
from toolmaze.text.parsing import word

spelling = lru_cache(maxsize=4096)(word)


class Entry(NamedTuple):
    """One conversation as a plain record, or a `Malformed`, and where in its file it stands."""

    place: str
    value: Any


class Ending(NamedTuple):
    """How a harness says that a conversation ended, where its messages would not show it."""

    outcome: Outcome
    detail: str


def keyed(record: Any) -> Json:
    """The object with `toolCalls` and `Tool calls` spelt `tool_calls`. Anything else is empty."""
    return {spelling(key): value for key, value in record.items()} if isinstance(record, dict) else {}


def first(record: Any, *keys: str) -> Any:
    found = (record.get(key) for key in keys) if isinstance(record, dict) else ()
    return next((value for value in found if value is not None), None)


def at(record: Any, *path: str) -> Any:
    for key in path:
        record = first(record, key)
    return record


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def decoded(value: Any) -> Any:
    """The value of a JSON text. Anything else stays as it is."""
    try:
        return parse(value) if isinstance(value, str) else value
    except Malformed:
        return value
