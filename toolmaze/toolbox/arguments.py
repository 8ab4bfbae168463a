"""Checks a call's arguments against the tool's schema, as leniently as a real API would."""

import json
import math
from typing import Any

from toolmaze.records import Json, ToolSpec, error_result


class BadArguments(Exception):
    def __init__(self, tool: ToolSpec, problem: str) -> None:
        self.result = error_result(
            400,
            "invalid_arguments",
            problem,
            next_step=f"Call {tool.name} again with its parameters as described.",
            valid_values=list(tool.parameters.get("properties", {})),
        )


def as_stored(value: Any) -> Any:
    """`value` as it will read back from a run folder, so that a verdict is the same before and after."""
    text = json.dumps(value, default=str, ensure_ascii=False).encode(errors="replace")
    return json.loads(text, parse_constant=str, parse_float=_finite_or_text)


def _finite_or_text(text: str) -> float | str:
    return float(text) if math.isfinite(float(text)) else text


def _converted(value: Any, json_type: str | None) -> Any:
    scalar = isinstance(value, str | int | float) and not isinstance(value, bool)
    if json_type in ("number", "integer"):
        number = float(value) if scalar else math.nan
        if not math.isfinite(number) or (json_type == "integer" and not number.is_integer()):
            raise ValueError
        return int(number) if number.is_integer() else number
    if json_type == "string":
        if not scalar:
            raise ValueError
        return str(value)
    if json_type == "boolean":
        return bool(["false", "true"].index(str(value).lower()))
    if json_type in ("array", "object") and not isinstance(value, list if json_type == "array" else dict):
        raise ValueError
    return value


def checked(tool: ToolSpec, arguments: Json) -> Json:
    """The arguments in the schema's types: 5, 5.0 and "5" are one number. A null is an omitted argument."""
    properties = tool.parameters.get("properties", {})
    given = {name: value for name, value in arguments.items() if value is not None}
    if missing := [name for name in tool.parameters.get("required", ()) if name not in given]:
        raise BadArguments(tool, f"Missing required parameter: {', '.join(missing)}.")
    if unknown := [name for name in given if name not in properties]:
        raise BadArguments(tool, f"Unknown parameter: {', '.join(unknown)}.")
    for name, value in given.items():
        json_type = properties[name].get("type")
        try:
            given[name] = _converted(value, json_type)
        except (ValueError, OverflowError):
            raise BadArguments(tool, f"Parameter {name} must be of type {json_type}.") from None
    return given
