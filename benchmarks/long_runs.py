"""Time and peak memory of `toolmaze run` at 20,000 episodes against 2,000, with a scripted agent."""

import subprocess
import sys
import time
from typing import NamedTuple

from benchmarks._bench import judged, scratch
from toolmaze.store import RunFolder

SCENARIOS_PER_TASK_OF_EACH_LEVEL = 20
# A child's peak counts the process that it was forked from, so a small one starts the command.
_REPORTING = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "used = resource.getrusage(resource.RUSAGE_CHILDREN); "
    "print(used.ru_utime + used.ru_stime, used.ru_maxrss)"
)


class Used(NamedTuple):
    cpu: float
    wall: float
    megabytes: float


def _measured(episodes: int) -> Used:
    with scratch() as folder:
        run = [sys.executable, "-m", "toolmaze", "run", "--agent", "careful", "--out", str(folder)]
        run += ["--suite", "short", "--tasks-per-level", str(episodes // SCENARIOS_PER_TASK_OF_EACH_LEVEL)]
        start = time.perf_counter()
        cpu, peak = subprocess.check_output([sys.executable, "-c", _REPORTING, *run]).split()
        used = Used(
            float(cpu), time.perf_counter() - start, int(peak) / 2 ** (20 if sys.platform == "darwin" else 10)
        )
        assert len(RunFolder(folder).scored_ids()) == episodes
        size = sum(path.stat().st_size for path in folder.iterdir()) / 2**20
    print(f"{episodes:,} episodes: {used.cpu:.1f} s of CPU in {used.wall:.0f} s", end=", ")
    print(f"{used.megabytes:.1f} MB of memory, {size:.0f} MB on disk")
    return used


def main() -> int:
    small, large = _measured(2_000), _measured(20_000)
    ratio = Used(*(more / less for more, less in zip(large, small, strict=True)))
    print(f"ratios: CPU time {ratio.cpu:.2f}, wall time {ratio.wall:.2f}, peak memory {ratio.megabytes:.2f}")
    return judged(
        {
            "at most 11 times the CPU time": ratio.cpu <= 11,
            "at most 1.3 times the memory": ratio.megabytes <= 1.3,
        }
    )


if __name__ == "__main__":
    sys.exit(main())
