"""What the releases stored, and the commands and the scripted model with which they stored it."""

import contextlib
import csv
import hashlib
import io
import json
import lzma
import os
import shutil
import sys
from pathlib import Path
from unittest import mock

from tests.support.loopback import Loopback, Say, call
from toolmaze import Unfinished, sweep
from toolmaze.cli import main

SAMPLES = Path(__file__).parents[1] / "samples" / "release-1"  # by f6a82b8
SAMPLES_2 = SAMPLES.with_name("release-2")  # by b4f6d47
_SHORT = "--suite short --tasks-per-level 1 --levels C2"
_MODEL = "--model hosted_vllm/small --price 1,2"

# None names a suite's version: the folder must say which one it was begun in.
COMMANDS = {
    "model": f"{_MODEL} {_SHORT}",
    "default-suite": f"{_MODEL} --tasks-per-level 1 --levels C1 --modes P0,P1,P2",
    "unshared": f"{_MODEL} {_SHORT} --no-share --temperature 0 --option top_p=0.9",
    "guards": f"{_MODEL} {_SHORT} --guard recover --guard monitor --guard ground",
    "critic": f"{_MODEL} {_SHORT} --guard critic",
    "grounded": f"{_MODEL} --suite grounded --tasks-per-level 1 --levels Q201,Q501 --modes P0,P1,P2",
    "config": None,
    "own-agent": f"--agent patient_agent.py:solve {_SHORT} --concurrency 1",
    "reference-agent": f"--agent careful {_SHORT}",
    "live": f"{_MODEL} --suite library.py:suite --concurrency 1",
    "versioned-live": f"{_MODEL} --suite library.py:versioned --concurrency 1",
}


def expected(name, samples=SAMPLES):
    """What the release was seen to do."""
    path = samples / "expected" / name
    return json.loads(lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes())


def results(folder, columns=None):
    """The rows that `toolmaze results` prints, by trial id."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert main(["results", str(folder)]) == 0
    rows = csv.DictReader(io.StringIO(printed.getvalue()))
    return {row["trial_id"]: {column: row[column] for column in columns or row} for row in rows}


def _script(plans):
    """Makes a task's right calls in order, repeats one that failed, and gives up at the second error."""

    def reply(asked):
        if asked.is_preflight:
            return "Done."
        if not asked.tools:
            return "OBJECTION: Check the values once more." if _digest(asked)[0] in "0123" else "OK"
        plan = plans[asked.request]
        errors = sum("error" in result for result in asked.results)
        done = len(asked.results) - errors
        if errors > 1:
            return call("give_up", reason="A tool keeps failing.")
        return Say(calls=[plan["calls"][done]]) if done < len(plan["calls"]) else plan["answer"]

    return reply


def _digest(asked):
    text = json.dumps([asked.body["model"], asked.messages, asked.tools], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def paid_for(server):
    """The conversations that were answered, without the preflights."""
    return sorted(_digest(asked) for asked in server.answered if not asked.is_preflight)


@contextlib.contextmanager
def among_the_examples(folder, samples=SAMPLES):
    """In a copy of the user's files, with the model's server. Its address comes from the environment."""
    shutil.copytree(samples / "examples", folder, dirs_exist_ok=True)
    with (
        contextlib.chdir(folder),
        mock.patch.object(sys, "path", [*sys.path]),
        Loopback(_script(expected("plans.json", samples))) as server,
        mock.patch.dict(os.environ, HOSTED_VLLM_API_BASE=server.api_base, HOSTED_VLLM_API_KEY="none"),
    ):
        yield server


def play(name, *more):
    """Runs or resumes the case in the folder `run`, and returns the exit status."""
    if flags := COMMANDS[name]:
        return main(["run", *flags.split(), "--out", "run", *map(str, more)])
    try:
        sweep.run_config("sweep.yaml", out="run")
    except Unfinished as stop:
        return stop.exit_status
    return 0
