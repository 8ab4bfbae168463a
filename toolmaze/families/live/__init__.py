"""Tasks on a user's own tools, with faults that are placed on the calls of a clean run."""

from toolmaze.families.live.definitions import LiveFault, LiveTask
from toolmaze.families.live.suite import LiveFamily, LiveSuite

family = LiveFamily()

__all__ = ["LiveFault", "LiveSuite", "LiveTask", "family"]
