"""Reads the tokens and the charge from a server's own body. litellm writes 0 for what a server left out."""

import math
from contextlib import suppress
from typing import Any, NamedTuple

from toolmaze.llm.litellm_adapter import litellm
from toolmaze.llm.models import Provider
from toolmaze.llm.types import Metered
from toolmaze.records import Json

MOST_TOKENS = 10**9
_XAI_TICKS_IN_A_DOLLAR = 1e10
# Anthropic and Bedrock count these beside the prompt, and not within it.
_CACHED = (
    *("cache_read_input_tokens", "cache_creation_input_tokens"),
    *("cacheReadInputTokens", "cacheWriteInputTokens"),
)


class Tokens(NamedTuple):
    prompt: int | None = None
    completion: int | None = None  # all that is billed as output
    capped: int | None = None  # the part of that which the server counts toward `max_tokens`


def _count(value: Any) -> int | None:
    return int(value) if type(value) in (int, float) and 0 <= value < MOST_TOKENS else None


def _amount(value: Any) -> float | None:
    with suppress(TypeError, ValueError, OverflowError):
        if not isinstance(value, bool) and 0 <= float(value) < math.inf:
            return float(value)
    return None


def _part(fields: Json, name: str) -> Json:
    return part if isinstance(part := fields.get(name), dict) else {}


def _first(fields: Json, *names: str) -> int | None:
    return _count(next((fields[name] for name in names if fields.get(name) is not None), None))


def usage_in(body: Json, response: Any = None) -> Json | None:
    """The body's account of usage, or litellm's where the format is not known here."""
    usage = _part(body, "usage") or _part(body, "usageMetadata")
    known = ("prompt_tokens", "input_tokens", "inputTokens", "promptTokenCount", "cost")
    if "choices" in body or any(name in usage for name in known) or not getattr(response, "usage", None):
        return usage or None
    translated: Json = response.usage.model_dump()
    return translated


def tokens_of(usage: Json, was_cut_off: bool = False) -> Tokens:
    prompt = _first(usage, "prompt_tokens", "input_tokens", "inputTokens", "promptTokenCount")
    if prompt is not None and usage.get("prompt_tokens") is None:
        prompt += sum(_count(usage.get(name)) or 0 for name in _CACHED)
    total = _first(usage, "total_tokens", "totalTokens", "totalTokenCount") or 0
    written = _first(usage, "completion_tokens", "output_tokens", "outputTokens")
    if "promptTokenCount" in usage:  # Gemini leaves out a count of 0, and its cap covers thoughts
        parts = [_count(usage.get(name, 0)) for name in ("candidatesTokenCount", "thoughtsTokenCount")]
        written = None if None in parts else sum(filter(None, parts))
    if written is None or (not written and (was_cut_off or not prompt)):
        return Tokens(prompt or None)
    details = _part(usage, "completion_tokens_details") or _part(usage, "output_tokens_details")
    reasoning = _first(details, "reasoning_tokens") or _first(usage, "reasoning_tokens") or 0
    # Some count reasoning within the completion and some beside it. Only the sums tell which.
    beside = reasoning if reasoning > written else 0
    return Tokens(prompt or None, max(written + beside, total - prompt if prompt else 0), written)


def charge_of(usage: Json) -> float | None:
    """All that the provider says the try cost, wherever it is billed."""
    if (ticks := _amount(usage.get("cost_in_usd_ticks"))) is not None:
        return ticks / _XAI_TICKS_IN_A_DOLLAR
    cost = _amount(_part(usage, "cost").get("total_cost", usage.get("cost", usage.get("estimated_cost"))))
    upstream = _amount(_part(usage, "cost_details").get("upstream_inference_cost"))
    # With the user's own key, OpenRouter's `cost` is its fee alone. Otherwise it includes the upstream's.
    own_key = usage.get("is_byok")
    if own_key or (own_key is None and upstream and upstream > (cost or 0)):
        return None if upstream is None else (cost or 0) + upstream
    return cost


def metered(usage: Json, tokens: Tokens, route: Provider, response: Any = None) -> Metered:
    charge = charge_of(usage)
    return Metered(
        prompt_tokens=tokens.prompt,
        completion_tokens=tokens.completion,
        cost_usd=_listed_cost(tokens, route, response) if charge is None else charge,
        charged=charge is not None,
    )


def _listed_cost(tokens: Tokens, route: Provider, response: Any) -> float | None:
    """By litellm's table, with its discounts for cached tokens where it has read the same counts."""
    if route.price is None or tokens.prompt is None or tokens.completion is None:
        return None
    seen = getattr(response, "usage", None)
    if seen and seen.prompt_tokens == tokens.prompt and 0 <= seen.completion_tokens <= tokens.completion:
        # litellm would price reasoning that is counted beside the completion as if it were within it.
        if hidden := tokens.completion - seen.completion_tokens:
            seen = seen.model_copy(update={"completion_tokens_details": None})
        with suppress(Exception):
            parts = litellm().cost_per_token(
                model=route.name,
                custom_llm_provider=route.provider,
                usage_object=seen,
                service_tier=getattr(response, "service_tier", None),
            )
            if min(parts) >= 0 and sum(parts) > 0:
                return float(sum(parts) + hidden * route.price[1])
    return tokens.prompt * route.price[0] + tokens.completion * route.price[1]
