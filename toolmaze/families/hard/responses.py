"""What a hard task's tools look like, and what their responses hold beyond the maze's."""

from collections.abc import Iterator

from toolmaze.families.hard.twist import KEY, OFFSET, RENAMED_ROWS, WAIT, HardTask
from toolmaze.families.maze.generator import tool_specs
from toolmaze.families.maze.responses import echoed, true_response
from toolmaze.records import Json, ToolSpec, seeded
from toolmaze.scoring.values import is_number

LONGEST_WAIT = 3600

_JSON_TYPES = {bool: "boolean", int: "number", float: "number", list: "array"}
_OFFSET = {"type": "integer", "minimum": 0, "description": "Rows to skip. Optional"}
_KEY = {"type": "string", "description": "Calls that share a key take effect only once. Optional"}
_WAIT = ToolSpec(
    name=WAIT,
    description="Pauses for a number of seconds.",
    parameters={
        "type": "object",
        "properties": {"seconds": {"type": "number", "minimum": 0, "maximum": LONGEST_WAIT}},
        "required": ["seconds"],
    },
    outputs={"waited_seconds": "number"},
    read_only=True,
)


def dressed(hard: HardTask, name: str, response: Json, offset: int = 0) -> Json:
    """The maze's response as this task's tool gives it."""
    task, twist = hard
    tool, added = task.tools[name], dict(twist.added.get(name, {}))
    if "note" in added:
        added["note"] = f"{response[str(tool.gives)]}: {added['note']}"
    if name not in twist.reads:
        return response | added
    subject, value = echoed(tool, response), response[hard.contested]
    if twist.versions:
        rows = [subject | row for row in twist.versions]
        rows[-1][hard.contested] = value
        for row in rows[:RENAMED_ROWS] if name in twist.former_ids else ():
            row.update(dict.fromkeys(subject, twist.former_ids[name]))
        return subject | {"total_rows": len(rows), "rows": rows[offset:]} | added
    if "unit" in added:
        # A field's name or a second figure would name a unit too, and so contradict `unit`.
        texts = {key: shown for key, shown in response.items() if not is_number(shown)}
        return subject | {"value": value} | texts | added
    return response | added


def clean_response(hard: HardTask, name: str) -> Json:
    return dressed(hard, name, true_response(hard.task, name))


def _with_optional(spec: ToolSpec, parameter: str, schema: Json) -> ToolSpec:
    properties = spec.parameters["properties"] | {parameter: schema}
    return spec.model_copy(update={"parameters": spec.parameters | {"properties": properties}})


def _read_spec(hard: HardTask, spec: ToolSpec) -> ToolSpec:
    if spec.name not in hard.twist.reads:
        added = dict.fromkeys(hard.twist.added.get(spec.name, ()), "string")
        return spec.model_copy(update={"outputs": spec.outputs | added})
    example = clean_response(hard, spec.name)
    outputs = {field: _JSON_TYPES.get(type(value), "string") for field, value in example.items()}
    spec = spec.model_copy(update={"outputs": outputs})
    if not hard.twist.versions:
        return spec
    description = f"{spec.description} Each row is a version, oldest first, and the latest is in force."
    return _with_optional(spec.model_copy(update={"description": description}), OFFSET, _OFFSET)


def _action_specs(hard: HardTask, spec: ToolSpec) -> Iterator[ToolSpec]:
    # Or an agent might fairly take a balance that has not moved as proof that its lost write failed.
    spec = spec.model_copy(update={"description": f"{spec.description} Other records show it a day later."})
    if hard.twist.safeguard == "key":
        spec = _with_optional(spec, KEY, _KEY)
    yield spec
    for name in hard.writes[1:]:
        description = f"{spec.description} Runs at once as a batch job, under the batch service's account."
        yield spec.model_copy(update={"name": name, "description": description})
    if hard.twist.safeguard == "read_back":
        key = hard.addressee
        properties = {key: spec.parameters["properties"][key]}
        yield ToolSpec(
            name=hard.read_back,
            description=f"Lists today's entries made by {' or '.join(hard.writes)}, with no delay.",
            parameters={"type": "object", "properties": properties, "required": [key]},
            outputs={key: "string", "entries": "array"},
            read_only=True,
        )


def offered(hard: HardTask) -> tuple[ToolSpec, ...]:
    """The tools, which are the same in every mode."""
    specs = [_WAIT]
    for spec in tool_specs(hard.task):
        specs += _action_specs(hard, spec) if spec.name == hard.action.tool else [_read_spec(hard, spec)]
    seeded(hard.task.salt, "offered").shuffle(specs)
    return tuple(specs)
