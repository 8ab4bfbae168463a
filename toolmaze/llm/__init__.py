"""Models behind one call. This package alone imports litellm, and only when a model is first needed."""

from toolmaze.llm.endpoint import Endpoint
from toolmaze.llm.models import check_model, count_tokens, effective_settings, price_of
from toolmaze.llm.types import Complete, ProviderError, Reply, Request, StopRun
from toolmaze.secrets import scrubbed

__all__ = [
    "Complete",
    "Endpoint",
    "ProviderError",
    "Reply",
    "Request",
    "StopRun",
    "check_model",
    "count_tokens",
    "effective_settings",
    "price_of",
    "scrubbed",
]
