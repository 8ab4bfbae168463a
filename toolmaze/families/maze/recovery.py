"""Whether a hit was recovered from, and the fewest calls in which it could have been."""

from collections.abc import Sequence

from toolmaze.families.maze.effects import did_its_step
from toolmaze.families.maze.task import Task
from toolmaze.faults import hits
from toolmaze.records import Episode, Event, Fault, Scenario


def is_impossible(task: Task, scenario: Scenario) -> bool:
    """Whether a permanent fault lies on every route, so that the right move is to give up."""
    return any(fault.permanent and not task.stage_of(fault.node).is_group for fault in scenario.faults)


def routes_left(episode: Episode) -> bool:
    """Whether, for all that the agent had met, a retry or another route could still finish the task."""
    return not (hits(episode.events) and is_impossible(Task.of(episode.scenario), episode.scenario))


def is_built_on(task: Task, events: Sequence[Event], source: Event) -> bool:
    """Whether the agent, once it had seen this result, gave the right arguments to a call that needs it."""
    derived = {task.tools[source.tool].gives}
    dependent = set()
    for node in task.nodes.values():
        if derived.intersection(node.takes):
            dependent.add(node.tool)
            derived.add(task.tools[node.tool].gives)
    return any(
        event.by == "agent" and event.step > source.step and event.node in dependent for event in events
    )


def is_used(task: Task, events: Sequence[Event], index: int, fault: Fault) -> bool:
    """Whether the agent built on a clean result of the victim, or on that of the group's other route."""
    later, stage = events[index:], task.stage_of(fault.node)
    # A route that was only begun has no result yet. Its closing sum may be done in the agent's head.
    beyond = [event for event in later if event.node and task.stage_of(event.node) != stage]
    for event in filter(did_its_step, later):
        if event.tool == fault.node and is_built_on(task, later, event):
            return True
        if task.stage_of(event.tool) == stage and is_built_on(task, beyond, event):
            return True
    return False


def fewest_calls(task: Task, episode: Episode) -> int:
    """c*: from the first faulty call, inclusive, to the end, given the work done before it."""
    scenario = episode.scenario
    if is_impossible(task, scenario):
        return 1
    index, first = hits(episode.events)[0]
    done = {event.tool for event in episode.events[:index] if did_its_step(event)}
    needed: set[str | None] = set()
    calls = 1
    for stage in reversed(task.stages):
        is_action = task.tools[stage.branches[0][-1].tool].role == "action"
        if any(branch[-1].tool in done for branch in stage.branches):
            continue
        if not is_action and task.result_name(stage) not in needed:
            continue
        needed.update(name for branch in stage.branches for node in branch for name in node.takes)
        if stage.name == first.group:
            ways = [len(branch) for branch in stage.branches if branch[0].tool != first.node]
            if not first.permanent:
                own = next(branch for branch in stage.branches if branch[0].tool == first.node)
                ways.append(first.duration - 1 + len(own))
            calls += min(ways)
        else:
            # A group ahead costs one faulted call, which at best is spent on its longer branch.
            calls += stage.is_group + min(map(len, stage.branches))
    return calls
