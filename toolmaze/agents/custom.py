"""Users' own agents: found by `module:attr`, and run so that a bad one costs only its episode."""

import asyncio
import ctypes
import inspect
import sys
import threading
import traceback
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import reduce
from importlib import import_module
from pathlib import Path
from typing import Any

from toolmaze.errors import UserError
from toolmaze.llm import ProviderError, StopRun, scrubbed
from toolmaze.records import Episode
from toolmaze.toolbox import Attempt, EpisodeOver, Toolbox

Agent = Callable[[Toolbox], Any]
_Ending = Future[tuple[str | None, BaseException | None]]  # what the agent returned, or what it raised
SECONDS_TO_RESPOND = 2.0


def load_agent(name: str) -> Agent:
    """The callable that `module:attr` or `file.py:attr` names. The current folder is searched too."""
    source, _, attribute = name.rpartition(":")
    if not source or not attribute:
        raise UserError(f"{name!r} names no agent. Use module:attr, such as my_agent:solve.")
    folder, module_name = Path.cwd(), source
    if source.endswith(".py"):
        if not Path(source).is_file():
            raise UserError(f"There is no file {source}. Check the path in --agent.")
        folder, module_name = Path(source).resolve().parent, Path(source).stem
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    try:
        module = import_module(module_name)
    except (Exception, SystemExit) as error:
        raise UserError(
            f"Cannot import {source} ({_described(error)}). Mend it, or run from the folder that holds it."
        ) from None
    if source.endswith(".py") and Path(module.__file__ or "").resolve() != Path(source).resolve():
        raise UserError(f"Another module is already named {module_name}. Rename {source}.")
    try:
        agent = reduce(getattr, attribute.split("."), module)
    except AttributeError:
        raise UserError(f"{source} has no {attribute!r}. Name a function that takes a toolbox.") from None
    return checked_agent(agent, name)


def checked_agent(agent: Any, name: str) -> Agent:
    try:
        with suppress(ValueError):  # some built-in callables have no signature
            inspect.signature(agent).bind(None)
        if inspect.isclass(agent) or inspect.isgeneratorfunction(agent) or inspect.isasyncgenfunction(agent):
            raise TypeError
    except TypeError:
        raise UserError(
            f"{name} is not an agent. Give a function that takes a toolbox and returns its answer."
        ) from None
    checked: Agent = agent
    return checked


def _described(error: BaseException) -> str:
    frames = [
        frame for frame in traceback.extract_tb(error.__traceback__)[1:] if "importlib" not in frame.filename
    ]
    place = f" at {Path(frames[-1].filename).name}:{frames[-1].lineno}" if frames else ""
    text = " ".join(scrubbed("".join(traceback.format_exception_only(error))).split())
    return f"{text[:500]}{place}"


class _AgentLoop:
    """An event loop for async agents, apart from the sweep's so that one which blocks cannot stall that.

    Episodes share it, because a client or lock that an agent's module holds belongs to a single loop.
    """

    _shared: "_AgentLoop | None" = None
    _choosing = threading.Lock()

    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        self.abandoned = False
        self.thread = threading.Thread(target=self._serve, name="toolmaze-agents", daemon=True)
        self.thread.start()

    @classmethod
    def shared(cls) -> "_AgentLoop":
        with cls._choosing:
            if cls._shared is None or cls._shared.abandoned:
                cls._shared = cls()
            return cls._shared

    def _serve(self) -> None:
        while not self.abandoned:
            with suppress(BaseException):  # an agent's task that calls sys.exit() stops a loop
                self.loop.run_forever()

    def abandon(self) -> None:
        self.abandoned = True
        self.loop.call_soon_threadsafe(self.loop.stop)

    async def responds(self) -> bool:
        answered: Future[None] = Future()
        self.loop.call_soon_threadsafe(answered.set_result, None)
        return await _arrives(answered, SECONDS_TO_RESPOND)


async def _arrives(future: Future[Any], seconds: float) -> bool:
    await asyncio.wait([asyncio.wrap_future(future)], timeout=seconds)
    return future.done()


class _Run:
    """One call of an agent: on a thread of its own, and then on a loop if it turns out to be async."""

    def __init__(self, agent: Agent, toolbox: Toolbox, choose_loop: Callable[[], _AgentLoop]) -> None:
        self.ending: _Ending = Future()
        self.host: _AgentLoop | None = None
        self._task: asyncio.Task[Any] | None = None
        self._coroutines: list[Any] = []
        self._thread = threading.Thread(target=self._call, args=(agent, toolbox, choose_loop), daemon=True)
        self._thread.start()

    def _call(self, agent: Agent, toolbox: Toolbox, choose_loop: Callable[[], _AgentLoop]) -> None:
        with suppress(EpisodeOver):  # `stop` may raise it at any line
            try:
                answer = agent(toolbox)
                if inspect.isawaitable(answer):
                    self.host = choose_loop()
                    self._coroutines = [answer, self._await(answer)]
                    asyncio.run_coroutine_threadsafe(self._coroutines[1], self.host.loop)
                else:
                    self._end(answer)
            except BaseException as error:
                self.ending.set_result((None, error))

    def _end(self, answer: Any) -> None:
        self.ending.set_result((None if answer is None else str(answer), None))

    async def _await(self, answer: Awaitable[Any]) -> None:
        self._task = asyncio.current_task()
        try:
            self._end(await answer)
        except BaseException as error:
            self.ending.set_result((None, error))

    async def was_held_up(self) -> bool:
        """Whether its loop is blocked, and perhaps by another episode."""
        if self.host is None or (not self.host.abandoned and await self.host.responds()):
            return False
        self.host.abandon()
        return self._task is None or asyncio.current_task(self.host.loop) is not self._task

    def stop(self) -> None:
        """Ends an agent that is still running, as far as Python can: a blocked system call goes on."""
        if self.ending.done():
            return
        if self.host and self.host.abandoned and self._task is None:  # it never got its turn
            for coroutine in filter(inspect.iscoroutine, self._coroutines):
                coroutine.close()
            return
        thread = self.host.thread if self.host and self.host.abandoned else self._thread
        if thread.is_alive():
            ctypes.pythonapi.PyThreadState_SetAsyncExc(
                ctypes.c_ulong(thread.ident or 0), ctypes.py_object(EpisodeOver)
            )
        elif self.host and self._task:
            self.host.loop.call_soon_threadsafe(self._task.cancel)


async def run_custom(agent: Agent, new_attempt: Callable[[], Attempt], seconds: float) -> Episode:
    """Plays one episode. Whatever the agent does, it ends within `seconds` of its own running time."""
    for choose_loop in (_AgentLoop.shared, _AgentLoop):
        attempt = new_attempt()
        run = _Run(agent, attempt.toolbox, choose_loop)
        alone = choose_loop is _AgentLoop
        try:
            if await _arrives(run.ending, seconds):
                return _finished(attempt, *run.ending.result())
            held_up = await run.was_held_up()
            episode = attempt.finish("agent_error", detail=f"The agent did not finish within {seconds:g} s.")
            if not held_up:
                break
        finally:
            if not attempt.ended:
                attempt.finish("agent_error")
            run.stop()
            if alone and run.host:
                run.host.abandon()
    return episode


def _finished(attempt: Attempt, answer: str | None, error: BaseException | None) -> Episode:
    if isinstance(error, StopRun):
        raise error
    if isinstance(error, ProviderError):
        return attempt.finish("provider_error", detail=_described(error))
    if error is None or isinstance(error, EpisodeOver):
        return attempt.finish(answer=answer)
    return attempt.finish("agent_error", detail=_described(error))
