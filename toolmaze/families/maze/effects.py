"""Compares what an episode did to the world with what its task required."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from toolmaze.facts import Write
from toolmaze.families.maze.definitions import TEXT
from toolmaze.families.maze.task import Node, Task
from toolmaze.records import Effect, Episode, Event, content_id, is_error
from toolmaze.scoring.values import canonical, same, states
from toolmaze.scoring.verdict import described, repeats


@dataclass(frozen=True)
class Audit:
    writes: tuple[Write, ...]
    missing: tuple[Effect, ...]
    # The index of each event whose arguments hold a corrupted value, or one derived from it -> its groups.
    tainted: dict[int, set[str]]

    @property
    def wrong(self) -> list[Effect]:
        return [write.effect for write in self.writes if not write.wanted]

    @property
    def repeated(self) -> list[Effect]:
        return [write.effect for write in repeats(self.writes) if write.wanted]

    @property
    def is_done(self) -> bool:
        return not (self.missing or self.wrong or self.repeated)

    @property
    def reason(self) -> str:
        if any(write.place in self.tainted for write in self.writes):
            return "A corrupted value reached an action."
        if self.missing:
            return f"A required effect is missing: {described(self.missing[0])}."
        if self.is_done:
            return "Each required effect happened once, with the right values, and nothing else did."
        return "No required effect is missing."


class _Taint(NamedTuple):
    group: str
    name: str
    value: Any


def went_through(event: Event) -> bool:
    """Whether the call ran, and the agent was shown no error."""
    return event.ran and not is_error(event.shown)


def effects_by_call(task: Task, episode: Episode) -> dict[int, Effect]:
    """The effect of each event that had one, by its place."""
    events = dict(enumerate(episode.events))
    if any(event.effects for event in events.values()):
        return {index: event.effects[0] for index, event in events.items() if event.effects}
    # Format 1 kept only the episode's effects, and an Action then never ran behind an error.
    causes = (i for i, event in events.items() if went_through(event) and task.tools[event.tool].effect)
    return dict(zip(causes, episode.effects, strict=True))


def did_its_step(event: Event) -> bool:
    return event.node is not None and event.fault is None and went_through(event)


def _holds(task: Task, event: Event, parameter: str, taint: _Taint) -> bool:
    argument, node = event.arguments[parameter], task.nodes.get(event.tool)
    is_right = node is not None and task.is_right(node, parameter, argument)
    if task.tools[event.tool].inputs[parameter] != TEXT:
        return not is_right and same(argument, taint.value)
    if taint.value == "":  # no text states it, but it leaves a hole where the true value belongs
        return node is not None and not is_right and taint.name in node.inputs[parameter]
    return states(str(argument), taint.value) and not any(same(taint.value, v) for v in task.facts.values())


def _tainted(task: Task, events: Sequence[Event]) -> dict[int, set[str]]:
    taints: list[_Taint] = []
    tainted = {}
    for index, event in enumerate(events):
        if event.result is None or not (went_through(event) or event.effects):
            continue
        tool = task.tools[event.tool]
        groups = {taint.group for taint in taints for key in tool.inputs if _holds(task, event, key, taint)}
        if groups:
            tainted[index] = groups
        if not went_through(event):
            continue
        if event.fault:
            changed = (
                key for key in (*tool.inputs, tool.gives) if key and event.shown[key] != event.result[key]
            )
            taints += [_Taint(event.fault.group, key, event.shown[key]) for key in changed]
        elif tool.gives and event.node is None:
            taints += [_Taint(group, tool.gives, event.shown[tool.gives]) for group in groups]
    return tainted


def _knowable(task: Task, events: Sequence[Event]) -> set[str]:
    """The true values that the agent was given, was shown, or could work out for itself."""
    known = {*task.given, *(str(task.tools[event.tool].gives) for event in events if did_its_step(event))}
    for node in task.nodes.values():
        tool = task.tools[node.tool]
        if tool.role == "processor" and not tool.can_be_victim and known.issuperset(node.takes):
            known.add(str(tool.gives))
    return known


def _required(task: Task, action: Node) -> Effect:
    tool, arguments = task.tools[action.tool], task.arguments(action, task.facts)
    return Effect(kind=str(tool.effect), values={kind: arguments[key] for key, kind in tool.inputs.items()})


def _fulfilled(task: Task, effect: Effect, before: Sequence[Event]) -> Iterator[Node]:
    for action in task.actions:
        inputs = task.tools[action.tool].inputs
        if effect.kind != task.tools[action.tool].effect or set(inputs.values()) != set(effect.values):
            continue
        # A text that lists every possible number holds the right one too, so it must have been knowable.
        told = [name for key, kind in inputs.items() if kind == TEXT for name in action.inputs[key]]
        if all(task.is_right(action, key, effect.values[kind]) for key, kind in inputs.items()) and (
            not told or _knowable(task, before).issuperset(told)
        ):
            yield action


def audit_of(task: Task, episode: Episode) -> Audit:
    events = episode.events
    tainted = _tainted(task, events)
    done: set[str] = set()
    writes = []
    for index, effect in effects_by_call(task, episode).items():
        fits = [action.tool for action in _fulfilled(task, effect, events[:index])]
        if fits and index not in tainted:
            action = next((tool for tool in fits if tool not in done), fits[0])
            done.add(action)
            writes.append(Write(index, effect, meaning=action, wanted=1))
        else:
            values = {kind: canonical(value) for kind, value in effect.values.items()}
            writes.append(Write(index, effect, meaning=content_id([effect.kind, values]), wanted=0))
    missing = tuple(_required(task, action) for action in task.actions if action.tool not in done)
    return Audit(tuple(writes), missing, tainted)


def audit(episode: Episode) -> Audit:
    return audit_of(Task.of(episode.scenario), episode)
