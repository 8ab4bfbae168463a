"""SmolLM3's template: its switch for thinking, its date and its tool format, on a tiny model of its kind."""

import json

import pytest
from tokenizers import Tokenizer

import toolmaze
from tests.support.tiny_models import THINKING_TEMPLATE, TinyModel, post
from toolmaze.errors import UserError
from toolmaze.families.maze.definitions import EPOCH
from toolmaze.llm import effective_settings, json_format
from toolmaze.llm.local import has_tool_template, serve
from toolmaze.llm.local.weights import converted
from toolmaze.records import ModelSettings

MESSAGES = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello"}]


@pytest.fixture
def smollm3(hub):
    hub.files = TinyModel("smollm3", THINKING_TEMPLATE).files()
    return hub.model.model_copy(update={"name": f"{hub.model.name}-SmolLM3"})


def asking(model, **local):
    return model.model_copy(update={"local": local})


def prompt_of(server):
    return post(server.api_base.removesuffix("v1") + "apply-template", messages=MESSAGES)["prompt"]


def reply_of(server, favoured):
    """The reply in JSON format of a model that writes the favoured tokens, in order, wherever it may."""
    bias = [[token, 100 - 20 * place] for place, token in enumerate(favoured)]
    body = {"response_format": json_format.response_format([]), "temperature": 0, "max_tokens": 8}
    reply = post(f"{server.api_base}/chat/completions", messages=MESSAGES, logit_bias=bias, **body)
    return reply["choices"][0]["message"]


def test_smollm3_does_not_think_by_default_and_is_told_one_date(smollm3):
    with serve(smollm3) as server:
        prompt, reply = prompt_of(server), reply_of(server, ["z", "{"])
    assert prompt.startswith(f"Date: {EPOCH:%d %B %Y}\n") and prompt.endswith("</think>\n")
    assert reply["content"].startswith("{") and not reply.get("reasoning_content")
    assert (server.provenance["thinking"], server.provenance["template_date"]) == (False, "2027-03-01")


def test_a_thought_is_free_text_and_the_call_after_it_is_constrained(smollm3):
    with serve(asking(smollm3, thinking=True)) as server:
        assert prompt_of(server).endswith("<think>\n")
        assert "zzzz" in reply_of(server, ["z", "{"])["reasoning_content"]
        assert reply_of(server, ["</think>", "z", "{"])["content"].startswith("{")
    assert server.provenance["thinking"] is True


def test_smollm3s_text_is_split_as_by_its_tokenizer(hub, smollm3):
    text = "xyz ab xyzab\n\n<think>12345</think>"
    with serve(smollm3) as server:
        tokens = post(server.api_base.removesuffix("v1") + "tokenize", content=text, add_special=True)
    assert tokens["tokens"] == Tokenizer.from_str(hub.files["tokenizer.json"].decode()).encode(text).ids


def test_a_run_records_thinking_and_keeps_its_conditions_apart(smollm3, tmp_path):
    scenarios = toolmaze.generate("short", tasks_per_level=1, levels=["C1"], modes=["P0"])
    settings = {"model": smollm3.name, "out": tmp_path / "run", "max_tokens": 4, "preflight": False}
    for local in ({}, {"thinking": "False"}, {"thinking": True}):
        run = toolmaze.run(scenarios, local=local, **settings)
    results = run.results()
    assert sorted(json.loads(text)["local.thinking"] for text in results["settings"]) == [False, True]
    assert set(results["tool_format"]) == {"json"}
    assert {facts["thinking"] for facts in run.manifests[0].provenance.values()} == {False, True}
    with pytest.raises(UserError, match="--tool-format json"):
        toolmaze.run(scenarios, tool_format="native", **settings)


@pytest.mark.parametrize(("given", "meant"), [("TRUE", True), (" on", True), (1, True), ("no", False)])
def test_thinking_is_read_as_people_write_it(smollm3, given, meant):
    assert effective_settings(asking(smollm3, thinking=given)).local["thinking"] is meant


def test_thinking_that_is_unclear_is_refused(smollm3):
    with pytest.raises(UserError, match="Give true or false"):
        effective_settings(asking(smollm3, thinking="high"))
    options = {"chat_template_kwargs": {"enable_thinking": True}}
    with pytest.raises(UserError, match="--local thinking"):
        effective_settings(smollm3.model_copy(update={"options": options}))


def test_a_model_that_cannot_think_is_the_same_condition_with_thinking_off(hub):
    assert effective_settings(asking(hub.model, thinking=False)) == effective_settings(hub.model) == hub.model
    with pytest.raises(UserError, match="no switch for thinking"):
        effective_settings(asking(hub.model, thinking=True))


def test_a_model_that_always_thinks_is_not_recorded_as_not_thinking(hub):
    hub.files = TinyModel(template="{{ messages[0].content }}<think>").files()
    with pytest.raises(UserError, match="no switch for thinking"):
        effective_settings(asking(hub.model, thinking=False))


def test_another_model_with_a_switch_keeps_its_own_default(hub):
    hub.files = TinyModel("qwen3", THINKING_TEMPLATE).files()
    assert effective_settings(hub.model) == hub.model
    for model, closed in ((hub.model, False), (asking(hub.model, thinking=False), True)):
        with serve(model) as server:
            assert prompt_of(server).endswith("</think>\n") is closed


def test_a_gguf_file_of_smollm3_keeps_its_trial_ids(smollm3):
    file = ModelSettings(name=f"local/{converted(smollm3.name.removeprefix('local/'), 'Q8_0')[0]}")
    assert effective_settings(file) == file
    assert has_tool_template(file) and not has_tool_template(smollm3)
