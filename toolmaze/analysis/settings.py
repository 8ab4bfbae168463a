"""Moved to `conditions`."""

from toolmaze.analysis.conditions import without_addresses

__all__ = ["without_addresses"]
