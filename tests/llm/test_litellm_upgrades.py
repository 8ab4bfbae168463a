"""A litellm whose private logging class has changed is used plainly, with the same results."""

import pytest

from tests.support.conversing import converse, route
from tests.support.loopback import NAMES, Say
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
    """litellm's own modules keep the class that they have imported, and so go on working."""
    litellm_adapter.litellm()
    converse(["Done."])
    from litellm.litellm_core_utils import litellm_logging

    class Changed:
        """Of another shape altogether."""

    base = litellm_logging.Logging
    changed = type("Logging", (base,), request.param()) if request.param else Changed
    litellm_adapter._recorder_class.cache_clear()
    with monkeypatch.context() as patch:
        patch.setattr(litellm_logging, "Logging", changed)
        litellm_adapter._recorder_class()
    yield
    litellm_adapter._recorder_class.cache_clear()


@pytest.mark.parametrize("wire", NAMES)
def test_an_episode_is_played_with_no_further_request(changed, wire):
    episode, requests = converse([Say(calls=route()), "Done."], wire, pace={"max_retries": 0})
    assert (score(episode).success, len(requests)) == (True, 2)
    assert episode.usage.prompt_tokens > 0


def test_the_servers_own_body_is_still_read(changed):
    calls = [{"id": None, "type": "function", "function": {"name": "lookup", "arguments": [1]}}]
    episode, _ = converse([Say(extra={"tool_calls": calls}), Say("Half", finish="error"), "Done."])
    assert (episode.answer, episode.usage.repairs) == ("Done.", {"malformed_arguments": 1, "call_id": 1})


def test_the_installed_litellm_takes_the_fast_path():
    assert not litellm_adapter.Recording("some-model", plain=False).is_plain
