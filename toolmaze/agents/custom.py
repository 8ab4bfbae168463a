"""Users' own agents: found by `module:attr`, and run so that a bad one costs only its episode."""

import asyncio
import ctypes
import inspect
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any

from toolmaze.agents.failures import blame_for
from toolmaze.environment import Environment
from toolmaze.environment.arguments import as_stored
from toolmaze.errors import UserError
from toolmaze.llm import StopRun
from toolmaze.loading import described, load_named, traceback_of
from toolmaze.prompts import STANDARD
from toolmaze.records import Episode, Outcome
from toolmaze.registry import family_of
from toolmaze.toolbox import EpisodeOver, Toolbox

Agent = Callable[[Toolbox], Any]
_Ending = Future[tuple[str | None, BaseException | None]]  # what the agent returned, or what it raised
SECONDS_TO_RESPOND = 2.0


def load_agent(name: str) -> Agent:
    """The callable that `module:attr` or `file.py:attr` names. The current folder is searched too."""
    return checked_agent(load_named(name, "--agent"), name)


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
        # Leaving the runner cancels the tasks that remain. A task's sys.exit() stops a loop: restart it.
        with suppress(BaseException), asyncio.Runner(loop_factory=lambda: self.loop):
            while not self.abandoned:
                with suppress(BaseException):
                    self.loop.run_forever()

    def soon(self, callback: Callable[[], object]) -> None:
        with suppress(RuntimeError):  # it was abandoned, and has closed
            self.loop.call_soon_threadsafe(callback)

    def abandon(self) -> None:
        if not self.abandoned:
            self.abandoned = True
            self.soon(self.loop.stop)

    async def responds(self) -> bool:
        answered: Future[None] = Future()
        self.soon(lambda: answered.set_result(None))
        return await _arrives(answered, SECONDS_TO_RESPOND)


async def _arrives(future: Future[Any], seconds: float) -> bool:
    await asyncio.wait([asyncio.wrap_future(future)], timeout=seconds)
    return future.done()


def _interrupt(thread: threading.Thread) -> None:
    """Raises `EpisodeOver` at the thread's next line of Python. A blocked system call goes on."""
    if thread.is_alive():
        identity = ctypes.c_ulong(thread.ident or 0)
        ctypes.pythonapi.PyThreadState_SetAsyncExc(identity, ctypes.py_object(EpisodeOver))


class _Run:
    """One call of an agent: on a thread of its own, and then on a loop if it turns out to be async."""

    def __init__(self, agent: Agent, toolbox: Toolbox, choose_loop: Callable[[], _AgentLoop]) -> None:
        self.ending: _Ending = Future()
        self.host: _AgentLoop | None = None
        self._awaitable: Any = None
        self._task: asyncio.Task[None] | None = None
        self._stopped = False
        self._thread = threading.Thread(target=self._call, args=(agent, toolbox, choose_loop), daemon=True)
        self._thread.start()

    def _call(self, agent: Agent, toolbox: Toolbox, choose_loop: Callable[[], _AgentLoop]) -> None:
        with suppress(BaseException):  # `stop` may raise at any line
            try:
                answer = agent(toolbox)
                if inspect.isawaitable(answer):
                    self._awaitable, self.host = answer, choose_loop()
                    self.host.soon(self._begin)
                else:
                    self._end(answer)
            except BaseException as error:
                self.ending.set_result((None, error))

    def _end(self, answer: Any) -> None:
        self.ending.set_result((None if answer is None else str(answer), None))

    def _begin(self) -> None:
        if not self._stopped:
            self._task = asyncio.create_task(self._await(self._awaitable))

    async def _await(self, answer: Awaitable[Any]) -> None:
        try:
            self._end(await answer)
        except BaseException as error:
            if not (self.host and self.host.abandoned):  # or the error may be our own cancelling
                self.ending.set_result((None, error))

    async def was_held_up(self) -> bool:
        """Whether its loop is blocked, and perhaps by another episode."""
        host = self.host
        if host is None or (not host.abandoned and await host.responds()):
            return False
        blocks = self._task is not None and asyncio.current_task(host.loop) is self._task
        host.abandon()
        _interrupt(host.thread)
        return not blocks

    def stop(self) -> None:
        """Ends an agent that is still running, as far as Python can."""
        self._stopped = True
        if self.ending.done():
            return
        if self.host is None:
            _interrupt(self._thread)
        elif self._task:
            self.host.soon(self._task.cancel)
        elif self.host.abandoned and inspect.iscoroutine(self._awaitable):
            self._awaitable.close()  # it never got its turn


async def run_custom(
    agent: Agent, new_environment: Callable[[], Awaitable[Environment]], seconds: float
) -> Episode:
    """Plays one episode. One that another's blocking held up is played again, on a loop of its own."""
    for choose_loop in (_AgentLoop.shared, _AgentLoop):
        environment = await new_environment()
        run = _Run(agent, environment.toolbox, choose_loop)
        try:
            if await _arrives(run.ending, seconds):
                return await environment.without_blocking(
                    partial(_finished, environment, *run.ending.result())
                )
            detail = f"The agent did not finish within {seconds:g} s."
            episode = await environment.without_blocking(
                partial(environment.finish, outcome="agent_error", detail=detail)
            )
            if not await run.was_held_up():
                break
            if not family_of(
                episode.scenario
            ).simulated:  # its Actions were real, and are never repeated unasked
                detail = (
                    "Another episode of this async agent blocked the event loop. Use `await toolbox.acall`."
                )
                return episode.model_copy(
                    update={"outcome": "provider_error", "detail": detail, "verdict": None}
                )
        except BaseException:
            await environment.without_blocking(environment.close)
            raise
        finally:
            run.stop()
            if choose_loop is _AgentLoop and run.host:
                run.host.abandon()
    return episode


def _finished(environment: Environment, answer: str | None, error: BaseException | None) -> Episode:
    if error is None or isinstance(error, EpisodeOver):
        ignored = environment.trial.prompt != STANDARD and not environment.toolbox.prompt_was_read
        return environment.finish(answer).model_copy(update={"ignored_prompt": ignored})
    if (blame := blame_for(error, environment.events)) == "setup":
        if isinstance(error, StopRun):
            raise error
        raise StopRun(
            f"The agent's provider refused it ({described(error)}). Check its key, model and quota."
        )
    outcome: Outcome = "provider_error" if blame == "provider" else "agent_error"
    episode = environment.finish(outcome=outcome, detail=described(error))
    if episode.outcome != outcome:
        return episode
    return episode.model_copy(update={"traceback": as_stored(traceback_of(error))})
