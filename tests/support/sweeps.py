"""Starts sweeps that can be killed, and compares what they leave."""

import asyncio
import json
import multiprocessing
import os
import resource
import signal
import sys
import time
from contextlib import contextmanager

from tests.support.loopback import HANG
from toolmaze.cli import main
from toolmaze.llm import retries
from toolmaze.llm.litellm_adapter import ENVIRONMENT
from toolmaze.scoring import score
from toolmaze.store import RunFolder

# For a dask LocalCluster.
ON_LOOPBACK = {
    "host": "127.0.0.1",
    "scheduler_port": 0,
    "dashboard_address": "127.0.0.1:0",
    "protocol": "tcp",
}


def verdicts(folder):
    """Each episode's verdict and tool calls, under a key that leaves out the model's address."""
    found = {}
    for episode in RunFolder(folder).episodes():
        trial = episode.trial
        key = (trial.scenario.id, trial.agent, trial.prompt, trial.guards, trial.repeat)
        found[key] = (episode.outcome, score(episode), [(one.tool, one.arguments) for one in episode.events])
    return found


def distinct_conversations(folder):
    """How many different conversations a model was shown, counted from the transcripts alone."""
    shown = set()
    for episode in RunFolder(folder).episodes():
        so_far = hash((episode.trial.repeat, *episode.scenario.tool_names))
        for message in episode.messages:
            if message["role"] == "assistant":
                shown.add(so_far)
            so_far = hash((so_far, json.dumps(message, sort_keys=True)))
    return len(shown)


def _command(arguments, log, largest_file, first_wait):
    retries.FIRST_WAIT = first_wait  # a test may have shortened it
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a test runner in the background ignores it
    os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2)
    if largest_file:  # the kernel cuts a write short and then refuses it, as it does on a full disk
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    sys.exit(main(arguments))


def _worker(scheduler, folder, environment):
    from distributed import Worker

    async def serve():
        where = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        async with Worker(scheduler, nthreads=1, silence_logs=50, **where) as worker:
            await worker.finished()

    os.chdir(folder)
    os.environ.update(environment)
    asyncio.run(serve())


def command(*arguments, log=os.devnull, largest_file=None):
    """`toolmaze` in a process of its own."""
    return _forked(_command, [*map(str, arguments)], log, largest_file, retries.FIRST_WAIT)


def dask_worker(scheduler, folder, **environment):
    return _forked(_worker, scheduler, folder, environment)


@contextmanager
def _forked(target, *arguments):
    """A process that is killed at the block's end. All fork from one import of litellm."""
    for name, value in ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["litellm", "openai.resources", "toolmaze.cli", __name__])
    process = context.Process(target=target, args=arguments)
    process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join()


def fail_after(server, replies, failure=HANG):
    """Answers so many requests and no more. Returns the means to answer again."""
    acts = server.script
    server.script = lambda asked: acts(asked) if len(server.answered) < replies else failure
    return lambda: setattr(server, "script", acts)


def wait_until(condition, seconds=300):
    end = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < end, "waited in vain"
        time.sleep(0.02)
