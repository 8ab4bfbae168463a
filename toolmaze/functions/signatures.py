"""Describes a Python function as a tool, from its signature."""

import inspect
import sys
import warnings
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, get_args, get_origin, get_type_hints

from pydantic import PydanticUserError, TypeAdapter

from toolmaze.errors import UserError
from toolmaze.records import Json, ToolSpec

_DEEPEST = 8  # a type may refer to itself


def type_hints(annotated: Any) -> Json:
    """Empty where one is a name that only type checkers import."""
    try:
        return get_type_hints(annotated, include_extras=True)
    except (NameError, TypeError):
        return {}


def _portable(schema: Any, definitions: Json, depth: int = 0) -> Any:
    """The subset that every provider takes: no references, and an optional type as the type itself."""
    if not isinstance(schema, dict):
        return [_portable(one, definitions, depth) for one in schema] if isinstance(schema, list) else schema
    schema = {key: value for key, value in schema.items() if key not in ("title", "$defs")}
    if reference := schema.pop("$ref", None):
        target = definitions[reference.rpartition("/")[2]] if depth < _DEEPEST else {"type": "object"}
        return _portable(target | schema, definitions, depth + 1)
    if len(options := [one for one in schema.get("anyOf", ()) if one != {"type": "null"}]) == 1:
        del schema["anyOf"]
        return _portable(options[0] | schema, definitions, depth)
    for key in schema.keys() & {"items", "anyOf", "oneOf", "prefixItems", "additionalProperties"}:
        schema[key] = _portable(schema[key], definitions, depth)
    if "properties" in schema:
        fields = schema["properties"].items()
        schema["properties"] = {name: _portable(one, definitions, depth) for name, one in fields}
    return {"items": {}} | schema if schema.get("type") == "array" else schema


def portable(schema: Json) -> Json:
    return dict(_portable(schema, schema.get("$defs", {})))


def schema_of(hint: Any) -> Json:
    """A type's JSON Schema, which is empty for one that pydantic cannot describe."""
    try:
        with warnings.catch_warnings(action="ignore"):
            schema = {} if hint is None else portable(TypeAdapter(hint).json_schema())
    except (PydanticUserError, NameError):
        schema = {}
    notes = [note for note in get_args(hint)[1:] if isinstance(note, str)]
    return schema | ({"description": " ".join(notes)} if notes and get_origin(hint) is Annotated else {})


def _outputs(returned: Any) -> dict[str, str]:
    """The fields of a TypedDict, a dataclass or a pydantic model."""
    if hasattr(returned, "model_fields"):
        hints = {name: field.annotation for name, field in returned.model_fields.items()}
    else:  # field by field, since pydantic refuses `typing.TypedDict` before Python 3.12
        hints = type_hints(returned) if inspect.isclass(returned) else {}
    return {name: schema_of(hint).get("type", "any") for name, hint in hints.items()}


def is_langchain_tool(tool: Any) -> bool:
    module = sys.modules.get("langchain_core.tools.base")  # whoever holds such a tool has imported it
    return module is not None and isinstance(tool, module.BaseTool)


def _langchain_spec(tool: Any) -> ToolSpec:
    from langchain_core.utils.function_calling import convert_to_openai_tool

    schema = portable(convert_to_openai_tool(tool)["function"]["parameters"])
    body = getattr(tool, "func", None) or getattr(tool, "coroutine", None) or tool._run
    outputs = _outputs(type_hints(body).get("return"))
    return ToolSpec(name=tool.name, description=tool.description, parameters=schema, outputs=outputs)


def spec_of(function: Callable[..., Any]) -> ToolSpec:
    """Describes a function or a LangChain tool."""
    if is_langchain_tool(function):
        return _langchain_spec(function)
    if not callable(function):
        raise UserError(f"{function!r} is not a function. Give the tools themselves, not their names.")
    named = function.func if isinstance(function, partial) else function
    hints = type_hints(named)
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
            "properties": {parameter.name: schema_of(hints.get(parameter.name)) for parameter in parameters},
            "required": [parameter.name for parameter in parameters if parameter.default is parameter.empty],
        },
        outputs=_outputs(hints.get("return")),
    )
