"""Rates against model size, and how the fit depends on each model."""

from collections.abc import Mapping
from itertools import cycle
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from toolmaze.analysis.counting import numbers
from toolmaze.analysis.figures.layout import canvas, dots, forest, legend, marker, note, nothing, room
from toolmaze.analysis.figures.style import INK, METRICS, colour_of, palette, styled
from toolmaze.analysis.scaling import Scaling, compare_fits

_SHAPES = "osD^vP<>Xph*"
_TITLES = METRICS | {"tsr": "Success on clean tasks (TSR in P0)", "prr": "Recovery from faults (mean PRR)"}
_RECORDED = "Recorded run"  # how a notebook begins the name of a series that is not the user's


class _Series(NamedTuple):
    name: str
    fit: Scaling
    colour: str
    own: bool


def _size(billions: float, _: object = None) -> str:
    unit, per = ("T", 1e3) if billions >= 1e3 else ("B", 1) if billions >= 1 else ("M", 1e-3)
    return f"{billions / per:.3g}{unit}"


def _draw(axes: Axes, series: _Series, metric: str, shapes: dict[str, str]) -> None:
    """The user's points are filled and on top. The others are larger rings, which still show around them."""
    colour = series.colour
    if line := series.fit.lines.get(metric):
        band = line.band()
        axes.fill_between(band["params_b"], band["low"], band["high"], color=colour, alpha=0.12, linewidth=0)
        axes.plot(band["params_b"], band["rate"], color=colour, linestyle="-" if series.own else "--")
    points = series.fit.points.dropna(subset=["params_b", metric])
    size, rate, low, high = (
        numbers(points, name) for name in ("params_b", metric, f"{metric}_low", f"{metric}_high")
    )
    axes.vlines(size, low, high, colour, linewidth=1, alpha=0.7)
    area, face, layer = (26, colour, 4) if series.own else (64, "white", 3)
    for model, x, y in zip(points["model"], size, rate, strict=True):
        axes.scatter(x, y, s=area, marker=shapes[model], facecolors=face, edgecolors=colour, zorder=layer)


def _short(metric: str) -> str:
    return metric.replace("_", " ") if "_" in metric else metric.upper()


def _fit_label(name: str, fit: Scaling) -> str:
    slopes = [
        f"{_short(metric)} {line.slope.value:+z.2f} ({line.slope.low:z.1f} to {line.slope.high:z.1f})"
        for metric, line in fit.lines.items()
    ]
    lines = [name, f"Points per tenfold size: {', '.join(slopes)}" if slopes else "No fit"]
    if len(fit.lines) > 1:
        lines.append("Difference of slopes: {:+z.2f} ({:z.1f} to {:z.1f})".format(*fit.difference))
    if fit.ratio is not None:
        interval = "{:z.2f} to {:z.2f}".format(*fit.ratio_interval) if fit.ratio_interval else "unbounded"
        lines.append(f"Ratio of slopes: {fit.ratio:z.2f} (95% interval: {interval})")
    return "\n".join(lines)


def size_axis(axes: Axes, sizes: pd.Series) -> None:
    """A log axis that holds these sizes (in billions), with ticks such as 350M and 8B, against percent."""
    margin = 4 if sizes.max() < 3 * sizes.min() else 1.8
    low, high = sizes.min() / margin, sizes.max() * margin
    axes.set(xscale="log", xlim=(low, high), ylim=(-5, 105), xlabel="Total parameters (log scale)")
    axes.xaxis.set_major_locator(LogLocator(subs=(1,) if high / low > 150 else (1, 3)))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(FuncFormatter(_size))


def _all_series(ours: Mapping[str, Scaling] | Scaling | None, published: Scaling | None) -> list[_Series]:
    named = {"": ours} if isinstance(ours, Scaling) else ours or {}
    papers = colour_of("published")
    colours = cycle([colour for colour in palette() if colour != papers] or [INK])
    series = [
        _Series(name, fit, next(colours), own=False)
        if name.startswith(_RECORDED)
        else _Series(f"Measured here. {name}".strip(". "), fit, next(colours), own=True)
        for name, fit in named.items()
    ]
    if published:
        name = "Published (arXiv 2606.05806), on other tasks, with inferred sizes"
        series.append(_Series(name, published, papers, own=False))
    return [one for one in series if one.fit.points["params_b"].notna().any()]


@styled
def scale(ours: Mapping[str, Scaling] | Scaling | None = None, published: Scaling | None = None) -> Figure:
    """Each series with its own line and 95% band. Published points are hollow, and share no fit with ours."""
    series = _all_series(ours, published)
    if not series:
        return nothing("no model has a known size")
    models = pd.concat(one.fit.points[["model", "params_b"]] for one in series).dropna()
    models = models.drop_duplicates().sort_values("params_b")
    shapes = dict(zip(models["model"].unique(), cycle(_SHAPES)))
    figure, axes = canvas(2, height=3) if room() > 5 else canvas(1, 2, height=4.4)
    for panel, metric in zip(axes, ("tsr", series[0].fit.measure), strict=True):
        size_axis(panel, models["params_b"])
        panel.set(title=_TITLES[metric], ylabel="%")
        measured = [one for one in series if metric in one.fit.points]
        for one in measured:
            _draw(panel, one, metric, shapes)
        if not any(one.fit.points[metric].notna().any() for one in measured):
            note(panel, "Undefined for every model")
    lines = {
        _fit_label(one.name, one.fit): Line2D([], [], color=one.colour, linestyle="-" if one.own else "--")
        for one in series
    }
    pairs = zip(models["model"], models["params_b"], strict=True)
    legend(figure, {f"{model} ({_size(size)})": marker(INK, shapes[model]) for model, size in pairs})
    legend(figure, lines, place="upper")
    return figure


@styled
def leave_one_out(fit: Scaling) -> Figure:
    """Both slopes and their ratio, with all models and without each in turn."""
    without = fit.leave_one_out()
    if not fit.lines:
        return nothing(f"there is no fit. {fit.explanation}".rstrip("."))
    rows = pd.concat([compare_fits({"": fit}, "without"), *[without] * bool(len(without))], ignore_index=True)
    rows = rows.assign(y=rows.index, colour=np.where(rows.index == 0, INK, "#595959"), filled=True)
    labels = [f"All {len(fit.fitted)} models", *(f"without {name}" for name in without["without"])]
    rows["bounded"] = rows["ratio_low"].notna()
    titles = {
        "tsr_slope": "TSR slope",
        f"{fit.measure}_slope": f"{_short(fit.measure)} slope",
        "ratio": "Ratio of slopes",
    }
    figure, axes = forest(labels, list(titles.values()), least=1.3)
    for panel, column in zip(axes, titles, strict=True):
        dots(panel, rows.assign(filled=rows["bounded"] | (column != "ratio")), column)
        panel.axvline(0, color=INK, linewidth=0.8)
        panel.set_xlabel(
            "first over second" if column == "ratio" else "points per tenfold size", size="small"
        )
    low, high = axes[-1].get_xlim()
    axes[-1].set_xlim(low, high + 0.25 * (high - low))
    for y, ratio in zip(rows["y"], rows["ratio"], strict=True):
        text = "none" if pd.isna(ratio) else f"{ratio:.2f}"
        axes[-1].text(
            0.98, y, text, transform=axes[-1].get_yaxis_transform(), ha="right", va="center", size="small"
        )
    entries = {"With its 95% interval": marker(INK), "The interval is unbounded": marker(INK, filled=False)}
    legend(figure, entries if (rows["ratio"].notna() & ~rows["bounded"]).any() else {})
    return figure
