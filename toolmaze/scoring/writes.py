"""When two calls of an Action are the same write."""

from typing import Any

from toolmaze.records import Json, ToolSpec, content_id
from toolmaze.scoring.values import is_number

KEY = "idempotency_key"


def _key_name(spec: ToolSpec | None) -> str:
    return spec.key_argument if spec and spec.key_argument else KEY


def key_of(arguments: Json, spec: ToolSpec | None = None) -> Json:
    """The argument by which the service itself knows a repeat. It is empty for a call without a key."""
    name = _key_name(spec)
    if arguments.get(name) in (None, ""):
        return {}
    return {name: arguments[name]}


def _plain(value: Any) -> Any:
    """One form for 7, 7.0 and "7". Text stays as it is: a memo or a capital may tell two writes apart."""
    if isinstance(value, dict):
        return {name: _plain(inner) for name, inner in value.items() if inner is not None}
    if isinstance(value, list | tuple):
        return [_plain(inner) for inner in value]
    return str(value).removesuffix(".0") if is_number(value) else value


def intent(tool: str, arguments: Json, spec: ToolSpec | None = None) -> str:
    """The same for two calls that differ only in their key, or in how a number is written."""
    meant = {name: value for name, value in arguments.items() if name != _key_name(spec)}
    return content_id([tool, _plain(meant)])
