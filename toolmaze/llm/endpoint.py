"""One model's server as a callable."""

import asyncio
import os
from contextlib import ExitStack, nullcontext
from typing import Self
from urllib.parse import urlsplit
from urllib.request import getproxies

from toolmaze.errors import UserError
from toolmaze.llm.failures import Failure
from toolmaze.llm.line import Line
from toolmaze.llm.local import LocalServer, serve
from toolmaze.llm.models import check_usable, is_local
from toolmaze.llm.throttle import Pace
from toolmaze.llm.types import Metered, Reply, Request
from toolmaze.llm.wire import Wire
from toolmaze.records import Json, ModelSettings
from toolmaze.threads import in_background

DEADLINE = 600.0
LOCAL_DEADLINE = 3600.0  # a CPU may need that long to fill its context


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
        self._line = Line(self.once, Pace(concurrency, max_retries))
        self._deadline = deadline or (LOCAL_DEADLINE if is_local(model) else DEADLINE)
        self._slots: asyncio.Semaphore | None = None
        self._starting = asyncio.Lock()
        self._held = ExitStack()
        self._server: LocalServer | None = None
        self._wire: Wire | None = None

    @property
    def concurrency(self) -> int:
        """How many requests may be sent at once now. Rate limits and a local server's slots lower it."""
        limit = self._line.throttle.limit
        return min(limit, self._server.slots) if self._server else limit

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
        # Importing litellm would stall other endpoints' requests.
        await asyncio.to_thread(check_usable, model)
        if not is_local(model):
            return Wire(model, self._deadline)
        self._server = server = await self._serve()
        _bypass_proxy(server.api_base)
        self._slots = asyncio.Semaphore(server.slots)
        served = ModelSettings(name="openai/local", api_base=server.api_base)
        return await asyncio.to_thread(Wire, served, self._deadline)

    async def _serve(self) -> LocalServer:
        started = in_background(lambda: self._held.enter_context(serve(self.model)))
        try:
            return await asyncio.wrap_future(started)
        except asyncio.CancelledError:
            started.add_done_callback(lambda _: self._held.close())
            raise

    async def __call__(self, request: Request) -> Reply:
        """Raises `ProviderError` if this request failed, and `StopRun` if every other one would too."""
        return await self._line(request)

    async def once(self, request: Request) -> Reply:
        """One try, for a caller with a `Line` of its own. Raises `Failure`."""
        wire = self._wire or await self._started()
        server = self._server
        if server and request.tools and request.model.tool_format == "native" and not server.native_tools:
            raise UserError(
                f"{self.model.name} has no tool template. "
                "Use --tool-format json (tool_format: json in a config)."
            )
        try:
            # litellm's timeout is for each read, not for all.
            async with self._slots or nullcontext(), asyncio.timeout(self._deadline):
                reply = await wire.send(request)
        except TimeoutError:
            text = f"No whole reply within the deadline of {self._deadline:g} s"
            raise Failure("transient", text, used=Metered()) from None
        except Failure as failure:
            if server and failure.kind == "unreachable":
                raise Failure("server_died", "it takes no connection") from None
            raise
        used = (reply.prompt_tokens or 0) + (reply.completion_tokens or 0)
        if server and reply.finish == "truncated" and used >= server.context - 1:
            detail = f"The context of {server.context:,} tokens filled up during the reply."
            return reply.model_copy(update={"finish": "context_overflow", "detail": detail})
        return reply


def _bypass_proxy(api_base: str) -> None:
    """A proxy cannot reach our loopback, and litellm reads exemptions only from the environment."""
    proxies, host = getproxies(), urlsplit(api_base).hostname or ""
    exempt = proxies.get("no", "")
    if proxies.keys() & {"http", "all"} and exempt != "*" and host not in exempt:
        os.environ["no_proxy"] = f"{exempt},{host}".lstrip(",")
