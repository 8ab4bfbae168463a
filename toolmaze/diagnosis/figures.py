"""Figures of a diagnosis, in the style of the analysis."""

import pandas as pd
from matplotlib.figure import Figure

from toolmaze.analysis.figures.layout import (
    canvas,
    dots,
    forest,
    heat_maps,
    legend,
    marked_names,
    marker,
    nothing,
    placed,
    player_entries,
)
from toolmaze.analysis.figures.style import palette, styled
from toolmaze.diagnosis.examination import Diagnosis
from toolmaze.diagnosis.rules import ARCHETYPES, LABELS
from toolmaze.viewer import words

_SHAPES = "osD^v"


def _in_words(label: str) -> str:
    return words(label).capitalize()


@styled
def label_counts(diagnosis: Diagnosis, by: str = "condition") -> Figure:
    """The percentage of each group's episodes in which each label is found."""
    counts, results = diagnosis.counts(by), diagnosis.results()
    if counts.empty:
        return nothing("no episode has a finding")
    sizes = results.groupby(by).size()
    scripted = (results["player"] == "reference").groupby(results[by]).all() & (by in ("condition", "model"))
    table = counts.pivot(index=by, columns=["source", "label"], values="percent").reindex(sizes.index)
    columns = [(s, label) for s in ("rule", "model") for label in LABELS if (s, label) in table.columns]
    shares = table[columns].fillna(0)
    shares.index = pd.Index(
        [f"{group}{' (scripted)' * bool(scripted.get(group))}, n={size:,}" for group, size in sizes.items()]
    )
    shares.columns = pd.Index(
        [_in_words(label) + " (model-labelled)" * (s == "model") for s, label in columns]
    )
    texts = shares.map(lambda share: "<1" if 0 < share < 1 else f"{share:.0f}")
    return heat_maps(shares, texts, "Episodes with the label (%)")


@styled
def futile_retries(diagnosis: Diagnosis, over: str = "hits") -> Figure:
    """The futile-retry rate over the levels, with 95% intervals."""
    rates = diagnosis.futile_retry_rate(over)
    if rates.empty:
        return nothing("no episode met a fault" if over == "hits" else "there is no episode")
    levels = pd.Index(sorted(rates["level"].unique()))
    conditions = list(rates.groupby("condition"))
    figure, (axes,) = canvas(height=2.8, width=5.5)
    colours, entries = palette(), {}
    for place, (_, rows) in enumerate(conditions):
        colour, shape = colours[place % len(colours)], _SHAPES[place // len(colours) % len(_SHAPES)]
        scripted = rows["player"].iloc[0] == "reference"
        shift = (place - (len(conditions) - 1) / 2) * min(0.07, 0.5 / len(conditions))
        x = levels.get_indexer(pd.Index(rows["level"])) + shift
        axes.vlines(x, rows["rate_low"], rows["rate_high"], colour, linewidth=1, alpha=0.6)
        face, line = ("white", ":") if scripted else (colour, "-")
        axes.plot(
            x, rows["rate"], color=colour, marker=shape, markerfacecolor=face, linestyle=line, clip_on=False
        )
        entries[marked_names(rows).iloc[0]] = marker(colour, shape, filled=not scripted)
    axes.set_xticks(range(len(levels)), levels, rotation=90 * (len(levels) > 10))
    among = "episodes with a hit" if over == "hits" else "all episodes"
    axes.set(xlabel="Level", ylabel=f"Futile retry,\n% of {among}", xlim=(-0.5, len(levels) - 0.5))
    axes.set_ylim(0, min(100, 1.05 * rates["rate_high"].max()))
    axes.grid(False, axis="x")
    legend(figure, entries)
    return figure


@styled
def archetypes(diagnosis: Diagnosis) -> Figure:
    """How often each condition shows the KAMI study's four archetypes, with 95% intervals."""
    rates = diagnosis.archetypes()
    if rates.empty:
        return nothing("there is no episode")
    rows, labels = placed(rates, rates["condition"])
    figure, panels = forest(labels, list(map(_in_words, ARCHETYPES)))
    for axes, label in zip(panels, ARCHETYPES, strict=True):
        dots(axes, rows[rows["archetype"] == label], "rate")
        axes.set(xlabel="% of episodes", xlim=(-5, 105), xticks=[0, 50, 100])
    legend(figure, player_entries(rows))
    return figure
