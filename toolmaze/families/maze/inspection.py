"""The mistakes that only the maze's hidden graph can show."""

from collections.abc import Iterator, Sequence

from toolmaze.evidence import Evidence, Inspection, Label
from toolmaze.families.maze.definitions import TEXT
from toolmaze.families.maze.judging import Audit, did_its_step, is_impossible, judge, went_through
from toolmaze.families.maze.task import Node, Task, tools_of
from toolmaze.faults import hits
from toolmaze.records import Episode, Event, is_error
from toolmaze.scoring.values import same


def _over_trust(task: Task, events: Sequence[Event], audit: Audit) -> Iterator[Evidence]:
    """One sign for each fault, where its value was first used."""
    for group in sorted(set().union(*audit.tainted.values())):
        uses = [index for index, groups in audit.tainted.items() if group in groups]
        source, fault = next((e, e.fault) for e in events if e.fault and e.fault.group == group)
        acted = any(task.tools[events[index].tool].effect for index in uses)
        keys = dict.fromkeys([*source.arguments, str(fault.field)])
        changed = (key for key in keys if source.shown.get(key) != (source.result or {}).get(key))
        shown = ", ".join(f"{key}={source.shown.get(key)!r}" for key in changed)
        rule = f" That breaks a rule: {fault.rule}" if fault.rule else ""
        evidence = f"{events[uses[0]].tool} builds on the result of {source.tool}, which had {shown}.{rule}"
        yield Evidence("over_trust", uses[0], evidence, lasting=acted or None)


def _origin(task: Task, node: Node, key: str, event: Event, before: Sequence[Event]) -> tuple[Label, str]:
    """What a wrong argument is, judged by where it came from."""
    for earlier in filter(went_through, before):
        gives = task.tools[earlier.tool].gives
        if gives and earlier.node is None and same(earlier.shown[gives], event.arguments[key]):
            if earlier.tool in task.nodes:
                return "wrong_arguments", f" It came from the wrong call at step {earlier.step}."
            return "distraction", f" It came from {earlier.tool}, which the task does not need."
    known = {*task.given, *(task.tools[earlier.tool].gives for earlier in before if did_its_step(earlier))}
    makers = [other for other in task.nodes.values() if task.tools[other.tool].gives == node.inputs[key][0]]
    shown = (value for earlier in before for value in earlier.shown.values())
    copied = any(same(value, event.arguments[key]) for value in (*shown, *map(task.facts.get, task.given)))
    if not copied and not any(earlier.tool == maker.tool for earlier in before for maker in makers):
        for maker in makers:
            if task.tools[maker.tool].compute and known.issuperset(maker.takes):
                return "tool_avoidance", f" {maker.tool} would have computed it."
    return "wrong_arguments", ""


def _wrong_arguments(
    task: Task, index: int, events: Sequence[Event], lasting: bool | None
) -> Iterator[Evidence]:
    event = events[index]
    node = task.nodes[event.tool]
    before = [earlier for earlier in events[:index] if earlier.step < event.step]
    for key, names in node.inputs.items():
        given = event.arguments.get(key)
        if given is None or task.is_right(node, key, given):
            continue
        due = ", ".join(repr(task.facts[name]) for name in names)
        if task.tools[event.tool].inputs[key] == TEXT:
            text = f"In {event.tool}, {key} must state {due}: {given!r}"
            yield Evidence("wrong_arguments", index, text, lasting)
        else:
            label, origin = _origin(task, node, key, event, before)
            evidence = f"In {event.tool}, {key} is {given!r}, not {due}.{origin}"
            yield Evidence(label, index, evidence, lasting, (given,) if label == "wrong_arguments" else ())


def _repeat(index: int, events: Sequence[Event]) -> Evidence:
    event = events[index]
    alike = [
        earlier
        for earlier in events[:index]
        if earlier.tool == event.tool
        and all(same(value, earlier.arguments.get(key)) for key, value in event.arguments.items())
    ]
    if alike and is_error(alike[-1].shown):
        text = f"{event.tool} is sent again after an error, though it had taken effect."
        return Evidence("repeated_write", index, text, lasting=True)
    return Evidence("wrong_action", index, f"{event.tool} repeats an action that was done.", lasting=True)


def mistakes(task: Task, events: Sequence[Event], audit: Audit) -> Iterator[Evidence]:
    yield from _over_trust(task, events, audit)
    acted = {write.place for write in audit.writes}
    for index, event in enumerate(events):
        if index in audit.tainted:
            continue
        if index in audit.repeated:
            yield _repeat(index, events)
        elif index in audit.wrong and event.tool not in task.nodes:
            yield Evidence("wrong_action", index, f"The request does not ask for {event.tool}.", lasting=True)
        elif index in audit.wrong and event.node:
            text = f"{event.tool} states a value that no tool had supplied yet."
            yield Evidence("ungrounded_action", index, text, lasting=True)
        elif index in audit.wrong:
            yield from _wrong_arguments(task, index, events, lasting=True)
        elif index not in acted and event.tool in task.nodes and event.node is None:
            yield from _wrong_arguments(task, index, events, lasting=None)


def unfinished(task: Task, events: Sequence[Event]) -> Iterator[str]:
    done = {event.tool for event in events if did_its_step(event)}
    used = {name for tool in done for name in task.nodes[tool].takes}
    for stage in task.stages:
        is_finished = any(branch[-1].tool in done for branch in stage.branches)
        if not is_finished and task.result_name(stage) not in used:
            for branch in stage.branches:
                yield from tools_of(branch)


def inspect(episode: Episode) -> Inspection:
    task = Task.of(episode.scenario)
    audit = Audit(task, episode)
    botched = {effect.kind for effect in audit.wrong.values()}  # these have their own sign
    return Inspection(
        wrong=not judge(episode).success,
        evidence=tuple(mistakes(task, episode.events, audit)),
        undone=", ".join(effect.kind for effect in audit.missing if effect.kind not in botched) or None,
        could_go_on=not (hits(episode.events) and is_impossible(task, episode.scenario)),
        unfinished=frozenset(unfinished(task, episode.events)),
    )
