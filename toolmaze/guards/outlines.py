"""Signs that a result is not whole: missing rows, cut text, and a shape unlike the tool's earlier ones."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, Self

from toolmaze.guards.common_sense import is_blank, json_type
from toolmaze.guards.steps import NOTE, words
from toolmaze.records import Json, Record
from toolmaze.scoring.values import is_number

DEEPEST, MOST_ROWS = 4, 50
_ENVELOPE = words("code error ok status success")
_ROWS = words("data document entry hit item match matche record result row")
_COUNT = words("count n num number total")
_PAGING = words("cursor limit max more next offset page per size skip start top truncated")
_PAST_THE_START = words("after cursor offset page skip start")
_PAGE_SIZES = (5, 10, 15, 20, 25, 30, 50, 100, 200, 250, 500, 1000)
_FIELD_NAME = re.compile(r"[^\W\d][^\W\d]*\d?")  # other keys are data, such as ids and dates
_BROKEN_JSON = re.compile(r'\s*(?:\[\s*)?\{\s*"[^"]*"\s*:.*[^\]}\s]\s*', re.DOTALL)


def _holds_nothing(value: Any) -> bool:
    if isinstance(value, dict | list):
        return all(map(_holds_nothing, value.values() if isinstance(value, dict) else value))
    return is_blank(value)


def _is_empty(result: Json) -> bool:
    return _holds_nothing({k: v for k, v in result.items() if k != NOTE and not words(k) <= _ENVELOPE})


def _paths(value: Any, path: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    yield path, value
    if isinstance(value, dict) and depth < DEEPEST:
        for name, inner in value.items():
            if name != NOTE and _FIELD_NAME.fullmatch(name):
                yield from _paths(inner, f"{path}.{name}".lstrip("."), depth + 1)
    elif isinstance(value, list) and depth < DEEPEST:
        for row in value[:MOST_ROWS]:
            if isinstance(row, dict):  # the cells of a table's row may be of any type
                yield from _paths(row, f"{path}[]", depth + 1)


class Outline(Record):
    """The shape of a tool's results. `orders[].id` is a field of each of the `orders`."""

    examples: int = 1
    types: dict[str, tuple[str, ...]] = {}  # of the values that were not null
    fields: dict[str, tuple[str, ...]] = {}  # those that an object always had; the result itself is ""
    was_empty: bool = False

    @classmethod
    def of(cls, result: Json) -> Self:
        types: dict[str, set[str]] = defaultdict(set)
        fields: dict[str, tuple[str, ...]] = {}
        for path, value in _paths(result):
            if value is not None:
                types[path].add(json_type(value))
            if isinstance(value, dict):
                names = fields.get(path, filter(_FIELD_NAME.fullmatch, value))
                fields[path] = tuple(name for name in names if name in value and name != NOTE)
        kinds = {path: tuple(sorted(found)) for path, found in types.items()}
        return cls(types=kinds, fields=fields, was_empty=_is_empty(result))

    def __add__(self, other: "Outline") -> "Outline":
        return Outline(
            examples=self.examples + other.examples,
            types={
                path: tuple(sorted({*self.types.get(path, ()), *other.types.get(path, ())}))
                for path in self.types | other.types
            },
            fields={
                path: tuple(name for name in names if name in self.fields.get(path, names))
                for path, names in (self.fields | other.fields).items()
            },
            was_empty=self.was_empty or other.was_empty,
        )

    def departure(self, result: Json, settled: bool) -> str | None:
        """How a result differs. Unless the outline is `settled`, one example cannot show what is optional."""
        new = Outline.of(result)
        if new.was_empty:
            return None if self.was_empty else "it holds nothing, and this tool gave data before"
        for path, kinds in new.types.items():
            if strange := path in self.types and set(kinds) - set(self.types[path]):
                return f"{path} is of type {min(strange)}, and was of type {self.types[path][0]} before"
        for path, names in new.fields.items():
            usual = self.fields.get(path, ())
            gone = [name for name in usual if name not in names]
            unseen = any(f"{path}.{name}".lstrip(".") not in self.types for name in {*names} - {*usual})
            if gone and (settled or self.examples > 1 or unseen or 2 * len(gone) >= len(usual)):
                return f"{path or 'it'} lacks {', '.join(gone[:5])}, which this tool gave before"
        return None


def incomplete(arguments: Json, result: Json) -> str | None:
    """What a result itself shows to be missing from it."""
    text = result.get("result")
    if isinstance(text, str) and _BROKEN_JSON.fullmatch(text):
        return "it is cut off"
    for _, part in _paths(result):
        if isinstance(part, dict) and (missing := _missing_rows(arguments, part)):
            return missing
    return None


def _missing_rows(arguments: Json, part: Json) -> str | None:
    # A count may stand beside the rows, or in an object such as `meta`.
    beside = {k: v for inner in part.values() if isinstance(inner, dict) for k, v in inner.items()} | part
    lists = {name: rows for name, rows in part.items() if isinstance(rows, list)}
    paging = {k: v for k, v in (arguments | beside).items() if words(k) & _PAGING and v}
    if any(words(k) & _PAST_THE_START and v != 1 for k, v in paging.items() if k in arguments):
        return None
    for name, rows in lists.items():
        for field, count in beside.items():
            if not is_number(count) or count != int(count) or count <= len(rows):
                continue
            if not _counts(field, name, alone=len(lists) == 1, bare=len(part.keys() - _ENVELOPE) == 2):
                continue
            # A total beside some items may be their price, and a round number of rows may be one page.
            priced = words(field) == {"total"} and not words(name) <= _ROWS - {"item"}
            if not rows or not (paging or priced or len(rows) in _PAGE_SIZES):
                return f"{field} is {count}, but {name} holds {len(rows)}"
    return None


def _counts(field: str, rows: str, alone: bool, bare: bool) -> bool:
    """Whether the field is the number of the rows. `bare` says that the two are all there is."""
    counted = words(field) - _COUNT - {"of"}
    if not words(field) & _COUNT:
        return False
    if counted and counted <= words(rows):
        return True
    return alone and counted <= _ROWS and (bare or words(rows) <= _ROWS or "total" not in words(field))
