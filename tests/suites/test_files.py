import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import toolmaze
from tests.support.suites import suite
from toolmaze import UserError
from toolmaze.cli import main
from toolmaze.suites import from_row

SAMPLE = Path(__file__).parents[1] / "samples" / "scenarios-1.jsonl"


def test_a_file_is_the_same_bytes_in_any_process(tmp_path):
    for hash_seed in "12":
        command = [
            sys.executable,
            "-m",
            "toolmaze",
            "generate",
            "--tasks-per-level",
            "2",
            "--distractors",
            "2",
        ]
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        subprocess.run([*command, "--out", tmp_path / hash_seed], env=environment, check=True)
    assert (tmp_path / "1").read_bytes() == (tmp_path / "2").read_bytes()
    row = json.loads((tmp_path / "1").read_text().splitlines()[0])
    assert {"task_id", "level", "mode", "request", "tool_names"} <= row.keys()


def test_datasets_gives_a_file_and_an_export_back_unchanged(tmp_path):
    import datasets

    scenarios = [*suite(), *suite("grounded", 0, 1, levels="Q401")]
    toolmaze.write_scenarios(scenarios, tmp_path / "tasks.jsonl")
    folder = toolmaze.export(scenarios, tmp_path / "published")
    cache = str(tmp_path / "cache")
    from_file = datasets.load_dataset("json", data_files=str(tmp_path / "tasks.jsonl"), cache_dir=cache)
    assert [from_row(row) for row in from_file["train"]] == scenarios
    assert [from_row(row) for row in datasets.load_dataset(str(folder), cache_dir=cache)["test"]] == scenarios
    assert [one.id for one in toolmaze.read_scenarios(folder)] == [one.id for one in scenarios]


def test_the_card_gives_the_hash_that_check_prints(tmp_path):
    assert main(["export", "--suite", "short", "--tasks-per-level", "1", "--out", str(tmp_path)]) == 0
    assert toolmaze.check(suite("short", 0, 1)).hash in (tmp_path / "README.md").read_text()


def test_an_export_never_overwrites_another_readme(tmp_path):
    (tmp_path / "README.md").write_text("Mine")
    with pytest.raises(UserError, match="empty folder"):
        toolmaze.export(suite(), tmp_path)
    assert (tmp_path / "README.md").read_text() == "Mine"


def test_a_stored_file_of_format_1_opens_and_plays():
    checked = toolmaze.check(toolmaze.read_scenarios(SAMPLE))
    assert (checked.scenarios, checked.problems) == (5, ())


def test_a_selection_narrows_a_file(tmp_path):
    toolmaze.write_scenarios(suite(), tmp_path / "tasks.jsonl")
    narrow = {"levels": "c2, C4", "modes": "p3", "tasks_per_level": 2}
    assert toolmaze.generate(file=tmp_path / "tasks.jsonl", **narrow) == toolmaze.generate(**narrow)


def test_a_file_resaved_on_windows_reads_the_same(tmp_path):
    (tmp_path / "tasks.jsonl").write_text(SAMPLE.read_text() + "\n\n", encoding="utf-16", newline="\r\n")
    assert list(toolmaze.read_scenarios(tmp_path / "tasks.jsonl")) == list(toolmaze.read_scenarios(SAMPLE))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"format": 1, "task', "line 6: not one JSON object"),
        ('{"format": 3}', "line 6: it has format 3"),
        ("[1]", "line 6: this is not a scenario"),
        ('{"format": 1}', "line 6: family: is missing"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, message):
    (tmp_path / "tasks.jsonl").write_text(SAMPLE.read_text() + line)
    with pytest.raises(UserError, match=message):
        list(toolmaze.read_scenarios(tmp_path / "tasks.jsonl"))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--levels C5", "no level 'C5'. Choose from C1, C2, C3, C4"),
        ("--modes P9", "no mode 'P9'"),
        ("--suite long", "no suite 'long'"),
        ("--tasks-per-level 0", "greater than or equal to 1"),
        ("--suite grounded --distractors 2", "does not apply"),
        ("--corpus absent.yaml", "Cannot read absent.yaml"),
        ("--replace-corpus", "nothing to replace"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_the_old_file(tmp_path, capsys, flags, message):
    out = tmp_path / "tasks.jsonl"
    out.write_text("old")
    assert main(["generate", *flags.split(), "--out", str(out)]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert [(path, path.read_text()) for path in tmp_path.iterdir()] == [(out, "old")]


def test_help_imports_neither_litellm_nor_pandas():
    script = "import sys, toolmaze.cli\ntry: toolmaze.cli.main(['--help'])\n"
    script += "finally: assert not {'litellm', 'pandas'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_every_public_name_can_be_imported():
    assert all(callable(getattr(toolmaze, name)) for name in toolmaze.__all__)
