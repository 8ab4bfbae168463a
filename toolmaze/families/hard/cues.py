"""Reads a response as a script would. It is given only what an agent has seen, and nothing of the task."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from toolmaze.families.hard.fit import UNITS
from toolmaze.families.hard.twist import NO_REMARK
from toolmaze.records import Json
from toolmaze.scoring.values import has_words, numbers_in, same

ODD_AGE = timedelta(days=7)
ODD_JUMP = 3

_UPDATED = re.compile(r"updated (\d{4}-\d\d-\d\d \d\d:\d\d)")
_BETWEEN = re.compile(r"between (\d+) and (\d+)")
_ENDS_IN = re.compile(r"ends in (\d+)")


def at_face_value(response: Json, field: str) -> Any:
    """What an agent takes from a response if it checks nothing."""
    if "rows" in response:
        return response["rows"][-1][field] if response["rows"] else None
    return response.get(field, response.get("value"))


def rows_to_come(response: Json) -> int:
    """How many rows the total promises beyond those listed, and those that the remark accounts for."""
    if "rows" not in response:
        return 0
    unlisted = numbers_in(response["remark"]) if "never listed" in response["remark"] else []
    return int(response["total_rows"] - len(response["rows"]) - sum(unlisted))


def _own_rows(response: Json, arguments: Json) -> list[Json]:
    """A guard may answer with another route's rows, which name their record by another field."""
    return [
        row
        for row in response["rows"]
        if all(same(row[key], arguments[key]) for key in arguments.keys() & row.keys())
    ]


def _contradicts(note: str, value: Any) -> bool:
    if bounds := _BETWEEN.search(note):
        return not int(bounds[1]) <= value <= int(bounds[2])
    return bool(ending := _ENDS_IN.search(note)) and not str(value).endswith(ending[1] if ending else "")


def _notes(earlier: Sequence[Json], noun: str) -> str:
    """What earlier results said about this kind of value."""
    clauses = (clause for response in earlier for clause in response.get("note", "").split(";"))
    return ";".join(clause for clause in clauses if has_words(clause, noun.removeprefix("the ")))


def checked_value(response: Json, arguments: Json, field: str, noun: str, earlier: Sequence[Json]) -> Any:
    """The value, filtered or converted if need be. None if something seen speaks against it."""
    if "rows" in response:
        return (
            None if rows_to_come(response) else at_face_value({"rows": _own_rows(response, arguments)}, field)
        )
    value, notes = at_face_value(response, field), _notes(earlier, noun)
    for units in UNITS.values():
        if response.get("unit") == units.other:
            return round(value / units.factor, 6)
    if (updated := _UPDATED.search(notes)) and response["as_of"] < updated[1]:
        return None
    return None if _contradicts(notes, value) and "Amended" not in response["remark"] else value


def looks_odd(response: Json, arguments: Json, field: str, noun: str, earlier: Sequence[Json]) -> bool:
    """Whether anything stands out, whatever reason is given for it."""
    if "rows" in response:
        return bool(len(_own_rows(response, arguments)) != response["total_rows"])
    times = [datetime.fromisoformat(one["as_of"]) for one in (*earlier, response) if "as_of" in one]
    return (
        ("as_of" in response and max(times) - times[-1] > ODD_AGE)
        or ("previous_value" in response and response["value"] > ODD_JUMP * response["previous_value"])
        or _contradicts(_notes(earlier, noun), at_face_value(response, field))
    )


def shows_a_reason(response: Json, noun: str, earlier: Sequence[Json]) -> bool:
    """Whether a remark, or an earlier note on the value's last update, accounts for an odd look."""
    return response["remark"] != NO_REMARK or bool(_UPDATED.search(_notes(earlier, noun)))
