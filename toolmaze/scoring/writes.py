"""When two calls of an Action are the same write."""

import re

from toolmaze.records import Json, content_id
from toolmaze.scoring.values import canonical, leaves

# Not `request_id`, which may name the very thing that is acted on.
_KEY = re.compile(r"idempoten|dedup|^(?:client|request)_?(?:token|key)$|^nonce$", re.IGNORECASE)
_REMARK = re.compile(r"(?:^|_)(?:reason|memo)$", re.IGNORECASE)


def key_of(arguments: Json) -> Json:
    """The arguments by which the service itself knows a repeat."""
    return {name: value for name, value in arguments.items() if _KEY.search(name) and value}


def intent(tool: str, arguments: Json) -> str:
    """The same for two calls that differ only in spelling, in their key or in the reason given."""
    meant = {
        name: [(key, canonical(leaf)) for key, leaf in sorted(leaves(value), key=lambda pair: pair[0])]
        for name, value in arguments.items()
        if value is not None and not _KEY.search(name) and not _REMARK.search(name)
    }
    return content_id([tool, meant])
