"""Whether the clean responses of a task agree with each other."""

import itertools
from collections.abc import Collection, Iterable, Iterator

from toolmaze.families.maze.definitions import Agreement, Tool
from toolmaze.families.maze.expressions import PURE_FUNCTIONS, ExpressionFailed, evaluate, names_in
from toolmaze.families.maze.responses import true_response
from toolmaze.families.maze.task import Task
from toolmaze.scoring.values import same


def _fields(agreement: Agreement) -> set[str]:
    return names_in(agreement.holds) - PURE_FUNCTIONS


def agreements_among(tools: Iterable[Tool], agreements: Iterable[Agreement]) -> tuple[Agreement, ...]:
    """Those whose every field one of these tools gives."""
    fields = {field for tool in tools for field in tool.results}
    return tuple(agreement for agreement in agreements if _fields(agreement) <= fields)


def could_disagree(tool: Tool, others: Collection[Tool], agreements: Collection[Agreement]) -> bool:
    """Whether adding the tool brings an agreement into play."""
    return agreements_among([tool, *others], agreements) != agreements_among(others, agreements)


def disagreements(task: Task) -> Iterator[str]:
    readers = [name for name in task.nodes if task.tools[name].role != "action"]
    responses = {name: true_response(task, name) for name in readers}
    for one, other in itertools.combinations(readers, 2):
        if sorted(task.nodes[one].takes) == sorted(task.nodes[other].takes):
            for field, spec in task.tools[one].extras.items():
                first, second = responses[one][field], responses[other].get(field)
                if task.tools[other].extras.get(field) == spec and not same(first, second):
                    yield f"{one} gives {field} as {first!r}, and {other} as {second!r}."
    values = {field: responses[name][field] for name in readers for field in task.tools[name].results}
    for agreement in agreements_among((task.tools[name] for name in readers), task.agreements):
        try:
            holds = evaluate(agreement.holds, values, task.tables)
        except ExpressionFailed:
            holds = False
        if not holds:
            shown = ", ".join(f"{field}={values[field]!r}" for field in sorted(_fields(agreement)))
            yield f"Clean responses give {shown}. That breaks a rule: {agreement.says}"
