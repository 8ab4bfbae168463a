"""What a maze tool looks like and what it answers, for any arguments."""

from contextlib import suppress
from typing import Any

from toolmaze.families.maze.definitions import TEXT, Definitions, Draw, Tool
from toolmaze.families.maze.expressions import ExpressionFailed, evaluate
from toolmaze.families.maze.task import Task
from toolmaze.families.maze.values import draw, is_numeric
from toolmaze.records import Json, ToolSpec, seeded
from toolmaze.scoring.values import same


def echoed(tool: Tool, arguments: Json) -> Json:
    return {parameter: arguments[parameter] for parameter, kind in tool.inputs.items() if kind != TEXT}


def _hidden_values(tool: Tool, arguments: Json, definitions: Definitions, salt: str) -> Json:
    subject = sorted(value for value in arguments.values() if isinstance(value, str))
    return {
        name: draw(spec, definitions.tables, seeded(salt, name, subject))
        for name, spec in tool.hidden.items()
    }


def computed(tool: Tool, arguments: Json, definitions: Definitions, salt: str) -> Any:
    hidden = _hidden_values(tool, arguments, definitions, salt)
    return evaluate(str(tool.compute), arguments | hidden, definitions.tables)


def result_of(task: Task, name: str, arguments: Json) -> Any:
    """The `gives` field. Only the right arguments read the true value."""
    tool = task.tools[name]
    gives = str(tool.gives)
    if task.does_its_step(name, arguments):
        return task.facts[gives]
    if tool.compute:
        # A value that the sum cannot take came from a fault, and must pass so that the fault stays implicit.
        with suppress(ExpressionFailed):
            return computed(tool, arguments, task, task.salt)
    rng = seeded(task.salt, gives, list(echoed(tool, arguments).values()))
    draws = (draw(task.types[gives], task.tables, rng) for _ in range(100))
    return next((value for value in draws if not same(value, task.facts.get(gives))), 0)


def respond(task: Task, name: str, arguments: Json) -> Json:
    tool = task.tools[name]
    response = echoed(tool, arguments)
    rng = seeded(task.salt, name, response)
    hidden = _hidden_values(tool, response, task, task.salt)
    if tool.gives:
        response[tool.gives] = result_of(task, name, arguments)
    for field, spec in tool.extras.items():
        if task.version > 1:  # so that two tools give one field of one subject the same value
            rng = seeded(task.salt, field, sorted(map(str, echoed(tool, arguments).values())))
        try:
            response[field] = (
                evaluate(spec.compute, response | hidden, task.tables, rng)
                if spec.compute
                else draw(spec, task.tables, rng)
            )
        except ExpressionFailed:
            response[field] = None
    return response


def true_response(task: Task, name: str) -> Json:
    return respond(task, name, task.arguments(task.nodes[name], task.facts))


def spec_of(task: Task, name: str, example: Json) -> ToolSpec:
    """The tool's public spec. `example` is any response of it, which settles its fields' JSON types."""
    tool = task.tools[name]
    properties = {
        parameter: {"type": "string", "description": "Free text"}
        if kind == TEXT
        else {"type": _json_type(task.types[kind], task), "description": task.types[kind].about}
        for parameter, kind in tool.inputs.items()
    }
    json_types = {bool: "boolean", int: "number", float: "number"}
    return ToolSpec(
        name=name,
        description=tool.description,
        parameters={"type": "object", "properties": properties, "required": list(properties)},
        outputs={field: json_types.get(type(value), "string") for field, value in example.items()},
        read_only=tool.role != "action",
    )


def _json_type(spec: Draw, definitions: Definitions) -> str:
    return "number" if is_numeric(spec, definitions.tables) else "string"
