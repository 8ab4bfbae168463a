"""Episodes recorded elsewhere: τ-bench result files, and OpenAI- or Anthropic-style message lists."""

from toolmaze.traces.reader import Traces, read
from toolmaze.traces.reference import inspect, judge

__all__ = ["Traces", "inspect", "judge", "read"]
