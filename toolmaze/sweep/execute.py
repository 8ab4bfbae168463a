"""Runs a checked sweep into its folder, on a thread of its own, and says how it ended."""

import asyncio
import threading
from collections.abc import Coroutine
from concurrent.futures import Future, wait
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from toolmaze.errors import Unfinished
from toolmaze.store import Writer
from toolmaze.sweep.grid import Player, Sweep
from toolmaze.sweep.machine import Machine, Pace
from toolmaze.sweep.progress import Tally, say, summary
from toolmaze.sweep.schedule import Schedule

RESUME = "Run the same command again to resume."
SECONDS_TO_WIND_DOWN = 10

T = TypeVar("T")


def on_thread(work: Coroutine[Any, Any, T]) -> T:
    """Like `asyncio.run`, which fails in a notebook because the kernel's own loop is running."""
    running: Future[asyncio.Task[Any]] = Future()
    ended: Future[T] = Future()

    async def main() -> None:
        running.set_result(asyncio.current_task())  # type: ignore[arg-type]
        try:
            ended.set_result(await work)
        except BaseException as error:
            ended.set_exception(error)

    threading.Thread(target=asyncio.run, args=[main()], name="toolmaze-sweep", daemon=True).start()
    try:
        while not ended.done():
            wait([ended], timeout=0.2)  # a signal that another thread received wakes no endless wait
    except BaseException:
        task = running.result()
        with suppress(RuntimeError):  # the loop has just closed
            task.get_loop().call_soon_threadsafe(task.cancel)
        wait([ended], timeout=SECONDS_TO_WIND_DOWN)
        raise
    return ended.result()


def _pending(sweep: Sweep, writer: Writer, tally: Tally) -> list[Player]:
    """The players with work left."""
    for scenario in sweep.scenarios:
        writer.check_scenario(scenario.suite, scenario.seed, scenario.task_id, scenario.mode, scenario.id)
    pending = []
    for player in sweep.players:
        left = tally.left
        for trial in player.all_trials(sweep.scenarios):
            tally.planned += 1
            tally.earlier += writer.is_done(trial.id)
        if tally.left > left:
            pending.append(player)
    return pending


async def _work(sweep: Sweep, writer: Writer, pending: list[Player], tally: Tally, client: Any) -> None:
    config = sweep.config
    pace = Pace(config.concurrency, config.max_retries, config.deadline, config.agent_timeout)
    if client is None and config.scheduler is None:
        await Schedule(sweep, writer, Machine(pace), tally).run(pending)
    else:
        from toolmaze.sweep.cluster import connected

        async with connected(client or config.scheduler, pace) as cluster:
            await Schedule(sweep, writer, cluster, tally).run(pending)


def execute(sweep: Sweep, out: str | Path, client: Any = None) -> None:
    """Plays every trial that `out` does not hold yet. Raises `Unfinished` if any is left unscored."""
    tally = Tally()
    with Writer(out) as writer:
        pending = _pending(sweep, writer, tally)
        before = writer.spent
        try:
            if pending:
                on_thread(_work(sweep, writer, pending, tally, client))
        except KeyboardInterrupt:
            say(f"{summary(tally, before, writer.spent)}\nInterrupted. {RESUME}")
            raise
        except Unfinished as stop:
            say(summary(tally, before, writer.spent))
            cause = str(stop).rstrip(".")
            raise Unfinished(f"{cause}." if "to resume" in cause else f"{cause}. {RESUME}") from None
        say(summary(tally, before, writer.spent))
    if tally.left:
        raise Unfinished(
            f"{tally.errored:,} of {tally.planned:,} episodes are unscored because the provider failed "
            f"(last: {tally.last_error.rstrip('.')}). {RESUME}"
        )
