"""Ready-made figures of the analysis frames, and the helpers with which a cell draws its own in seaborn.

Each ready-made one is a matplotlib Figure. It takes `title` and `width`, and yields to `rcParams`.
"""

from collections.abc import Mapping

import matplotlib
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from toolmaze.analysis.counting import ALL, FAULTED, choose, numbers
from toolmaze.analysis.figures.drawing import (
    MODES,
    STYLE,
    Panel,
    canvas,
    estimates,
    forest,
    heat_map,
    labelled,
    legend,
    legend_below,
    nothing,
    points,
    save,
    styled,
)
from toolmaze.analysis.metrics import summarize
from toolmaze.analysis.ranking import overall
from toolmaze.analysis.scaling import Scaling, compare_fits

__all__ = ["STYLE", "estimates", "heat_map", "labelled", "legend", "legend_below", "points", "save"]
__all__ += ["by_level", "by_mode", "differences", "gap", "guard_effects", "leaderboard", "leave_one_out"]
__all__ += ["pass_k", "scale", "size_axis", "title_of"]

_METRICS = {
    "composite": "Composite",
    "tsr": "Task success (TSR)",
    "prr": "Recovery (PRR)",
    "rc": "Recovery cost (RC)",
    "exposure": "Exposure",
    "twin_success": "Twin success",
    "shared_twin_success": "Twin success, on shared tasks",
}
_GAPS = {"transient": "P1 less P3", "permanent": "P2 less P4", "overall": "mean of both"}
_EXTRAS = {"extra_tool_calls": "Extra tool calls", "extra_tokens": "Extra tokens"}
_MOST_MARKS = 7  # side by side in a row; the palette has no more colours


def title_of(measure: str) -> str:
    return _METRICS[choose("measure", measure, _METRICS)]


def _best_first(frame: pd.DataFrame) -> pd.DataFrame:
    summary = summarize(frame) if "success" in frame else frame
    ranks = {name: rank for rank, name in enumerate(overall(summary)["condition"])}
    return summary.sort_values("condition", key=lambda names: names.map(ranks), kind="stable")


def _pooled(rows: pd.DataFrame, column: str, wanted: str = ALL) -> pd.DataFrame:
    """The rows of one level or mode. Where a filter took `all`, it has the rest, and their names say so."""
    if wanted != ALL:
        return rows[rows[column] == choose(column, wanted, MODES)]
    rank = rows[column].map({ALL: 2, FAULTED: 1}).fillna(0)
    rows = rows[rank == rank.groupby(rows["condition"]).transform("max")]
    named = rows["condition"] + ", " + rows[column]
    return rows.assign(condition=rows["condition"].where(rows[column] == ALL, named))


def _single(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    """The single modes or levels, or else the pooled ones that a filter left."""
    pooled = rows[column].isin([ALL, FAULTED])
    return rows[~pooled | pooled.groupby(rows["condition"]).transform("all")]


def _rates(rows: pd.DataFrame, column: str, title: str, by: str) -> Figure:
    if rows[column].isna().all():
        return nothing("this measure is undefined for every condition")
    if by == "level" and rows[by].nunique() > _MOST_MARKS:
        return heat_map(labelled(rows).pivot(index=by, columns="who", values=column))
    return forest([Panel(title, rows, column)], hue=by)


@styled
def leaderboard(summary: pd.DataFrame) -> Figure:
    """Each condition's composite, TSR, PRR and RC, best first."""
    board = overall(_pooled(_pooled(_best_first(summary), "level"), "mode").assign(level=ALL, mode=ALL))
    known = [metric for metric in ("composite", "tsr", "prr", "rc") if board[metric].notna().any()]
    if not known:
        return nothing("no episode is scored")
    return forest([Panel(title_of(metric), board, metric) for metric in known])


@styled
def by_mode(summary: pd.DataFrame, metric: str = "tsr") -> Figure:
    """One metric in each mode, over all levels."""
    title, rows = title_of(metric), _best_first(summary)
    if metric != "tsr":
        rows = rows[rows["mode"] != "P0"]
    return _rates(_pooled(_single(rows, "mode"), "level"), metric, title, by="fault")


@styled
def by_level(summary: pd.DataFrame, metric: str = "tsr", mode: str = ALL) -> Figure:
    """One metric at each level, in one mode, `faulted` or `all`."""
    rows = _pooled(_single(_best_first(summary), "level"), "mode", mode)
    title = title_of(metric) if mode == ALL else f"{title_of(metric)}, {MODES[mode]}"
    return _rates(rows, metric, title, by="level")


@styled
def pass_k(table: pd.DataFrame, mode: str = ALL) -> Figure:
    """The chance that all of k tries succeed, from `pass_k_table`."""
    rows = _pooled(table, "mode", mode)
    return _rates(rows, "pass_k", "pass^k: all of k tries succeed", by="k")


def difference_panels(table: pd.DataFrame, by: str, titles: Mapping[str, str]) -> list[Panel]:
    """A panel for each value of `by` that is in the table. Draw them with `hue="test"`."""
    words = dict.fromkeys(["higher", "lower"], "Clear after Holm's correction")
    table = table.assign(test=table["verdict"].fillna("no test").str.capitalize())
    table["test"] = table["verdict"].map(words).fillna(table["test"])
    parts = {title: table[table[by] == value] for value, title in titles.items()}
    return [Panel(title, rows, "difference", "points") for title, rows in parts.items() if len(rows)]


@styled
def differences(table: pd.DataFrame) -> Figure:
    """A table from `compare`, `prompt_effect` or `guard_effects`, with a panel for each mode."""
    if table.empty:
        return nothing("no two conditions differ in this alone")
    if "guards" not in table:  # a guarded condition's name says what it is set against
        table = table.assign(condition=table["condition"] + ", less " + table["baseline"])
    metric = table["metric"].iloc[0].upper()
    titles = {mode: f"{metric}, {title}" for mode, title in MODES.items()}
    return forest(difference_panels(table, "mode", titles), hue="test")


@styled
def guard_effects(table: pd.DataFrame) -> Figure:
    """Each guard's harm on clean tasks, its gain under faults, and what it adds to a faulted episode."""
    if table.empty:
        return nothing("no guarded condition has an unguarded twin")
    if FAULTED in set(table["mode"]):
        table = table[table["mode"].isin(["P0", FAULTED])]
    metric = table["metric"].iloc[0].upper()
    panels = difference_panels(table, "mode", {mode: f"{metric}, {title}" for mode, title in MODES.items()})
    costs = panels[-1].rows.assign(test="No test")
    for column, title in _EXTRAS.items():
        if costs[column].notna().any():
            panels.append(Panel(f"{title}, {costs['mode'].iloc[0]}", costs, column, "per episode"))
    return forest(panels, hue="test")


@styled
def gap(table: pd.DataFrame) -> Figure:
    """The rate under errors less that under wrong data."""
    if table.empty:
        return nothing("no condition met both explicit and implicit faults")
    titles = {faults: f"{table['metric'].iloc[0].upper()} gap, {title}" for faults, title in _GAPS.items()}
    return forest(difference_panels(table, "faults", titles), hue="test")


def _size(billions: float, _: object = None) -> str:
    unit, per = ("T", 1e3) if billions >= 1e3 else ("B", 1) if billions >= 1 else ("M", 1e-3)
    return f"{billions / per:.3g}{unit}"


def size_axis(axes: Axes, sizes: pd.Series) -> None:
    """A log axis that holds these sizes (in billions), with ticks such as 350M and 8B, against percent."""
    margin = 4 if sizes.max() < 3 * sizes.min() else 1.8
    low, high = sizes.min() / margin, sizes.max() * margin
    axes.set(xscale="log", xlim=(low, high), ylim=(-5, 105), xlabel="Total parameters (log scale)")
    axes.xaxis.set_major_locator(LogLocator(subs=(1,) if high / low > 150 else (1, 3)))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(_size)


def _with_slopes(name: str, fit: Scaling) -> str:
    lines = [name]
    for y, line in fit.lines.items():
        lines.append(
            "{}: {:+z.2f} points per tenfold size ({:z.1f} to {:z.1f})".format(title_of(y), *line.slope)
        )
    if fit.ratio is not None:
        interval = "{:z.2f} to {:z.2f}".format(*fit.ratio_interval) if fit.ratio_interval else "unbounded"
        lines.append(f"Ratio of slopes: {fit.ratio:z.2f} (95% interval: {interval})")
    return "\n".join(lines)


@styled
def scale(ours: Mapping[str, Scaling] | Scaling | None = None, published: Scaling | None = None) -> Figure:
    """Each series with its own line and 95% band. The published points share no fit with ours."""
    fits = {"Measured here": ours} if isinstance(ours, Scaling) else dict(ours or {})
    if published:
        fits["Published (arXiv 2606.05806), on other tasks, with inferred sizes"] = published
    fits = {name: fit for name, fit in fits.items() if fit.points["params_b"].notna().any()}
    if not fits:
        return nothing("no model has a known size")
    fits = {_with_slopes(name, fit): fit for name, fit in fits.items()}
    table = pd.concat([fit.points.assign(series=name) for name, fit in fits.items()], ignore_index=True)
    colours = dict(zip(fits, sns.color_palette(n_colors=len(fits)), strict=True))
    figure, axes = canvas(19, columns=2) if matplotlib.rcParams["figure.figsize"][0] > 5 else canvas(26, 2)
    for ax, y in zip(axes, ["tsr", next(iter(fits.values())).measure], strict=True):
        look = {"hue": "series", "palette": colours, "style": "model", "legend": y == "tsr", "s": 50}
        sns.scatterplot(table, x="params_b", y=y, zorder=3, ax=ax, **look)
        low, high = numbers(table, f"{y}_low"), numbers(table, f"{y}_high")
        ax.vlines(table["params_b"], low, high, [colours[name] for name in table["series"]], linewidth=0.8)
        for name, fit in fits.items():
            if y in fit.lines:
                band, colour = fit.lines[y].band(), colours[name]
                ax.fill_between(band["params_b"], band["low"], band["high"], color=colour, alpha=0.12, lw=0)
                ax.plot(band["params_b"], band["rate"], color=colour)
        size_axis(ax, table["params_b"])
        ax.set(title="Success on clean tasks" if y == "tsr" else title_of(y), ylabel="%")
    legend_below(axes[0])
    return figure


@styled
def leave_one_out(fit: Scaling) -> Figure:
    """Both slopes and their ratio, with all models and without each in turn."""
    if not fit.lines:
        return nothing(f"there is no fit. {fit.explanation}".rstrip("."))
    whole = compare_fits({f"All {len(fit.fitted)} models": fit}, "condition")
    without = fit.leave_one_out()
    rows = pd.concat([whole, without.assign(condition="without " + without["without"].astype(str))])
    rows = rows.assign(player="model")
    slopes = [Panel(title_of(y), rows, f"{y}_slope", "points per 10x") for y in ("tsr", fit.measure)]
    return forest([*slopes, Panel("Ratio of slopes, with no line if unbounded", rows, "ratio", "ratio")])
