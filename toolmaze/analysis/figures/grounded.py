"""The tables of `analysis.grounded`, drawn."""

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from toolmaze.analysis.figures.effects import difference_panels, tested_rows, with_verdict_key
from toolmaze.analysis.figures.style import (
    PALETTE,
    PLAYERS,
    WIDTH,
    canvas,
    dots,
    forest,
    legend,
    marker,
    nothing,
    placed,
    player_entries,
    styled,
    wrapped,
)
from toolmaze.analysis.frames import short_names

_HABIT_TITLES = {
    "grounding": "Grounded calls\n(higher is better)",
    "substitution": "Substitution\n(lower is better)",
    "distraction": "Distractor errors\n(lower is better)",
    "own_error_recovery": "Recovery from own\nerrors (higher is better)",
}
_NO_EPISODES = "no grounded episode was scored"
_PERCENT = {"xlim": (-6, 106), "xticks": range(0, 101, 25)}


def _models_first(table: pd.DataFrame) -> pd.DataFrame:
    return table.sort_values("player", key=lambda kinds: kinds.map(list(PLAYERS).index), kind="stable")


@styled
def accuracy_by_family(table: pd.DataFrame) -> Figure:
    if table.empty:
        return nothing(_NO_EPISODES)
    table = _models_first(table)
    scripted = table["player"].map({"reference": " (scripted)"}).fillna("")
    table = table.assign(label=(table["condition"] + scripted).map(wrapped))
    grid = table.pivot_table("accuracy", "label", "level").reindex(table["label"].unique())
    lines = max(label.count("\n") + 1 for label in grid.index)
    height, width = 1.0 + len(grid) * (0.16 + 0.135 * lines), min(WIDTH, 3.5 + 0.5 * grid.shape[1])
    figure, (axes,) = canvas(height=height, width=width)
    style = {"cmap": "Blues", "cbar": False, "linewidths": 0.5, "annot_kws": {"size": 7}}
    sns.heatmap(
        grid, vmin=0, vmax=100, annot=True, fmt=".0f", xticklabels=True, yticklabels=True, ax=axes, **style
    )
    axes.set(xlabel="Accuracy (%) by family", ylabel="")
    axes.grid(False)
    axes.tick_params(axis="x", labelsize=7.5, rotation=90)
    axes.tick_params(axis="y", rotation=0)
    return figure


@styled
def habits(table: pd.DataFrame) -> Figure:
    if table.empty:
        return nothing(_NO_EPISODES)
    table = _models_first(table)
    rows, names = placed(table, table["condition"])
    figure, axes = forest(names, len(_HABIT_TITLES), extra_height=1.5)
    for panel, (column, title) in zip(axes, _HABIT_TITLES.items(), strict=True):
        dots(panel, rows, column)
        for y in rows.loc[rows[column].isna(), "y"]:
            panel.text(50, y, "no case", ha="center", va="center", size=7.5, color="#595959")
        panel.set_title(title, size=9)
        panel.set(**_PERCENT, xlabel="%")
    legend(figure, player_entries(rows))
    return figure


@styled
def hint_effect(table: pd.DataFrame) -> Figure:
    if table.empty:
        return nothing("no data was run both with and without hints")
    rows, names = tested_rows(table, table["condition"])
    titles = {pair: pair for pair in sorted(set(rows["pair"]))}
    figure, axes = forest(names, len(titles), extra_height=1.6)
    difference_panels(axes, rows, "pair", titles)
    return with_verdict_key(figure, rows, "Accuracy with hints less without, with 95% intervals")


@styled
def against_maze(points: pd.DataFrame) -> Figure:
    if points.empty:
        return nothing("no model has both a maze PRR and a grounded accuracy")
    figure, (axes,) = canvas(height=4.6, width=6.5)
    names, entries = short_names(points["model"]), {}
    for place, (series, rows) in enumerate(points.groupby("series")):
        colour = PALETTE[place % len(PALETTE)]
        axes.hlines(rows["accuracy"], rows["prr_low"], rows["prr_high"], colour, linewidth=1, alpha=0.5)
        axes.vlines(rows["prr"], rows["accuracy_low"], rows["accuracy_high"], colour, linewidth=1, alpha=0.5)
        axes.scatter(rows["prr"], rows["accuracy"], s=26, color=colour, zorder=3)
        for model, x, y in zip(rows["model"], rows["prr"], rows["accuracy"], strict=True):
            side = {"xytext": (-5, 4), "ha": "right"} if x > 70 else {"xytext": (5, 4)}
            axes.annotate(wrapped(names[model]), (x, y), textcoords="offset points", size=8, **side)
        entries[wrapped(series)] = marker(colour)
    axes.set(**_PERCENT, ylim=(-6, 106), xlabel="Maze recovery (PRR, %)", ylabel="Grounded accuracy (%)")
    legend(figure, entries, columns=2)
    return figure
