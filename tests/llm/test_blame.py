"""Whose failure it is: the model's, the provider's, or the setup's."""

import json

import pytest

from tests.llm.sweeping import outcomes, sweep, tasks
from tests.support.conversing import converse, route
from tests.support.loopback import NAMES, Fail, Loopback, Raw, Say, call
from toolmaze.errors import Unfinished, UserError
from toolmaze.llm import StopRun
from toolmaze.scoring import score


def ended(finish, native, **fields):
    choice = {"message": {"role": "assistant", "content": ""}, "finish_reason": finish}
    return Say(body={"choices": [choice | {"index": 0, "native_finish_reason": native, **fields}]})


@pytest.mark.parametrize(
    ("wire", "reply", "outcome"),
    [
        ("openrouter", ended("error", "MALFORMED_FUNCTION_CALL"), "unparsed_call"),
        ("openai", ended("error", "UNEXPECTED_TOOL_CALL"), "unparsed_call"),
        (
            "openrouter",
            ended("error", None, error={"code": 502, "message": "Groq: tool_use_failed"}),
            "unparsed_call",
        ),
        (
            "openrouter",
            Raw({"error": {"code": 502, "message": "Failed to parse tool call arguments as JSON"}}),
            "unparsed_call",
        ),
        ("bedrock", Fail(424, "Model produced invalid sequence as part of ToolUse."), "unparsed_call"),
        ("bedrock", Say("I will look.", finish="malformed_tool_use"), "unparsed_call"),
        ("bedrock", Say(finish="malformed_model_output"), "unparsed_call"),
        ("openai", Fail(500, 'unexpected tokens remaining in message header: Some("to=")'), "unparsed_call"),
        ("openai", Fail(500, "Unexpected token 200002 while expecting start token 200006"), "unparsed_call"),
        ("openai", Fail(400, "Parsing failed.", "output_parse_failed"), "unparsed_call"),
        (
            "openai",
            Fail(400, "failed_generation: pay('insufficient funds')", "tool_use_failed"),
            "unparsed_call",
        ),
        ("responses", Say(thinking=("I should look it up.", "c2ln")), "empty_reply"),
        ("responses", Say(), "empty_reply"),
    ],
)
def test_a_bad_call_that_comes_as_an_error_is_scored_once_for_all_twins(wire, reply, outcome, tmp_path):
    with Loopback([reply, "Done."]) as server:
        sweep(server.model(wire), tmp_path, tasks(1, "P0,P1"))
    assert (outcomes(tmp_path), len(server.requests)) == ([outcome] * 2, 1)


def refusing_on_responses():
    content = [{"type": "refusal", "refusal": "I cannot."}]
    return Say(body={"output": [{"type": "message", "id": "m", "role": "assistant", "content": content}]})


@pytest.mark.parametrize(
    ("wire", "finish"),
    [
        ("anthropic", "refusal"),
        ("openai", "content_filter"),
        ("openrouter", "refusal"),
        ("gemini", "PROHIBITED_CONTENT"),
        ("bedrock", "guardrail_intervened"),
        ("responses", "content_filter"),
    ],
)
def test_a_refusal_is_an_outcome_and_its_calls_do_not_run(wire, finish):
    episode, requests = converse([Say("No.", calls=route(), finish=finish), "Done."], wire)
    assert (episode.outcome, episode.events, len(requests)) == ("refusal", (), 1)
    assert score(episode).success is False


@pytest.mark.parametrize(
    ("wire", "reply"),
    [("openai", Say(extra={"refusal": "I cannot."})), ("responses", refusing_on_responses())],
)
def test_a_refusal_in_a_field_of_its_own_is_no_answer_even_after_the_work(wire, reply):
    episode, _ = converse([Say(calls=route()), reply], wire)
    assert (episode.outcome, episode.answer, episode.messages[-1]["content"]) == (
        "refusal",
        None,
        "I cannot.",
    )
    assert score(episode).success is False


QUOTED = 'I sent <tool_call>{"name": "lookup", "arguments": {}}</tool_call> before.'


@pytest.mark.parametrize(
    ("text", "outcome", "answer"),
    [
        (f"{QUOTED}</think>\n\nDone.", "answered", "Done."),
        (f"\n<think>{QUOTED}</think>Done.", "answered", "Done."),
        (f"[THINK]{QUOTED}[/THINK]Done.", "answered", "Done."),
        (f"{QUOTED}</think>", "empty_reply", None),
        ("<think>It is done, I guess", "empty_reply", None),
        (f"Hm.</think>{QUOTED}", "unparsed_call", None),
        ("Done. <thought>Easy.</thought>", "answered", "Done. <thought>Easy.</thought>"),
        ("The file ends in `</think>`.", "answered", "The file ends in `</think>`."),
    ],
)
def test_reasoning_that_is_left_in_the_text_is_never_graded(text, outcome, answer):
    episode, _ = converse([text])
    assert (episode.outcome, episode.answer) == (outcome, answer)
    assert answer is None or episode.messages[-1]["content"] == answer


@pytest.mark.parametrize("reasoning", ["", 'Perhaps {"call": 1}.</think>\n'])
def test_reasoning_may_come_before_a_call_in_json(reasoning):
    step = json.dumps({"call": {"name": "lookup", "arguments": {"tag": "" if reasoning else "</think>"}}})
    assert converse([reasoning + step, "Prose"], tool_format="json")[0].events[0].tool == "lookup"


@pytest.mark.parametrize(
    ("name", "usage"),
    [
        (
            "xai/grok-3-mini",
            {"completion_tokens": 30, "completion_tokens_details": {"reasoning_tokens": 3000}},
        ),
        ("openai/grok", {"completion_tokens": 30}),
        ("openai/grok", {"completion_tokens": 3030}),
    ],
)
def test_a_reply_is_whole_where_the_cap_does_not_cover_reasoning(name, usage):
    reply = Say("Done.", body={"usage": {"prompt_tokens": 900, "total_tokens": 3930, **usage}})
    episode, _ = converse([reply], name=name, max_tokens=2000)
    assert (episode.outcome, episode.usage.completion_tokens) == ("answered", 3030)


@pytest.mark.parametrize("prose", ["It is noon in Oslo.", '{"time": "noon"}'])
@pytest.mark.parametrize("wire", ["openai", "openrouter"])
def test_a_server_that_ignores_the_schema_fails_the_preflight(wire, prose, tmp_path):
    with Loopback([prose]) as server, pytest.raises(UserError, match="does not enforce response_format"):
        sweep(server.model(wire, tool_format="json"), tmp_path, preflight=True)
    assert len(server.requests) == 1


def test_the_preflight_is_as_large_as_a_real_task(tmp_path):
    with Loopback() as server:
        sweep(server.model(), tmp_path, preflight=True)
    trial, *_, real = sorted(server.requests, key=lambda asked: not asked.is_preflight)
    assert trial.is_preflight and real.request not in json.dumps(trial.body)
    assert len(json.dumps(trial.body)) >= len(json.dumps(real.body))


def gemini_quota(*ids):
    details = [{"violations": [{"quotaId": one} for one in ids]}, {"retryDelay": "0s"}]
    message = "You exceeded your current quota, please check your plan and billing details."
    return Raw(
        {"error": {"code": 429, "message": message, "status": "RESOURCE_EXHAUSTED", "details": details}}, 429
    )


SPEND_LIMIT = {
    "type": "rate_limit_error",
    "message": "No.",
    "details": {"error_code": "enforced_spend_limit_reached"},
}


@pytest.mark.parametrize(
    ("wire", "failure"),
    [
        ("anthropic", Raw({"type": "error", "error": SPEND_LIMIT}, 429)),
        (
            "gemini",
            gemini_quota("GenerateRequestsPerMinutePerProject", "GenerateRequestsPerDayPerProject-FreeTier"),
        ),
        ("openrouter", Fail(429, "Rate limit exceeded: free-models-per-day. Add 10 credits")),
        ("bedrock", Fail(429, "Too many tokens per day, please wait before trying again.")),
        ("openai", Fail(429, "Rate limit reached for model on tokens per day (TPD): Limit 100000")),
    ],
)
def test_a_spent_quota_that_comes_as_429_stops_the_run_resumably(wire, failure, tmp_path):
    with Loopback([failure, "Done."]) as server:
        with pytest.raises(Unfinished, match=r"no quota left.*to resume"):
            sweep(server.model(wire), tmp_path, concurrency=1)
        assert (len(server.requests), outcomes(tmp_path)) == (1, [])
        sweep(server.model(wire), tmp_path)
    assert outcomes(tmp_path) == ["answered"] * 2


@pytest.mark.parametrize(
    ("wire", "failure"),
    [
        ("gemini", gemini_quota("GenerateRequestsPerMinutePerProjectPerModel")),
        ("openai", Fail(429, "Limit of 3 requests per min reached. Upgrade for 10,000 requests per day.")),
        ("openrouter", Raw({"error": {"code": 429, "message": "Temporarily rate-limited upstream"}})),
    ],
)
def test_a_minutes_limit_is_no_spent_quota(wire, failure):
    assert converse([failure, "Done."], wire, pace={"max_retries": 0})[0].outcome == "answered"


@pytest.mark.parametrize(
    ("wire", "failure"),
    [
        (
            "openrouter",
            Fail(403, 'model requires moderation on OpenAI. Your input was flagged for "violence"'),
        ),
        (
            "openrouter",
            Raw({"error": {"code": 403, "message": "No", "metadata": {"flagged_input": "I"}}}, 403),
        ),
        ("openai", Fail(403, "Content violates usage guidelines.")),
        ("openai", Fail(400, "The prompt triggered the content management policy.", "content_filter")),
        (
            "gemini",
            Raw({"promptFeedback": {"blockReason": "SAFETY"}, "usageMetadata": {"promptTokenCount": 9}}),
        ),
    ],
)
def test_one_flagged_prompt_leaves_that_episode_alone_unscored(wire, failure, tmp_path):
    def script(asked):
        is_flagged = asked.request == tasks()[0].request or (asked.is_preflight and len(asked.tools) > 1)
        return failure if is_flagged else "Done."

    with Loopback(script) as server, pytest.raises(Unfinished, match="1 of 2 episodes are unscored"):
        sweep(server.model(wire), tmp_path, concurrency=1, preflight=True)
    assert outcomes(tmp_path) == ["answered", "provider_error"]
    assert sum(not asked.is_preflight for asked in server.requests) == 2


@pytest.mark.parametrize(
    ("failure", "mend"),
    [
        (Fail(400, "Unsupported value: 'temperature' does not support 0.4"), "--temperature none"),
        (Fail(400, '"auto" tool choice requires --enable-auto-tool-choice'), "--tool-format json"),
        (Fail(429, "Request too large for gpt-4o on tokens per min (TPM): Limit 9000"), "--max-tokens"),
    ],
)
def test_a_setting_that_the_server_refuses_stops_the_run_unless_it_was_taken_before(failure, mend):
    with pytest.raises(StopRun, match=mend):
        converse([failure])
    assert converse([call("lookup"), failure])[0].outcome == "provider_error"


@pytest.mark.parametrize(
    "settings",
    [
        {"name": NAMES["responses"]},
        {"name": "openai/gpt-5.4", "options": {"reasoning_effort": "low"}},
        {"name": "openai/responses/my-model"},
    ],
)
def test_the_responses_route_gets_its_phase_back_and_lax_tools(settings):
    episode, (_, second) = converse([Say("Looking.", calls=route()[:1]), "Done."], **settings)
    assert (second.wire, episode.answer) == ("responses", "Done.")
    assert [item.get("phase") for item in second.body["input"] if item.get("role") == "assistant"] == [
        "commentary"
    ]
    assert {tool["strict"] for tool in second.body["tools"]} == {False}


@pytest.mark.parametrize(
    ("wire", "name", "mark", "marks"),
    [
        ("openrouter", "openrouter/anthropic/claude-sonnet-4.5", "cache_control", 2),
        ("openrouter", "openrouter/anthropic/claude-of-next-year", "cache_control", 2),
        ("bedrock", NAMES["bedrock"], "cachePoint", 2),
        ("openrouter", NAMES["openrouter"], "cache_control", 0),
    ],
)
def test_claude_is_asked_to_cache_through_any_host(wire, name, mark, marks):
    episode, requests = converse([call("lookup"), "Done."], wire, name=name)
    assert [json.dumps(asked.body).count(mark) for asked in requests] == [marks, marks]
    assert mark not in episode.model_dump_json()
