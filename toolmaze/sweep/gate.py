"""Moved to `toolmaze.analysis.against`."""

from toolmaze.analysis.against import EarlyStop as Gate

__all__ = ["Gate"]
