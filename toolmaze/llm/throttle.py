"""How many requests an endpoint gets at once: halved by a rate limit, then grown again, as TCP does."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from toolmaze.llm.failures import Failure


class Throttle:
    def __init__(self, most: int) -> None:
        self._most = most
        self._limit = float(most)
        self._running = 0
        self._cuts = 0
        self._waiting: deque[asyncio.Future[None]] = deque()

    @property
    def limit(self) -> int:
        return int(self._limit)

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        await self._enter()
        cuts = self._cuts
        try:
            yield
        except Failure as failure:
            # Requests that were sent together meet the same limit, which counts once.
            if failure.kind == "rate_limit" and cuts == self._cuts:
                self._limit = max(1.0, min(self._limit, self._running) / 2)
                self._cuts += 1
            raise
        else:
            self._limit = min(self._most, self._limit + 1 / self._limit)
        finally:
            self._leave()

    async def _enter(self) -> None:
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append(turn)
        self._admit()
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self._leave()
            raise

    def _leave(self) -> None:
        self._running -= 1
        self._admit()

    def _admit(self) -> None:
        while self._waiting and self._running < self.limit:
            if not (turn := self._waiting.popleft()).cancelled():
                self._running += 1
                turn.set_result(None)
