"""A broken agent or setting stops the run, and is never taken for a score."""

import httpx
import openai
import pytest

import toolmaze
from tests.support.loopback import Loopback
from tests.support.suites import suite
from toolmaze import Unfinished, UserError, sweep
from toolmaze.cli import main
from toolmaze.environment import reference_agent
from toolmaze.records import is_error
from toolmaze.store import RunFolder

REQUEST = httpx.Request("POST", "http://127.0.0.1/never-sent")


def scenarios():
    return suite("short", tasks_per_level=2)


def raising(error):
    def agent(toolbox):
        raise error

    return agent


def with_status(kind, status):
    return kind("No.", response=httpx.Response(status, request=REQUEST), body=None)


def wrapped(cause):
    error = RuntimeError("The graph failed.")
    error.__cause__ = ExceptionGroup("steps", [cause])
    return error


@pytest.mark.parametrize(
    ("error", "count"),
    [(NameError("oops"), 1), (KeyError("oops"), 5), (KeyError("oops"), 20)],
)
def test_an_agent_that_always_crashes_stops_the_run_with_its_traceback(error, count, tmp_path, capsys):
    for _ in range(2):
        with pytest.raises(Unfinished, match=r"all ended as agent_error.*oops.*--keep-going"):
            toolmaze.run(scenarios()[:count], agent=raising(error), out=tmp_path)
        assert capsys.readouterr().err.count("Traceback (most recent call last)") == 1
    assert not RunFolder(tmp_path).scored_ids()
    run = toolmaze.run(scenarios()[:count], agent=raising(error), out=tmp_path, keep_going=True)
    assert run.results()["success"].tolist() == [0] * count


def test_crashing_at_a_fault_is_a_result(tmp_path):
    faulted = [scenario for scenario in suite("short", tasks_per_level=3) if scenario.mode == "P1"]

    def agent(toolbox):
        script = reference_agent("naive", next(one for one in faulted if one.request == toolbox.request))
        call = toolbox.call
        toolbox.call = lambda *asked: {}["field"] if is_error(result := call(*asked)) else result
        return script(toolbox)

    assert (
        toolmaze.run(faulted, agent=agent, out=tmp_path).results()["outcome"].tolist() == ["agent_error"] * 12
    )


@pytest.mark.parametrize(
    ("error", "outcome"),
    [
        (openai.APIConnectionError(request=REQUEST), "provider_error"),
        (with_status(openai.RateLimitError, 429), "provider_error"),
        (wrapped(with_status(openai.InternalServerError, 503)), "provider_error"),
        (httpx.ReadTimeout("slow"), "provider_error"),
        (ConnectionRefusedError(111, "Connection refused"), "provider_error"),
        (with_status(openai.BadRequestError, 400), "agent_error"),
        (TimeoutError("the tool timed out"), "agent_error"),
        (with_status(openai.AuthenticationError, 401), None),
    ],
)
def test_an_outage_of_the_agents_provider_is_unscored(error, outcome, tmp_path):
    try:
        toolmaze.run(scenarios()[:1], agent=raising(error), out=tmp_path)
        stopped = False
    except Unfinished:
        stopped = True
    assert [episode.outcome for episode in RunFolder(tmp_path).episodes()] == [outcome] * bool(outcome)
    assert stopped == (outcome != "agent_error")


def test_a_provider_that_is_down_stops_the_run_early(tmp_path):
    with pytest.raises(Unfinished, match="all ended as provider_error"):
        toolmaze.run(scenarios(), agent=raising(httpx.ConnectError("down")), out=tmp_path, concurrency=1)
    assert len(RunFolder(tmp_path).trial_ids()) == 10


def test_a_model_whose_replies_all_break_alike_stops_and_is_not_paid_again(tmp_path):
    with Loopback(lambda _: "") as server:
        settings = {"model": server.model(), "out": tmp_path, "preflight": False, "concurrency": 1}
        with pytest.raises(Unfinished, match=r"empty_reply.*chat template"):
            toolmaze.run(scenarios(), **settings)
        assert len(server.requests) < 8 and not RunFolder(tmp_path).scored_ids()
        assert len(toolmaze.run(scenarios(), keep_going=True, **settings).results()) == 40
        assert len(server.requests) == 8


@pytest.mark.parametrize("cap", [{"max_cost": 0}, {"max_cost": 5}, {"max_total_tokens": 100}])
def test_a_cap_on_a_users_agent_is_refused(cap, tmp_path):
    with pytest.raises(UserError, match="cap cannot be enforced"):
        toolmaze.run(scenarios(), agent=raising(KeyError()), out=tmp_path / "run", **cap)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("line", ["max_cost:", "Max cost:   # later", 'max_total_tokens: ""'])
def test_a_blank_cap_is_refused(line, tmp_path):
    (path := tmp_path / "blank.yaml").write_text(f"agents: naive\n{line}\nrepeats: 1\n")
    with pytest.raises(UserError, match="is blank"):
        sweep.load_config(path)
    path.write_text("agents: naive\nmax_cost: null\n")
    assert sweep.load_config(path).max_cost is None


@pytest.mark.parametrize(
    "option", ["extra_body={'a': 1}", "stop=[END", "top_p=NaN", "logprobs=True", "top_p"]
)
def test_a_malformed_option_is_an_input_mistake(option, capsys):
    assert main(["run", "--model", "openai/gpt-4o", "--option", option, "--dry-run"]) == 2
    assert "--option" in capsys.readouterr().err
