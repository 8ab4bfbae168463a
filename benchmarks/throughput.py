"""Calls a second against an endpoint with one second of latency, as a share of the ideal."""

import sys
import time

from benchmarks._bench import judged, recovering_server, scratch
from toolmaze import sweep
from toolmaze.suites import generate

LATENCY, CONCURRENCY, TASKS_PER_LEVEL = 1.0, 32, 25


def main() -> int:
    scenarios = generate("paper", tasks_per_level=TASKS_PER_LEVEL)
    with recovering_server(scenarios, latency=LATENCY) as server, scratch() as folder:
        settings = {"model": server.model(), "concurrency": CONCURRENCY, "preflight": False}
        sweep.run(scenarios[:1], out=folder / "warm-up", **settings)
        before, start, cpu = server.counts["requests"], time.perf_counter(), time.process_time()
        sweep.run(scenarios, out=folder / "run", **settings)
        seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
        calls, most = server.counts["requests"] - before, server.counts["most_at_once"]
    share = calls * LATENCY / CONCURRENCY / seconds
    print(
        f"{len(scenarios)} episodes, {calls:,} calls in {seconds:.0f} s, using {cpu / seconds:.0%} of a core"
    )
    print(f"{calls / seconds:.1f} calls a second, {share:.1%} of the ideal; at most {most} at once")
    return judged({"at least 90% of the ideal": share >= 0.9 and most <= CONCURRENCY})


if __name__ == "__main__":
    sys.exit(main())
