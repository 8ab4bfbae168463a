"""A folder that a release left unfinished resumes with the same command, and nothing is paid for twice."""

import shutil
from collections import Counter
from pathlib import Path

import pytest

import toolmaze
from tests.support.released import SAMPLES, SAMPLES_2, among_the_examples, expected, paid_for, play, results

CASES = [
    pytest.param(samples, name, released, id=f"{samples.name}-{name}")
    for samples in (SAMPLES, SAMPLES_2)
    for name, released in expected("resuming.json", samples).items()
    if name != "guards"
]
PINNED = ["outcome", "success", "success_paper", "model_calls", "tool_calls", "suite", "suite_version"]
UNVERSIONED = ("own-agent", "live")


def whole_lines():
    return Path("run/episodes.jsonl").read_bytes().split(b"\n")[:-1]


@pytest.mark.parametrize(("samples", "name", "released"), CASES)
def test_only_what_is_missing_is_played_and_paid_for(samples, name, released, tmp_path):
    with among_the_examples(tmp_path, samples) as server:
        shutil.copytree(samples / "unfinished" / name, "run")
        before = whole_lines()

        assert play(name) == 0

        finished = whole_lines()
        assert finished[: len(before)] == before
        assert len(finished) - len(before) == released["left"]
        whole = {key: {cell: row[cell] for cell in PINNED} for key, row in released["uninterrupted"].items()}
        assert results("run", PINNED) == whole
        lacking = Counter(released["needed"]) - Counter(released["stored"])
        assert Counter(paid_for(server)) == lacking

        assert play(name) == 0

        assert len(whole_lines()) - len(finished) == (len(whole) if name in UNVERSIONED else 0)
        assert Counter(paid_for(server)) == lacking


def test_guards_that_have_changed_since_play_apart_and_reuse_the_stored_replies(tmp_path):
    released = expected("resuming.json")["guards"]
    with among_the_examples(tmp_path) as server:
        shutil.copytree(SAMPLES / "unfinished/guards", "run")
        assert play("guards") == 0
        run = toolmaze.load("run")
        whole = len(released["uninterrupted"])
        assert run.results()["condition"].value_counts().tolist() == [whole, whole - released["left"]]
        assert not run.unfinished() and not set(paid_for(server)) & set(released["stored"])
