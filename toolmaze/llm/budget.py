"""Prices each try at a request, and enforces the caps."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from toolmaze.errors import UserError
from toolmaze.llm.models import is_local, price_of, reports_charges
from toolmaze.llm.types import Metered, Request, StopRun
from toolmaze.records import ModelSettings, content_id
from toolmaze.store import Spent

Price = tuple[float, float]  # USD for a token in, and for a token out
TEMPLATE_TOKENS = 1000  # the most that a provider adds to a prompt
DEAREST_OUTPUT = 10  # times the price of input

_Metered = TypeVar("_Metered", bound=Metered)


class CapReached(StopRun):
    pass


def account_id(name: str, api_base: str | None) -> str:
    return content_id([name, api_base])[:8]


@dataclass(frozen=True)
class Budget:
    max_cost: float | None = None
    max_total_tokens: int | None = None
    prices: Mapping[tuple[str, str | None], Price] = field(default_factory=dict)  # by name and address

    def price(self, model: ModelSettings) -> Price | None:
        """The user's price, nothing for a local model, or else litellm's."""
        return self.prices.get((model.name, model.api_base)) or (
            (0, 0) if is_local(model) else price_of(model)
        )

    def check_enforceable(self, model: ModelSettings) -> None:
        if self.max_cost is not None and self.price(model) is None and not reports_charges(model):
            raise UserError(
                f"The price of {model.name} is unknown, so a cost cap cannot be enforced. "
                "Give --price IN,OUT (USD per million tokens), or use --max-total-tokens."
            )

    def priced(self, model: ModelSettings, used: _Metered) -> _Metered:
        """With its cost at the user's price, unless the provider has said what it charged."""
        price = self.prices.get((model.name, model.api_base))
        if price is None or used.charged or used.prompt_tokens is None or used.completion_tokens is None:
            return used
        cost = used.prompt_tokens * price[0] + used.completion_tokens * price[1]
        return used.model_copy(update={"cost_usd": cost})


class Account:
    """What the tries at one model on one server cost."""

    def __init__(self, budget: Budget, model: ModelSettings) -> None:
        self.id = account_id(model.name, model.api_base)
        self._budget, self._model = budget, model
        self._price = budget.price(model)
        self._dearest: Price | None = None  # the highest price that the provider's own charges allow
        self._reports_usage = False

    @property
    def _is_capped(self) -> bool:
        is_free = self._price == (0, 0) and not any(self._dearest or ())
        return self._budget.max_cost is not None and not is_free

    def check(self, spent: Spent) -> None:
        """Raises `CapReached` if the model may not be called any more."""
        max_cost, max_tokens = self._budget.max_cost, self._budget.max_total_tokens
        if max_cost is not None and spent.usd >= max_cost and self._is_capped:
            assumed = ""
            if spent.assumed_usd > 0:
                assumed = f", up to ${spent.assumed_usd:.4f} of it on tries of unknown usage"
            raise CapReached(
                f"The cost cap of ${max_cost:g} is reached: ${spent.usd:.4f} is spent{assumed}. "
                "Run the same command with a higher --max-cost (max_cost in a config) to resume."
            )
        if max_tokens is not None and spent.tokens >= max_tokens:
            raise CapReached(
                f"The cap of {max_tokens:,} tokens is reached: {spent.tokens:,} are used. "
                "Run the same command with a higher --max-total-tokens (max_total_tokens in a config) "
                "to resume."
            )

    def note(self, used: Metered) -> None:
        """Learns from a try that has ended."""
        self._reports_usage |= used.prompt_tokens is not None or used.charged
        if used.charged and used.cost_usd is not None and used.prompt_tokens:
            read, written = used.prompt_tokens, used.completion_tokens or 0
            a_token_in = used.cost_usd / (read + written)
            a_token_out = DEAREST_OUTPUT * used.cost_usd / (read + DEAREST_OUTPUT * written)
            self._dearest = _higher(self._dearest, (a_token_in, a_token_out))

    def bill(self, request: Request, used: Metered) -> Spent:
        """What to book for a priced try. What is unknown counts at its upper bound."""
        usd = used.cost_usd
        if is_local(self._model):
            return Spent.on_call(used.prompt_tokens, used.completion_tokens, usd)
        read = used.prompt_tokens or request.size + TEMPLATE_TOKENS
        written = request.max_tokens if used.completion_tokens is None else used.completion_tokens
        assumed = 0.0
        if usd is None and (price := _higher(self._price, self._dearest)):
            usd = assumed = read * price[0] + written * price[1]
        return Spent.on_call(read, written, usd)._replace(
            uncounted_calls=int(not used.is_counted), charged_calls=int(used.charged), assumed_usd=assumed
        )

    def flaw(self, spent: Spent, answered: bool) -> UserError | None:
        """Why the cost cap cannot hold, if this bill shows that."""
        name = self._model.name
        if self._is_capped and answered and not self._reports_usage:
            return UserError(
                f"{name} reports no usage, so a cost cap cannot be enforced. "
                "Leave out --max-cost; a run can use --max-total-tokens in its place."
            )
        if self._is_capped and spent.unpriced_calls:
            return UserError(
                f"{name} did not say what a request cost, and its price is unknown, so a cost cap cannot be "
                "enforced. Give --price IN,OUT (USD per million tokens) to resume."
            )
        return None


def _higher(one: Price | None, other: Price | None) -> Price | None:
    return (max(one[0], other[0]), max(one[1], other[1])) if one and other else one or other
