"""The size of the page for 20,000 episodes of the paper suite, and the CPU time to build it."""

import os
import sys

from benchmarks._bench import judged, scratch
from benchmarks.analysis import AGENTS, write
from toolmaze.environment import scripted_episode
from toolmaze.report.building import build
from toolmaze.suites import generate

LIMIT_MEGABYTES = 20


def main() -> int:
    episodes = [
        scripted_episode(scenario, agent) for scenario in generate(tasks_per_level=25) for agent in AGENTS
    ]
    with scratch() as folder:
        run = folder / "run"
        write(episodes, 10, run)
        before = sum(os.times()[:4])  # with the kernel's
        page = build(run, out=folder / "report")
        seconds, megabytes = sum(os.times()[:4]) - before, page.stat().st_size / 1e6
    print(f"{10 * len(episodes):,} episodes: a page of {megabytes:.1f} MB, in {seconds:.0f} s of CPU")
    return judged({f"a page of at most {LIMIT_MEGABYTES} MB": megabytes <= LIMIT_MEGABYTES})


if __name__ == "__main__":
    sys.exit(main())
