"""One model's server as a callable, with the only retry layer."""

import asyncio
import os
import random
import threading
from asyncio import sleep
from concurrent.futures import Future
from contextlib import ExitStack
from functools import partial
from typing import Self
from urllib.parse import urlsplit
from urllib.request import getproxies

from toolmaze.errors import UserError
from toolmaze.llm.failures import Failure
from toolmaze.llm.local import LocalServer, serve
from toolmaze.llm.models import NO_TEMPERATURE, check_model, is_local
from toolmaze.llm.preflight import two_turns
from toolmaze.llm.throttle import Throttle
from toolmaze.llm.types import ProviderError, Reply, Request, StopRun
from toolmaze.llm.wire import Wire
from toolmaze.records import Json, ModelSettings

DEADLINE = 600.0
LOCAL_DEADLINE = 3600.0  # a CPU may need that long to fill its context
FIRST_WAIT = 1.0
LONGEST_WAIT = 60.0
LONGEST_RETRY_AFTER = 900.0  # a longer one is a spent quota by another name
_STOPS = {
    "key": "refused the key ({}). Set a valid key that may use this model in the environment.",
    "quota": "has no quota left ({}). Add credit, or wait until the quota renews.",
    "not_found": "was not found ({}). Check the model's name and --api-base, which usually ends in /v1.",
}


class Endpoint:
    """`async with Endpoint(model) as complete: reply = await complete(request)`.

    `deadline` is the seconds that one try may take in all. A `local/` model's server starts at the first
    request and stops with the block.
    """

    def __init__(
        self,
        model: ModelSettings,
        *,
        concurrency: int = 8,
        max_retries: int = 6,
        deadline: float | None = None,
    ) -> None:
        self.model = model
        self._max_retries = max_retries
        self._deadline = deadline or (LOCAL_DEADLINE if is_local(model) else DEADLINE)
        self._throttle = Throttle(concurrency)
        self._starting = asyncio.Lock()
        self._held = ExitStack()
        self._server: LocalServer | None = None
        self._wire: Wire | None = None
        self._stop: str | None = None

    @property
    def concurrency(self) -> int:
        """How many requests may be sent at once now. Rate limits and a local server's slots lower it."""
        return self._throttle.limit

    @property
    def provenance(self) -> Json | None:
        """What a local server serves, once started."""
        return self._server.provenance if self._server else None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._wire = None
        self._held.close()

    async def start(self) -> None:
        await self._started()

    async def _started(self) -> Wire:
        async with self._starting:
            self._wire = self._wire or await self._open()
            return self._wire

    async def _open(self) -> Wire:
        model = self.model
        await asyncio.to_thread(check_model, model)  # importing litellm would stall other endpoints' requests
        if not is_local(model):
            return Wire(model.name, model.api_base, self._deadline)
        self._server = server = await self._serve()
        _bypass_proxy(server.api_base)
        self._throttle = Throttle(min(self.concurrency, server.slots))
        return await asyncio.to_thread(Wire, "openai/local", server.api_base, self._deadline, keyless=True)

    async def _serve(self) -> LocalServer:
        """On a daemon thread, so that Ctrl-C need not wait for a download to end."""
        started: Future[LocalServer] = Future()
        started.set_running_or_notify_cancel()

        def start() -> None:
            try:
                started.set_result(self._held.enter_context(serve(self.model)))
            except BaseException as error:
                started.set_exception(error)

        threading.Thread(target=start, name="toolmaze-local-start", daemon=True).start()
        try:
            return await asyncio.wrap_future(started)
        except asyncio.CancelledError:
            started.add_done_callback(lambda _: self._held.close())
            raise

    async def __call__(self, request: Request) -> Reply:
        """Raises `ProviderError` if this request failed, and `StopRun` if every other one would too."""
        try:
            return await self._with_retries(request)
        except Failure as failure:
            raise self._error(failure) from None

    async def preflight(self) -> list[Reply]:
        """The two replies, which are paid for. A request that the server refuses is a `UserError`."""
        try:
            return await two_turns(self.model, partial(self._with_retries, wait_for_server=False))
        except Failure as failure:
            name = self.model.name
            if failure.kind == "not_found":
                raise UserError(f"{name} {_STOPS['not_found'].format(failure)}") from None
            if failure.kind == "unreachable" and not self._server:
                raise UserError(
                    f"{name} cannot be reached ({failure}). Check --api-base and the server."
                ) from None
            if failure.kind == "refused":
                raise UserError(
                    f"{name} refused a trial request ({failure}). {_mend(str(failure))}"
                ) from None
            raise self._error(failure) from None

    def _error(self, failure: Failure) -> Exception:
        if failure.kind in _STOPS:
            self._stop = f"{self.model.name} {_STOPS[failure.kind].format(failure)}"
        elif failure.kind == "unreachable" and self._server:
            self._stop = f"The server of {self.model.name} has stopped. It may have run out of memory."
        return StopRun(self._stop) if self._stop else ProviderError(str(failure))

    async def _with_retries(self, request: Request, wait_for_server: bool = True) -> Reply:
        wire = self._wire or await self._started()
        native = bool(request.tools) and request.model.tool_format == "native"
        if native and self._server and not self._server.native_tools:
            raise UserError(
                f"{self.model.name} has no tool template. "
                "Use --tool-format json (tool_format: json in a config)."
            )
        retries = 0
        while True:
            try:
                return await self._try(wire, request)
            except Failure as failure:
                if failure.kind == "context_overflow" or failure.kind == "unparsed_call":
                    message = {"role": "assistant", "content": None}
                    return Reply(message=message, finish=failure.kind, detail=str(failure))
                if (wait := failure.retry_after or 0) > LONGEST_RETRY_AFTER:
                    raise Failure("quota", f"it asks to wait {wait:,.0f} s; {failure}") from None
                if retries >= self._retries_for(failure, wait_for_server):
                    raise
                await sleep(_wait(retries, failure.retry_after))
                retries += 1

    def _retries_for(self, failure: Failure, wait_for_server: bool) -> int:
        if failure.kind == "unreachable" and not self._server:
            return self._max_retries if wait_for_server else min(1, self._max_retries)
        return self._max_retries if failure.kind in ("transient", "rate_limit") else 0

    async def _try(self, wire: Wire, request: Request) -> Reply:
        async with self._throttle.slot():
            if self._stop:
                raise StopRun(self._stop)
            try:
                async with asyncio.timeout(self._deadline):  # litellm's timeout is for each read, not for all
                    reply = await wire.send(request)
            except TimeoutError:
                raise Failure(
                    "transient", f"No whole reply within the deadline of {self._deadline:g} s"
                ) from None
        used = (reply.prompt_tokens or 0) + (reply.completion_tokens or 0)
        if self._server and reply.finish == "truncated" and used >= self._server.context - 1:
            detail = f"The context of {self._server.context:,} tokens filled up during the reply."
            return reply.model_copy(update={"finish": "context_overflow", "detail": detail})
        return reply


def _bypass_proxy(api_base: str) -> None:
    """A proxy cannot reach our loopback, and litellm reads exemptions only from the environment."""
    proxies, host = getproxies(), urlsplit(api_base).hostname or ""
    exempt = proxies.get("no", "")
    if proxies.keys() & {"http", "all"} and exempt != "*" and host not in exempt:
        os.environ["no_proxy"] = f"{exempt},{host}".lstrip(",")


def _wait(retries: int, retry_after: float | None) -> float:
    """Jitter keeps requests that failed together from returning together."""
    backoff = min(LONGEST_WAIT, FIRST_WAIT * 2.0 ** min(retries, 16))
    if retry_after is None:
        return random.uniform(backoff / 2, backoff)
    return retry_after + random.uniform(0, backoff / 4)


def _mend(refusal: str) -> str:
    if "temperature" in refusal.lower():
        return NO_TEMPERATURE
    if "max_" in refusal and "tokens" in refusal:
        return "Lower --max-tokens."
    if "tool" in refusal.lower():
        return "Turn on tool calls in the server, or use --tool-format json."
    return "Check the model's name and options."
