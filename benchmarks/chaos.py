"""A run in which a fifth of the requests fail and the process is killed five times, against a calm one."""

import sys

from benchmarks._bench import judged, scratch
from tests.support.loopback import Loopback
from tests.support.recovering import recovering
from tests.support.sweeps import command, verdicts, wait_until
from toolmaze.suites import generate

TASKS_PER_LEVEL, CONCURRENCY, KILLS = 5, 16, 5


def main() -> int:
    scenarios = generate("paper", tasks_per_level=TASKS_PER_LEVEL)
    with Loopback(recovering(scenarios), keep=False) as server, scratch() as folder:
        counts = server.counts
        run = ["run", "--model", "openai/loopback", "--api-base", server.api_base, "--no-preflight"]
        run += ["--tasks-per-level", TASKS_PER_LEVEL, "--concurrency", CONCURRENCY]
        run += ["--deadline", 10, "--max-retries", 12, "--out"]
        with command(*run, folder / "calm") as calm:
            calm.join()
        needed = counts["answered"]
        counts.update(answered=0, requests=0)
        server.failure_rate = 0.2  # 429, 500, a reset or a hang, equally often
        for kill in range(1, KILLS + 1):
            with command(*run, folder / "chaos"):
                wait_until(lambda kill=kill: counts["answered"] >= kill * needed // (KILLS + 1), seconds=1800)
        with command(*run, folder / "chaos") as last:
            last.join()
        expected, found = verdicts(folder / "calm"), verdicts(folder / "chaos")
    again = counts["answered"] - needed
    failed = counts["requests"] - counts["answered"]
    print(f"{len(found)} episodes; {failed:,} of {counts['requests']:,} requests failed")
    print(f"{needed:,} replies needed, {again} paid for again after {KILLS} kills at {CONCURRENCY} at once")
    return judged(
        {
            "the same verdicts as a calm run": found == expected and len(found) == len(scenarios),
            "only calls in flight are paid for again": again <= KILLS * CONCURRENCY,
        }
    )


if __name__ == "__main__":
    sys.exit(main())
