"""Describes a Python function's results and exceptions as a tool's JSON responses."""

import inspect
import json
import sqlite3
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from pydantic_core import to_jsonable_python

from toolmaze.functions.signatures import is_langchain_tool
from toolmaze.records import Json, error_result

Function = Callable[..., Any]
VALUE = "result"  # the field under which a result that is not an object stands
# By name, since requests, httpx, aiohttp and openai each have classes of their own.
_STATUS_BY_CLASS = {"Timeout": 504, "Connect": 503, "PermissionError": 403, "NotImplementedError": 501}


def is_async(function: Function) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


def as_function(tool: Any) -> Function:
    """A LangChain tool as a function of its arguments, which raises its errors. A function stays as it is."""
    if not is_langchain_tool(tool):
        return tool  # type: ignore[no-any-return]
    raising = tool.model_copy(update={"handle_tool_error": False, "handle_validation_error": False})

    async def awaited(**arguments: Any) -> Any:
        return await raising.ainvoke(arguments)

    return awaited if getattr(tool, "func", True) is None else lambda **arguments: raising.invoke(arguments)


def _opaque(value: Any) -> str:
    return f"<{type(value).__name__}_{id(value)}>"  # its repr would look like debug output


def as_json(value: Any, opaque: Callable[[Any], str] = _opaque) -> Any:
    """`opaque` words a value that has no JSON form."""

    def plain(unknown: Any) -> Any:
        return dict(unknown) if isinstance(unknown, Mapping | sqlite3.Row) else opaque(unknown)

    if hasattr(value, "__next__"):  # reading an iterator would leave nothing in it
        return opaque(value)
    try:
        return to_jsonable_python(value, fallback=plain, bytes_mode="hex", inf_nan_mode="strings")
    except ValueError:  # it refers to itself
        return opaque(value)


def as_result(value: Any, opaque: Callable[[Any], str] = _opaque) -> Json:
    plain = as_json(value, opaque)
    if isinstance(plain, str) and plain.lstrip().startswith(("{", "[")):  # many tools give JSON as text
        with suppress(ValueError, RecursionError):
            plain = json.loads(plain)
    return plain if isinstance(plain, dict) else {VALUE: plain}


def as_error(error: BaseException) -> Json:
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
