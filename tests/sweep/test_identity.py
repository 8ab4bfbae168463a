"""Whatever changed is run and kept apart, and whatever did not is not paid for again."""

import json
import subprocess
import sys
from functools import partial

import pytest

import toolmaze
from tests.support.loopback import Loopback
from tests.support.suites import suite
from toolmaze import UserError, sweep
from toolmaze.cli import main
from toolmaze.store import RunFolder

TASK = ["--suite", "short", "--levels", "C1", "--tasks-per-level", "1", "--modes", "P0"]


def one():
    return suite("short", tasks_per_level=1)[:1]


def answers(folder):
    return [episode.answer for episode in RunFolder(folder).episodes()]


def labels(folder):
    return list(RunFolder(folder).manifest.labels.values())


def make(setting):
    def agent(toolbox):
        return str(setting)

    return agent


class Stateful:
    def __init__(self, setting):
        self.setting = setting

    def __call__(self, toolbox):
        return str(self.setting)


def with_keyword(toolbox, setting):
    return str(setting)


@pytest.mark.parametrize(
    "maker",
    [
        make,
        Stateful,
        lambda setting: Stateful(setting).__call__,
        lambda setting: make({"nested": [setting]}),
        lambda setting: partial(with_keyword, setting=setting),
    ],
)
def test_two_agents_of_one_source_are_two_conditions(maker, tmp_path, capsys):
    for setting in "aba":
        toolmaze.run(one(), agent=maker(setting), name="mine", out=tmp_path)
    assert len(set(answers(tmp_path))) == len(answers(tmp_path)) == 2
    assert capsys.readouterr().err.count("changed, so it runs as a new condition") == 1


def test_a_cell_that_is_run_again_plays_again_only_if_it_was_edited(tmp_path):
    cell = "WORD = {!r}\ndef helper():\n    return WORD  # {}\ndef agent(toolbox):\n    return helper()"
    for word, comment in [("a", "first"), ("a", "second"), ("b", "second")]:
        namespace = {"__name__": "__main__cell"}
        exec(cell.format(word, comment), namespace)
        toolmaze.run(one(), agent=namespace["agent"], out=tmp_path)
    assert answers(tmp_path) == ["a", "b"]


def test_an_agent_that_keeps_a_log_is_still_the_same_agent(tmp_path):
    calls = []

    def agent(toolbox):
        calls.append(toolbox.request)

    for folder in ("first", "second", "first"):
        toolmaze.run(one(), agent=agent, out=tmp_path / folder)
    assert len(calls) == 2


def test_a_declared_version_stands_for_the_code(tmp_path):
    for setting, version in [("a", 1), ("b", 1), ("c", 2)]:
        agent = make(setting)
        agent.toolmaze_version = version
        toolmaze.run(one(), agent=agent, out=tmp_path)
    assert answers(tmp_path) == ["a", "c"]


AGENT = """
import os, time, uuid
import edited_helper
STARTED, RUN, API_KEY, KINDS = time.time(), uuid.uuid4().hex, os.urandom(8).hex(), {"x", "y", "z"}
def solve(toolbox):
    assert STARTED and RUN and API_KEY and KINDS
    return edited_helper.WORD + os.environ.get("AGENT_MODEL", "") + "%s"
"""


def test_an_edit_to_an_agents_file_or_to_its_helper_is_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(own, helper, name="edited_agent.py:solve"):
        (tmp_path / "edited_agent.py").write_text(AGENT % own)
        (tmp_path / "edited_helper.py").write_text(f"WORD = {helper!r}")
        assert main(["run", *TASK, "--agent", name, "--out", "run"]) == 0

    run("1", "a"), run("2", "a"), run("2", "b"), run("2", "b", "edited_agent:solve")
    command = [
        sys.executable,
        "-m",
        "toolmaze",
        "run",
        *TASK,
        "--agent",
        "./edited_agent.py:solve",
        "--out",
        "run",
    ]
    subprocess.run(command, check=True)
    monkeypatch.setenv("AGENT_MODEL", "+")
    run("2", "b")
    assert answers("run") == ["a1", "a2", "b2", "b+2"]


def test_two_files_of_one_name_are_two_agents(tmp_path):
    for version in ("v1", "v2"):
        (tmp_path / version).mkdir()
        (tmp_path / version / "twin_agent.py").write_text(f"def solve(toolbox): return {version!r}")
    agents = [f"--agent={tmp_path / version}/twin_agent.py:solve" for version in ("v1", "v2")]
    assert main(["run", *TASK, *agents, "--out", str(tmp_path / "run")]) == 0
    assert answers(tmp_path / "run") == ["v1", "v2"]


def test_a_name_changes_without_a_rerun(tmp_path):
    for name in ("draft", "Final, v2"):
        toolmaze.run(one(), agent=make("a"), name=name, out=tmp_path)
    assert (answers(tmp_path), labels(tmp_path)) == (["a"], ["Final, v2"])


def test_a_new_version_of_a_guard_is_a_new_condition(tmp_path, monkeypatch):
    toolmaze.run(one(), agent="naive", guards="retry", out=tmp_path)
    monkeypatch.setitem(sweep.identity.VERSIONS, "retry", 99)
    toolmaze.run(one(), agent="naive", guards="retry", out=tmp_path)
    assert len(answers(tmp_path)) == 2


def test_code_that_resumes_a_folder_of_format_1_is_remembered(tmp_path, monkeypatch):
    with monkeypatch.context() as released:
        released.setattr(sweep.grid, "code_of", lambda *_: {})
        toolmaze.run(one(), agent=make("old"), out=tmp_path)
    manifest = tmp_path / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 1}))
    for setting in ("first", "first", "edited", "first"):
        toolmaze.run(one(), agent=make(setting), out=tmp_path)
    assert answers(tmp_path) == ["old", "edited"]


def test_another_spelling_of_a_model_or_a_moved_server_pays_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up")
    run = partial(toolmaze.run, out=tmp_path, preflight=False)
    with Loopback(lambda _: "Done.") as old, Loopback(lambda _: "Moved.") as new:
        address, moved = (server.model().api_base for server in (old, new))
        run(one(), model="openai/gpt-4o-mini", api_base=address)
        run(one(), model="gpt-4o-mini", api_base=address.replace("127.0.0.1", "localhost") + "/", name="Mini")
        run(one(), model="gpt-4o-mini", api_base=moved, moved_from=address + "/")
        assert (len(old.requests), len(new.requests)) == (1, 0)
        run(one(), model="gpt-4o-mini", api_base=moved, repeats=2)
        with pytest.raises(UserError, match="never had"):
            run(one(), model="gpt-4o", api_base=moved, moved_from=address)
    assert answers(tmp_path) == ["Done.", "Moved."]
    assert (len(RunFolder(tmp_path).manifest.conditions), labels(tmp_path)) == (1, ["Mini"])


def reading(toolbox):
    return toolbox.prompt


def test_a_prompt_is_known_by_its_text(tmp_path, capsys):
    first, copy, out = tmp_path / "terse, v1.txt", tmp_path / "Copy.md", tmp_path / "run"
    first.write_text("Be brief.\nCheck twice.\n")
    copy.write_bytes("Be brief.\r\nCheck twice.".encode("utf-16"))
    for prompt in (first, str(first), {"text": "Be brief.\nCheck twice.", "label": "inline"}, copy):
        toolmaze.run(one(), agent=reading, prompt=prompt, out=out)
    assert list(RunFolder(out).manifest.prompt_labels.values()) == ["Copy"]
    first.write_text("Be bold.")
    toolmaze.run(one(), agent=reading, prompt=[first, "failure-aware"], out=out)
    assert answers(out)[:2] == ["Be brief.\nCheck twice.", "Be bold."] and "Tools can fail" in answers(out)[2]
    assert "a new text" in capsys.readouterr().err


def test_an_agent_that_ignores_its_prompt_is_told(tmp_path, capsys):
    toolmaze.run(one(), agent=make("a"), prompt="failure-aware", out=tmp_path)
    assert "never read toolbox.prompt" in capsys.readouterr().err


def test_a_config_holds_prompts_labels_and_sizes(tmp_path):
    (tmp_path / "terse.txt").write_text("Be brief.")
    with Loopback(lambda _: "Done.") as server:
        model = server.model()
        (tmp_path / "study.yaml").write_text(f"""
            selection: {{suite: short, levels: C1, modes: P0, tasks_per_level: 1}}
            models: [{{name: {model.name}, api_base: "{model.api_base}", label: Small}}]
            agents: [{{name: careful, label: Ceiling}}]
            prompts: [terse.txt, {{label: bold, text: "Be bold, always."}}]
            sizes: {{Small: 7}}
            preflight: false
        """)
        config = sweep.load_config(tmp_path / "study.yaml")
        assert sweep.Config.model_validate(config.model_dump(exclude_defaults=True)) == config
        run = sweep.run_config(config, out=tmp_path / "run")
    (manifest,) = run.manifests
    sent = {episode.messages[0]["content"] for episode in run.episodes if episode.trial.model}
    assert (
        sent
        == {one.prompt_text for one in manifest.conditions.values() if one.model}
        == {"Be brief.", "Be bold, always."}
    )
    assert (set(manifest.labels.values()), manifest.sizes) == ({"Small", "Ceiling"}, {"Small": 7})
    assert set(manifest.prompt_labels.values()) == {"terse", "bold"}
