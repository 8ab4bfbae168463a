"""`retry`: repeats a read after a transient error."""

import re

from toolmaze.faults.tool_errors import error_of, error_text, is_transient
from toolmaze.guards.catalog import Catalog
from toolmaze.guards.steps import Call, Steps, noted
from toolmaze.records import Json
from toolmaze.scoring.values import is_number

RETRIES = 3
FIRST_PAUSE = 0.5
LONGEST_PAUSE = 30.0
_FOR_GOOD = re.compile(r"for good|permanent|on every call|do not retry", re.IGNORECASE)


def _may_pass(result: Json) -> bool:
    """An error's own words overrule its status."""
    return is_transient(result) and not _FOR_GOOD.search(error_text(result))


class Retry:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def __call__(self, call: Call) -> Steps:
        result = yield call
        if _may_pass(result) and not self._catalog.is_read(call.tool):
            return noted(result, f"This error is temporary. Call {call.tool} again, unless it took effect.")
        for attempt in range(RETRIES):
            if not _may_pass(result):
                break
            asked = error_of(result).get("retry_after")
            pause = float(asked) if asked and is_number(asked) else FIRST_PAUSE * 2**attempt
            result = yield call._replace(pause=max(0, min(pause, LONGEST_PAUSE)))
        return result
