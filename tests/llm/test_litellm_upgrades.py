"""A litellm whose private logging class has changed is used plainly, with the same results."""

from unittest.mock import create_autospec

import pytest

from tests.support.conversing import converse, route
from tests.support.loopback import Say
from toolmaze.llm import litellm_adapter
from toolmaze.scoring import score


def takes_other_arguments():
    def __init__(self, *, renamed):
        pass

    return {"__init__": __init__}


def lacks_what_a_call_needs():
    def update_environment_variables(self, *_, **__):
        raise AttributeError("'Recorder' object has no attribute 'added_later'")

    return {"update_environment_variables": update_environment_variables}


@pytest.fixture(params=[None, takes_other_arguments, lacks_what_a_call_needs])
def changed(request, monkeypatch):
    litellm_adapter.litellm()

    class Changed:
        """Of another shape altogether."""

    base = litellm_adapter._logger_class()
    changed = type("Logging", (base,), request.param()) if request.param else Changed
    monkeypatch.setattr(litellm_adapter, "_logger_class", lambda: changed)


@pytest.mark.parametrize("wire", ["openai", "anthropic", "responses"])
def test_an_episode_is_played_with_no_further_request(changed, wire):
    episode, requests = converse([Say(calls=route()), "Done."], wire, pace={"max_retries": 0})
    assert (score(episode).success, len(requests)) == (True, 2)
    assert episode.usage.prompt_tokens > 0


def test_the_servers_own_body_is_still_read(changed):
    calls = [{"id": None, "type": "function", "function": {"name": "lookup", "arguments": [1]}}]
    episode, _ = converse([Say(extra={"tool_calls": calls}), Say("Half", finish="error"), "Done."])
    assert (episode.answer, episode.usage.repairs) == ("Done.", {"malformed_arguments": 1, "call_id": 1})


def test_the_installed_litellm_takes_the_fast_path(monkeypatch):
    real = litellm_adapter.Recording.parameters
    noting = create_autospec(real, side_effect=real)
    monkeypatch.setattr(litellm_adapter.Recording, "parameters", noting)
    converse([Say(calls=route()), "Done."])
    assert [call.args[-1] for call in noting.call_args_list] == [False, False]
