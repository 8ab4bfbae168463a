"""The one path that every tool call takes."""

from toolmaze.toolbox.attempt import GIVE_UP_SPEC, Attempt, EpisodeOver, Toolbox, ToolCall, ToolGuard

__all__ = ["GIVE_UP_SPEC", "Attempt", "EpisodeOver", "ToolCall", "ToolGuard", "Toolbox"]
