"""The one style, and the parts that figures share. Nothing here changes matplotlib's global state."""

import io
import re
import textwrap
from collections.abc import Callable, Mapping
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec

import matplotlib
import pandas as pd
import seaborn as sns
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from toolmaze.analysis.counting import numbers
from toolmaze.analysis.saving import writing_in

WIDTH = 9.0
# Okabe and Ito's colours, less the yellow, which is too faint on white.
PALETTE = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
GREY, INK = "#8C8C8C", "#262626"
PLAYERS = {
    "model": ("Model", PALETTE[0]),
    "agent": ("Own agent", PALETTE[2]),
    "published": ("Published (arXiv 2606.05806)", PALETTE[1]),
    "reference": ("Scripted agent, not a model", GREY),
}
METRICS = {
    "composite": "Composite",
    "tsr": "Task success (TSR)",
    "prr": "Recovery (PRR)",
    "rc": "Recovery cost (RC)",
    "exposure": "Exposure",
}
MODE_NAMES = {
    "P0": "P0\nno fault",
    "P1": "P1\nexplicit\ntransient",
    "P2": "P2\nexplicit\npermanent",
    "P3": "P3\nimplicit\ntransient",
    "P4": "P4\nimplicit\npermanent",
    "faulted": "All faulted\nmodes",
    "all": "All modes",
}
_STYLE: Any = {
    **sns.axes_style("whitegrid"),
    **sns.plotting_context("paper"),
    "font.sans-serif": ["DejaVu Sans"],  # ships with matplotlib, so every machine draws the same figure
    "axes.prop_cycle": f"cycler(color={PALETTE})",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 9.5,
    "axes.labelsize": 9,
    "figure.constrained_layout.w_pad": 0.08,
    "figure.constrained_layout.h_pad": 0.06,
    "legend.columnspacing": 1.2,
    "legend.title_fontsize": 9,
    "grid.color": "#E8E8E8",
    "legend.frameon": False,
    "text.parse_math": False,  # a $ in a model's name is text
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "svg.hashsalt": "toolmaze",
}
_UNDATED: dict[str, dict[str, None]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}
_Arguments = ParamSpec("_Arguments")


class _StyledFigure(Figure):
    def savefig(self, *args: Any, **options: Any) -> None:
        with matplotlib.rc_context(_STYLE):
            super().savefig(*args, **options)

    def _repr_png_(self) -> bytes:
        """Lets a notebook show the figure without pyplot."""
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=110)
        return image.getvalue()


def styled(draw: Callable[_Arguments, Figure]) -> Callable[_Arguments, Figure]:
    @wraps(draw)
    def in_style(*args: _Arguments.args, **options: _Arguments.kwargs) -> Figure:
        with matplotlib.rc_context(_STYLE):
            return draw(*args, **options)

    return in_style


def canvas(
    columns: int = 1, rows: int = 1, height: float = 3.5, width: float = WIDTH, **options: Any
) -> tuple[Figure, list[Axes]]:
    """A figure and its panels, row by row. `options` go to `Figure.subplots`."""
    figure = _StyledFigure(figsize=(width, height), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False, **options).flat)


def note(axes: Axes, text: str) -> None:
    axes.text(0.5, 0.5, text, transform=axes.transAxes, ha="center", va="center", color="#595959")


def nothing(reason: str) -> Figure:
    figure, (axes,) = canvas(height=0.8)
    axes.set_axis_off()
    note(axes, f"Nothing to draw: {reason}.")
    return figure


def wrapped(label: object, width: int = 40) -> str:
    """Breaks a label at its commas first, so that a name stays whole where it can."""
    lines: list[str] = []
    for part in re.split(r"(?<=,) | (?=\+)", re.sub(r"[\x00-\x1f\x7f]", " ", str(label))[:200]):
        if lines and len(lines[-1]) + len(part) < width:
            lines[-1] += f" {part}"
        else:
            lines += textwrap.wrap(part, width)
    return "\n".join(lines)


def marker(colour: str, shape: str = "o", filled: bool = True) -> Line2D:
    """A legend's picture of a point."""
    return Line2D(
        [], [], linestyle="", marker=shape, color=colour, markerfacecolor=colour if filled else "white"
    )


def legend(figure: Figure, entries: Mapping[str, Artist], columns: int = 4) -> None:
    if entries:
        # A label that starts with an underscore would be hidden.
        labels = [f" {label}" for label in entries]
        figure.legend(
            list(entries.values()), labels, loc="outside lower center", ncols=columns, handletextpad=0.3
        )


def player_entries(rows: pd.DataFrame) -> dict[str, Artist]:
    """What the colours mean, unless all rows are models."""
    present = set(rows["player"])
    return {
        name: marker(colour)
        for kind, (name, colour) in PLAYERS.items()
        if kind in present and present != {"model"}
    }


def forest(
    labels: list[str], panels: int, extra_height: float = 1.2, **options: Any
) -> tuple[Figure, list[Axes]]:
    """Panels side by side, which share a row for each label."""
    texts = [wrapped(label) for label in labels]
    lines = max(text.count("\n") + 1 for text in texts)
    height = extra_height + max(len(labels), 2) * (0.1 + 0.135 * lines)
    figure, axes = canvas(
        panels, height=height, width=min(WIDTH, 3.5 + 2.75 * panels), sharey=True, **options
    )
    axes[0].set_yticks(range(len(labels)), texts)
    axes[0].set_ylim(len(labels) - 0.5, -0.5)
    for panel in axes:
        panel.grid(False, axis="y")
        panel.spines["left"].set_visible(False)
        for row in range(1, len(labels), 2):
            panel.axhspan(row - 0.5, row + 0.5, color="#F6F6F6", linewidth=0, zorder=0)
    return figure, axes


def dots(axes: Axes, rows: pd.DataFrame, column: str, shape: str = "o") -> None:
    """A point and its interval on each row of a forest. `rows` has the columns y, colour and filled."""
    rows = rows[rows[column].notna()]
    if rows.empty:
        return
    y, colours = numbers(rows, "y"), list(rows["colour"])
    axes.hlines(y, numbers(rows, f"{column}_low"), numbers(rows, f"{column}_high"), colours, linewidth=1.4)
    faces = list(rows["colour"].where(rows["filled"], "white"))
    axes.scatter(
        numbers(rows, column),
        y,
        s=26,
        marker=shape,
        facecolors=faces,
        edgecolors=colours,
        linewidths=1.2,
        zorder=3,
    )


def placed(rows: pd.DataFrame, labels: pd.Series) -> tuple[pd.DataFrame, list[str]]:
    """The rows ready for `dots`, with one forest row for each label, and those labels."""
    y, unique = pd.factorize(labels)
    colours = [PLAYERS[player][1] for player in rows["player"]]
    return rows.assign(y=y, colour=colours, filled=True), list(unique)


def save(figure: Figure, stem: str | Path) -> list[Path]:
    """Writes `stem.svg`, `stem.pdf` and `stem.png`. The same figure gives the same bytes."""
    paths = [Path(f"{stem}.{suffix}") for suffix in _UNDATED]
    with writing_in(Path(stem).parent):
        for path, metadata in zip(paths, _UNDATED.values(), strict=True):
            figure.savefig(path, dpi=200, metadata=metadata)
            figure.set_layout_engine("none")  # laying out is most of the work, and once is enough
    return paths
