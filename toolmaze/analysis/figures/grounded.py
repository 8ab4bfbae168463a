"""The tables of `analysis.grounded`, drawn."""

import pandas as pd
from matplotlib.figure import Figure

from toolmaze.analysis.conditions import short_names
from toolmaze.analysis.figures.effects import difference_panels, tested_rows, with_verdict_key
from toolmaze.analysis.figures.layout import (
    canvas,
    dots,
    forest,
    heat_maps,
    legend,
    marked_names,
    marker,
    models_first,
    nothing,
    placed,
    player_entries,
    room,
)
from toolmaze.analysis.figures.style import palette, styled, wrapped

_HABIT_TITLES = {
    "grounding": "Grounded calls, higher is better",
    "substitution": "Substitution, lower is better",
    "distraction": "Distractor errors, lower is better",
    "own_error_recovery": "Recovery from own errors, higher is better",
}
_NO_EPISODES = "no grounded episode was scored"
_PERCENT = {"xlim": (-6, 106), "xticks": [0, 50, 100]}


@styled
def accuracy_by_family(table: pd.DataFrame) -> Figure:
    if table.empty:
        return nothing(_NO_EPISODES)
    table = models_first(table.assign(label=marked_names(table)))
    grid = table.pivot_table("accuracy", "label", "level").reindex(table["label"].unique())
    return heat_maps(grid, grid.map("{:.0f}".format), "Accuracy (%) by family")


@styled
def habits(table: pd.DataFrame) -> Figure:
    if table.empty:
        return nothing(_NO_EPISODES)
    table = models_first(table)
    rows, names = placed(table, table["condition"])
    figure, axes = forest(names, list(_HABIT_TITLES.values()))
    for panel, column in zip(axes, _HABIT_TITLES, strict=True):
        dots(panel, rows, column)
        for y in rows.loc[rows[column].isna(), "y"]:
            panel.text(50, y, "no case", ha="center", va="center", size="small", color="#595959")
        panel.set(**_PERCENT, xlabel="%")
    legend(figure, player_entries(rows))
    return figure


@styled
def hint_effect(table: pd.DataFrame) -> Figure:
    if table.empty:
        return nothing("no data was run both with and without hints")
    rows, names = tested_rows(table, table["condition"])
    pairs = sorted(set(rows["pair"]))
    figure, axes = forest(names, pairs)
    difference_panels(axes, rows, "pair", pairs)
    return with_verdict_key(figure, rows, "Accuracy with hints less without, with 95% intervals")


@styled
def against_maze(points: pd.DataFrame) -> Figure:
    if points.empty:
        return nothing("no model has both a maze PRR and a grounded accuracy")
    figure, (axes,) = canvas(height=0.75 * min(room(), 5), width=5)
    names, entries = short_names(points["model"]), {}
    for place, (series, rows) in enumerate(points.groupby("series")):
        colour = palette()[place % len(palette())]
        axes.hlines(rows["accuracy"], rows["prr_low"], rows["prr_high"], colour, linewidth=1, alpha=0.5)
        axes.vlines(rows["prr"], rows["accuracy_low"], rows["accuracy_high"], colour, linewidth=1, alpha=0.5)
        axes.scatter(rows["prr"], rows["accuracy"], s=26, color=colour, zorder=3)
        for model, x, y in zip(rows["model"], rows["prr"], rows["accuracy"], strict=True):
            side = {"xytext": (-5, 4), "ha": "right"} if x > 50 else {"xytext": (5, 4)}
            axes.annotate(wrapped(names[model], 18), (x, y), textcoords="offset points", size="small", **side)
        entries[str(series)] = marker(colour)
    axes.set(**_PERCENT, ylim=(-6, 106), xlabel="Maze recovery (PRR, %)", ylabel="Grounded accuracy (%)")
    legend(figure, entries)
    return figure
