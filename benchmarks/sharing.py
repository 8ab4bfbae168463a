"""What sharing replies saves on the paper suite, and that it changes no verdict."""

import sys

from benchmarks._bench import judged, recovering_server, scratch
from tests.support.sweeps import distinct_conversations, verdicts
from toolmaze import sweep
from toolmaze.store import RunFolder
from toolmaze.suites import generate


def main() -> int:
    scenarios = generate("paper")
    calls, tokens = {}, {}
    with recovering_server(scenarios) as server, scratch() as folder:
        for name in ("shared", "alone"):
            before, out = server.counts["requests"], folder / name
            settings = {"share": name == "shared", "concurrency": 32, "preflight": False}
            sweep.run(scenarios, model=server.model(), out=out, **settings)
            calls[name] = server.counts["requests"] - before
            tokens[name] = sum(spent.tokens for spent in RunFolder(out).spent().values())
        distinct = distinct_conversations(folder / "alone")
        shared, alone = verdicts(folder / "shared"), verdicts(folder / "alone")
    print(f"{len(shared):,} episodes, {distinct:,} distinct conversations")
    for unit, paid in (("calls", calls), ("tokens", tokens)):
        saving = 1 - paid["shared"] / paid["alone"]
        print(f"{unit}: {paid['shared']:,} shared, {paid['alone']:,} alone, {saving:.1%} saved")
    return judged(
        {
            "the calls paid for equal the distinct conversations": calls["shared"] == distinct,
            "every verdict equals the unshared run's": shared == alone and len(shared) == len(scenarios),
        }
    )


if __name__ == "__main__":
    sys.exit(main())
