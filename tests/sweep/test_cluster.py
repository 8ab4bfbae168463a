"""A real scheduler and two worker processes on loopback, each in a folder of its own."""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import dask
import pytest
from distributed import Client, LocalCluster, get_task_stream

from tests.support.loopback import HANG
from tests.support.sweeps import (
    ON_LOOPBACK,
    dask_worker,
    distinct_conversations,
    fail_after,
    verdicts,
    wait_until,
)
from toolmaze import sweep
from toolmaze.cli import main
from toolmaze.errors import Unfinished, UserError
from toolmaze.store import RunFolder


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(n_workers=0, **ON_LOOPBACK) as cluster,
        Client(cluster, set_as_default=False) as connected,
    ):
        yield connected


@pytest.fixture(scope="module")
def workers(client, tmp_path_factory):
    """Each has a key of its own, by which the server can tell who is asking."""
    with ExitStack() as stack:
        processes = {}
        for key in ("first-worker", "second-worker"):
            worker = dask_worker(client.scheduler.address, tmp_path_factory.mktemp(key), OPENAI_API_KEY=key)
            processes[key] = stack.enter_context(worker)
        client.wait_for_workers(2, timeout=300)
        yield processes


def sender(asked):
    return asked.headers["authorization"].removeprefix("Bearer ")


def test_a_users_agent_and_its_key_never_leave_this_process(client, scenarios, tmp_path, monkeypatch):
    """The scheduler may have no worker yet, and none is needed."""
    (tmp_path / "keyed.py").write_text("import os\nAPI_KEY = 'k'\ndef solve(toolbox): return os.getpid()\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    command = ["run", "--agent", "keyed:solve", "--suite", "short", "--tasks-per-level", "1", "--out", "run"]
    command += ["--modes", "P0"]
    with get_task_stream(client) as sent:
        assert main([*command, "--scheduler", client.scheduler.address]) == 0
    assert {episode.answer for episode in RunFolder("run").episodes()} == {str(os.getpid())} and not sent.data


def test_a_worker_never_asks_another_server_than_the_recorded_one(client, workers, run, server, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    client.run(exec, f"import os; os.environ['OPENAI_BASE_URL'] = {server.api_base!r}")
    with pytest.raises(UserError, match="another address"):
        run(model="openai/gpt-4o-mini", client=client)
    assert not server.requests


def test_a_model_gives_the_same_results_and_pays_once_even_if_a_worker_is_killed(
    client, workers, run, server, tmp_path
):
    run(out="here")
    server.answered.clear()
    run(out="there", client=client, api_key_env="OPENAI_API_KEY")
    assert verdicts(tmp_path / "there") == verdicts(tmp_path / "here")
    assert {sender(asked) for asked in server.answered} == set(workers)
    assert len(server.answered) == distinct_conversations(tmp_path / "here")

    acts, held = server.script, []
    server.answered.clear()

    def script(asked):
        if sender(asked) == "first-worker" and len(server.answered) > 1:
            held.append(asked)
            return HANG
        return acts(asked)

    server.script = script
    with ThreadPoolExecutor() as threads:
        sweeping = threads.submit(
            run, out="killed", client=client, concurrency=2, api_key_env="OPENAI_API_KEY"
        )
        wait_until(lambda: held or sweeping.done())
        workers["first-worker"].kill()
        sweeping.result(300)
    assert held
    assert verdicts(tmp_path / "killed") == verdicts(tmp_path / "here")
    assert len(server.answered) <= distinct_conversations(tmp_path / "here") + 2  # replies on their way back
    assert "-worker" not in json.dumps([path.read_text() for path in (tmp_path / "killed").iterdir()])


def test_losing_the_scheduler_stops_the_run_resumably(run, server):
    answer_again = fail_after(server, 6)
    in_process = LocalCluster(n_workers=1, processes=False, **ON_LOOPBACK)
    impatient = dask.config.set({"distributed.comm.timeouts.connect": "3s"})  # or it tries for 30 s
    with impatient, ThreadPoolExecutor() as threads, in_process as cluster:
        sweeping = threads.submit(run, scheduler=cluster.scheduler_address)
        wait_until(lambda: len(server.requests) > 6 or sweeping.done())
        cluster.sync(cluster.scheduler.close)
        with pytest.raises(Unfinished, match=r"scheduler.*to resume"):
            sweeping.result(300)
    answer_again()
    assert run().results()["success"].tolist() == [1] * 10


def test_something_that_is_no_client_is_refused(scenarios, tmp_path):
    with pytest.raises(UserError, match="not an open dask"):
        sweep.run(scenarios, agent="oracle", out=tmp_path, client=object())
