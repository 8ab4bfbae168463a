"""Crosses between plain and asynchronous code, in a script or a notebook."""

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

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

    threading.Thread(target=asyncio.run, args=[main()], name="toolmaze", daemon=True).start()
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


def in_background(work: Callable[[], T]) -> Future[T]:
    """Starts blocking work on a thread of its own. The loop's pool is left to litellm, which needs it."""
    ended: Future[T] = Future()
    ended.set_running_or_notify_cancel()

    def run() -> None:
        try:
            ended.set_result(work())
        except BaseException as error:
            ended.set_exception(error)

    # A daemon, so that Ctrl-C need not wait for it.
    threading.Thread(target=run, name="toolmaze-blocking", daemon=True).start()
    return ended


async def off_loop(work: Callable[[], T]) -> T:
    return await asyncio.wrap_future(in_background(work))


_starting = threading.Lock()


@cache
def _shared_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="toolmaze-worlds", daemon=True).start()
    return loop


async def _outcome(awaitable: Awaitable[Any]) -> tuple[Any, BaseException | None]:
    try:
        return await awaitable, None
    except SystemExit as error:  # which would stop the loop for everyone
        return None, error


def resolved(value: Any) -> Any:
    """The value, awaited if need be. All use one loop, since a client or a lock belongs to a single one."""
    if not inspect.isawaitable(value):
        return value
    with _starting:
        loop = _shared_loop()
    result, error = asyncio.run_coroutine_threadsafe(_outcome(value), loop).result()
    if error:
        raise error
    return result
