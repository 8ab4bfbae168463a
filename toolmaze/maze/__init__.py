"""The maze: graph-shaped errands over simulated tools."""

from toolmaze.maze.effects import audit
from toolmaze.maze.inspection import inspect
from toolmaze.maze.recovery import routes_left
from toolmaze.maze.task import Task, graph
from toolmaze.maze.verdict import judge
from toolmaze.maze.world import MazeWorld

open_world = MazeWorld

__all__ = ["Task", "audit", "graph", "inspect", "judge", "open_world", "routes_left"]
