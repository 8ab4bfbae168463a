"""Figures of a diagnosis, in the style of the analysis."""

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from toolmaze.analysis.figures.style import (
    PALETTE,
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
from toolmaze.diagnosis.frames import Diagnosis
from toolmaze.diagnosis.labels import ARCHETYPES, PRECEDENCE

_SHAPES = "osD^v"


def _in_words(label: str) -> str:
    return label.replace("over_", "over-").replace("last_", "last-").replace("_", " ").capitalize()


def _name(condition: str, player: str) -> str:
    return f"{condition} (scripted)" if player == "reference" else condition


@styled
def label_counts(diagnosis: Diagnosis, by: str = "condition") -> Figure:
    """The percentage of each group's episodes in which each label is found."""
    counts, results = diagnosis.counts(by), diagnosis.results()
    if counts.empty:
        return nothing("no episode has a finding")
    sizes = results.groupby(by).size()
    scripted = (results["player"] == "reference").groupby(results[by]).all() & (by in ("condition", "model"))
    table = counts.pivot(index=by, columns=["source", "label"], values="percent").reindex(sizes.index)
    columns = [(s, label) for s in ("rule", "model") for label in PRECEDENCE if (s, label) in table.columns]
    names = [
        wrapped(f"{group}{' (scripted)' * bool(scripted.get(group))}, n={size:,}")
        for group, size in sizes.items()
    ]
    lines = max(name.count("\n") + 1 for name in names)
    figure, (axes,) = canvas(
        height=1.3 + len(names) * (0.17 + 0.135 * lines), width=min(9, 4 + 0.6 * len(columns))
    )
    shares = table[columns].fillna(0)
    sns.heatmap(
        shares.to_numpy(),
        ax=axes,
        vmin=0,
        vmax=100,
        cmap="Blues",
        annot=shares.map(lambda share: "<1" if 0 < share < 1 else f"{share:.0f}").to_numpy(),
        fmt="",
        cbar=False,
        linewidths=1,
        xticklabels=[_in_words(label) + "\n(model-labelled)" * (s == "model") for s, label in columns],
        yticklabels=names,
    )
    for tick in axes.get_xticklabels():
        tick.set(rotation=35, ha="right", rotation_mode="anchor")
    axes.tick_params(axis="y", labelrotation=0)
    axes.set_title("Episodes with the label (%)")
    return figure


@styled
def futile_retries(diagnosis: Diagnosis, over: str = "hits") -> Figure:
    """The futile-retry rate over the levels, with 95% intervals."""
    rates = diagnosis.futile_retry_rate(over)
    if rates.empty:
        return nothing("no episode met a fault" if over == "hits" else "there is no episode")
    levels = pd.Index(sorted(rates["level"].unique()))
    conditions = list(rates.groupby("condition"))
    figure, (axes,) = canvas(height=3.4 + 0.15 * len(conditions), width=7.5)
    entries = {}
    for place, (condition, rows) in enumerate(conditions):
        colour, shape = PALETTE[place % len(PALETTE)], _SHAPES[place // len(PALETTE) % len(_SHAPES)]
        player = rows["player"].iloc[0]
        scripted = player == "reference"
        shift = (place - (len(conditions) - 1) / 2) * min(0.07, 0.5 / len(conditions))
        x = levels.get_indexer(pd.Index(rows["level"])) + shift
        axes.vlines(x, rows["rate_low"], rows["rate_high"], colour, linewidth=1, alpha=0.6)
        face, line = ("white", ":") if scripted else (colour, "-")
        axes.plot(
            x, rows["rate"], color=colour, marker=shape, markerfacecolor=face, linestyle=line, clip_on=False
        )
        entries[wrapped(_name(str(condition), player), 50)] = marker(colour, shape, filled=not scripted)
    axes.set_xticks(range(len(levels)), levels, rotation=90 * (len(levels) > 10))
    among = "episodes with a hit" if over == "hits" else "all episodes"
    axes.set(xlabel="Level", ylabel=f"Futile retry (% of {among})", xlim=(-0.5, len(levels) - 0.5))
    axes.set_ylim(0, min(100, 1.05 * rates["rate_high"].max()))
    axes.grid(False, axis="x")
    legend(figure, entries, columns=2)
    return figure


@styled
def archetypes(diagnosis: Diagnosis) -> Figure:
    """How often each condition shows the KAMI study's four archetypes, with 95% intervals."""
    rates = diagnosis.archetypes()
    if rates.empty:
        return nothing("there is no episode")
    rows, labels = placed(rates, rates["condition"])
    figure, panels = forest(labels, len(ARCHETYPES), sharex=True)
    for axes, label in zip(panels, ARCHETYPES, strict=True):
        dots(axes, rows[rows["archetype"] == label], "rate")
        axes.set(title=_in_words(label), xlabel="% of episodes", xlim=(-5, 105))
    legend(figure, player_entries(rows))
    return figure
