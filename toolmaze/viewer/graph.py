"""Lays a task's graph out from left to right, and marks what an episode did in it."""

import textwrap
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

from toolmaze.records import Episode, Event, Scenario, is_error
from toolmaze.registry import known_family

WIDTH, HEIGHT = 124, 62
_COLUMN_GAP, _ROW_GAP, _LANE, _MARGIN = 30, 20, 2, 12
_LETTERS_A_LINE = 17

_Link = tuple[str, str]


class Box(NamedTuple):
    tool: str
    role: str
    x: int
    y: int
    state: str  # victim, taken, wrong, armed or unused
    steps: str

    @property
    def lines(self) -> list[str]:
        lines = textwrap.wrap(self.tool.replace("_", " "), _LETTERS_A_LINE, max_lines=3, placeholder="…")
        return "_\n".join(lines).replace(" ", "_").split("\n")


class Arrow(NamedTuple):
    path: str
    value: str
    taken: bool


class Drawing(NamedTuple):
    width: int
    height: int
    boxes: tuple[Box, ...]
    arrows: tuple[Arrow, ...]


class _Layout(NamedTuple):
    width: int
    height: int
    corners: dict[str, tuple[int, int]]
    paths: dict[_Link, str]


def _columns(tools: Sequence[str], links: Sequence[_Link]) -> dict[str, int]:
    column: dict[str, int] = {}
    for tool in tools:
        column[tool] = max((column.get(start, 0) + 1 for start, end in links if end == tool), default=0)
    return column


def _places(
    column: dict[str, int], links: Sequence[_Link]
) -> tuple[dict[str, int], dict[_Link, list[str]], int]:
    """The middle height of each box, and of a lane wherever an arrow has to pass a column."""
    members, before, ways = defaultdict(list), defaultdict(list), {}
    for tool, index in column.items():
        members[index].append(tool)
    for start, end in links:
        lanes = {index: f"{start} {index}" for index in range(column[start] + 1, column[end])}
        for index, lane in lanes.items():
            if lane not in members[index]:
                members[index].append(lane)
        ways[start, end] = [start, *lanes.values(), end]
        for left, right in pairwise(ways[start, end]):
            before[right].append(left)
    room = {
        name: (HEIGHT if name in column else _LANE) + _ROW_GAP for row in members.values() for name in row
    }
    height = max(sum(room[name] for name in names) for names in members.values())
    middle: dict[str, int] = {}
    for _, names in sorted(members.items()):
        top = (height - sum(room[name] for name in names)) // 2
        for name in sorted(names, key=lambda name: fmean([middle[left] for left in before[name]] or [0])):
            middle[name] = top + room[name] // 2
            top += room[name]
    return middle, ways, height


def _left(column: int) -> int:
    return _MARGIN + column * (WIDTH + _COLUMN_GAP)


def _path(first_column: int, heights: list[int]) -> str:
    path = f"M{_left(first_column) + WIDTH} {heights[0]}"
    for column, (start, end) in enumerate(pairwise(heights), first_column + 1):
        edge = _left(column)
        bend = edge - _COLUMN_GAP // 2
        path += f"H{edge - _COLUMN_GAP}C{bend} {start} {bend - 4} {end} {edge - 5} {end}"
    return path + "l-2 -3l7 3l-7 3l2 -3"


def _state(calls: list[Event], armed: bool) -> str:
    if any(call.fault for call in calls):
        return "victim"
    if calls:
        return "taken" if any(call.node for call in calls) else "wrong"
    return "armed" if armed else "unused"


def _steps(calls: list[Event]) -> str:
    steps = list(dict.fromkeys(str(call.step) for call in calls))
    return ", ".join(steps if len(steps) <= 3 else [*steps[:2], "…"])


@lru_cache(16)
def _layout(tools: tuple[str, ...], links: tuple[_Link, ...]) -> _Layout:
    column = _columns(tools, links)
    middle, ways, height = _places(column, links)
    return _Layout(
        _left(max(column.values())) + WIDTH + _MARGIN,
        height,
        {tool: (_left(column[tool]), middle[tool] - HEIGHT // 2) for tool in tools},
        {link: _path(column[link[0]], [middle[name] for name in way]) for link, way in ways.items()},
    )


def draw(scenario: Scenario, episode: Episode | None = None) -> Drawing | None:
    """None for a family whose tasks have no graph."""
    family = known_family(scenario)
    graph = family.graph(scenario) if family else None
    if graph is None:
        return None
    values = {(start, end): value for start, end, value in graph.edges if start != end}
    layout = _layout(tuple(graph.roles), tuple(values))
    events, faults = (episode.events, episode.trial.faults) if episode else ((), scenario.faults)
    calls = {tool: [event for event in events if event.tool == tool] for tool in graph.roles}
    met = {event.fault.group for event in events if event.fault}
    armed = {fault.node for fault in faults if fault.group not in met}
    boxes = tuple(
        Box(tool, role, *layout.corners[tool], _state(calls[tool], tool in armed), _steps(calls[tool]))
        for tool, role in graph.roles.items()
    )
    answered = {event.tool for event in events if event.node and not is_error(event.shown)}
    arrows = [
        Arrow(path, values[start, end], start in answered and bool(calls[end]))
        for (start, end), path in layout.paths.items()
    ]
    return Drawing(layout.width, layout.height, boxes, tuple(sorted(arrows, key=lambda arrow: arrow.taken)))
