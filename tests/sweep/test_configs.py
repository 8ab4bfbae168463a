from pathlib import Path

import pytest
import yaml

from toolmaze import sweep
from toolmaze.errors import UserError
from toolmaze.store import RunFolder
from toolmaze.suites import write_scenarios

SAMPLE = Path(__file__).parents[1] / "samples/config-1.yaml"
TINY = "suite: short\ntasks_per_level: 1\nlevels: C2\n"


@pytest.fixture
def written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(text, name="mine.yaml"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


def test_the_sample_of_format_1_is_read():
    config = sweep.load_config(SAMPLE)
    assert (config.out, config.selection.levels, config.max_cost) == (Path("runs/sample"), ("C1", "C3"), 12.5)
    assert (config.guards, config.error_help) == (((), ("monitor", "recover")), ((), ("next_step",)))
    own, default = (model.settings(temperature=1.0, max_tokens=16_000) for model in config.models)
    assert (own.temperature, own.max_tokens, own.options) == (0.7, 2000, {"top_p": 0.9})
    assert (default.temperature, default.max_tokens) == (1.0, 16_000)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_as_people_type_and_save_it_reads_the_same(written, encoding):
    text = SAMPLE.read_text()
    for clean, typed in {
        "[C1, C3]": "c3; c1",
        "suite: short": "Suite: Short",
        "max_cost: 12.5": "max-cost: $12,50",
        "max_tokens: 2000": "maxTokens: 2k",
        "[0.15, 0.6]": "{input: 0.15, output: 0.6}",
        "recover+monitor": "[Monitor, recover]",
        "[careful, naive]": "Careful naive",
        "failure-aware": "Failure_Aware",
        "share: true": "share: yes",
        "top_p: 0.9": "top_p: '0.9'",
    }.items():
        assert clean in text
        text = text.replace(clean, typed)
    assert sweep.load_config(written(text.replace("\n", "\r\n").encode(encoding))) == sweep.load_config(
        SAMPLE
    )


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("max_total_tokens: 16,000\nmax_cost: 5 USD", "max_total_tokens: 16000\nmax_cost: 5"),
        ("models: [{Org/M-1: {price: 3/15}}]", "models: [{name: Org/M-1, price: [3, 15]}]"),
        ("agents: [{agent: naive}]\nprompts: [{prompt: standard}]", "agents: naive\nprompts: standard"),
        ("agents: a.py:x, b.py:y", "agents: ['a.py:x', 'b.py:y']"),
        ("prompts: [{path: mine.yaml}]", "prompts: [{file: mine.yaml}]"),
    ],
)
def test_other_spellings_read_the_same(written, typed, plain):
    written("Be brief.")
    assert sweep.load_config(written(typed, "a.yaml")) == sweep.load_config(written(plain, "a.yaml"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("repeat: 2", "unknown key 'repeat'. Did you mean 'repeats'?"),
        ("selection: {level: C1}", "Did you mean 'levels'?"),
        ("levels: C9", "there is no level 'C9'"),
        ("repeats: 0", "repeats: must be greater than or equal to 1"),
        ("max_cost: '1,500'", "ambiguous"),
        ("models: [{name: gpt-4o, options: {top_p: high}}]", "top_p"),
        ("max_cost: .nan", "finite"),
        ("concurrency: yes", "give a number"),
        ("format: 2", "Upgrade ToolMaze"),
        ("name: ../elsewhere", "names a folder"),
        ("models: [{name: gpt-4o, api_key: sk-secret}]", "Set it in the environment"),
        ("models: [{name: gpt-4o, price: 3}]", "give two prices"),
        ("models: [{temperature: 0}]", "name: is missing"),
        ("error_help: hints", "'next_step' or 'valid_values'"),
        ("repeats: 1\nrepeats: 2", "given twice"),
        ("- a list", "key: value"),
        ("", "key: value"),
        ("repeats: 1", "Nobody is named to play"),
        ("agents: oracle\nguards: moniter", "Did you mean 'monitor'?"),
        ("agents: oracle\nprompts: polite", "Unknown prompt"),
        (TINY + "agents: orakel", "Unknown agent"),
    ],
)
def test_a_mistake_gets_one_line_before_any_work(written, tmp_path, text, message):
    with pytest.raises(UserError) as error:
        sweep.run_config(written(text))
    assert message in str(error.value)
    assert "\n" not in str(error.value) and "sk-secret" not in str(error.value)
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize("name", ["quick", "ladder", "guards", "critic", "grounded"])
def test_a_shipped_config_passes_its_checks_and_needs_no_key(name):
    config = sweep.check_config(name)
    assert config.name == name
    assert config.models and all(model.name.startswith("local/") for model in config.models)


def test_quick_has_at_least_forty_episodes_over_all_levels_and_modes():
    scenarios = list(sweep.load_config("quick").selection.scenarios())
    assert len(scenarios) >= 40 and len({(one.level, one.mode) for one in scenarios}) == 20


def test_paper_needs_models_and_their_keys(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with pytest.raises(UserError, match="names no model"):
        sweep.check_config("paper")
    with pytest.raises(UserError, match="OPENAI_API_KEY"):
        sweep.check_config("paper", "gpt-4o gpt-4o-mini")
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    assert len(sweep.check_config("paper", "gpt-4o gpt-4o-mini").models) == 2


def test_an_unknown_config_lists_the_shipped_ones():
    with pytest.raises(UserError, match="ladder, paper, quick"):
        sweep.load_config("quik")


def test_a_model_chosen_by_name_keeps_the_settings_that_the_config_gives_it():
    (model,) = sweep.load_config(SAMPLE, ["openai/my-model"]).models
    assert model.temperature == 0.7


def test_guards_and_error_help_are_factors_and_a_player_named_twice_plays_once(written):
    factors = "modes: P1\nagents: naive, Naive\nguards: [none, retry]\nerror_help: [none, next_step]"
    results = sweep.run_config(written(TINY + factors)).results().fillna({"guards": "", "error_help": ""})
    assert sorted(results[["guards", "error_help", "success"]].itertuples(index=False, name=None)) == [
        ("", "", 0),
        ("", "next_step", 0),
        ("retry", "", 1),
        ("retry", "next_step", 1),
    ]
    manifest = RunFolder("runs/mine").manifest
    assert (manifest.planned, len(manifest.conditions), manifest.task_sets[0].seed) == (4, 4, 0)


def test_a_file_is_found_beside_its_config_and_its_path_is_not_recorded(written, scenarios, tmp_path):
    config = written("file: tasks.jsonl\nagents: oracle", "elsewhere/mine.yaml")
    write_scenarios(scenarios, config.with_name("tasks.jsonl"))
    assert len(sweep.run_config(config).results()) == len(scenarios)
    assert "elsewhere" not in (tmp_path / "runs/mine/manifest.json").read_text()


def without_each_key(settings):
    """Each key at any depth, with a copy of the settings that lacks it."""
    for key, value in settings.items() if isinstance(settings, dict) else ():
        yield key, {other: kept for other, kept in settings.items() if other != key}
        for inner, rest in without_each_key(value[0] if isinstance(value, list) else value):
            yield f"{key}.{inner}", settings | {key: [rest, *value[1:]] if isinstance(value, list) else rest}


@pytest.mark.parametrize("name", ["every-key", "longer-spellings", "other-spellings"])
def test_every_key_of_a_stored_config_is_taken_and_has_an_effect(name, written):
    settings = yaml.safe_load((SAMPLE.parent / f"release-1/configs/{name}.yaml").read_text())
    whole = sweep.load_config(written(yaml.safe_dump(settings)))
    # The format has one value, and a model must have a name.
    fixed = {"format", "version", "models.name", "model.model", "critic.name"}
    for key, rest in without_each_key(settings):
        assert key in fixed or sweep.load_config(written(yaml.safe_dump(rest))) != whole
