"""The monitor guard's recall and false alarms, on seeds and domains that it was not fitted on, and on `hard`.

`python -m benchmarks.monitor --fit` first writes data/contracts.json afresh.
"""

import argparse
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from toolmaze.environment import Environment, scripted_episode
from toolmaze.families.maze import Task
from toolmaze.families.maze.corpus import load_corpus
from toolmaze.guards import Contracts, tool_guards
from toolmaze.guards.catalog import Catalog
from toolmaze.guards.guard_registry import BUNDLED_CONTRACTS
from toolmaze.guards.monitor import violations
from toolmaze.guards.steps import WARNING, Call
from toolmaze.records import Json, Limits, Scenario, Trial
from toolmaze.suites import generate

SUITES = ("paper", "short")
FITTING_SEEDS = range(101, 107)
TEST_SEEDS = (0, 1, 2)
LEAST_RECALL, MOST_FALSE_ALARMS = 0.85, 0.02


class Sample(NamedTuple):
    catalog: Catalog
    call: Call
    result: Json
    kind: str | None  # of the fault; None for a clean result

    def is_flagged(self, contracts: Contracts) -> bool:
        return bool(violations(self.catalog, contracts, self.call, self.result))


def _samples_of(scenario: Scenario) -> Iterator[Sample]:
    """Calls each tool of every route with its right arguments."""
    task, catalog = Task.of(scenario), Catalog(scenario.tools)
    environment = Environment(Trial(scenario=scenario, limits=Limits(max_steps=len(task.nodes))))
    for node in task.nodes.values():
        environment.call(node.tool, task.arguments(node, task.facts))
    for event in environment.events:
        yield Sample(catalog, Call(event.tool, event.arguments), event.result, None)
        for fault in scenario.faults:  # either branch of a group may be the victim
            if fault.node == event.tool:
                yield Sample(catalog, Call(event.tool, event.arguments), fault.shown, fault.kind)


def samples(
    seeds: Iterable[int], mode: str = "P3", suites: Sequence[str] = SUITES, **selection: int
) -> Iterator[Sample]:
    for seed in seeds:
        for suite in suites:
            for scenario in generate(suite, seed=seed, modes=[mode], **selection):
                yield from _samples_of(scenario)


def fit() -> Contracts:
    examples = ((*sample.call[:2], sample.result) for sample in samples(FITTING_SEEDS, "P0"))
    origin = f"clean calls in the suites {' and '.join(SUITES)}, seeds {FITTING_SEEDS[0]}-{FITTING_SEEDS[-1]}"
    return Contracts.fit(examples, origin).model_copy(update={"outlines": {}})  # contracts say more


def flagged_by_kind(found: Iterable[Sample], contracts: Contracts) -> dict[str, list[bool]]:
    flags: dict[str, list[bool]] = defaultdict(list)
    for sample in found:
        for row in (sample.kind, "all faults") if sample.kind else ("clean results",):
            flags[row].append(sample.is_flagged(contracts))
    return dict(sorted(flags.items(), key=lambda row: (" " in row[0], row[0])))


def flagged_in_hard(seeds: Iterable[int], **selection: int) -> dict[str, list[bool]]:
    """In whole episodes, so that the monitor knows the earlier results. Reading again counts as a flag."""
    flags: dict[str, list[bool]] = defaultdict(list)
    for seed in seeds:
        for scenario in generate("hard", seed=seed, modes=["P0", "P3"], **selection):
            guards = tool_guards(["monitor"], scenario.request, scenario.tools)
            events = scripted_episode(scenario, "careful", guards).events
            for event, after in zip(events, [*events[1:], None], strict=True):
                if event.by == "agent" and event.ran and (event.fault or not scenario.faults):
                    reread = after is not None and after.by == "guard"
                    flags[event.fault.kind if event.fault else "clean results"].append(
                        reread or WARNING in event.seen
                    )
    return dict(sorted(flags.items(), key=lambda row: (" " in row[0], row[0])))


def _percent(flags: Sequence[bool]) -> str:
    return f"{100 * sum(flags) / len(flags):6.2f}%"


def main(argv: Sequence[str] = ()) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fit", action="store_true", help="write data/contracts.json afresh first")
    if parser.parse_args(argv).fit:
        fit().save(BUNDLED_CONTRACTS)
    found = list(samples(TEST_SEEDS))
    fitted = flagged_by_kind(found, Contracts.load(BUNDLED_CONTRACTS))
    # Contracts are by tool, so leaving a domain out of the fit leaves its tools with none.
    unseen = flagged_by_kind(found, Contracts())
    print(f"Flagged on seeds {TEST_SEEDS}\n{'':22}{'results':>8}{'fitted':>9}{'domain left out':>17}")
    for kind, flags in fitted.items():
        print(f"{kind:22}{len(flags):8}{_percent(flags):>9}{_percent(unseen[kind]):>17}")
    domains = {name: tool.domain for name, tool in load_corpus().tools.items()}
    print(f"\n{'domain left out':22}{'faults':>8}{'recall':>9}{'false alarms':>17}")
    for domain in sorted(set(domains.values())):
        flags = flagged_by_kind((one for one in found if domains[one.call.tool] == domain), Contracts())
        faults, clean = flags["all faults"], flags["clean results"]
        print(f"{domain:22}{len(faults):8}{_percent(faults):>9}{_percent(clean):>17}")
    print(f"\n{'hard':22}{'results':>8}{'flagged':>9}")
    for kind, flagged in flagged_in_hard(TEST_SEEDS[:1]).items():
        print(f"{kind:22}{len(flagged):8}{_percent(flagged):>9}")
    rates = {kind: sum(flags) / len(flags) for kind, flags in fitted.items()}
    return int(rates.pop("clean results") > MOST_FALSE_ALARMS or min(rates.values()) < LEAST_RECALL)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
