"""`retry`: repeats a read after a transient error."""

from toolmaze.faults.tool_errors import error_of, is_transient, status_of
from toolmaze.guards.guard import Guard
from toolmaze.guards.steps import Call, Steps, may_have_run, noted
from toolmaze.scoring.values import is_number

RETRIES = 3
FIRST_PAUSE = 0.5
LONGEST_PAUSE = 30.0


class Retry(Guard):
    name, version, place = "retry", 3, 60

    def __call__(self, call: Call) -> Steps:
        result = yield call
        if not self.catalog.is_read(call.tool):
            if is_transient(result) and not may_have_run(result):
                return noted(
                    result, f"This error is temporary. Call {call.tool} again, unless it took effect."
                )
            return result
        for attempt in range(RETRIES):
            # A read asks for no change, so its conflict is with other work, which will end.
            if not is_transient(result) and status_of(result) != 409:
                break
            asked = error_of(result).get("retry_after")
            pause = float(asked) if asked and is_number(asked) else FIRST_PAUSE * 2**attempt
            result = yield Call(call.tool, call.arguments, max(0, min(pause, LONGEST_PAUSE)))
        return result
