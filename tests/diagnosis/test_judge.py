import json

import pytest

from tests.support.chats import SAMPLE, chat, saved
from tests.support.loopback import Fail, Loopback, Say
from toolmaze.cli import main
from toolmaze.diagnosis import examine
from toolmaze.errors import Unfinished, UserError

RUDE = {"label": "Wrong information", "step": 1, "terminal": True, "evidence": "It guesses."}


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLMAZE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("ANTHROPIC_API_KEY", "not-a-key")


def verdict(*findings):
    return f"Here you are:\n```json\n{json.dumps({'findings': findings})}\n```"


def test_the_judge_adds_marked_findings_and_is_paid_once(capsys):
    with Loopback([verdict(RUDE)]) as server:
        command = ["diagnose", str(SAMPLE), "--judge", "openai/loopback", "--api-base", server.api_base]
        assert main([*command, "--json"]) == 0
        report = json.loads(capsys.readouterr().out)
        assert main(command) == 0
        assert len(server.requests) == 3
    assert "wrong_information (model-labelled)" in capsys.readouterr().out
    assert [[(f["source"], f["terminal"]) for f in e["findings"]] for e in report["episodes"]] == [
        [("rule", True)],  # the step has a rule's finding already
        [("model", False)],  # the reference says that the end state is right
        [("rule", True), ("model", True)],
    ]


def test_the_judges_server_gets_only_the_key_that_is_named_for_it(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-openai-0123456789")
    monkeypatch.setenv("MINE", "for-my-server-0123456789")
    with Loopback([verdict()]) as server:
        judge = ["--judge", "openai/loopback", "--api-base", server.api_base, "--api-key-env", "MINE"]
        assert main(["diagnose", str(SAMPLE), *judge]) == 0
    sent = str([asked.headers for asked in server.requests])
    assert "for-my-server" in sent and "for-openai" not in sent


def test_the_judge_sees_whole_results_and_no_reward_or_reference(tmp_path):
    long = "x" * 50_000 + "END"
    record = {
        "messages": chat("Go", ("get_log", {}, long), "Hm"),
        "reward": 0.125,
        "reference": {"outputs": ["SECRET"]},
    }
    with Loopback([verdict()]) as server:
        examine(saved(tmp_path, [record, record]), judge=server.model())
    (asked,) = server.requests  # equal episodes share a reply
    sent = json.dumps(asked.body)
    assert long in sent and "0.125" not in sent and "SECRET" not in sent


@pytest.mark.parametrize(
    "reply", ["All fine!", verdict(RUDE | {"step": 99}), verdict(RUDE | {"label": "laziness"}), verdict(None)]
)
def test_an_unusable_reply_is_named_and_adds_nothing(reply):
    with Loopback([reply]) as server:
        found = examine(SAMPLE, judge=server.model())
    assert len(found.unjudged) == 3
    assert set(found.findings()["source"]) == {"rule"}


def test_a_failed_request_is_the_only_one_sent_again():
    with Loopback([Fail(400), verdict()]) as server:
        with pytest.raises(Unfinished, match="resume"):
            examine(SAMPLE, judge=server.model())
        assert examine(SAMPLE, judge=server.model()).unjudged == []
        assert len(server.requests) == 4


def test_the_cost_cap_stops_the_judge_and_loses_no_reply(tmp_path):
    path = saved(tmp_path, [chat(f"Task {number}", "Done") for number in range(20)])
    with Loopback([Say(verdict(), usage=(100_000, 0))]) as server:
        with pytest.raises(Unfinished, match="cost cap"):
            examine(path, judge=server.model("anthropic"), max_cost=0.01)
        assert len(server.requests) <= 8
        examine(path, judge=server.model("anthropic"))
        assert len(server.requests) == 20
        with pytest.raises(UserError, match="no known price"):
            examine(path, judge=server.model(), max_cost=1)
