"""CPU time to read, score and analyse 2,000 episodes, and ten times as many."""

import sys
import time
from pathlib import Path

from benchmarks._bench import judged, scratch
from toolmaze import analysis
from toolmaze.environment import scripted_episode
from toolmaze.records import MODEL_AGENT, Episode, ModelSettings
from toolmaze.store import Writer
from toolmaze.suites import generate

AGENTS = ("careful", "replan", "retry", "naive")
LIMIT = 11


def write(episodes: list[Episode], copies: int, folder: Path) -> None:
    """Each copy holds new tasks. The scripts get model names, so that the comparisons have work to do."""

    def copy_of(episode: Episode, copy: int) -> Episode:
        scenario = episode.scenario.model_copy(update={"task_id": f"{episode.scenario.task_id}-{copy}"})
        player = {"agent": MODEL_AGENT, "model": ModelSettings(name=episode.trial.agent)}
        return episode.model_copy(
            update={"trial": episode.trial.model_copy(update={"scenario": scenario, **player})}
        )

    with Writer(folder) as writer:
        for copy in range(copies):
            batch = [copy_of(episode, copy) for episode in episodes]
            writer.plan([episode.trial for episode in batch])
            for episode in batch:
                writer.add(episode)


def analyse(folder: Path) -> tuple[int, float, float]:
    """The episodes, and the seconds spent on reading and scoring them and on the statistics."""
    start = time.process_time()
    run = analysis.load(folder)
    results = run.results()
    read = time.process_time()
    analysis.leaderboard(run.summary())
    analysis.compare(results, modes=None)
    for table in (
        analysis.gap,
        analysis.rankings,
        analysis.pass_k_table,
        analysis.cost_per_success,
        analysis.scale_run,
    ):
        table(results)
    analysis.methods(run)
    return len(results), read - start, time.process_time() - read


def main() -> int:
    episodes = [
        scripted_episode(scenario, agent)
        for scenario in generate("short", tasks_per_level=25)
        for agent in AGENTS
    ]
    with scratch() as root:
        small, large = root / "small", root / "large"
        write(episodes, 1, small)
        write(episodes, 10, large)
        analyse(small)  # imports are paid once, and would flatter the ratio
        totals = []
        for folder in (small, large):
            count, reading, statistics = analyse(folder)
            totals.append(reading + statistics)
            print(f"{count:,} episodes: {reading:.2f} s to read and score, {statistics:.2f} s of statistics")
    print(f"Ten times the episodes take {totals[1] / totals[0]:.1f} times the CPU.")
    return judged({f"at most {LIMIT} times the CPU": totals[1] <= LIMIT * totals[0]})


if __name__ == "__main__":
    sys.exit(main())
