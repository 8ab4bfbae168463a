"""Crosses between plain and asynchronous code, in a script or a notebook."""

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

import anyio
from anyio.from_thread import start_blocking_portal

SECONDS_TO_WIND_DOWN = 10

T = TypeVar("T")


def on_thread(work: Coroutine[Any, Any, T]) -> T:
    """Like `asyncio.run`, which fails in a notebook because the kernel's own loop is running."""

    async def main() -> T:
        task = asyncio.create_task(work)
        try:
            return await asyncio.shield(task)
        finally:  # at Ctrl-C. anyio would cancel again and again, and so break off the work's cleaning up
            task.cancel()
            with anyio.CancelScope(shield=True):
                await asyncio.wait([task], timeout=SECONDS_TO_WIND_DOWN)

    with start_blocking_portal() as portal:
        ended = portal.start_task_soon(main)
        while not ended.done():
            wait([ended], timeout=0.2)  # a signal that another thread received wakes no endless wait
    return ended.result()


class Loop:
    """A loop for users' code. Unlike anyio's portal, it outlives sys.exit() and is never waited for."""

    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        self.abandoned = False
        self.thread = threading.Thread(target=self._serve, name="toolmaze-loop", daemon=True)
        self.thread.start()

    def _serve(self) -> None:
        # Leaving the runner cancels the tasks that remain.
        with suppress(BaseException), asyncio.Runner(loop_factory=lambda: self.loop):
            while not self.abandoned:
                with suppress(BaseException):
                    self.loop.run_forever()

    def start(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(work, self.loop)

    def abandon(self) -> None:
        if not self.abandoned:
            self.abandoned = True
            with suppress(RuntimeError):  # it has just closed
                self.loop.call_soon_threadsafe(self.loop.stop)


_starting = threading.Lock()
_worlds_loop = cache(Loop)


async def _awaited(awaitable: Awaitable[T]) -> T:
    return await awaitable


def resolved(value: Any) -> Any:
    """The value, awaited if need be. All use one loop, since a client or a lock belongs to a single one."""
    if not inspect.isawaitable(value):
        return value
    with _starting:
        loop = _worlds_loop()
    return loop.start(_awaited(value)).result()


def in_background(work: Callable[[], T]) -> Future[T]:
    """Starts blocking work on a daemon thread, which nothing waits for at exit."""
    ended: Future[T] = Future()
    ended.set_running_or_notify_cancel()

    def run() -> None:
        try:
            ended.set_result(work())
        except BaseException as error:
            ended.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return ended


async def off_loop(work: Callable[[], T]) -> T:
    """The loop's own pool is left to litellm, which needs it."""
    return await asyncio.wrap_future(in_background(work))
