import json
from itertools import pairwise

import jsonschema
import pytest

from tests.support.conversing import converse, route, scenario
from tests.support.loopback import Say, call
from toolmaze.records import ToolSpec
from toolmaze.scoring import score


def step(name, arguments):
    return {"call": {"name": name, "arguments": arguments}}


def written(name, arguments):
    return json.dumps(step(name, arguments))


def solving():
    return [*(written(*one) for one in route()), written("final_answer", {"text": "Done."})]


@pytest.mark.parametrize("wire", ["openai", "anthropic", "gemini"])
def test_any_model_can_solve_a_task_in_json(wire):
    episode, requests = converse(solving(), wire, tool_format="json")
    native, _ = converse([*(call(tool, **arguments) for tool, arguments in route()), "Done."], wire)
    assert score(episode).success
    assert (episode.events, episode.answer, episode.usage.repairs) == (native.events, "Done.", {})
    assert [message["role"] for message in episode.messages] == [
        message["role"] for message in native.messages
    ]
    assert requests[0].tools == []
    assert "anyOf" in json.dumps(requests[0].body)


def test_the_history_only_grows_and_holds_what_the_model_wrote():
    _, requests = converse(solving(), tool_format="json")
    for earlier, later in pairwise(requests):
        assert later.messages[:-2] == earlier.messages
    last = requests[-1].messages
    assert [message["content"] for message in last[len(requests[0].messages) :: 2]] == solving()[:-1]
    assert {message["role"] for message in last[1::2]} == {"user"}
    assert all(tool.full_description in requests[0].request for tool in scenario().tools)


def test_the_schema_allows_one_known_call_or_an_answer_and_nothing_else():
    _, requests = converse(solving(), tool_format="json")
    allows = jsonschema.Draft202012Validator(
        requests[0].body["response_format"]["json_schema"]["schema"]
    ).is_valid
    tool, arguments = route()[0]
    assert all(allows(json.loads(text)) for text in solving())
    assert allows(step("give_up", {"reason": "It is down."}))
    assert not allows(step("made_up", {}))
    assert not allows(step(tool, {}))
    assert not allows(step(tool, arguments | {"more": 1}))
    assert not allows(step("give_up", arguments))
    assert not allows({"call": [step(tool, arguments)["call"]] * 2})


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        (written("give_up", {"reason": "Down."}), "gave_up"),
        (f"```json\n{written('final_answer', {'text': 'Done.'})}\n```", "answered"),
        (written("final_answer", {"text": ""}), "empty_reply"),
        ("", "empty_reply"),
        ("All done.", "unparsed_call"),
        ("[1]", "unparsed_call"),
        (written("final_answer", {}), "unparsed_call"),
        (Say('{"call": {"na', finish="length"), "truncated"),
    ],
)
def test_outcomes(reply, outcome):
    assert converse([reply], tool_format="json")[0].outcome == outcome


def test_a_users_tool_named_final_answer_is_still_a_tool_and_its_parameters_are_described():
    parameters = {"size": {"type": "integer", "description": "In cm."}, "unit": {"enum": ["a", "b"]}}
    schema = {"type": "object", "properties": parameters, "required": ["size"]}
    tools = (*scenario().tools, ToolSpec(name="final_answer", description="Files it.", parameters=schema))
    script = [written("final_answer", {}), written("final_answer_", {"text": "Done."})]
    trial = {"scenario": scenario().model_copy(update={"tools": tools})}
    episode, requests = converse(script, trial=trial, tool_format="json")
    assert ([event.tool for event in episode.events], episode.answer) == (["final_answer"], "Done.")
    assert "Arguments: size (integer, In cm), unit (optional, a | b)." in requests[0].request
    assert requests[0].body["response_format"]["json_schema"]["strict"] is False
