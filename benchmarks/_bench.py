"""What the benchmarks share."""

import multiprocessing
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from tests.support.loopback import Child, in_child
from toolmaze.records import Scenario
from toolmaze.suites import write_scenarios

T = TypeVar("T")


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="toolmaze-bench-") as folder:
        yield Path(folder)


@contextmanager
def recovering_server(scenarios: Sequence[Scenario], **options: Any) -> Iterator[Child]:
    """An endpoint that plays a recovering agent, in a process whose CPU is not counted."""
    with scratch() as folder:
        write_scenarios(scenarios, folder / "scenarios.jsonl")
        selection = {"file": str(folder / "scenarios.jsonl")}
        with in_child("tests.support.recovering:recovering_on", selection, **options) as server:
            yield server


def in_fresh_process(function: Callable[..., T], *arguments: Any) -> T:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def judged(targets: dict[str, bool]) -> int:
    """Prints whether each target is met. Returns the exit status."""
    for target, met in targets.items():
        print(f"{'met   ' if met else 'MISSED'} {target}")
    return int(not all(targets.values()))
