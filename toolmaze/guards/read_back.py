"""An Action whose answer was lost: whether it may have run, and whether reads show that it did."""

import re
from collections.abc import Generator, Iterator
from typing import Any, Literal, NamedTuple

from toolmaze.faults.tool_errors import error_of, error_text, status_of
from toolmaze.guards.catalog import Catalog
from toolmaze.guards.steps import NOTE, WARNING, Call
from toolmaze.guards.values import quoted, words
from toolmaze.records import Json, is_error
from toolmaze.scoring.values import canonical, has_words, leaves, same

MOST_READ_BACKS = 3
_MAY_HAVE_RUN = (408, 500, 502, 504, 520, 524)
_NEVER_SENT = re.compile(r"refused|connect(?:error|timeout)|pooltimeout", re.IGNORECASE)
_CUT_OFF = re.compile(
    r"time[d ]*.?out|deadline|\breset\b|connection.?(?:reset|error|abort|closed|lost)|disconnect|"
    r"broken.?pipe|incompleteread|readerror|protocolerror|internal server error|bad gateway",
    re.IGNORECASE,
)
_VOLATILE = words("age at date elapsed latency ms now of request server time timestamp trace")
_STATE = words("state status")
_TALLY = words("amount cent count total")


def may_have_run(result: Json) -> bool:
    """Whether it is an error that can come after the work was done."""
    if not is_error(result):
        return False
    text, status = f"{error_of(result).get('code')} {error_text(result)}", status_of(result)
    if _NEVER_SENT.search(text):
        return False
    return status in _MAY_HAVE_RUN or (status in (None, 503) and bool(_CUT_OFF.search(text)))


class ReadBack(NamedTuple):
    """`changed` is a change that may or may not be the Action's."""

    verdict: Literal["landed", "changed", "missed", "unknown"]
    evidence: str = ""


def reads_about(catalog: Catalog, action: Call, earlier: list[Call]) -> list[Call]:
    """Reads of what the Action works on: those that were made already, then those its arguments allow."""
    subjects = {canonical(value) for _, value in leaves(action.arguments)}
    reads = [
        read
        for read in reversed(earlier)
        if not read.arguments or subjects & {canonical(value) for _, value in leaves(read.arguments)}
    ]
    for tool in filter(catalog.is_read, catalog.specs):
        read = Call(tool, {k: v for k, v in action.arguments.items() if k in catalog.parameters(tool)})
        related = read.arguments or _lists(catalog, read, action)
        if related and catalog.required(tool) <= read.arguments.keys() and read not in reads:
            reads.append(read)
    reads.sort(key=lambda read: (not _lists(catalog, read, action), not read.arguments))
    return reads[:MOST_READ_BACKS]


def _lists(catalog: Catalog, read: Call, action: Call) -> bool:
    """Whether the read is named or described as one that shows what the Action did."""
    is_named = "_" in action.tool and has_words(catalog.specs[read.tool].description, action.tool)
    return is_named or _verb(action) in words(read.tool)


def read_back(
    catalog: Catalog, action: Call, reads: list[Call], before: dict[str, Json]
) -> Generator[Call, Json, ReadBack]:
    """`before` holds results from before the Action, by call. Any sign that it ran outweighs the rest."""
    findings: list[ReadBack] = []
    for read in reads:
        now = yield read
        if not is_error(now) and WARNING not in now:
            findings += _findings(action, read, before.get(read.key), now, _lists(catalog, read, action))
    ranks = ("landed", "changed", "missed", "unknown")
    return min(findings, key=lambda finding: ranks.index(finding.verdict), default=ReadBack("unknown"))


def _findings(action: Call, read: Call, before: Json | None, now: Json, lists: bool) -> Iterator[ReadBack]:
    old = dict(_fields(before or {}))
    for path, value in _fields(now):
        name, evidence = path[-1], f"{read.tool} gives {path[-1]} = {quoted(value)}"
        records = (lists and isinstance(value, list)) or _records(action, read, name, value)
        if before is not None and old.get(path) != value:
            if (records or words(name) & _STATE) and read.arguments:
                yield ReadBack("landed", evidence)
            elif records or not words(name) & _VOLATILE:
                yield ReadBack("changed", evidence)
        elif records and (before is not None or not value):
            yield ReadBack("missed", evidence)
        elif records:  # it may be the trace of an earlier Action
            yield ReadBack("changed" if value is True or _shows(value, action) else "unknown", evidence)


def _shows(value: Any, action: Call) -> bool:
    """Whether a list has a row with the Action's own values."""
    rows = (row for row in value if isinstance(row, dict)) if isinstance(value, list) else ()
    shared = ([same(row[name], one) for name, one in action.arguments.items() if name in row] for row in rows)
    return any(agreeing and all(agreeing) for agreeing in shared)


def _fields(result: Json, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    for name, value in result.items():
        if isinstance(value, dict):
            yield from _fields(value, (*path, name))
        elif name != NOTE:
            yield (*path, name), value


def _verb(action: Call) -> str:
    return "".join(words(re.split(r"[\W_]|(?<=[a-z])(?=[A-Z])", action.tool.strip("_"))[0]))


def _records(action: Call, read: Call, field: str, value: Any) -> bool:
    """Whether the Action must show in this field, as `refund_order` must in `refunded` or `refunds`."""
    verb, name = _verb(action), words(field)
    if isinstance(value, list):
        listed = words(read.tool) if field == "result" and not read.arguments else name
        return bool(listed & words(action.tool))
    done = {f"{verb}d", f"{verb}ed", f"{verb}{verb[-1:]}ed"}
    counts = verb in name and (field.lower() == f"{verb}s" or bool(name & _TALLY))
    return not isinstance(value, str) and (counts or bool(name & done))
