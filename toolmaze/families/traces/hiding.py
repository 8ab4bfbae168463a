"""Keeps the keys and the model servers' addresses that a trace holds out of its episode."""

import json
import re
from collections.abc import Callable
from typing import Any

from toolmaze.secrets import HIDDEN, SHORTEST_KEY, scrubbed

Hide = Callable[[str], str]

_NAMED = re.compile(
    r"(?:api[_-]?(?:key|base|token)|base[_-]?url|azure_endpoint|secret(?:[_-]?(?:access_)?key)?|password|"
    r"(?:access|auth|refresh)[_-]?token|authorization)"
    r"""(?:\\*["'] ?[:=] ?\\*["']|=\\*["']?|: (?=[^\s\\"]{0,200}[\d/]))(?:bearer |basic )?([^\s\\"'&,;)}]+)"""
    r"""|://[^\s/:@\\"]+:([^\s/@\\"]+)@""",
    re.I,
)
_ADDRESS = re.compile(r"""\bhttps?://[^\s"'<>)]+""")


def hider(record: Any) -> Hide:
    """What is secret anywhere in the record is hidden everywhere, so a copied value still reads as copied."""
    whole = json.dumps(record, ensure_ascii=False, default=str)
    found = {(match[1] or match[2]).rstrip("/.") for match in _NAMED.finditer(whole)}
    secrets = sorted((value for value in found if len(value) >= SHORTEST_KEY), key=len, reverse=True)
    if not secrets and scrubbed(whole) == whole:
        return str
    pattern = re.compile("|".join(map(re.escape, secrets)) or "(?!)")
    return lambda text: pattern.sub(HIDDEN, scrubbed(text))


def hidden_in(value: Any, hide: Hide) -> Any:
    if isinstance(value, dict):
        return {key: hidden_in(inner, hide) for key, inner in value.items()}
    if isinstance(value, list):
        return [hidden_in(inner, hide) for inner in value]
    return hide(value) if isinstance(value, str) else value


def without_addresses(crash: str) -> str:
    """A client's exception names the server that it called."""
    return _ADDRESS.sub(HIDDEN, crash)
