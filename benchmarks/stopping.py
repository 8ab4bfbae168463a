"""What early stopping risks and saves: in seeded simulations, and in model calls on the paper suite."""

import sys
from collections.abc import Iterable

import pandas as pd

from benchmarks._bench import judged, scratch
from tests.support.loopback import Loopback
from tests.support.recovering import recovering
from tests.support.stopping import endings
from toolmaze import Run, sweep
from toolmaze.analysis.against import EarlyStop
from toolmaze.environment import scripted_episode
from toolmaze.records import Episode, Scenario, content_id
from toolmaze.store import Condition
from toolmaze.suites import generate

RUNS = 1_000
TARGET_TASKS = 100


def simulated() -> dict[str, bool]:
    print(
        "tasks  gap  'worse' or 'better': full run, stopping   passed   tasks used   interval holds (all %)"
    )
    found = {}
    for tasks in (40, TARGET_TASKS):
        for gap in (0, 5, 10, 20):
            runs = pd.DataFrame(endings(tasks, gap, RUNS))
            full, early = (
                100 * runs[column].isin(["worse", "better"]).mean() for column in ("full", "early")
            )
            passed = 100 * runs["early"].isin(["no worse", "better"]).mean()
            share, covers = 100 * runs[["share", "covers"]].mean()
            found[tasks, gap] = full, early, share
            print(f"{tasks:5} {gap:4} {full:30.1f} {early:9.1f} {passed:8.1f} {share:12.1f} {covers:16.1f}")
    full, early, _ = found[TARGET_TASKS, 10]
    return {
        "at most 5.5% false alarms": all(found[key][1] <= 5.5 for key in found if key[1] == 0),
        f"power within 3 points at a gap of 10, on {TARGET_TASKS} tasks": early >= full - 3,
        f"at most 45% of {TARGET_TASKS} tasks at a gap of 20": found[TARGET_TASKS, 20][2] <= 45,
    }


def _weaker_script(scenario: Scenario) -> str:
    """It trusts wrong data on every second task, and so fails two modes of five there."""
    return "replan" if int(scenario.task_id[-1]) % 2 else "careful"


def _calls(episodes: Iterable[Episode]) -> tuple[int, int]:
    """The model calls of these episodes, alone and shared: one for each conversation that gets a reply."""
    asked = []
    for episode in episodes:
        seen = [content_id([event.tool, event.arguments, event.seen]) for event in episode.events]
        asked += [(episode.scenario.task_id, *seen[:length]) for length in range(len(seen) + 1)]
    return len(asked), len(set(asked))


def _counts_are_what_a_server_sees(episodes: list[Episode]) -> bool:
    scenarios = [episode.scenario for episode in episodes]
    with Loopback(recovering(scenarios, _weaker_script)) as server, scratch() as folder:
        results = sweep.run(scenarios, model=server.model(), out=folder, preflight=False).results()
        return (results["model_calls"].sum(), server.counts["requests"]) == _calls(episodes)


def _weaker(scenario: Scenario) -> Episode:
    episode = scripted_episode(scenario, _weaker_script(scenario))
    return episode.model_copy(update={"trial": episode.trial.model_copy(update={"agent": "weaker"})})


def calls() -> dict[str, bool]:
    scenarios = generate("paper")
    old, new = [scripted_episode(one, "careful") for one in scenarios], list(map(_weaker, scenarios))
    gate, played = EarlyStop(Run.of(old), Condition.of(new[0].trial), scenarios), []
    while batch := {task_id for *_, task_id in gate.next_batch()}:
        played += [episode for episode in new if episode.scenario.task_id in batch]
        gate.look(Run.of(played))
    (old_grid, old_paid), new_grid, new_paid = _calls(old), _calls(new)[0], _calls(played)[1]
    share, tasks = (old_paid + new_paid) / (old_grid + new_grid), len(gate.reached())
    print(f"'{gate.verdict}' by {gate.to_json()['looks'][-1]['difference']:+.1f} points, after {tasks} tasks")
    print(f"the old model, on all tasks: {old_paid:,} of {old_grid:,} calls, {old_paid / old_grid:.1%}")
    print(f"the new model, against it: {new_paid:,} of {new_grid:,} calls, {new_paid / new_grid:.1%}")
    print(f"both: {share:.1%}")
    return {
        "calls are counted as a server sees them": _counts_are_what_a_server_sees(new[-10:]),
        "the weaker model is found worse": gate.verdict == "worse",
        "the new model needs at most 30% of its full grid": new_paid <= 0.3 * new_grid,
        "both models together need at most 30% of their full grids": share <= 0.3,
    }


if __name__ == "__main__":
    sys.exit(judged(simulated() | calls()))
