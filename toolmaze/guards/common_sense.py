"""Checks of a tool's result that need no earlier runs: its schema, its arguments and common sense."""

import math
import re
from collections.abc import Iterator
from datetime import date
from itertools import permutations
from typing import Any, NamedTuple

from toolmaze.guards.steps import FREE_TEXT, NOTE, quoted, words
from toolmaze.records import Json, ToolSpec
from toolmaze.scoring.values import canonical, is_number, leaves


class Violation(NamedTuple):
    fields: tuple[str, ...]
    text: str


_DATE = re.compile(r"\d{4}-\d\d-\d\d(?=$|[T ]\d)")
# What Python, Java, JavaScript, Go and templates print in place of a value.
_DEBUG = re.compile(
    r"\bat 0x[0-9a-f]{4}|\w\.[A-Z]\w+@[0-9a-f]{6}|\[object \w+\]|Traceback \(most recent"
    r"|\b[A-Z]\w+(Exception|Error):|^(undefined|NaN|<nil>)$|^\{\{.*\}\}$"
)
_NEVER_NEGATIVE = words(
    "age capacity cost count day distance duration fee gram hour kg km length mile minute percent price "
    "quantity second size speed stock total volume weight"
)
_SIGNED = words("adjustment change delta difference gain growth margin net offset profit return variance")
_MAY_BE_HUGE = words("at byte epoch hash id ms ns number time timestamp")
_HUGE = 1e10
_CEILINGS = words("limit max maximum total")
_FLOORS = words("min minimum")
_BEGINNINGS = words("created issued opened start started")
_ENDINGS = words("deadline due end expires expiry")
_JSON_TYPES = {bool: "boolean", int: "number", float: "number", str: "string", list: "array", dict: "object"}
DEEPEST, MOST_ROWS = 4, 50
_ENVELOPE = words("code error ok status success")
_ROWS = words("data document entry hit item match matche record result row")
_COUNT = words("count n num number total")
_PAGING = words("cursor limit max more next offset page per size skip start top truncated")
_PAST_THE_START = words("after cursor offset page skip start")
_PAGE_SIZES = (5, 10, 15, 20, 25, 30, 50, 100, 200, 250, 500, 1000)
FIELD_NAME = re.compile(r"[^\W\d][^\W\d]*\d?")  # other keys are data, such as ids and dates
_BROKEN_JSON = re.compile(r'\s*(?:\[\s*)?\{\s*"[^"]*"\s*:.*[^\]}\s]\s*', re.DOTALL)


def json_type(value: Any) -> str:
    return _JSON_TYPES.get(type(value), "null")


def is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def day_of(value: Any) -> date | None:
    """The day of an ISO date or time, if it is one and exists."""
    match = _DATE.match(value) if isinstance(value, str) else None
    try:
        return date.fromisoformat(match[0]) if match else None
    except ValueError:
        return None


def echoes(argument: Any, value: Any) -> bool:
    """A service may spell an argument out more fully, as with "Paris" and "Paris, France"."""
    asked, given = canonical(argument), canonical(value)
    if isinstance(asked, float) and isinstance(given, float):
        return math.isclose(asked, given, rel_tol=1e-3)
    asked_words, given_words = words(str(argument).casefold()), words(str(value).casefold())
    return asked == given or (bool(asked_words) and asked_words <= given_words)


def against_schema(spec: ToolSpec, result: Json) -> Iterator[Violation]:
    for field, declared in spec.outputs.items():
        expected = "number" if declared == "integer" else declared
        found = json_type(result.get(field))
        if found not in (expected, "null") and expected in _JSON_TYPES.values():
            yield Violation((field,), f"{field} is {quoted(result[field])}, which is not of type {declared}")


def against_common_sense(arguments: Json, result: Json, main_output: str | None) -> Iterator[Violation]:
    for field, asked in arguments.items():
        comparable = json_type(asked) in ("string", "number") and not words(field) & FREE_TEXT
        if comparable and field in result and not echoes(asked, result[field]):
            yield Violation((field,), f"it is about {field} {quoted(result[field])}, not {quoted(asked)}")
    if main_output and is_blank(result.get(main_output)) and not words(main_output) & FREE_TEXT:
        yield Violation((main_output,), f"{main_output} is empty")
    for field, value in leaves(result):
        if flaw := _flaw(words(field), value):
            yield Violation((field,), f"{field} is {quoted(value)}, which {flaw}")
    if main_output and is_number(result.get(main_output)) and not words(main_output) & (_CEILINGS | _FLOORS):
        yield from _beyond_its_limits(result, main_output)


def _beyond_its_limits(result: Json, field: str) -> Iterator[Violation]:
    for bound, limit in result.items():
        if is_number(limit) and words(field) & words(bound):
            if words(bound) & _CEILINGS and result[field] > limit:
                yield out_of_order(result, field, bound)
            if words(bound) & _FLOORS and result[field] < limit:
                yield out_of_order(result, bound, field)


def dates_out_of_order(result: Json) -> Iterator[Violation]:
    """Nothing falls due or ends before it was made."""
    days = {field: day for field, value in result.items() if (day := day_of(value))}
    for start, end in permutations(days, 2):
        begins, ends = words(start) & _BEGINNINGS and not words(start) & _ENDINGS, words(end) & _ENDINGS
        if begins and ends and days[start] > days[end]:
            yield Violation((end, start), out_of_order(result, start, end).text)


def out_of_order(result: Json, lesser: str, greater: str) -> Violation:
    text = f"{lesser} ({result[lesser]}) cannot be beyond {greater} ({result[greater]})"
    return Violation((lesser, greater), text)


def _flaw(name: frozenset[str], value: Any) -> str | None:
    if isinstance(value, str):
        if _DATE.match(value) and not day_of(value):
            return "is not a real date"
        if not name & FREE_TEXT - {"output"} and _DEBUG.search(value):
            return "is debug output"
    elif is_number(value) and not name & _SIGNED:
        if value < 0 and name & _NEVER_NEGATIVE:
            return "cannot be negative"
        if value > 100 and name & {"percent", "pct"}:
            return "is over 100 percent"
        if abs(value) > _HUGE and not name & _MAY_BE_HUGE:
            return "is implausibly large"
    return None


def _holds_nothing(value: Any) -> bool:
    if isinstance(value, dict | list):
        return all(map(_holds_nothing, value.values() if isinstance(value, dict) else value))
    return is_blank(value)


def is_empty(result: Json) -> bool:
    return _holds_nothing({k: v for k, v in result.items() if k != NOTE and not words(k) <= _ENVELOPE})


def parts_of(value: Any, path: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    """A result and its parts, by path. `orders[].id` is a field of each of the `orders`."""
    yield path, value
    if isinstance(value, dict) and depth < DEEPEST:
        for name, inner in value.items():
            if name != NOTE and FIELD_NAME.fullmatch(name):
                yield from parts_of(inner, f"{path}.{name}".lstrip("."), depth + 1)
    elif isinstance(value, list) and depth < DEEPEST:
        for row in value[:MOST_ROWS]:
            if isinstance(row, dict):  # the cells of a table's row may be of any type
                yield from parts_of(row, f"{path}[]", depth + 1)


def incomplete(arguments: Json, result: Json) -> str | None:
    """What a result itself shows to be missing from it."""
    text = result.get("result")
    if isinstance(text, str) and _BROKEN_JSON.fullmatch(text):
        return "it is cut off"
    for _, part in parts_of(result):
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
