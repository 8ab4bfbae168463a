"""Stands between episodes and models: pays once for each reply, books it, and enforces the caps."""

import asyncio
import json
from collections import defaultdict
from collections.abc import Callable

from toolmaze.errors import UserError
from toolmaze.llm import Complete, ProviderError, Reply, Request, StopRun, count_tokens, price_of
from toolmaze.llm.models import is_local
from toolmaze.records import ModelSettings, Trial, content_id
from toolmaze.store import Spent, Writer
from toolmaze.sweep.config import Config


class CapReached(StopRun):
    pass


def _given_price(config: Config, model: ModelSettings) -> tuple[float, float] | None:
    for given in (*config.models, config.critic):
        if given and given.price and (given.name, given.api_base) == (model.name, model.api_base):
            return given.price[0] / 1e6, given.price[1] / 1e6
    return None


def price_per_token(config: Config, model: ModelSettings) -> tuple[float, float] | None:
    """USD for a token in and a token out: the user's price, nothing for a local model, or else litellm's."""
    return _given_price(config, model) or ((0.0, 0.0) if is_local(model) else price_of(model))


class Purse:
    def __init__(
        self, writer: Writer, config: Config, send: Complete, stop: Callable[[Exception], None]
    ) -> None:
        self._writer, self._config, self._send, self._stop = writer, config, send, stop
        self._in_flight: dict[str, asyncio.Event] = {}
        # Caps are checked behind these gates, so that only the calls in flight can overshoot them.
        self._gates: dict[object, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(config.concurrency)
        )
        self.closed = False  # no further call is sent

    def check_caps(self, model: ModelSettings) -> None:
        spent, config = self._writer.spent, self._config
        if config.max_cost is not None and spent.usd >= config.max_cost and not self._is_free(model):
            raise CapReached(
                f"The cost cap of ${config.max_cost:g} is reached: ${spent.usd:.4f} is spent. "
                "Run the same command with a higher --max-cost (max_cost in a config) to resume."
            )
        if config.max_total_tokens is not None and spent.tokens >= config.max_total_tokens:
            raise CapReached(
                f"The cap of {config.max_total_tokens:,} tokens is reached: {spent.tokens:,} are used. "
                "Run the same command with a higher --max-total-tokens (max_total_tokens in a config) "
                "to resume."
            )

    def for_trial(self, trial: Trial, on_wait: Callable[[int], None]) -> Complete:
        """The trial's means to ask a model. `on_wait` gets 1 before a wait for another's call, -1 after."""
        counted: set[str] = set()

        async def complete(request: Request) -> Reply:
            # Without sharing a trial still finds its own replies, so that a resume pays for none again.
            key = request.key if self._config.share else content_id([trial.id, request.key])
            try:
                payer, reply = await self._obtain(key, trial.id, request, on_wait)
            except ProviderError:
                raise
            except Exception as error:
                self._stop(error)  # a full disk is not the agent's failure, so it must not become an outcome
                raise StopRun(str(error)) from error
            # The payer's episode shows the payment even if it was made before a kill.
            paid = payer == trial.id and key not in counted
            counted.add(key)
            return reply.model_copy(update={"paid": paid})

        return complete

    async def _obtain(
        self, key: str, trial_id: str, request: Request, on_wait: Callable[[int], None]
    ) -> tuple[str, Reply]:
        while key in self._in_flight:  # if that call fails, the next in line tries for itself
            on_wait(1)
            try:
                await self._in_flight[key].wait()
            finally:
                on_wait(-1)
        if stored := self._writer.reply(key):
            return stored[0], self._priced(request.model, Reply.model_validate(stored[1]))
        self._in_flight[key] = asyncio.Event()
        try:
            async with self._gates[request.model.name, request.model.api_base]:
                if self.closed:
                    raise StopRun("The run is stopping.")
                self.check_caps(request.model)
                reply = self.book(request, await self._send(request))
            self._writer.add_reply(key, trial_id, reply.model_dump(exclude_defaults=True))
            return trial_id, reply
        finally:
            self._in_flight.pop(key).set()

    def book(self, request: Request, reply: Reply) -> Reply:
        """Records the payment for a reply that came from an endpoint."""
        reply = self._priced(request.model, reply)
        spent = Spent.on_call(reply.prompt_tokens, reply.completion_tokens, reply.cost_usd)
        if reply.finish in ("context_overflow", "unparsed_call") and not reply.text and spent.uncounted_calls:
            spent = Spent(calls=1)  # a refused request is not charged for
        if spent.uncounted_calls and self._config.max_total_tokens is not None:
            text = json.dumps([request.messages, request.tools]), json.dumps(reply.message)
            spent = spent._replace(
                prompt_tokens=count_tokens(text[0]), completion_tokens=count_tokens(text[1])
            )
        self._writer.add_payment(request.model.name, spent)
        if spent.unpriced_calls and self._config.max_cost is not None and not self._is_free(request.model):
            self._stop(
                UserError(
                    f"{request.model.name} reports no usage, so a cost cap cannot be enforced. "
                    "Use --max-total-tokens in place of --max-cost."
                )
            )
        return reply

    def _is_free(self, model: ModelSettings) -> bool:
        return price_per_token(self._config, model) == (0, 0)

    def _priced(self, model: ModelSettings, reply: Reply) -> Reply:
        price = _given_price(self._config, model)
        if price is None or reply.prompt_tokens is None or reply.completion_tokens is None:
            return reply
        cost = reply.prompt_tokens * price[0] + reply.completion_tokens * price[1]
        return reply.model_copy(update={"cost_usd": cost})
