"""The one style, and what seaborn needs to draw estimates in it. Nothing here changes matplotlib's state."""

import io
import re
import textwrap
from collections.abc import Callable, Sequence
from functools import wraps
from itertools import cycle, islice
from math import ceil
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import fontTools.subset  # type: ignore[import-untyped]
import matplotlib
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from toolmaze.analysis.counting import choose, numbers
from toolmaze.analysis.tables import writing_in
from toolmaze.errors import UserError

# Okabe and Ito's colours, less the yellow, which is too faint on white.
PALETTE = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
SHAPES = "osD^vP<>Xph*"
MODES = {
    "P0": "P0: no fault",
    "P1": "P1: transient error",
    "P2": "P2: permanent error",
    "P3": "P3: transient wrong data",
    "P4": "P4: permanent wrong data",
    "faulted": "Under faults",
    "all": "All modes",
}
STYLE: Any = {
    **sns.axes_style("whitegrid"),
    **{name: value for name, value in sns.plotting_context("paper").items() if "width" in name},
    **dict.fromkeys(["axes.titlesize", "axes.labelsize", "legend.fontsize"], "medium"),
    **dict.fromkeys(["xtick.labelsize", "ytick.labelsize"], "medium"),
    "font.sans-serif": ["DejaVu Sans"],  # ships with matplotlib, so every machine draws the same figure
    "font.size": 9,
    "axes.prop_cycle": f"cycler(color={PALETTE})",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titley": 1,  # or every drawing would measure the ticks to place the title
    "axes.unicode_minus": False,  # as in the tables, and a PDF then embeds its font once
    "figure.figsize": (7, 3),
    "lines.linewidth": 1,
    "legend.columnspacing": 1.2,
    "legend.handletextpad": 0.4,
    "legend.frameon": False,
    "legend.markerscale": 1.4,
    "grid.color": "#E8E8E8",
    "text.hinting": "none",  # so that text is as wide in a PNG as in the other formats
    "text.parse_math": False,  # a $ in a model's name is text
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "savefig.dpi": 200,
    "svg.hashsalt": "toolmaze",
}
_FORMATS: dict[str, dict[str, Any]] = {
    "svg": {"metadata": {"Date": None}},
    "pdf": {"metadata": {"CreationDate": None}},
    "png": {"pil_kwargs": {"compress_level": 2}},
}
_NARROWEST, _WIDEST = 2.5, 40  # inches


class _StyledFigure(Figure):
    """Keeps the settings that it was made with, since matplotlib makes ticks only when it draws."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._settings: Any = {name: matplotlib.rcParams[name] for name in STYLE}

    def draw(self, renderer: Any) -> None:
        with matplotlib.rc_context(self._settings):
            super().draw(renderer)

    def _repr_png_(self) -> bytes:
        """Lets a notebook show the figure without pyplot."""
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=110)
        return image.getvalue()


def _style() -> Any:
    """The style, but for each setting that the user has changed from matplotlib's default."""
    now, default = matplotlib.rcParams, matplotlib.rcParamsDefault
    return {name: value for name, value in STYLE.items() if now[name] == default[name]}


def _letters(inches: float) -> int:
    return int(inches * 126 / matplotlib.rcParams["font.size"])


def _inches(lines: float) -> float:
    return float(lines * matplotlib.rcParams["font.size"] / 56)


def _width() -> float:
    return float(matplotlib.rcParams["figure.figsize"][0])


def styled(draw: Callable[..., Figure]) -> Callable[..., Figure]:
    """Draws in the style, and adds the keywords `title` and `width` (in inches)."""

    @wraps(draw)
    def in_style(*args: Any, title: str | None = None, width: float | None = None, **options: Any) -> Figure:
        if width is not None and not _NARROWEST <= width <= _WIDEST:
            raise UserError(f"A figure's width is in inches. Give {_NARROWEST} to {_WIDEST}, not {width}.")
        with matplotlib.rc_context(_style() | ({"figure.figsize": (width, 3)} if width else {})):
            figure = draw(*args, **options)
            if title:
                text = figure.suptitle(wrapped(title, _letters(0.7 * _width()))).get_text()
                figure.set_figheight(figure.get_figheight() + _inches(1.3 * len(text.splitlines())))
            return figure

    return in_style


def wrapped(label: object, width: int = 40) -> str:
    """Breaks a label at its commas and guards first, so that a name stays whole where it can."""
    text = re.sub(r"[\x00-\x1f\x7f]", " ", str(label))[:200]
    lines: list[str] = []
    for part in re.split(r"(?<=, )|(?<=[^ ])(?=\+)|(?<= )(?=\+[a-z])", text):
        if lines and len(lines[-1]) + len(part.rstrip()) <= width:
            lines[-1] += part
        else:
            lines += textwrap.wrap(part, max(width, 4), drop_whitespace=False)
    return "\n".join(line.strip() for line in lines if line.strip())


def labelled(table: pd.DataFrame, width: int = 24) -> pd.DataFrame:
    """The table, models first, with its conditions as `who` and its modes as `fault`, worded for an axis."""
    table = table.sort_values("player", key=lambda players: players == "reference", kind="stable")
    names = table["condition"].mask(table["player"] == "reference", table["condition"] + " (scripted)")
    texts: dict[str, str] = {}
    for name in names.unique():
        text = wrapped(name, width)
        # Names that differ only past the cut, or in what cannot be drawn, must stay apart.
        texts[name] = f"{text} ({len(texts) + 1})" if text in texts.values() else text
    table = table.assign(who=names.map(texts))
    return table.assign(fault=table["mode"].map(MODES)) if "mode" in table else table


def _value(mark: pd.Series) -> float:
    if len(mark) != 3:
        raise UserError(
            f"{len(mark) // 3} rows fall on one mark, and their intervals cannot be averaged. "
            "Filter the frame, or tell them apart with `hue`."
        )
    return float(mark.iloc[0])


def estimates(table: pd.DataFrame, column: str) -> dict[str, Any]:
    """Arguments with which seaborn draws `column` with its own interval, in place of a bootstrap.

    As in `sns.barplot(**estimates(rates, "tsr"), x="tsr", y="condition")`; also `pointplot` and `catplot`.
    """
    table = table[table[choose("column", column, list(table.columns))].notna()]
    value, low, high = (numbers(table, column + end) for end in ("", "_low", "_high"))
    marks = np.column_stack([value, np.fmin(value, low), np.fmax(value, high)])
    data = table.iloc[np.repeat(np.arange(len(table)), 3)].assign(**{column: marks.ravel()})
    return {
        "data": data.reset_index(drop=True),
        "estimator": _value,
        "errorbar": lambda mark: (mark.min(), mark.max()),
    }


def points(hue: pd.Series) -> dict[str, Any]:
    """Arguments with which `pointplot` draws loose points, side by side for the values of `hue`."""
    look, levels = {"linestyle": "none", "markersize": 4}, hue.nunique()
    if levels < 2:
        return look
    return look | {"markers": list(islice(cycle(SHAPES), levels)), "dodge": 0.7 * (levels - 1) / levels}


def canvas(lines: float, rows: int = 1, columns: int = 1, **options: Any) -> tuple[Figure, list[Axes]]:
    """A figure as high as so many lines of text, and its panels. `options` go to `Figure.subplots`."""
    figure = _StyledFigure(figsize=(_width(), _inches(lines)), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False, **options).flat)


def nothing(reason: str) -> Figure:
    figure, [axes] = canvas(5)
    axes.set_axis_off()
    axes.text(0.5, 0.5, wrapped(f"Nothing to draw: {reason}.", _letters(_width())), ha="center", va="center")
    return figure


def legend(figure: Figure, entries: Sequence[tuple[str, Any]], place: str = "lower") -> None:
    """Labels and their marks, outside the panels, in as many columns as fit. The figure grows to hold it."""
    letters = _letters(figure.get_figwidth())
    labels = ["\n".join(wrapped(line, letters - 8) for line in label.split("\n")) for label, _ in entries]
    longest = max(len(line) for label in labels for line in label.split("\n"))
    rows = ceil(len(labels) / max(letters // (longest + 6), 1))
    where: Any = f"outside {place} center"
    figure.legend([mark for _, mark in entries], labels, loc=where, ncols=ceil(len(labels) / rows))
    lines = sum(sorted(label.count("\n") + 1 for label in labels)[-rows:])
    figure.set_figheight(figure.get_figheight() + _inches(1.1 * lines))


def legend_below(axes: Axes) -> None:
    """Moves seaborn's legend below a figure whose layout is `constrained`."""
    if key := axes.get_legend():
        labels = [text.get_text() for text in key.get_texts()]
        key.remove()
        legend(figure_of(axes), list(zip(labels, key.legend_handles, strict=True)))


class Panel(NamedTuple):
    title: str
    rows: pd.DataFrame  # with `condition` and `player`
    column: str
    unit: str = "%"  # anything else gets a line at 0 in place of an axis from 0 to 100


def forest(panels: Sequence[Panel], hue: str | None = None) -> Figure:
    """A row for each condition, and in each panel its estimates with their intervals."""
    side = min(36, _letters(0.37 * _width()))
    table = labelled(pd.concat(panel.rows.assign(panel=place) for place, panel in enumerate(panels)), side)
    names = list(table["who"].unique())
    most_marks = table.groupby(["panel", "who"]).size().max()
    look: dict[str, Any] = {"linestyle": "none", "markersize": 4}
    if hue:
        order = table[hue].sort_values(key=lambda values: values.astype(str)).unique()
        look = points(table[hue]) | {"hue": hue, "hue_order": list(order)}
        if most_marks == 1:
            look["dodge"] = False

    room = _letters(_width()) - side
    rows = ceil(len(panels) / max(room // 14, 1))
    columns = ceil(len(panels) / rows)
    row_lines = 0.4 + max(0.6 * most_marks, *(0.9 * len(name.splitlines()) for name in names))
    titles = [wrapped(panel.title, room // columns - 1) for panel in panels]
    frame_lines = 3.5 + max(len(title.splitlines()) for title in titles)
    figure, axes = canvas(rows * (frame_lines + row_lines * len(names)), rows, columns, sharey=True)
    for place, (panel, ax) in enumerate(zip(panels, axes, strict=False)):
        known = table[table["panel"] == place].dropna(subset=panel.column)
        if len(known):
            marks = estimates(known, panel.column) | look
            sns.pointplot(**marks, x=panel.column, y="who", order=names, ax=ax)
        for row, name in enumerate(names):
            if name not in set(known["who"]):  # an empty row could be read as 0
                ax.text(0.5, row, "n/a", transform=ax.get_yaxis_transform(), ha="center", va="center")
        ax.set(title=titles[place], xlabel=panel.unit, ylabel="")
        if panel.unit == "%":
            ax.set(xlim=(-5, 105), xticks=[0, 50, 100])
        else:
            ax.axvline(0, color="black", linewidth=0.8)
        if place and panel.unit == panels[0].unit:
            ax.sharex(axes[0])
        if not figure.legends:
            legend_below(ax)
        ax.legend_ = None
    axes[0].set(yticks=range(len(names)), yticklabels=names, ylim=(len(names) - 0.5, -0.5))
    for spare in axes[len(panels) :]:
        spare.remove()
    return figure


def heat_map(grid: pd.DataFrame) -> Figure:
    """Percentages as shaded cells, with a row for each of the frame's. An unknown one is blank."""
    columns = [wrapped(name, 24) for name in grid.columns]
    names = [wrapped(name, min(36, _letters(0.4 * _width()))) for name in grid.index]
    foot = max(len(line) for name in columns for line in name.split("\n"))
    is_slanted = foot + 2 > _letters(0.7 * _width()) / len(columns)
    height = (
        3
        + (0.3 * foot if is_slanted else 0)
        + len(names) * (0.4 + max(len(name.splitlines()) for name in names))
    )
    figure, [ax] = canvas(height)
    look: Any = {"vmin": 0, "vmax": 100, "cmap": "Blues", "cbar": False, "linewidths": 1}
    texts = grid.map(lambda share: "<1" if 0 < share < 1 else f"{share:.0f}")
    sns.heatmap(grid, annot=texts, fmt="", xticklabels=False, yticklabels=False, ax=ax, **look)
    slant: Any = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_slanted else {}
    ax.set_xticks(np.arange(len(columns)) + 0.5, columns, **slant)
    ax.set_yticks(np.arange(len(names)) + 0.5, names)
    ax.set(xlabel="", ylabel="")
    ax.grid(False)
    return figure


def figure_of(drawn: Any) -> Figure:
    """The figure behind whatever matplotlib or seaborn returned: a figure, its axes, or a grid."""
    figure = getattr(drawn, "figure", None)
    if not isinstance(figure, Figure):
        raise UserError(f"A {type(drawn).__name__} is no figure. Give a figure, its axes or a seaborn grid.")
    return figure


def _without_layout_tables() -> Any:
    """A PDF places each glyph itself, and cutting these font tables down for it takes half of its time."""
    dropped = [*fontTools.subset.Options().drop_tables, "GDEF", "GPOS", "GSUB", "MATH", "kern"]
    return mock.patch.object(fontTools.subset.Options, "_drop_tables_default", dropped)


def save(figure: Any, stem: str | Path) -> list[Path]:
    """Writes `stem.svg`, `stem.pdf` and `stem.png`. The same figure gives the same bytes."""
    figure, paths = figure_of(figure), [Path(f"{stem}.{suffix}") for suffix in _FORMATS]
    engine = figure.get_layout_engine()
    # Without this engine, a legend beside the axes would be cut off.
    box = None if isinstance(engine, ConstrainedLayoutEngine) else "tight"
    with writing_in(Path(stem).parent), matplotlib.rc_context(_style()):
        if engine:
            engine.execute(figure)
        # With an engine, each format would be laid out again, and drawn twice.
        with mock.patch.object(figure, "_layout_engine", None), _without_layout_tables():
            for path, options in zip(paths, _FORMATS.values(), strict=True):
                figure.savefig(path, bbox_inches=box, **options)
    return paths
