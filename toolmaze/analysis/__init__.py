"""Stored runs as frames, and the statistics and figures made from them. No part of it calls a model."""

from toolmaze.analysis.runs import Run, load
from toolmaze.analysis.tables import to_csv

__all__ = ["Run", "load", "to_csv"]
