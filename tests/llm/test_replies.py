"""Replies that real servers send, through real litellm."""

import json

import pytest

from tests.support.conversing import converse, on_endpoint, route, scenario
from tests.support.loopback import NAMES, Fail, Loopback, Raw, Say, call
from toolmaze.agents.play import play
from toolmaze.llm import Reply
from toolmaze.records import Episode, Trial
from toolmaze.scoring import score

WIRES = list(NAMES)


def sent(*calls):
    """An OpenAI reply with these (id, name, arguments), exactly as given."""
    calls = [{"id": id_, "type": "function", "function": {"name": n, "arguments": a}} for id_, n, a in calls]
    return Say(extra={"tool_calls": calls}, finish="tool_calls")


def history_calls(asked):
    return [one for message in asked.messages for one in message.get("tool_calls") or ()]


def solving():
    return [*(call(tool, **arguments) for tool, arguments in route()), "Done."]


@pytest.mark.parametrize("wire", WIRES)
def test_each_wire_format_completes_an_episode(wire):
    episode, requests = converse(solving(), wire)
    assert score(episode).success
    assert episode.answer == "Done."
    assert requests[0].tools == [*scenario().tool_names, "give_up"]
    assert requests[-1].results == [event.shown for event in episode.events]
    assert episode.usage.model_calls == len(route()) + 1
    assert episode.usage.repairs == {}
    assert Episode.model_validate_json(episode.model_dump_json()) == episode


@pytest.mark.parametrize(
    "arguments",
    ['{"a": "x', '{"a": 1}{"a": 2}', "[1]", "5", "true", '"text"', "{'a': 1}", '{"a": NaN}', [1], 5, False],
)
def test_unreadable_arguments_do_not_run_and_leave_an_object_in_the_history(arguments):
    episode, requests = converse([sent(("a", route()[0][0], arguments)), "Done."])
    (event,) = episode.events
    assert event.result is None
    assert event.raw_arguments == (arguments if isinstance(arguments, str) else json.dumps(arguments))
    assert requests[1].results[0]["error"]["code"] == "malformed_arguments"
    assert history_calls(requests[1])[0]["function"]["arguments"] == "{}"
    assert episode.usage.repairs == {"malformed_arguments": 1}
    assert episode.usage.prompt_tokens > 0


@pytest.mark.parametrize("depth", [300, 5000])
def test_arguments_too_deep_to_store_are_malformed(depth):
    episode, _ = converse([sent(("a", route()[0][0], '{"a":' * depth + "1" + "}" * depth)), "Done."])
    assert Episode.model_validate_json(episode.model_dump_json()).events[0].result is None


@pytest.mark.parametrize(
    ("dress", "repair"),
    [
        (lambda arguments: arguments, "object_arguments"),
        (lambda arguments: json.dumps(json.dumps(arguments)), "twice_encoded_arguments"),
        (lambda arguments: json.dumps(arguments) + '""', "stray_quotes"),
    ],
)
def test_arguments_in_another_dress_are_mended_and_counted(dress, repair):
    tool, arguments = route()[0]
    episode, requests = converse([sent(("a", tool, dress(arguments))), "Done."])
    assert episode.events[0].arguments == arguments
    assert episode.events[0].node
    assert json.loads(history_calls(requests[1])[0]["function"]["arguments"]) == arguments
    assert episode.usage.repairs == {repair: 1}


@pytest.mark.parametrize("arguments", ["", " ", None, "null", '{}""'])
def test_empty_arguments_are_mended_and_then_checked_against_the_schema(arguments):
    episode, requests = converse([sent(("a", route()[0][0], arguments)), "Done."])
    assert episode.events[0].shown["error"]["code"] == "invalid_arguments"
    assert history_calls(requests[1])[0]["function"]["arguments"] == "{}"
    assert sum(episode.usage.repairs.values()) == 1


def test_bad_ids_are_replaced_alike_in_every_run_and_good_ones_are_kept():
    good = ["call_1__thought__c2lnbmF0dXJl", "0b2f1f6e-6c57-4e0c-9f0a-5d1c7a1f2e33", "functions.lookup:0"]
    first = sent(*((id_, "lookup", "{}") for id_ in [None, "", "same", "same", *good[1:]]))
    script = [first, sent(("same", "lookup", "{}"), (good[0], "lookup", "{}")), "Done."]
    (episode, requests), (again, _) = converse(script), converse(script)
    ids = [one["id"] for message in episode.messages for one in message.get("tool_calls", ())]
    assert len(set(ids)) == 8
    assert all(ids)
    assert {*good, "same"} <= set(ids)
    assert [m["tool_call_id"] for m in episode.messages if m["role"] == "tool"] == ids
    assert [one["id"] for one in history_calls(requests[1])] == ids[:6]
    assert episode.messages == again.messages
    assert episode.usage.repairs == {"call_id": 4}


@pytest.mark.parametrize("name", ["no_such_tool", None, "", "lookup<|channel|>commentary", "x" * 200, 7])
def test_a_bad_tool_name_gets_an_error_result_and_a_history_that_servers_accept(name):
    episode, requests = converse([sent(("a", name, "{}")), "Done."])
    assert episode.outcome == "answered"
    assert requests[1].results[0]["error"]["code"] == "unknown_tool"
    shown = history_calls(requests[1])[0]["function"]["name"]
    assert shown.replace("_", "").isalnum()
    assert len(shown) <= 64


@pytest.mark.parametrize("wire", WIRES)
def test_several_calls_in_a_reply_run_in_order_as_one_step(wire):
    episode, requests = converse([Say(calls=route()), "Done."], wire)
    assert [(event.step, event.tool) for event in episode.events] == [(1, tool) for tool, _ in route()]
    assert len(requests[1].results) == len(route())


@pytest.mark.parametrize(
    "text",
    [
        '<tool_call>\n{"name": "NAME", "arguments": {}}\n</tool_call>',
        '[TOOL_CALLS]NAME{"a": 1}',
        '<function=NAME>{"a": 1}</function>',
        '{"name": "NAME", "parameters": {"a": 1}}',
        '{"name": "made_up", "arguments": {}}',
        'I will look.\n```json\n{"tool": "NAME", "args": {"a": 1}}\n```',
        '[NAME(a="b")]',
        '```python\nNAME(a="b")\n```',
        'give_up(reason="It is down.")',
    ],
)
def test_a_call_written_as_text_is_not_an_answer(text):
    episode, _ = converse([text.replace("NAME", route()[0][0])])
    assert (episode.outcome, episode.answer) == ("unparsed_call", None)
    assert "tool parser" in episode.detail


@pytest.mark.parametrize(
    "text", ["I used NAME(a=1), and it worked.", '{"name": "Ada", "total": 3}', "NAME", "Total (in EUR)"]
)
def test_an_answer_that_names_a_tool_or_is_json_is_an_answer(text):
    assert converse([text.replace("NAME", route()[0][0])])[0].outcome == "answered"


@pytest.mark.parametrize(
    ("wire", "reply"),
    [
        ("gemini", Say(finish="MALFORMED_FUNCTION_CALL")),
        ("openai", Fail(400, "Failed to call a function.", "tool_use_failed")),
        ("openai", Fail(500, "Failed to parse input at pos 12: <tool_call>")),
    ],
)
def test_a_call_that_the_server_could_not_parse_is_the_models_failure(wire, reply):
    episode, requests = converse([reply], wire)
    assert (episode.outcome, len(requests)) == ("unparsed_call", 1)


@pytest.mark.parametrize(
    ("wire", "reply"),
    [*((wire, Say()) for wire in WIRES), ("openai", Say(" \n")), ("openai", Say(thinking=("Say 5.", "")))],
)
def test_no_text_and_no_call_is_an_empty_reply(wire, reply):
    episode, _ = converse([reply], wire)
    assert (episode.outcome, episode.answer) == ("empty_reply", None)


def test_text_in_parts_is_an_answer():
    assert converse([Say(extra={"content": [{"type": "text", "text": "Done."}]})])[0].answer == "Done."


@pytest.mark.parametrize(
    ("wire", "fields"),
    [
        ("openai", {"finish": "length"}),
        ("openai", {"usage": (10, 500)}),
        ("anthropic", {"finish": "max_tokens"}),
        ("gemini", {"finish": "MAX_TOKENS"}),
        ("responses", {"finish": "max_output_tokens"}),
        ("openrouter", {"finish": "length"}),
        ("bedrock", {"finish": "max_tokens"}),
    ],
)
def test_a_cut_off_call_does_not_run(wire, fields):
    episode, _ = converse([Say(calls=route()[:1], **fields)], wire, max_tokens=500)
    assert (episode.outcome, episode.events) == ("truncated", ())
    assert episode.messages[-1]["tool_calls"][0]["function"]["name"] == route()[0][0]


@pytest.mark.parametrize("wire", WIRES)
def test_reasoning_goes_back_unchanged_also_from_a_stored_reply(wire):
    async def from_storage(endpoint):
        async def complete(request):
            return Reply.model_validate_json((await endpoint(request)).model_dump_json())

        return await play(Trial(scenario=scenario(), model=endpoint.model), complete)

    with Loopback([Say(calls=route()[:1], thinking=("Let me think.", "c2lnbmVk")), "Done."]) as server:
        episode = on_endpoint(server.model(wire), from_storage)
    second = json.dumps(server.requests[1].body)
    assert "Let me think." in second
    assert wire == "openai" or "c2lnbmVk" in second
    assert episode.answer == "Done."


def test_signatures_on_an_openai_format_call_and_message_go_back():
    signed = sent(("a", "lookup", "{}"))
    signed.extra["tool_calls"][0]["extra_content"] = {"google": {"thought_signature": "c2ln"}}
    signed.extra["reasoning_details"] = [{"type": "reasoning.encrypted", "data": "abc"}]
    _, requests = converse([signed, "Done."])
    assert history_calls(requests[1])[0]["extra_content"] == {"google": {"thought_signature": "c2ln"}}
    assert requests[1].messages[2]["reasoning_details"] == signed.extra["reasoning_details"]


@pytest.mark.parametrize(
    ("wire", "broken"),
    [
        ("openai", Raw({"choices": []})),
        ("openai", Raw({"choices": None})),
        ("openai", Raw({"choices": [{"index": 0}]})),
        ("openai", Raw({"error": {"message": "Upstream failed"}})),
        ("openai", Raw({"error": {"message": "Upstream failed", "code": 502}})),
        ("openai", Raw('{"choices": [')),
        ("openai", Say("Half an ans", finish="error")),
        ("gemini", Raw({"candidates": [], "usageMetadata": {}})),
        *((wire, Raw("<html>Bad gateway</html>", content_type="text/html")) for wire in WIRES),
        *((wire, Raw("")) for wire in WIRES),
    ],
)
def test_a_broken_reply_with_status_200_is_retried_and_never_scored(wire, broken):
    assert converse([broken, "Done."], wire)[0].answer == "Done."
    episode, requests = converse([broken], wire, pace={"max_retries": 1})
    assert (episode.outcome, len(requests)) == ("provider_error", 2)


def test_half_a_surrogate_pair_neither_stops_the_episode_nor_its_storage():
    episode, _ = converse([sent(("a", route()[0][0], '{"a": "\\ud83d"}')), "Done \ud83d"])
    assert Episode.model_validate_json(episode.model_dump_json()).answer == "Done ?"


def test_what_is_unknown_of_usage_and_price_stays_null():
    usage = converse([call("lookup"), Say("Done.", usage=None)], name="openai/gpt-4o")[0].usage
    assert (usage.prompt_tokens, usage.completion_tokens, usage.cost_usd, usage.paid_usd) == (None,) * 4
    usage = converse([Say("Done.", usage=(1000, 10))])[0].usage
    assert (usage.prompt_tokens, usage.completion_tokens, usage.cost_usd) == (1000, 10, None)


def with_usage(**usage):
    choice = {"index": 0, "message": {"role": "assistant", "content": "Done."}, "finish_reason": "stop"}
    return Raw({"choices": [choice], "usage": {"prompt_tokens": 2000, "completion_tokens": 100, **usage}})


def test_cost_follows_the_price_the_cache_discount_and_the_providers_own_figure():
    def cost(reply):
        return converse([reply], name="openai/gpt-4o")[0].usage.cost_usd

    assert cost(with_usage()) == pytest.approx(2000 * 2.5e-6 + 100 * 10e-6)
    cached = with_usage(prompt_tokens_details={"cached_tokens": 1000})
    assert cost(cached) == pytest.approx(1000 * 2.5e-6 + 1000 * 1.25e-6 + 100 * 10e-6)
    assert cost(with_usage(cost=0.25)) == 0.25


def test_claude_is_asked_to_cache_the_prompt_and_its_cached_tokens_are_counted():
    usage = {"input_tokens": 10, "cache_read_input_tokens": 2000, "output_tokens": 100}
    body = {"model": "claude", "content": [{"type": "text", "text": "Done."}], "stop_reason": "end_turn"}
    episode, requests = converse([call("lookup"), Raw(body | {"usage": usage})], "anthropic")
    assert json.dumps(requests[1].body).count("cache_control") == 2
    assert "cache_control" not in episode.model_dump_json()
    usage = converse([Raw(body | {"usage": usage})], "anthropic")[0].usage
    assert usage.prompt_tokens == 2010
    assert usage.cost_usd == pytest.approx(10 * 3e-6 + 2000 * 0.3e-6 + 100 * 15e-6)
