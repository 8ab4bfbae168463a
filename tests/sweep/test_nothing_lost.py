import asyncio
import os
import signal

import pytest

from tests.support.loopback import Fail
from tests.support.sweeps import command, distinct_conversations, fail_after, verdicts, wait_until
from toolmaze import sweep
from toolmaze.analysis import load
from toolmaze.errors import Unfinished, UserError
from toolmaze.store import RunFolder
from toolmaze.suites import generate

SELECTION = ("--suite", "short", "--tasks-per-level", 1, "--levels", "C1,C2")


@pytest.fixture
def arguments(server, tmp_path):
    model = ("--model", "openai/loopback", "--api-base", server.api_base, "--no-preflight")
    return ("run", *model, *SELECTION, "--out", tmp_path / "run")


def test_failing_requests_and_three_kills_change_no_verdict(run, server, arguments, tmp_path):
    run(out="calm")
    needed, concurrency = len(server.answered), 2
    server.answered.clear()
    server.failure_rate = 0.2
    pace = ("--concurrency", concurrency, "--deadline", 2, "--max-retries", 20)
    for kill in range(1, 4):
        with command(*arguments, *pace):
            wait_until(lambda kill=kill: len(server.answered) >= kill * needed // 5)
    assert len(RunFolder(tmp_path / "run").trial_ids()) < 10
    assert server.counts["requests"] > server.counts["answered"]
    run(deadline=2, max_retries=20)
    assert verdicts(tmp_path / "run") == verdicts(tmp_path / "calm")
    assert needed <= len(server.answered) <= needed + 3 * concurrency


@pytest.mark.parametrize("share", [True, False])
def test_after_a_kill_no_stored_reply_is_paid_for_again(run, server, arguments, tmp_path, share):
    answer_again, replies = fail_after(server, 3), tmp_path / "run/replies.jsonl"
    with command(*arguments, *([] if share else ["--no-share"])):
        wait_until(lambda: replies.exists() and replies.read_bytes().count(b"\n") == 3)
    answer_again()
    results = run(share=share).results()
    needed = distinct_conversations(tmp_path / "run") if share else results["model_calls"].sum()
    assert len(server.answered) == results["paid_calls"].sum() == needed


def test_ctrl_c_says_how_to_resume_and_a_second_writer_is_refused_until_then(
    run, server, arguments, tmp_path
):
    answer_again = fail_after(server, 8)
    with command(*arguments, log=tmp_path / "log") as process:
        wait_until(lambda: len(server.requests) > 8)
        with pytest.raises(UserError, match="Another run is writing"):
            run()
        os.kill(process.pid, signal.SIGINT)
        process.join(120)
        assert process.exitcode == 1
    said = (tmp_path / "log").read_text()
    assert "10 planned" in said and "Run the same command" in said and "Traceback" not in said
    answer_again()
    assert run().results()["success"].tolist() == [1] * 10


def test_a_full_disk_stops_the_run_and_costs_no_episode_its_score(run, arguments, tmp_path):
    run(out="roomy")
    half = (tmp_path / "roomy/episodes.jsonl").stat().st_size * 3 // 4
    with command(*arguments, log=tmp_path / "log", largest_file=half) as process:
        process.join(300)
        assert process.exitcode == 1
    assert "Make room, then run the same command" in (tmp_path / "log").read_text()
    assert 0 < len(load(tmp_path / "run").results()) < 10
    run()
    assert verdicts(tmp_path / "run") == verdicts(tmp_path / "roomy")


def test_a_torn_episode_is_played_again_from_its_stored_replies(run, server, tmp_path):
    before, paid = run().results(), len(server.requests)
    for path in (tmp_path / "run").glob("*.jsonl"):
        whole = path.read_bytes()
        path.write_bytes(
            whole[:-40] if path.name in ("episodes.jsonl", "planned.jsonl") else whole + whole[:30]
        )
    assert run().results().equals(before)
    assert len(server.requests) == paid
    assert len(list(RunFolder(tmp_path / "run").planned())) == 10


def test_a_finished_run_calls_no_model_not_even_for_a_preflight(run, server):
    run(preflight=True)
    assert sum(asked.is_preflight for asked in server.requests) == 2
    server.requests.clear()
    run(preflight=True, concurrency=3, max_retries=1, max_total_tokens=0, share=False)
    assert not server.requests


@pytest.mark.parametrize(
    "change",
    [{"temperature": 0.5}, {"max_tokens": 999}, {"prompt": "failure-aware"}, {"options": {"top_p": 0.5}}],
)
def test_changed_settings_reuse_nothing_and_are_never_pooled(run, server, scenarios, change):
    run(scenarios[:1])
    paid = len(server.requests)
    assert run(scenarios[:1], **change).results()["condition"].nunique() == 2
    assert len(server.requests) == 2 * paid


def test_adding_tasks_or_a_model_runs_only_what_is_new(run, server, scenarios, tmp_path):
    run(scenarios[:5])
    first = (tmp_path / "run/episodes.jsonl").read_bytes()
    server.requests.clear()
    run()
    assert {asked.request for asked in server.requests} == {scenarios[5].request}
    server.requests.clear()
    both = run(model=["openai/loopback", "openai/other"], api_base=server.api_base)
    assert {asked.body["model"] for asked in server.requests} == {"other"}
    assert both.results()["model"].value_counts().to_dict() == {"openai/loopback": 10, "openai/other": 10}
    assert (tmp_path / "run/episodes.jsonl").read_bytes().startswith(first)


def test_another_task_under_the_same_name_is_refused(scenarios, tmp_path):
    sweep.run(scenarios, agent="oracle", out=tmp_path)
    edited = scenarios[0].model_copy(update={"request": "Something else."})
    with pytest.raises(UserError, match="holds a different"):
        sweep.run([edited], agent="oracle", out=tmp_path)
    with pytest.raises(UserError, match="Two different scenarios"):
        sweep.run([scenarios[0], edited], agent="oracle", out=tmp_path / "new")
    assert not (tmp_path / "new").exists()
    other_seed = generate("short", seed=1, tasks_per_level=1, levels="C1", modes="P0")
    assert len(sweep.run(other_seed, agent="oracle", out=tmp_path).results()) == 11


def test_a_providers_failure_is_shown_unscored_and_runs_again(run, server, scenarios, tmp_path, capsys):
    acts = server.script
    server.script = lambda asked: Fail(500) if asked.request == scenarios[0].request else acts(asked)
    with pytest.raises(Unfinished, match=r"5 of 10 episodes are unscored.*HTTP 500.*to resume"):
        run(max_retries=1)
    assert "10 planned, 5 scored, 5 errored" in capsys.readouterr().err
    errored = load(tmp_path / "run").results().query("outcome == 'provider_error'")
    assert len(errored) == 5 and errored["success"].isna().all()
    server.script = acts
    assert run().results()["success"].tolist() == [1] * 10


@pytest.mark.parametrize("failure", [Fail(401), Fail(429, code="insufficient_quota")])
def test_a_bad_key_or_spent_quota_stops_at_once_and_resumably(run, server, tmp_path, failure):
    answer_again = fail_after(server, 6, failure)
    with pytest.raises(Unfinished, match="to resume"):
        run(concurrency=2)
    assert len(server.requests) <= 6 + 2
    assert set(load(tmp_path / "run").results()["outcome"]) <= {"answered", "gave_up"}
    answer_again()
    run()
    assert len(server.answered) == distinct_conversations(tmp_path / "run")


def test_a_server_that_stays_down_stops_the_run_before_the_whole_grid_has_failed(run, server, monkeypatch):
    monkeypatch.setattr("toolmaze.sweep.runner.MAX_ERRORS_IN_A_ROW", 20)
    server.script = [Fail(503)]
    with pytest.raises(Unfinished, match="episodes in a row"):
        run(repeats=12, max_retries=0)
    assert len(server.requests) < 100


def test_a_failed_preflight_plans_nothing(run, server, tmp_path):
    server.script = [Fail(404)]
    with pytest.raises(UserError, match="was not found"):
        run(preflight=True)
    assert not list(RunFolder(tmp_path / "run").planned())


def test_a_sweep_runs_where_an_event_loop_is_running_as_in_a_notebook(run, scenarios):
    async def cell():
        return run(scenarios[:1])

    assert asyncio.run(cell()).results()["success"].tolist() == [1]
