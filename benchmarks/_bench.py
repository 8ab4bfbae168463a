"""What the benchmarks share."""

import multiprocessing
import subprocess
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
PROJECT = Path(__file__).parents[1]
RELEASE = "b4f6d47"


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="toolmaze-bench-") as folder:
        yield Path(folder)


@contextmanager
def release_checkout() -> Iterator[Path]:
    """The release's files. Put the folder on `PYTHONPATH` to run them."""
    archive = subprocess.run(["git", "archive", RELEASE], cwd=PROJECT, stdout=subprocess.PIPE, check=True)
    with scratch() as folder:
        subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
        yield folder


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
