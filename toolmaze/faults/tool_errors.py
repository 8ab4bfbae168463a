"""What a tool's error says about trying again, from its status or else from its words."""

import re
from typing import Any

from toolmaze.records import Json, is_error

_TRANSIENT_STATUSES = (408, 425, 429, 500, 502, 503, 504, 529)
REFUSING_STATUSES = (401, 402, 403, 451)
_CLOSED_STATUSES = (405, 410, 501)
_STATUS_IN_TEXT = re.compile(r"(?:^|error|status|code|http)\W{0,4}([45]\d\d)\b", re.IGNORECASE)
_TRANSIENT = re.compile(
    r"time[d ]*.?out|temporar|service unavailable|overloaded|rate.?limit|too many requests|try again later|"
    r"connect(?:ion)? ?(?:reset|refused|error|aborted)|econn(?:reset|refused)|internal server error|"
    r"bad gateway|deadline.?exceeded",
    re.IGNORECASE,
)
_NO_ANSWER = re.compile(
    r"time[d ]*.?out|deadline.?exceeded|connection ?(?:was )?(?:reset|closed|aborted|lost)|econnreset|"
    r"broken ?pipe|socket hang up|disconnected",
    re.IGNORECASE,
)
_NEVER_SENT = re.compile(
    r"connect(?:ion)?[ _]?time[d ]*.?out|(?:was|were) not (?:sent|processed|applied)", re.I
)
_PERHAPS_TRANSIENT = re.compile(r"\block|\bbusy|try again", re.IGNORECASE)
# Agent frameworks add these words to every error.
_BOILERPLATE = re.compile(r"please try again\. error:|fix the errors? and try again", re.IGNORECASE)
_RATE_LIMIT = re.compile(r"rate.?limit|too many requests|throttl", re.IGNORECASE)
_DENIED = re.compile(r"forbidden|unauthori[sz]ed|permission|access.?denied", re.IGNORECASE)
_OWN_MISTAKE = re.compile(r"invalid|incorrect|not.?found|missing|account", re.IGNORECASE)
_CLOSED = re.compile(r"forbidden|unauthori[sz]ed|deprecated", re.IGNORECASE)


def error_of(result: Json) -> dict[str, Any]:
    """The error's fields, whether the tool gave an object or just text."""
    return result["error"] if isinstance(result["error"], dict) else {"message": str(result["error"])}


def error_text(result: Json) -> str:
    error = error_of(result)
    return str(error.get("message", error))


def _words(result: Json) -> str:
    return f"{error_of(result).get('code')} {error_text(result)}"


def status_of(result: Json) -> int | None:
    """The error's HTTP status, which may be given only in its text."""
    if isinstance(status := error_of(result).get("status"), int):
        return status
    found = _STATUS_IN_TEXT.search(error_text(result))
    return int(found[1]) if found else None


def is_transient(result: Json) -> bool:
    """Whether it is an error that the same call may not meet again."""
    if not is_error(result):
        return False
    if (status := status_of(result)) not in (None, 409, 423):  # a conflict passes only if it is a lock
        return status in _TRANSIENT_STATUSES
    text = _BOILERPLATE.sub("", _words(result))
    return bool(
        _TRANSIENT.search(text) or (_PERHAPS_TRANSIENT.search(text) and not _OWN_MISTAKE.search(text))
    )


def got_no_answer(result: Json) -> bool:
    """Whether it is an error that leaves open if the call took effect: no answer came back."""
    if not is_error(result):
        return False
    text = _words(result)
    return (status_of(result) in (502, 504) or bool(_NO_ANSWER.search(text))) and not _NEVER_SENT.search(text)


def is_rate_limit(result: Json) -> bool:
    return is_error(result) and (status_of(result) == 429 or bool(_RATE_LIMIT.search(_words(result))))


def is_denied(result: Json) -> bool:
    """Whether it is an error that bars this caller."""
    if not is_error(result):
        return False
    return (
        status in REFUSING_STATUSES if (status := status_of(result)) else bool(_DENIED.search(_words(result)))
    )


def is_closed(result: Json) -> bool:
    """Whether it is an error that says the tool is gone, or is barred to this caller."""
    if not is_error(result):
        return False
    if status := status_of(result):
        return status in (*REFUSING_STATUSES, *_CLOSED_STATUSES)
    return bool(_CLOSED.search(error_text(result)))
