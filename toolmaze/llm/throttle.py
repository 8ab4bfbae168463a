"""When a request may be sent to a server: how many at once, how fast, and not during a pause."""

import asyncio
import random
from asyncio import sleep
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from time import monotonic

from anyio import CapacityLimiter

from toolmaze.llm.failures import Failure

MINUTE = 61.0  # with a margin, since the server sees each request a little early or late
FIRST_WAIT = 1.0
LONGEST_WAIT = 60.0


@dataclass(frozen=True)
class Pace:
    """`rpm` and `tpm` are the requests and tokens of a minute."""

    concurrency: int = 8
    max_retries: int = 6
    rpm: float | None = None
    tpm: int | None = None


@dataclass
class Turn:
    """One request's share of the minute. Set `tokens` once they are known."""

    tokens: int
    time: float = 0.0


def backoff(earlier: int) -> float:
    return min(LONGEST_WAIT, FIRST_WAIT * 2.0 ** min(earlier, 16))


class Throttle:
    """A rate limit pauses every request, and halves how many go at once. That grows again, as in TCP."""

    def __init__(self, pace: Pace) -> None:
        self._pace = pace
        self._limit = float(pace.concurrency)
        self.slots = CapacityLimiter(pace.concurrency)
        self._next_in_line = asyncio.Lock()
        self._not_before = 0.0
        self._pauses = 0
        self._minute: deque[Turn] = deque()
        self.pauses_in_vain = 0  # since the last reply

    @asynccontextmanager
    async def turn(self, tokens: int, check: Callable[[], None]) -> AsyncIterator[Turn]:
        """Waits until a request of about `tokens` may go. `check` raises if it need not go at all."""
        async with self.slots:
            turn = await self._paced(Turn(tokens), check)
            pauses = self._pauses
            try:
                yield turn
            except Failure as failure:
                if failure.kind == "rate_limit":
                    self._pause(failure.retry_after, is_new=pauses == self._pauses)
                raise
            self._allow(self._limit + 1 / self._limit)
            self.pauses_in_vain = 0

    def _allow(self, at_once: float) -> None:
        self._limit = min(max(1.0, at_once), self._pace.concurrency)
        self.slots.total_tokens = int(self._limit)

    def _pause(self, asked: float | None, is_new: bool) -> None:
        """Requests that were sent together meet the same limit, which counts once."""
        wait = asked or 0.0
        if is_new:
            if asked is None or self.pauses_in_vain:  # the server's own figure did not help last time
                wait = max(wait, backoff(self.pauses_in_vain) * random.uniform(1, 1.25))
            self._allow(min(self._limit, self.slots.borrowed_tokens) / 2)
            self._pauses += 1
            self.pauses_in_vain += 1
        self._not_before = max(self._not_before, monotonic() + wait)

    async def _paced(self, turn: Turn, check: Callable[[], None]) -> Turn:
        async with self._next_in_line:
            check()
            while (wait := max(self._not_before - monotonic(), self._until_room_for(turn))) > 0:
                await sleep(min(wait, FIRST_WAIT))  # in steps, since a stop or a reply may end the wait
                check()
            turn.time = monotonic()
            if self._pace.rpm:  # evenly, because providers enforce a minute's limit over seconds too
                self._not_before = turn.time + MINUTE / self._pace.rpm
            if self._pace.tpm:
                self._minute.append(turn)
        return turn

    def _until_room_for(self, turn: Turn) -> float:
        now = monotonic()
        while self._minute and self._minute[0].time + MINUTE <= now:
            self._minute.popleft()
        if self._minute and turn.tokens + sum(one.tokens for one in self._minute) > (self._pace.tpm or 0):
            return self._minute[0].time + MINUTE - now
        return 0.0
