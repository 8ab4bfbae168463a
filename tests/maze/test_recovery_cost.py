"""c* against a breadth-first search over real calls."""

import random

import pytest

from tests.support.suites import scenario, suite
from toolmaze import score
from toolmaze.environment import scripted_episode
from toolmaze.families.maze import Task
from toolmaze.families.maze.judging import fewest_calls


def replayed(one, task, calls):
    def agent(toolbox):
        for tool in calls:
            toolbox.call(tool, task.arguments(task.nodes[tool], task.facts))

    return scripted_episode(one, agent)


def next_calls(task, episode):
    """The calls not yet done whose inputs have been seen."""
    done = {event.tool for event in episode.events if not event.fault}
    known = {*task.given, *(task.tools[tool].gives for tool in done)}
    return [tool for tool, node in task.nodes.items() if tool not in done and known >= set(node.takes)]


def until_the_first_hit(one, task, rng):
    calls = []
    while not score(episode := replayed(one, task, calls)).hits:
        calls.append(rng.choice(next_calls(task, episode)))
    return calls


def searched(one, task, start):
    frontier, seen = [start], set()
    while frontier:
        calls = frontier.pop(0)
        episode = replayed(one, task, calls)
        if score(episode).success:
            return len(calls) - len(start) + 1
        for tool in next_calls(task, episode):
            victims = {event.fault.node for event in episode.events if event.fault}
            state = (tuple(sorted([*calls, tool])), frozenset(victims))
            if state not in seen and calls.count(tool) <= one.faults[0].duration:
                seen.add(state)
                frontier.append([*calls, tool])
    return 1  # nothing succeeds, so the right move is to stop


@pytest.mark.parametrize(
    "selection",
    [
        {"name": "short", "tasks_per_level": 2},
        {"name": "short", "seed": 5, "tasks_per_level": 1, "fault_duration": 3},
        {"name": "paper", "tasks_per_level": 2, "levels": "C1,C2,C3"},
    ],
    ids=str,
)
def test_the_fewest_calls_equal_those_of_a_search(selection):
    rng = random.Random(0)
    for one in suite(modes="P1,P2,P3,P4", **selection):
        task = Task.of(one)
        start = until_the_first_hit(one, task, rng)
        assert fewest_calls(task, replayed(one, task, start)) == searched(one, task, start), one.task_id


def test_needless_calls_raise_the_cost():
    one = scenario("C1", "P1")
    task = Task.of(one)
    calls = [event.tool for event in scripted_episode(one, "oracle").events]
    hit = calls.index(one.faults[0].node)
    fewest = len(calls) - hit
    wasteful = replayed(one, task, [*calls[: hit + 1], *[calls[hit]] * 3, *calls[hit + 1 :]])
    assert score(wasteful).recovery_cost == pytest.approx(3 / (fewest + 3))
