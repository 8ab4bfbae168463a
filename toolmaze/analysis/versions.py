"""Moved to `comparison`."""

from toolmaze.analysis.comparison import EXIT_STATUS, Comparison, compare

__all__ = ["EXIT_STATUS", "Comparison", "compare"]
