"""Describes a Python function, its results and its exceptions in the terms that guards read."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Annotated, Any, get_args, get_origin, get_type_hints

from pydantic_core import to_jsonable_python

from toolmaze.errors import UserError
from toolmaze.records import Json, ToolSpec, error_result

Function = Callable[..., Any]
VALUE = "result"  # the field under which guards see a result that is not an object
_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", list: "array", dict: "object"}
# By name, since requests, httpx, aiohttp and openai each have classes of their own.
_STATUS_BY_CLASS = {"Timeout": 504, "Connect": 503, "PermissionError": 403, "NotImplementedError": 501}


def is_async(function: Function) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


def _hints(annotated: Any) -> Json:
    try:
        return get_type_hints(annotated, include_extras=True)
    except (NameError, TypeError):  # a name that only type checkers import
        return {}


def _schema(hint: Any) -> Json:
    if get_origin(hint) is Annotated:
        notes = (getattr(note, "description", note) for note in get_args(hint)[1:])
        text = " ".join(note for note in notes if isinstance(note, str))
        return _schema(get_args(hint)[0]) | ({"description": text} if text else {})
    kind = _TYPES.get(get_origin(hint) or hint)
    return {"type": kind} if kind else {}


def _outputs(returned: Any) -> dict[str, str]:
    """The fields of a TypedDict, a dataclass or a pydantic model."""
    if hasattr(returned, "model_fields"):
        hints = {name: field.annotation for name, field in returned.model_fields.items()}
    else:
        hints = _hints(returned) if inspect.isclass(returned) else {}
    return {name: _schema(hint).get("type", "any") for name, hint in hints.items()}


def spec_of(function: Function) -> ToolSpec:
    if not callable(function):
        raise UserError(f"{function!r} is not a function. Give the tools themselves, not their names.")
    named = function.func if isinstance(function, partial) else function
    hints = _hints(named)
    parameters = [
        parameter
        for parameter in inspect.signature(function).parameters.values()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    ]
    return ToolSpec(
        name=getattr(named, "__name__", type(named).__name__),
        description=inspect.getdoc(named) or "",
        parameters={
            "type": "object",
            "properties": {parameter.name: _schema(hints.get(parameter.name)) for parameter in parameters},
            "required": [parameter.name for parameter in parameters if parameter.default is parameter.empty],
        },
        outputs=_outputs(hints.get("return")),
    )


def _opaque(value: Any) -> str:
    return f"<{type(value).__name__}_{id(value)}>"  # its repr would look like debug output


def as_json(value: Any) -> Any:
    if hasattr(value, "__next__"):  # reading an iterator would leave nothing in it
        return _opaque(value)
    try:
        return to_jsonable_python(value, fallback=_opaque, bytes_mode="hex", inf_nan_mode="strings")
    except ValueError:  # it refers to itself
        return _opaque(value)


def as_result(value: Any) -> Json:
    plain = as_json(value)
    if not isinstance(plain, dict):
        return {VALUE: plain}
    return {key: inner for key, inner in plain.items() if key != "error" or inner}  # "error": null is success


def as_error(error: Exception) -> Json:
    response = getattr(error, "response", None)
    classes = " ".join(kind.__name__ for kind in type(error).__mro__)
    statuses = (
        *(getattr(source, name, None) for source in (error, response) for name in ("status_code", "status")),
        *(status for name, status in _STATUS_BY_CLASS.items() if name in classes),
    )
    status = next((status for status in statuses if isinstance(status, int)), None)
    result = error_result(status or 0, type(error).__name__, str(error))
    result["error"]["status"] = status
    with suppress(AttributeError, KeyError, TypeError, ValueError):
        headers = getattr(error, "headers", None) or response.headers  # type: ignore[union-attr]
        result["error"]["retry_after"] = float(headers["Retry-After"])
    return result
