"""Models behind one call. This package alone imports litellm, and only when a model is first needed."""

from toolmaze.llm.types import Complete, ProviderError, Reply, Request, StopRun

__all__ = ["Complete", "ProviderError", "Reply", "Request", "StopRun"]
