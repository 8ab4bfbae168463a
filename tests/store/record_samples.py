"""Writes the half-paid run folders of tests/samples/release-2, by running that release.

git worktree add ../release b4f6d47
PYTHONPATH=../release python -P tests/store/record_samples.py
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

import toolmaze

sys.path.insert(0, str(Path(__file__).parents[2]))  # for `tests`; the release is already imported
from tests.support.released import SAMPLES_2, among_the_examples, paid_for, play, results

COLUMNS = ["outcome", "success", "success_paper", "model_calls", "tool_calls", "suite", "suite_version"]


def save(name, value):
    (SAMPLES_2 / "expected" / name).write_text(json.dumps(value, indent=1) + "\n")


def plans():
    found = {
        f"Renew loan {loan}.": {
            "calls": [[tool, {"loan": loan}] for tool in ("get_loan", "renew")],
            "answer": "Done.",
        }
        for loan in (1, 2)
    }
    clean = toolmaze.generate("short", tasks_per_level=1, levels="C2", modes="P0")
    with tempfile.TemporaryDirectory() as folder:
        for episode in toolmaze.run(clean, agent="oracle", out=folder).episodes:
            calls = [(event.tool, event.arguments) for event in episode.events]
            found[episode.scenario.request] = {"calls": calls, "answer": episode.answer}
    return found


def half_paid(name):
    with tempfile.TemporaryDirectory() as folder, among_the_examples(folder, SAMPLES_2) as server:
        assert play(name) == 0
        whole, needed = results("run", COLUMNS), paid_for(server)
        tokens = int(toolmaze.load("run").spent()[["prompt_tokens", "completion_tokens"]].sum().sum())
        shutil.rmtree("run")
        server.answered.clear()
        with mock.patch.dict(os.environ, EPISODES="7"):  # the agent has played five, so two more
            cap = ["--max-total-tokens", tokens * 7 // 10, "--concurrency", 1] if tokens else []
            assert play(name, *cap) == 1
        scored = sum(row["outcome"] != "provider_error" for row in results("run").values())
        assert 0 < scored < len(whole)
        shutil.copytree("run", SAMPLES_2 / "unfinished" / name, ignore=shutil.ignore_patterns(".lock"))
        return {
            "left": len(whole) - scored,
            "needed": needed,
            "stored": paid_for(server),
            "uninterrupted": whole,
        }


if __name__ == "__main__":
    if SAMPLES_2.is_relative_to(Path(toolmaze.__file__).parents[1]):
        sys.exit("This would record the working copy. Put a checkout of the release on PYTHONPATH.")
    shutil.rmtree(SAMPLES_2 / "unfinished", ignore_errors=True)
    save("plans.json", plans())
    save(
        "resuming.json", {name: half_paid(name) for name in ("model", "own-agent", "live", "versioned-live")}
    )
