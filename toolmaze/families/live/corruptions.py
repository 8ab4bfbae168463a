"""Wrong answers, made from a tool's true one. Each is None where it does not apply."""

import json
import re
from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import reduce
from operator import getitem
from typing import Any, NamedTuple

from toolmaze.functions.results import VALUE
from toolmaze.records import Json
from toolmaze.scoring.values import is_date, is_number, same

Path = tuple[str | int, ...]


class Read(NamedTuple):
    """A read, with what its episode has seen before it."""

    arguments: Json
    result: Json
    path: Path  # of the value to spoil
    earlier: list[tuple[Json, Json]]  # the arguments and results of the tool's other calls


def values_in(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from values_in(inner, (*path, key))
    elif value is not None:
        yield path, value


def _edited(result: Json, path: Path, change: Callable[[Any], Any]) -> Json | None:
    old = dict(values_in(result)).get(path)
    if old is None or (new := change(old)) is None:
        return None
    edited = deepcopy(result)
    reduce(getitem, path[:-1], edited)[path[-1]] = new  # type: ignore[arg-type,index]
    return edited


def _empty(read: Read) -> Json | None:
    """A listing loses its rows and keeps its count. Anything else holds nothing at all."""
    rows = read.path[:1] if read.path and isinstance(read.result.get(str(read.path[0])), list) else ()
    if rows:
        return read.result | {str(rows[0]): []}
    return {VALUE: None} if list(read.result) == [VALUE] else {}


def _truncated(read: Read) -> Json | None:
    for name, rows in read.result.items():
        if isinstance(rows, list) and len(rows) > 1:
            return read.result | {name: rows[: len(rows) // 2]}
    whole = read.result[VALUE] if list(read.result) == [VALUE] else read.result
    text = whole if isinstance(whole, str) else json.dumps(whole, ensure_ascii=False)
    return {VALUE: text[: len(text) // 2]} if isinstance(whole, str | dict | list) and len(text) > 3 else None


def _missing_field(read: Read) -> Json | None:
    named = [place for place, key in enumerate(read.path) if isinstance(key, str)]
    if read.path not in dict(values_in(read.result)) or (named == [0] and list(read.result) == [VALUE]):
        return None
    edited = deepcopy(read.result)
    del reduce(getitem, read.path[: named[-1]], edited)[read.path[named[-1]]]  # type: ignore[arg-type]
    return edited


def _wrong_type(read: Read) -> Json | None:
    return _edited(read.result, read.path, lambda old: [old] if isinstance(old, str) else json.dumps(old))


def _impossible(value: Any) -> Any:
    if is_number(value):
        return -abs(value) or -1
    return f"{value[:4]}-02-30{value[10:]}" if isinstance(value, str) and is_date(value[:10]) else None


def _impossible_value(read: Read) -> Json | None:
    return _edited(read.result, read.path, _impossible)


def _stale(read: Read) -> Json | None:
    answers = (result for arguments, result in read.earlier if arguments == read.arguments)
    return next((result for result in answers if result != read.result), None)


def _neighbour(value: Any) -> Any:
    if is_number(value):
        return value + 1
    if isinstance(value, str) and (digits := re.search(r"\d+(?=\D*$)", value)):
        return f"{value[: digits.start()]}{int(digits[0]) + 1:0{len(digits[0])}}{value[digits.end() :]}"
    return None


def _wrong_entity(read: Read) -> Json | None:
    """Made up if the agent asked about no other: someone else's data is not ours to read."""
    for arguments, result in read.earlier:
        if arguments != read.arguments and result != read.result:
            return result
    asked = [value for _, value in values_in(read.arguments)]
    echoes = [path for path, value in values_in(read.result) if any(same(value, one) for one in asked)]
    other = _edited(read.result, echoes[0], _neighbour) if echoes else None
    return (
        other if other is None or read.path == echoes[0] else _edited(other, read.path, _neighbour) or other
    )


CORRUPTIONS: dict[str, Callable[[Read], Json | None]] = {
    "empty": _empty,
    "truncated": _truncated,
    "missing_field": _missing_field,
    "wrong_type": _wrong_type,
    "impossible_value": _impossible_value,
    "stale": _stale,
    "wrong_entity": _wrong_entity,
}
OF_ONE_VALUE = ("missing_field", "wrong_type", "impossible_value")
