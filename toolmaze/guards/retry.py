"""`retry`: repeats a read after a transient error."""

import re
from typing import Any

from toolmaze.guards.catalog import Catalog
from toolmaze.guards.steps import Call, Steps, noted
from toolmaze.guards.values import is_number
from toolmaze.records import Json, is_error

RETRIES = 3
FIRST_PAUSE = 0.5
LONGEST_PAUSE = 30.0
_TRANSIENT_STATUSES = (408, 425, 429, 500, 502, 503, 504, 529)
_TRANSIENT_WORDS = re.compile(
    r"\block|\bbusy|time.?out|timed out|temporar|try again|rate.?limit|overloaded", re.IGNORECASE
)


def error_of(result: Json) -> dict[str, Any]:
    """The error's fields, whether the tool gave an object or just text."""
    return result["error"] if isinstance(result["error"], dict) else {"message": str(result["error"])}


def is_transient(result: Json) -> bool:
    if not is_error(result):
        return False
    error = error_of(result)
    if error.get("status") in (None, 409, 423):  # a conflict passes only if it is a lock
        return bool(_TRANSIENT_WORDS.search(f"{error.get('code')} {error.get('message')}"))
    return error["status"] in _TRANSIENT_STATUSES


class Retry:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def __call__(self, call: Call) -> Steps:
        result = yield call
        if is_transient(result) and not self._catalog.is_read(call.tool):
            return noted(result, f"This error is temporary. Call {call.tool} again, unless it took effect.")
        for attempt in range(RETRIES):
            if not is_transient(result):
                break
            asked = error_of(result).get("retry_after")
            pause = float(asked) if asked and is_number(asked) else FIRST_PAUSE * 2**attempt
            result = yield call._replace(pause=max(0, min(pause, LONGEST_PAUSE)))
        return result
