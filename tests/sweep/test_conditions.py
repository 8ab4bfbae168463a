"""Whatever changed is run and kept apart, and whatever did not is not paid for again."""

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


def test_a_label_changes_without_a_rerun(tmp_path):
    for name in ("draft", "Final, v2"):
        assert main(["run", *TASK, "--agent", "naive", "--name", name, "--out", str(tmp_path)]) == 0
    assert (len(answers(tmp_path)), labels(tmp_path)) == (1, ["Final, v2"])


def test_a_new_version_of_a_guard_is_a_new_condition(tmp_path, monkeypatch, capsys):
    for version in ({}, {"retry": "98"}, {"retry": "98"}, {"retry": "99"}):
        monkeypatch.setattr("toolmaze.sweep.grid.guard_versions", lambda *_, version=version: version)
        toolmaze.run(one(), agent="naive", guards="retry", out=tmp_path)
    assert len(answers(tmp_path)) == 3 and capsys.readouterr().err.count("changed (retry)") == 2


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


@pytest.mark.parametrize(("variable", "given"), [("OPENAI_BASE_URL", None), ("SERVER", "${SERVER}")])
def test_an_address_in_the_environment_is_part_of_the_condition(variable, given, tmp_path, monkeypatch):
    with Loopback(lambda _: "First.") as first, Loopback(lambda _: "Second.") as second:
        for server in (first, second, first):
            monkeypatch.setenv(variable, server.api_base)
            toolmaze.run(one(), model="openai/gpt-4o-mini", api_base=given, out=tmp_path, preflight=False)
    assert answers(tmp_path) == ["First.", "Second."] and len(first.requests) == 1


def test_a_key_goes_to_a_server_only_from_the_variable_that_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("GATEWAY", "made-up-gateway-value")
    with Loopback(lambda _: "Done.") as server:
        model = ["--model", "openai/mine", "--api-base", server.api_base, "--no-preflight"]
        assert main(["run", *TASK, *model, "--api-key-env", "GATEWAY", "--out", str(tmp_path)]) == 0
        assert main(["run", *TASK, *model, "--out", str(tmp_path)]) == 0
    assert [asked.headers["authorization"] for asked in server.requests] == ["Bearer made-up-gateway-value"]
    assert "made-up" not in "".join(path.read_text() for path in tmp_path.iterdir())


def reading(toolbox):
    return toolbox.prompt


reading.toolmaze_version = 1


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
