"""Chooses a task's victims and how each fails."""

import random
from collections import Counter

from toolmaze.families.maze.corruption import corruptions
from toolmaze.families.maze.responses import result_of
from toolmaze.families.maze.task import Node, Task
from toolmaze.families.maze.task_draft import DeadEnd
from toolmaze.faults import explicit_fault
from toolmaze.records import Fault, Json, Mode, seeded
from toolmaze.scoring.values import same


def damages(task: Task, route: tuple[Node, ...], corrupted: Json) -> bool:
    """Whether an agent that trusts these victims' wrong values hands one to an action."""
    believed = dict(task.facts)
    wrong: set[str] = set()
    for node in route:
        tool = task.tools[node.tool]
        if not wrong.isdisjoint(node.takes):
            if tool.role == "action":
                return not task.does_its_step(node.tool, task.arguments(node, believed))
            value = result_of(task, node.tool, task.arguments(node, believed))
        elif node.tool in corrupted:
            value = corrupted[node.tool]
        else:
            continue
        if not same(value, task.facts[str(tool.gives)]):
            believed[str(tool.gives)] = value
            wrong.add(str(tool.gives))
    return False


def _implicit_fault(task: Task, group: str, victim: str, rng: random.Random, kinds: Counter[str]) -> Fault:
    field = str(task.tools[victim].gives)
    routes = [route for route in task.routes if task.nodes[victim] in route]
    # Some kinds suit few tools, so the kind that the suite has used least goes first.
    offered = sorted(corruptions(task, victim, rng), key=lambda offer: (kinds[offer[0].kind], rng.random()))
    for violation, shown in offered:
        if all(damages(task, route, {victim: shown[field]}) for route in routes):
            return Fault(
                group=group,
                node=victim,
                kind=violation.kind,
                shown=shown,
                field=field,
                rule=violation.rule,
                action="change",
                permanent=False,
            )
    raise DeadEnd


def _victims(task: Task, place: float) -> list[tuple[str, str]]:
    groups = [stage for stage in task.stages if stage.is_group]
    if groups:
        return [(stage.name, branch[0].tool) for stage in groups for branch in stage.branches]
    # The position is drawn before the chain is, so that positions come out even.
    stage = task.stages[int(place * (len(task.stages) - 1))]
    if not task.tools[stage.name].can_be_victim:
        raise DeadEnd
    return [(stage.name, stage.name)]


def place_faults(task: Task, place: float, kinds: Counter[str]) -> dict[Mode, list[Fault]]:
    """The faults of each mode. `place`, from 0 to 1, is where the victim of a single chain stands."""
    rng = seeded(task.salt, "faults")
    victims = _victims(task, place)
    implicit = [_implicit_fault(task, group, victim, rng, kinds) for group, victim in victims]
    corrupted = {fault.node: (fault.shown or {})[str(fault.field)] for fault in implicit}
    if not all(damages(task, route, corrupted) for route in task.routes):
        raise DeadEnd
    return {
        "P0": [],
        "P1": [explicit_fault(group, victim, "P1", rng) for group, victim in victims],
        "P2": [
            explicit_fault(group, victim, "P2", rng, refusals=task.version == 1) for group, victim in victims
        ],
        "P3": implicit,
        "P4": [fault.model_copy(update={"permanent": True}) for fault in implicit],
    }
