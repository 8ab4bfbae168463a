"""Rates against model size, and how the fit depends on each model."""

from collections.abc import Mapping
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from toolmaze.analysis.counting import numbers
from toolmaze.analysis.figures.style import (
    INK,
    PALETTE,
    PLAYERS,
    canvas,
    dots,
    forest,
    legend,
    marker,
    note,
    nothing,
    styled,
    wrapped,
)
from toolmaze.analysis.scaling import Scaling, compare_fits

_SHAPES = "osD^vP<>Xph*"
_TITLES = {"tsr": "Success on clean tasks (TSR in P0)", "prr": "Recovery from faults (mean PRR)"}
_PUBLISHED = PLAYERS["published"][1]


def _size(billions: float, _: object = None) -> str:
    unit, per = ("T", 1e3) if billions >= 1e3 else ("B", 1) if billions >= 1 else ("M", 1e-3)
    return f"{billions / per:.3g}{unit}"


def _series(axes: Axes, fit: Scaling, metric: str, colour: str, shapes: dict[str, str]) -> None:
    ours = colour != _PUBLISHED
    if line := fit.lines.get(metric):
        band = line.band()
        axes.fill_between(band["params_b"], band["low"], band["high"], color=colour, alpha=0.12, linewidth=0)
        axes.plot(band["params_b"], band["rate"], color=colour, linestyle="-" if ours else "--")
    points = fit.points.dropna(subset=["params_b", metric])
    size, rate, low, high = (
        numbers(points, name) for name in ("params_b", metric, f"{metric}_low", f"{metric}_high")
    )
    axes.vlines(size, low, high, colour, linewidth=1, alpha=0.7)
    for model, x, y in zip(points["model"], size, rate, strict=True):
        face, edge = (colour, "white") if ours else ("white", colour)
        axes.scatter(
            x,
            y,
            s=55 if ours else 36,
            marker=shapes[model],
            facecolors=face,
            edgecolors=edge,
            linewidths=0.6 if ours else 1.2,
            zorder=3,
        )


def _fit_label(name: str, fit: Scaling) -> str:
    slopes = [
        f"{metric.upper()} {line.slope.value:+z.2f} ({line.slope.low:z.1f} to {line.slope.high:z.1f})"
        for metric, line in fit.lines.items()
    ]
    return f"{wrapped(name, 120)}\n " + (
        f"Points per tenfold size: {', '.join(slopes)}" if slopes else "No fit"
    )


def _size_axis(axes: Axes, sizes: pd.Series) -> None:
    margin = 4 if sizes.max() < 3 * sizes.min() else 1.8
    low, high = sizes.min() / margin, sizes.max() * margin
    axes.set(xscale="log", xlim=(low, high), ylim=(-5, 105), xlabel="Total parameters (log scale)")
    axes.xaxis.set_major_locator(LogLocator(subs=(1,) if high / low > 150 else (1, 2, 5)))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(FuncFormatter(_size))


@styled
def scale(ours: Mapping[str, Scaling] | Scaling | None = None, published: Scaling | None = None) -> Figure:
    """Each series with its own line and 95% band. Published points are hollow, and share no fit with ours."""
    named = {"": ours} if isinstance(ours, Scaling) else ours or {}
    colours = cycle(colour for colour in PALETTE if colour != _PUBLISHED)
    series = [(f"Measured here. {name}".strip(". "), fit, next(colours)) for name, fit in named.items()]
    if published:
        series.append(
            ("Published (arXiv 2606.05806), on other tasks, with inferred sizes", published, _PUBLISHED)
        )
    series = [entry for entry in series if entry[1].points["params_b"].notna().any()]
    if not series:
        return nothing("no model has a known size")
    sized = pd.concat(
        fit.points[["model", "params_b"]].dropna().assign(ours=colour != _PUBLISHED)
        for _, fit, colour in series
    )
    models = sized.drop_duplicates(["model", "params_b", "ours"]).sort_values(
        ["ours", "params_b"], ascending=[False, True]
    )
    shapes = dict(zip(models["model"].unique(), cycle(_SHAPES)))
    figure, (*axes, key) = canvas(
        3, height=max(3.7, 0.2 * len(models)) + 0.4 * len(series), width_ratios=[1, 1, 0.02]
    )
    for panel, (metric, title) in zip(axes, _TITLES.items(), strict=True):
        _size_axis(panel, models["params_b"])
        panel.set_title(title)
        for _, fit, colour in series:
            _series(panel, fit, metric, colour, shapes)
        if not any(fit.points[metric].notna().any() for _, fit, _ in series):
            note(panel, "Undefined for every model")
    axes[0].set_ylabel("%")
    key.set_axis_off()
    key.legend(
        [
            marker(INK if own else _PUBLISHED, shapes[model], own)
            for model, own in zip(models["model"], models["ours"], strict=True)
        ],
        [
            f" {wrapped(model, 26)} ({_size(size)})"
            for model, size in zip(models["model"], models["params_b"], strict=True)
        ],
        loc="center left",
        fontsize=8,
        handletextpad=0.1,
        borderaxespad=0,
        borderpad=0,
    )
    lines = {
        _fit_label(name, fit): Line2D(
            [], [], color=colour, linewidth=2, linestyle="--" if colour == _PUBLISHED else "-"
        )
        if fit.lines
        else marker(colour)
        for name, fit, colour in series
    }
    legend(figure, lines, columns=1)
    return figure


@styled
def leave_one_out(fit: Scaling) -> Figure:
    """Both slopes and their ratio, with all models and without each in turn."""
    without = fit.leave_one_out()
    if without.empty:
        return nothing("leaving one model out needs a fit of at least four")
    rows = pd.concat([compare_fits({"": fit}, "without"), without], ignore_index=True)
    rows = rows.assign(y=rows.index, colour=np.where(rows.index == 0, INK, "#595959"), filled=True)
    labels = [f"All {len(fit.fitted)} models", *(f"without {name}" for name in without["without"])]
    figure, axes = forest(labels, 3, extra_height=1.3)
    rows["bounded"] = rows["ratio_low"].notna()
    titles = {"tsr_slope": "TSR slope", "prr_slope": "PRR slope", "ratio": "Ratio of slopes"}
    for panel, (column, title) in zip(axes, titles.items(), strict=True):
        dots(panel, rows.assign(filled=rows["bounded"] | (column != "ratio")), column)
        panel.axvline(0, color=INK, linewidth=0.8)
        panel.set(
            title=title, xlabel="TSR slope / PRR slope" if column == "ratio" else "points per tenfold size"
        )
    low, high = axes[-1].get_xlim()
    axes[-1].set_xlim(low, high + 0.25 * (high - low))
    for y, ratio in zip(rows["y"], rows["ratio"], strict=True):
        text = "none" if pd.isna(ratio) else f"{ratio:.2f}"
        axes[-1].text(
            0.98, y, text, transform=axes[-1].get_yaxis_transform(), ha="right", va="center", size=8
        )
    entries = {"With its 95% interval": marker(INK), "The interval is unbounded": marker(INK, filled=False)}
    legend(figure, entries if (rows["ratio"].notna() & ~rows["bounded"]).any() else {})
    return figure
