"""Runs model-written Python and SQL in CPython on WebAssembly, on a scratch copy of the episode's folder."""

import atexit
import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

from pydantic import ValidationError

from toolmaze.errors import UserError
from toolmaze.families.grounded.folder import QUOTA, Folder, OverQuota, Tree
from toolmaze.families.grounded.sandbox.build import interpreter
from toolmaze.records import Json, Record

CPU_SECONDS = 5.0
WALL_SECONDS = 60.0
MEMORY = 256 * 2**20


class GuestReply(Record):
    """What the guest says. Code can forge it, so it is checked and cut to size like any other input."""

    error: str | None = None
    read: list[str] = []  # the files that code opened, or the tables that a query read
    output: str = ""
    columns: list[str] = []
    rows: list[list[Any]] = []
    more: bool = False


@dataclass(frozen=True)
class Execution:
    reply: GuestReply
    tree: Tree  # the folder afterwards
    stopped: str | None = None  # the limit that ended the job, which then changes nothing


class _Worker:
    def __init__(self) -> None:
        compiled = interpreter()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__name__}.worker", str(compiled)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
        )
        if not self._receive():
            self.stop()
            raise UserError(
                f"The sandbox does not start on this machine. Delete {compiled} so that it is built again, "
                "and lift any limit on virtual memory (ulimit -v)."
            )

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def _receive(self) -> Json:
        assert self._process.stdout
        line = self._process.stdout.readline()
        return json.loads(line) if line.endswith(b"\n") else {}

    def ask(self, job: Json) -> Json:
        assert self._process.stdin
        with suppress(BrokenPipeError):
            self._process.stdin.write(json.dumps(job).encode() + b"\n")
            self._process.stdin.flush()
        return self._receive() or {"stopped": "crash"}

    def stop(self) -> None:
        self._process.kill()
        with suppress(OSError, ValueError):
            self._process.communicate()


_idle: list[_Worker] = []
_turns = threading.BoundedSemaphore(min(os.cpu_count() or 1, 8))
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)  # two processes must not share a worker's pipes


@atexit.register
def _stop_workers() -> None:
    while _idle:
        _idle.pop().stop()


def _take_worker() -> _Worker:
    while True:
        try:
            worker = _idle.pop()
        except IndexError:
            return _Worker()
        if worker.alive:
            return worker
        worker.stop()


def _ask(job: Json) -> Json:
    with _turns:
        worker, answer = _take_worker(), {}
        try:
            answer = worker.ask(job)
        finally:
            if "reply" in answer:
                _idle.append(worker)
            else:
                worker.stop()
        return answer


def run_in_sandbox(task: Json, tree: Tree) -> Execution:
    """`task` holds the arguments of the guest's `run_python` or `run_sql`."""
    reasons = {
        "time": f"Stopped at the limit of {CPU_SECONDS:g} s of computing or {WALL_SECONDS:g} s in all.",
        "disk": f"Stopped. {QUOTA}",
        "crash": "The interpreter crashed, most likely from too much memory or too deep a recursion.",
    }
    limits = {"cpu_seconds": CPU_SECONDS, "wall_seconds": WALL_SECONDS, "memory": MEMORY}
    scratch = Folder(tree)
    try:
        answer = _ask({"task": task, "folder": str(scratch.root), **limits})
        if "reply" in answer:
            return Execution(GuestReply.model_validate_json(answer["reply"]), scratch.read())
        stopped = answer["stopped"]
    except OverQuota:
        stopped = "disk"
    except ValidationError:
        stopped = "crash"
    finally:
        scratch.remove()
    return Execution(GuestReply(), tree, reasons[stopped])


@cache
def require_sandbox() -> None:
    """Raises `UserError` unless code can be run here. The first call on a machine builds the sandbox."""
    trial = run_in_sandbox({"code": "print(6 * 7)", "room": 100}, {})
    if trial.reply.output != "42\n":
        cause = trial.stopped or trial.reply.error
        raise UserError(
            f"The sandbox cannot run code ({cause}). Run: pip install -U wasmtime componentize-py"
        )
