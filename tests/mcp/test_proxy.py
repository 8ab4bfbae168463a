import json
import signal

import pytest

from tests.mcp.clients import Wire, connected
from tests.support.sweeps import wait_until
from toolmaze import score
from toolmaze.cli import main
from toolmaze.store import RunFolder

SUITE = """
import contextlib, pathlib, time
import toolmaze

class Desk:
    def __init__(self):
        self.sent = []

    def next_task(self) -> dict:
        "The next letter to write."
        return {"to": "Ada"}

    def send(self, to: list[str], note: str = "") -> dict:
        "Sends a letter."
        print("sending")
        if note == "slowly":
            pathlib.Path(__file__).with_name("began").touch()
            time.sleep(1)
        self.sent.append([to, note])
        return {"sent": len(self.sent)}

    def close(self):
        pathlib.Path(__file__).with_name("closed").touch()

suite = toolmaze.LiveSuite(
    "desk", lambda: contextlib.closing(Desk()), reads=["next_task"], actions=["send"],
    faults=["lost_ack"],
    tasks=[toolmaze.LiveTask("one", "Write to Ada.", lambda desk, _: desk.sent == [[["Ada"], "[]"]])],
)
"""
LETTER = {"to": '["Ada"]', "note": "[]"}  # JSON text is decoded only where a list is wanted


@pytest.fixture
def suite(tmp_path):
    (tmp_path / "desk.py").write_text(SUITE)
    return f"{tmp_path / 'desk.py'}:suite"


def test_an_agent_that_knows_only_its_tools_plays_one_episode_a_connection(suite, tmp_path, capsys):
    def next_request():
        capsys.readouterr()
        assert main(["serve-mcp", "--suite", suite, "--out", str(tmp_path / "run"), "--print-request"]) == 0
        return capsys.readouterr().out

    async def only_lists(client, _):
        tools = (await client.list_tools()).tools
        assert {tool.name: tool.annotations.read_only_hint for tool in tools} == {
            "next_task": True,
            "send": False,
        }

    async def retries(_, call):
        assert await call("next_task") == {"to": "Ada"}  # the suite's own, although the server has one
        while "error" in await call("send", **LETTER):
            pass

    async def is_told_so(_, call):
        assert (await call("send", **LETTER))["error"]["message"] == "No task is open."

    assert connected(tmp_path / "run", only_lists, {"suite": suite}) == []
    for _ in range(2):
        assert next_request() == "Write to Ada.\n"
        connected(tmp_path / "run", retries, {"suite": suite})
    assert next_request() == ""
    episodes = connected(tmp_path / "run", is_told_so, {"suite": suite})
    verdicts = [(one.scenario.variant, one.outcome, score(one).success) for one in episodes]
    assert verdicts == [("", "answered", True), ("lost_ack", "answered", False)]


def test_calls_past_the_step_limit_open_no_further_episode(suite, tmp_path):
    async def loops(_, call):
        codes = [(await call("send", **LETTER)).get("error", {}).get("code") for _ in range(3)]
        assert codes == [None, "episode_over", "no_open_task"]

    [episode] = connected(tmp_path / "run", loops, {"suite": suite}, all_modes=True, max_steps=1)
    assert episode.outcome == "step_limit"


@pytest.mark.parametrize("ending", ["sigterm", "leaving during a call"])
def test_an_episode_that_is_cut_off_is_torn_down_unscored_and_offered_again(suite, tmp_path, ending):
    with Wire("--suite", suite, "--out", tmp_path / "run") as server:
        assert [tool["name"] for tool in server.ask("tools/list")["tools"]] == ["next_task", "send"]
        assert server.call("send", json.dumps(LETTER)) == {"sent": 1}
        (tmp_path / "closed").unlink(missing_ok=True)
        if ending == "sigterm":
            server.process.send_signal(signal.SIGTERM)
        else:
            server.send("tools/call", name="send", arguments=LETTER | {"note": "slowly"})
            wait_until((tmp_path / "began").exists)
            server.process.stdin.close()
        assert server.process.wait(60) == 0
        assert "sending" not in server.process.stdout.read()
        assert "Traceback" not in server.process.stderr.read()
    [episode] = RunFolder(tmp_path / "run").episodes()
    assert (episode.outcome, len(episode.effects)) == ("provider_error", 1 if ending == "sigterm" else 2)
    assert (tmp_path / "closed").exists()

    async def writes(_, call):
        await call("send", **LETTER)

    [again] = connected(tmp_path / "run", writes, {"suite": suite})
    assert (again.trial.id, score(again).success) == (episode.trial.id, True)
