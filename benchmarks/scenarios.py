"""How generating and scoring grow with a suite's size, and an oracle's episode against a model call."""

import time
from collections.abc import Iterable

from tests.support.loopback import in_child
from toolmaze import Scenario, Selection, score
from toolmaze.agents.reference import scripted_episode
from toolmaze.llm.library import litellm

SEEDS = 10
SMALL = 10  # tasks a level: 200 scenarios
CALLS = 2_000


def _seconds_to_play(scenarios: Iterable[Scenario]) -> float:
    start = time.process_time()
    if not all(score(scripted_episode(scenario, "oracle")).success for scenario in scenarios):
        raise SystemExit("The oracle failed a scenario.")
    return time.process_time() - start


def _seconds_to_generate(**selection: int) -> tuple[float, list[Scenario]]:
    start = time.process_time()
    scenarios = list(Selection.of(**selection).scenarios())
    return time.process_time() - start, scenarios


def answer(_: object) -> str:
    return "Done."


def _seconds_of_bare_calls() -> float:
    with in_child("benchmarks.scenarios:answer") as server:
        request = {"model": "openai/loopback", "api_base": server.api_base, "api_key": "unused"}
        litellm().completion(messages=[{"role": "user", "content": "Warm up."}], **request)
        start = time.process_time()
        for _ in range(CALLS):
            litellm().completion(messages=[{"role": "user", "content": "Hello."}], **request)
        return time.process_time() - start


def main() -> None:
    _seconds_to_generate(tasks_per_level=1)  # loads the corpus
    # A task's cost varies a great deal with its draw, so the small size is averaged over seeds.
    small = 0.0
    for seed in range(SEEDS):
        generating, scenarios = _seconds_to_generate(seed=seed, tasks_per_level=SMALL)
        small += (generating + _seconds_to_play(scenarios)) / SEEDS
    generating, scenarios = _seconds_to_generate(tasks_per_level=10 * SMALL)
    playing = _seconds_to_play(scenarios)
    large, bare = generating + playing, _seconds_of_bare_calls()
    print(f"Generate, play and score: 200 scenarios {small:.2f} s, 2,000 {large:.2f} s of CPU")
    print(f"  ratio {large / small:.1f} (target: at most 11)")
    print(f"The oracle's 2,000 episodes {playing:.2f} s, 2,000 bare litellm calls {bare:.2f} s of CPU")
    print(f"  ratio {playing / bare:.2f} (target: under 1)")


if __name__ == "__main__":
    main()
