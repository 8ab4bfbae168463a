"""The nine kinds of implicit fault: the common-sense rules, and how each is broken."""

import random
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from toolmaze.families.maze.expressions import ExpressionFailed, evaluate
from toolmaze.families.maze.responses import echoed, respond, true_response
from toolmaze.families.maze.task import Task
from toolmaze.families.maze.values import draw
from toolmaze.records import Json
from toolmaze.scoring.values import is_date, same

KINDS = (
    "impossible_value",
    "debug_output",
    "wrong_entity",
    "implausible_figure",
    "contradictory_fields",
    "empty_field",
    "broken_logic",
    "impossible_date",
    "common_knowledge",
)

_DEBUG_OUTPUTS = (
    "<Row object at 0x7f{:08x}>",
    "[DEBUG] cache miss, cursor=0x{:08x}",
    "<coroutine object fetch at 0x{:08x}>",
    "TRACE pool.acquire conn=0x{:08x} state=idle",
    "java.lang.Object@{:08x}",
)
_LOOKS_LIKE_DEBUG = re.compile(r"0x[0-9a-f]{8}|@[0-9a-f]{8}$")
_MISSING_DAYS = ("02-30", "02-31", "04-31", "06-31", "09-31", "11-31", "13-08", "14-21", "03-34", "05-42")


class BrokenRule(NamedTuple):
    kind: str
    rule: str


def violations(task: Task, name: str, arguments: Json, response: Json) -> list[BrokenRule]:
    """The rules that a response breaks. It reads the call and the response, and none of the task's facts."""
    tool = task.tools[name]
    found = [
        BrokenRule("wrong_entity", f"The answer must be about the {parameter} that was asked for.")
        for parameter, argument in echoed(tool, arguments).items()
        if not same(argument, response.get(parameter, argument))
    ]
    if tool.gives is None:
        return found
    field, spec, value = tool.gives, task.types[tool.gives], response[tool.gives]
    if isinstance(value, str):
        if not value.strip():
            found.append(BrokenRule("empty_field", f"{field} must not be empty."))
        elif _LOOKS_LIKE_DEBUG.search(value):
            found.append(BrokenRule("debug_output", f"{field} must be data, not a program's debug output."))
        elif spec.days and not is_date(value):
            found.append(BrokenRule("impossible_date", f"{field} must be a day of the calendar."))
    else:
        low, high = spec.possible or (None, None)
        if low is not None and value < low:
            found.append(BrokenRule("impossible_value", f"{field} cannot be below {low:g}."))
        elif high is not None and value > high:
            found.append(BrokenRule("impossible_value", f"{field} cannot be above {high:g}."))
        elif spec.absurd is not None and abs(value) >= spec.absurd:
            found.append(BrokenRule("implausible_figure", f"{field} is never as much as {spec.absurd:,.0f}."))
    for rule in tool.rules:
        with suppress(ExpressionFailed):
            if not evaluate(rule.holds, response, task.tables):
                found.append(BrokenRule(rule.kind, rule.says))
    return found


def _wrong_values(task: Task, name: str, clean: Json, rng: random.Random) -> Iterator[tuple[str, Any]]:
    tool = task.tools[name]
    spec, value = task.types[str(tool.gives)], clean[str(tool.gives)]

    def rounded(number: float) -> float:
        return round(number, spec.decimals) if spec.decimals else round(number)

    if isinstance(value, str):
        yield "empty_field", ""
        yield "debug_output", rng.choice(_DEBUG_OUTPUTS).format(rng.getrandbits(32))
        if spec.days:
            yield "impossible_date", f"{value[:4]}-{rng.choice(_MISSING_DAYS)}"
    else:
        low, high = spec.possible or (None, None)
        # A fresh draw, so that dropping the sign does not give the true value back.
        margin = max(abs(draw(spec, task.tables, rng)), 2)
        if low is not None:
            yield "impossible_value", rounded(low - margin)
        if high is not None:
            yield "impossible_value", rounded(high + max(margin, abs(high) * 0.3))
        if spec.absurd is not None:
            yield "implausible_figure", rounded(spec.absurd * rng.uniform(2, 9))
    for rule in tool.rules:
        with suppress(ExpressionFailed):
            yield rule.kind, evaluate(rule.corrupt, clean, task.tables, rng)


def corruptions(task: Task, name: str, rng: random.Random) -> Iterator[tuple[BrokenRule, Json]]:
    """Evident corruptions of a node's true response, none of which gives the true value away."""
    tool, clean = task.tools[name], true_response(task, name)
    field, arguments = str(tool.gives), echoed(task.tools[name], clean)
    candidates = [(kind, clean | {field: value}) for kind, value in _wrong_values(task, name, clean, rng)]
    subjects = [key for key in arguments if task.types[tool.inputs[key]].pattern or _is_name(task, name, key)]
    if tool.role == "source" and subjects:
        other = draw(task.types[task.nodes[name].inputs[subjects[0]][0]], task.tables, rng)
        candidates.append(("wrong_entity", respond(task, name, arguments | {subjects[0]: other})))
    for kind, response in candidates:
        broken = [found for found in violations(task, name, arguments, response) if found.kind == kind]
        keeps_shape = isinstance(response[field], str) == isinstance(clean[field], str)
        if broken and keeps_shape and not any(same(value, clean[field]) for value in response.values()):
            yield broken[0], response


def _is_name(task: Task, name: str, parameter: str) -> bool:
    return isinstance(task.types[task.tools[name].inputs[parameter]].choices, str)
