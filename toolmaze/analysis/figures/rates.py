"""Rates with their intervals: the leaderboard, by mode, by level, and pass^k."""

from math import ceil

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from toolmaze.analysis.counting import ALL, FAULTED, choose, numbers
from toolmaze.analysis.figures.style import (
    INK,
    METRICS,
    MODE_NAMES,
    PLAYERS,
    WIDTH,
    canvas,
    dots,
    forest,
    legend,
    nothing,
    placed,
    player_entries,
    styled,
    wrapped,
)
from toolmaze.analysis.metrics import overall, slices
from toolmaze.records import MODES

_PERCENT_TICKS = range(0, 101, 25)


@styled
def leaderboard(summary: pd.DataFrame) -> Figure:
    """Each condition's composite, TSR, PRR and RC, best first."""
    board = overall(summary)
    shown = [metric for metric in ("composite", "tsr", "prr", "rc") if board[metric].notna().any()]
    if not shown:
        return nothing("no episode is scored")
    board, labels = placed(board, board["condition"])
    figure, axes = forest(labels, len(shown))
    for panel, metric in zip(axes, shown, strict=True):
        panel.barh(board["y"], board[metric], 0.6, color=list(board["colour"]), alpha=0.25, linewidth=0)
        dots(panel, board, metric)
        for y, value in zip(board["y"], board[metric], strict=True):
            panel.text(142, y, "n/a" if pd.isna(value) else f"{value:.1f}", ha="right", va="center", size=8)
        better = "lower" if metric == "rc" else "higher"
        panel.set(title=METRICS[metric], xlim=(-6, 144), xticks=[0, 50, 100], xlabel=f"%, {better} is better")
    legend(figure, player_entries(board))
    return figure


def _panel_names(rows: pd.DataFrame) -> pd.Series:
    """A model's prompts share a panel."""
    if "prompt" not in rows or rows["prompt"].nunique() < 2:
        return rows["condition"]
    pairs = zip(rows["condition"], rows["prompt"], strict=True)
    return pd.Series([name.replace(f", {prompt}", "", 1) for name, prompt in pairs], index=rows.index)


def _bars(axes: Axes, rows: pd.DataFrame, metric: str, places: list[str], colours: dict[str, str]) -> None:
    """Bars by `place` and `shade`. An undefined rate says so, since an empty place would look like 0."""
    shades = [shade for shade in colours if shade in set(rows["shade"])]
    sns.barplot(
        rows,
        x="place",
        y=metric,
        hue="shade",
        order=places,
        hue_order=shades,
        palette=colours,
        dodge=True,
        errorbar=None,
        saturation=1,
        legend=False,
        ax=axes,
    )
    offset = (rows["shade"].map(shades.index) - (len(shades) - 1) / 2) * 0.8 / len(shades)
    x = (rows["place"].map(places.index) + offset).to_numpy(dtype=float)
    value, low, high = (numbers(rows, metric + end) for end in ("", "_low", "_high"))
    axes.vlines(x, low, high, INK, linewidth=0.9)
    axes.plot(x, value, "o", markersize=2.5, color=INK, zorder=3, clip_on=False)
    for position, rate, top in zip(x, value, np.fmax(value, high), strict=True):
        text, y = ("n/a", 0) if np.isnan(rate) else (f"{rate:.0f}", top)
        axes.text(position, y + 2, text, ha="center", va="bottom", size=7.5 if len(shades) == 1 else 6.5)


def _shades(rows: pd.DataFrame) -> tuple[pd.Series, dict[str, str]]:
    """A colour for each kind of player, which is paler for the standard prompt where there is another."""
    several = "prompt" in rows and rows.loc[rows["player"] != "reference", "prompt"].nunique() > 1
    names, colours = [], {}
    for player, prompt in zip(rows["player"], rows["prompt"] if several else rows["player"], strict=True):
        name, colour = PLAYERS[player]
        if several and player != "reference":
            name = f"{name}, {prompt} prompt"
            colour = sns.light_palette(colour, 5).as_hex()[2] if prompt == "standard" else colour
        names.append(name)
        colours[name] = colour
    standard_first = sorted(colours.items(), key=lambda shade: "standard" not in shade[0])
    return pd.Series(names, index=rows.index), dict(standard_first)


def _small_multiples(rows: pd.DataFrame, metric: str, axis: str, y_label: str, x_label: str) -> Figure:
    """A panel for each condition, with a bar for each value of `axis`."""
    if rows[metric].isna().all():
        return nothing("this measure is undefined for every condition")
    defined = rows.groupby("condition")[metric].transform("count") > 0
    rows = rows[defined | (rows["player"] != "reference")].reset_index(drop=True)
    shade, colours = _shades(rows)
    rows = rows.assign(panel=_panel_names(rows), shade=shade, place=rows[axis].astype(str))
    places, panels = [str(place) for place in sorted(set(rows[axis]))], list(rows["panel"].unique())
    bars = len(places) * int(rows.groupby("panel")["shade"].nunique().max())
    most = 1 if len(places) > 8 else 3 if bars > 7 else 4
    lines = ceil(len(panels) / most)
    columns = ceil(len(panels) / lines)
    width = min(WIDTH, 2 + max(3.5, 0.4 * bars) * columns)
    titles = [wrapped(name, int(12.5 * width / columns)) for name in panels]
    line_height = (2.3 if columns < 3 else 1.5) + 0.15 * max(title.count("\n") for title in titles)
    figure, axes = canvas(columns, lines, 0.8 + lines * line_height, width, sharey=True)
    spelt_out = axis == "mode" and columns < 3
    for panel, name, title in zip(axes, panels, titles, strict=False):
        _bars(panel, rows[rows["panel"] == name], metric, places, colours)
        panel.set(xlabel="", ylabel="", xlim=(-0.5, len(places) - 0.5), ylim=(0, 114), yticks=_PERCENT_TICKS)
        panel.set_title(title, size=9)
        panel.set_xticks(range(len(places)), [MODE_NAMES[place] if spelt_out else place for place in places])
    for panel in axes[len(panels) :]:
        panel.set_visible(False)
    figure.supylabel(y_label, size=9.5)
    _footer(figure, "" if spelt_out else x_label, colours)
    return figure


def _footer(figure: Figure, key: str, colours: dict[str, str]) -> None:
    entries: dict[str, Artist] = {name: Patch(color=colour) for name, colour in colours.items()}
    if list(colours) != [PLAYERS["model"][0]]:
        legend(figure, entries, columns=3 if figure.get_figwidth() == WIDTH else 1)
        figure.legends[0].set_title(key)
    elif key:
        figure.supxlabel(key, size=9)


def _best_first(summary: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    return overall(summary)[["condition"]].merge(rows, on="condition")


@styled
def by_mode(summary: pd.DataFrame, metric: str = "tsr") -> Figure:
    """One metric in each mode, over all levels."""
    rows = slices(summary, "mode")
    rows = rows[rows["mode"].isin(MODES if metric == "tsr" else MODES[1:])]
    name = METRICS[choose("metric", metric, ("tsr", "prr", "rc", "exposure"))]
    key = "P0: no fault.  P1, P2: an error.  P3, P4: a wrong result.  P1, P3: transient.  P2, P4: permanent."
    return _small_multiples(_best_first(summary, rows), metric, "mode", f"{name}, %", key)


@styled
def by_level(summary: pd.DataFrame, metric: str = "tsr", mode: str = ALL) -> Figure:
    """One metric at each level, in one mode, `faulted` or `all`."""
    rows = summary[
        (summary["mode"] == choose("mode", mode, [*MODES, FAULTED, ALL])) & (summary["level"] != ALL)
    ]
    name = METRICS[choose("metric", metric, METRICS)]
    where = {ALL: "all modes", FAULTED: "faulted modes"}.get(mode, mode)
    return _small_multiples(_best_first(summary, rows), metric, "level", f"{name}, %", f"Level ({where})")


@styled
def pass_k(table: pd.DataFrame, mode: str = ALL) -> Figure:
    """The chance that all of k tries succeed, from `pass_k_table`."""
    rows = table[table["mode"] == choose("mode", mode, [*MODES, FAULTED, ALL])]
    return _small_multiples(rows, "pass_k", "k", "pass^k, %", "k: the number of tries that must all succeed")
