"""What a tool's error says about trying again. Its status decides, and words stand in for a missing one."""

import re
from http import HTTPStatus
from typing import Any

from toolmaze.records import Json, is_error

_TRANSIENT_STATUSES = (408, 423, 425, 429, 500, 502, 503, 504, 520, 524, 529)
_NO_ANSWER_STATUSES = (408, 502, 504, 520, 524)
_NAMED_STATUSES = (500, 502, 504, 503, 429)  # whose standard phrases mean nothing else
# An MCP server passes on only the text of an exception. These are the words of HTTP clients and databases.
_STATUS_IN_TEXT = re.compile(r"(?:^|error|status|code|http)\W{0,4}([45]\d\d)\b", re.IGNORECASE)
_NO_ANSWER = re.compile(r"time[d ]*.?out|connection (?:reset|closed|aborted)|disconnected", re.IGNORECASE)
_NOT_TAKEN = re.compile(r"connection refused|database is locked|rate.?limit", re.IGNORECASE)
_NEVER_SENT = re.compile("Connect(?:Timeout|Error|orError)|PoolTimeout")  # classes of exceptions


def error_of(result: Json) -> dict[str, Any]:
    """The error's fields, whether the tool gave an object or just text."""
    return result["error"] if isinstance(result["error"], dict) else {"message": str(result["error"])}


def error_text(result: Json) -> str:
    error = error_of(result)
    return str(error.get("message", error))


def status_of(result: Json) -> int | None:
    """The HTTP status that an error has, or that its text stands for. None for a result that is no error."""
    if not is_error(result):
        return None
    if isinstance(status := error_of(result).get("status"), int):
        return status
    text = f"{error_text(result)} {error_of(result).get('code')}"
    if found := _STATUS_IN_TEXT.search(text):
        return int(found[1])
    for known in _NAMED_STATUSES:
        if HTTPStatus(known).phrase.lower() in text.lower():
            return known
    if _NO_ANSWER.search(text):
        return 504
    return 503 if _NOT_TAKEN.search(text) else None


def is_transient(result: Json) -> bool:
    """Whether it is an error that the same call may not meet again."""
    if not is_error(result):
        return False
    return status_of(result) in _TRANSIENT_STATUSES or error_of(result).get("retry_after") is not None


def got_no_answer(result: Json) -> bool:
    """Whether it is an error that leaves open if the call took effect: no answer came back."""
    if status_of(result) == 503 and not _NEVER_SENT.search(str(error_of(result).get("code"))):
        return bool(_NO_ANSWER.search(error_text(result)))  # some gateways give it when they stop waiting
    return status_of(result) in _NO_ANSWER_STATUSES
