"""A request that a server refuses for its form is fitted, and the run's manifest says how."""

import json

import pytest

from tests.llm.sweeping import outcomes, sweep, tasks
from tests.support.conversing import converse
from tests.support.loopback import Fail, Loopback, Say, by_turn, call
from toolmaze.errors import Unfinished, UserError
from toolmaze.llm import Request
from toolmaze.records import ModelSettings
from toolmaze.store import RunFolder, Writer

TOO_LONG = [
    "This model's maximum context length is {context} tokens. However, you requested {total} tokens "
    "({prompt} in the messages, {cap} in the completion). Please reduce the length of the messages.",
    "'max_tokens' or 'max_completion_tokens' is too large: {cap}. This model's maximum context length is "
    "{context} tokens and your request has {prompt} input tokens ({cap} > {context} - {prompt}).",
    "This model's maximum context length is {context} tokens. However, you requested {cap} output tokens and "
    "your prompt contains at least {least} input tokens, for a total of at least {one_over} tokens.",
    "Input validation error: `inputs` tokens + `max_new_tokens` must be <= {context}. "
    "Given: {prompt} `inputs` tokens and {cap} `max_new_tokens`",
    "input length and `max_tokens` exceed context limit: {prompt} + {cap} > {context}",
    "This endpoint's maximum context length is {context:,} tokens. However, you requested {total:,} tokens.",
    "Prompt and max_tokens together do not fit in the context window of the model.",
]
TWO_STEPS = by_turn(call("lookup"), "Done.")


def with_context(context, wording=TOO_LONG[0], script=TWO_STEPS):
    """A server that, like vLLM, counts `max_tokens` toward its context."""

    def reply(asked):
        prompt, cap = len(json.dumps(asked.body)) // 4, asked.body["max_tokens"]
        if prompt + cap <= context:
            return script(asked)
        numbers = {"total": prompt + cap, "least": max(1, context + 1 - cap), "one_over": context + 1}
        return Fail(400, wording.format(context=context, prompt=prompt, cap=cap, **numbers))

    return reply


def adapted(folder):
    (served,) = folder.manifest.served.values()
    return served["adapted"]


@pytest.mark.parametrize("wording", TOO_LONG)
@pytest.mark.parametrize("context", [16_384, 4096])
def test_a_cap_that_fills_the_context_is_fitted_and_recorded(wording, context, tmp_path):
    with Loopback(with_context(context, wording)) as server:
        folder = sweep(server.model(), tmp_path, concurrency=1)
    assert outcomes(tmp_path) == ["answered"] * 2
    assert all(asked.body["max_tokens"] >= context / 3 for asked in server.answered)
    assert {episode.trial.model.max_tokens for episode in folder.episodes()} == {16_000}
    assert "max_tokens is lowered from 16,000" in adapted(folder)[0]
    assert "{context" not in wording or len(server.requests) <= len(server.answered) + 3


@pytest.mark.parametrize("wording", TOO_LONG)
def test_only_a_conversation_that_outgrew_the_context_is_the_models_and_no_refusal_is_stored(
    wording, tmp_path
):
    rambling = by_turn(call("lookup"), Say("So. " * 5000, calls=[("lookup", {})]))
    with Loopback(with_context(4096, wording, rambling)) as server:
        (episode,) = sweep(server.model(), tmp_path, tasks(1)).episodes()
    assert (episode.outcome, len(episode.events), episode.usage.paid_calls) == ("context_overflow", 2, 2)
    assert len((tmp_path / "replies.jsonl").read_text().splitlines()) == 2


@pytest.mark.parametrize(("preflight", "error"), [(True, UserError), (False, Unfinished)])
@pytest.mark.parametrize("wording", TOO_LONG[1:3])
def test_a_context_too_small_for_a_task_stops_the_run(wording, preflight, error, tmp_path):
    with Loopback(with_context(300, wording)) as server, pytest.raises(error, match="larger context"):
        sweep(server.model(), tmp_path, preflight=preflight)
    assert outcomes(tmp_path) == []


def test_a_reply_that_fills_a_fitted_cap_has_filled_the_context():
    episode, _ = converse(with_context(4096, script=lambda _: Say("So", finish="length")))
    assert episode.outcome == "context_overflow"


def test_refusals_that_format_1_stored_and_scored_are_played_again(tmp_path):
    refusal = "HTTP 400: " + TOO_LONG[0].format(context=16_384, prompt=900, cap=16_000, total=16_900)
    outgrown = "HTTP 400: " + TOO_LONG[0].format(context=16_384, prompt=17_000, cap=16_000, total=33_000)
    with Loopback() as server:
        misfiled, deserved = sweep(server.model(), tmp_path).episodes()
        keys = [json.loads(line)["key"] for line in (tmp_path / "replies.jsonl").read_text().splitlines()]
        with Writer(tmp_path) as writer:
            for key in keys:
                message = {"role": "assistant", "content": None}
                writer.add_reply(
                    key, "", {"message": message, "finish": "context_overflow", "detail": refusal}
                )
            for episode, detail in ((misfiled, refusal), (deserved, outgrown)):
                writer.add(episode.model_copy(update={"outcome": "context_overflow", "detail": detail}))
        sweep(server.model(), tmp_path)
    assert [episode.outcome for episode in RunFolder(tmp_path).episodes()] == ["answered", "context_overflow"]
    assert len(server.requests) == 3


@pytest.mark.parametrize(
    ("name", "refusal"),
    [
        (
            "azure/mine",
            "Unsupported parameter: 'max_tokens' is not supported with this model. "
            "Use 'max_completion_tokens' instead.",
        ),
        ("openai/mine", "max_tokens is deprecated here; please send max_completion_tokens"),
    ],
)
def test_the_cap_is_sent_under_the_name_that_the_server_takes(name, refusal, tmp_path, monkeypatch):
    monkeypatch.setenv("AZURE_API_KEY", "made-up")
    with Loopback(lambda asked: Fail(400, refusal) if "max_tokens" in asked.body else "Done.") as server:
        folder = sweep(server.model(name=name), tmp_path, preflight=True)
    assert [asked.body.get("max_completion_tokens") for asked in server.requests] == [None, *[16_000] * 4]
    assert adapted(folder) == ["max_tokens is sent as max_completion_tokens"]


@pytest.mark.parametrize(
    ("name", "failure", "accepted", "note"),
    [
        (
            "cerebras/mine",
            Fail(400, "property 'messages.2.assistant.FIELD' is unsupported"),
            {"reasoning"},
            "sent back as reasoning",
        ),
        (
            "openai/mine",
            Fail(422, "Extra inputs are not permitted: body.messages.2.assistant.FIELD"),
            set(),
            "not sent back",
        ),
    ],
)
def test_reasoning_goes_back_in_the_form_that_the_server_accepts(name, failure, accepted, note, tmp_path):
    def script(asked):
        fields = {key for message in asked.messages for key in message if "reasoning" in key}
        if unknown := fields - accepted:
            return Fail(failure.status, failure.message.replace("FIELD", unknown.pop()))
        return "Done." if asked.turn else Say(calls=[("get_time", {})], extra={"reasoning": "Let me see."})

    with Loopback(script) as server:
        folder = sweep(server.model(name=name), tmp_path, preflight=True)
    assert outcomes(tmp_path) == ["answered"] * 2
    assert server.requests[-1].messages[2].get("reasoning") == ("Let me see." if accepted else None)
    assert adapted(folder) == [f"reasoning_content is {note}"]


def test_a_fit_is_no_part_of_a_requests_key():
    request = Request(ModelSettings(name="openai/mine"), [])
    assert Request(request.model, [], changes=request.changes._replace(max_tokens=5)).key == request.key
