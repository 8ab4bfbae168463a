"""Rates with their intervals: the leaderboard, by mode, by level, and pass^k."""

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from toolmaze.analysis.counting import ALL, FAULTED, choose, numbers
from toolmaze.analysis.figures.layout import (
    LETTERS,
    LINE,
    canvas,
    dots,
    forest,
    grid,
    legend,
    nothing,
    placed,
    player_entries,
    room,
)
from toolmaze.analysis.figures.style import INK, METRICS, PLAYERS, colour_of, styled, wrapped
from toolmaze.analysis.metrics import summarize
from toolmaze.analysis.ranking import overall
from toolmaze.records import MODES

_PERCENT_TICKS = range(0, 101, 25)
_MODE_KEY = (
    "P0: no fault.  P1, P2: an error.  P3, P4: a wrong result.\nP1, P3: transient.  P2, P4: permanent."
)


def _summary(frame: pd.DataFrame) -> pd.DataFrame:
    return summarize(frame) if "success" in frame else frame


def _widest(rows: pd.DataFrame, column: str, wanted: str = ALL) -> pd.DataFrame:
    """Each condition's rows for `wanted`. Where a filter took those, it has the rest, named by `column`."""
    rank = rows[column].map({ALL: 2, FAULTED: 1} | {wanted: 3}).fillna(0)
    rows = rows[rank == rank.groupby(rows["condition"]).transform("max")]
    named = rows["condition"] + ", " + rows[column]
    return rows.assign(condition=rows["condition"].where(rows[column] == wanted, named))


def _unpooled(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    """The single modes or levels, or else the pooled ones that a filter left."""
    pooled = rows[column].isin([ALL, FAULTED])
    return rows[~pooled | pooled.groupby(rows["condition"]).transform("all")]


@styled
def leaderboard(summary: pd.DataFrame) -> Figure:
    """Each condition's composite, TSR, PRR and RC, best first."""
    board = overall(_widest(_widest(_summary(summary), "level"), "mode").assign(level=ALL, mode=ALL))
    shown = [metric for metric in ("composite", "tsr", "prr", "rc") if board[metric].notna().any()]
    if not shown:
        return nothing("no episode is scored")
    board, labels = placed(board, board["condition"])
    figure, axes = forest(labels, [METRICS[metric] for metric in shown], least=1.05)
    for panel, metric in zip(axes, shown, strict=True):
        panel.barh(board["y"], board[metric], 0.6, color=list(board["colour"]), alpha=0.25, linewidth=0)
        dots(panel, board, metric)
        for y, value in zip(board["y"], board[metric], strict=True):
            text = "n/a" if pd.isna(value) else f"{value:.1f}"
            panel.text(158, y, text, ha="right", va="center", size="small")
        better = "lower" if metric == "rc" else "higher"
        panel.set(xlim=(-6, 160), xticks=[0, 50, 100])
        panel.set_xlabel(f"%, {better} is better", size="small")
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
        axes.text(position, y + 2, text, ha="center", va="bottom", size="small")


def _shades(rows: pd.DataFrame) -> tuple[pd.Series, dict[str, str]]:
    """A colour for each kind of player, which is paler for the standard prompt where there is another."""
    several = "prompt" in rows and rows.loc[rows["player"] != "reference", "prompt"].nunique() > 1
    names, colours = [], {}
    for player, prompt in zip(rows["player"], rows["prompt"] if several else rows["player"], strict=True):
        name, colour = PLAYERS[player], colour_of(player)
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
    panel_width = max(1.4, 0.22 * bars)
    columns, lines = grid(len(panels), min(4, int((room() - 0.55) / panel_width)))
    width = min(room(), 0.6 + max(3.5, 0.4 * bars) * columns)
    titles = [wrapped(name, int(LETTERS * (width - 0.6) / columns) - 1) for name in panels]
    line_height = (2 if lines == 1 else 1.4) + LINE * max(title.count("\n") + 1 for title in titles)
    figure, axes = canvas(columns, lines, lines * line_height, width, sharey=True)
    for panel, name, title in zip(axes, panels, titles, strict=False):
        _bars(panel, rows[rows["panel"] == name], metric, places, colours)
        panel.set(xlabel="", ylabel="", xlim=(-0.5, len(places) - 0.5), ylim=(0, 118), yticks=_PERCENT_TICKS)
        panel.set_title(title)
        panel.set_xticks(range(len(places)), places, rotation=90 * (len(places) > 8))
    for panel in axes[len(panels) :]:
        panel.set_visible(False)
    figure.supylabel(y_label)
    entries: dict[str, Artist] = {name: Patch(color=colour) for name, colour in colours.items()}
    legend(figure, {} if list(colours) == [PLAYERS["model"]] else entries, x_label)
    return figure


def _best_first(summary: pd.DataFrame) -> pd.DataFrame:
    ranks = {name: rank for rank, name in enumerate(overall(summary)["condition"])}
    return summary.sort_values("condition", key=lambda names: names.map(ranks), kind="stable")


@styled
def by_mode(summary: pd.DataFrame, metric: str = "tsr") -> Figure:
    """One metric in each mode, over all levels."""
    name = METRICS[choose("metric", metric, ("tsr", "prr", "rc", "exposure", "twin_success"))]
    rows = _best_first(_summary(summary))
    rows = _widest(_unpooled(rows if metric == "tsr" else rows[rows["mode"] != "P0"], "mode"), "level")
    return _small_multiples(rows, metric, "mode", f"{name}, %", _MODE_KEY)


@styled
def by_level(summary: pd.DataFrame, metric: str = "tsr", mode: str = ALL) -> Figure:
    """One metric at each level, in one mode, `faulted` or `all`."""
    name = METRICS[choose("metric", metric, METRICS)]
    rows = _in_mode(_unpooled(_best_first(_summary(summary)), "level"), mode)
    where = {ALL: "all modes", FAULTED: "faulted modes"}.get(mode, mode)
    key = f"Level ({where})" if (rows["mode"] == mode).all() else "Level"
    return _small_multiples(rows, metric, "level", f"{name}, %", key)


def _in_mode(rows: pd.DataFrame, mode: str) -> pd.DataFrame:
    if choose("mode", mode, [*MODES, FAULTED, ALL]) == ALL:
        return _widest(rows, "mode")
    return rows[rows["mode"] == mode]


@styled
def pass_k(table: pd.DataFrame, mode: str = ALL) -> Figure:
    """The chance that all of k tries succeed, from `pass_k_table`."""
    key = "k: the number of tries that must all succeed"
    return _small_multiples(_in_mode(table, mode), "pass_k", "k", "pass^k, %", key)
