"""Differences with their intervals: comparisons, guards, and the gap between explicit and implicit faults."""

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from toolmaze.analysis.counting import FAULTED
from toolmaze.analysis.differences import CANNOT_TELL, PERSISTENCE
from toolmaze.analysis.figures.layout import (
    dots,
    forest,
    legend,
    marker,
    models_first,
    nothing,
    placed,
    player_entries,
)
from toolmaze.analysis.figures.style import GREY, INK, METRICS, MODES, styled

_GAP_TITLES = {
    "transient": "Transient, P1 - P3",
    "permanent": "Permanent, P2 - P4",
    "overall": "Mean of both",
}
_EXTRAS = {
    "extra_tool_calls": "Extra tool calls",
    "extra_model_calls": "Extra model calls",
    "extra_tokens": "Extra tokens",
}


def tested_rows(table: pd.DataFrame, labels: pd.Series) -> tuple[pd.DataFrame, list[str]]:
    """Models come before scripted agents, and only a difference that passed its test is filled."""
    table = models_first(table.assign(label=labels))
    rows, names = placed(table, table["label"])
    return rows.assign(filled=rows["verdict"].isin(["higher", "lower"])), names


def _verdict_entries(rows: pd.DataFrame) -> dict[str, Artist]:
    unclear = [
        name
        for name, found in (
            (CANNOT_TELL, rows["verdict"].eq(CANNOT_TELL)),
            ("no test", rows["verdict"].isna()),
        )
        if found.any()
    ]
    entries: dict[str, Artist] = (
        {"Clear after Holm's correction": marker(INK)} if rows["filled"].any() else {}
    )
    if unclear:
        entries[", or ".join(unclear).capitalize()] = marker(INK, filled=False)
    return entries | player_entries(rows)


def _around_zero(panels: list[Axes], rows: pd.DataFrame, column: str, least: float) -> None:
    """Gives the panels one scale, which holds 0 and every interval."""
    values = rows[[column, f"{column}_low", f"{column}_high"]].astype(float)
    low, high = min(0, values.min().min()), max(least, values.max().max())
    margin = 0.1 * (high - low)
    for panel in panels:
        panel.axvline(0, color=INK, linewidth=0.8)
        panel.set_xlim(low - margin, high + margin)
        panel.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], min_n_ticks=2))


def difference_panels(axes: list[Axes], rows: pd.DataFrame, by: str, names: list[str]) -> None:
    for panel, name in zip(axes, names, strict=True):
        dots(panel, rows[rows[by] == name], "difference")
        panel.set_xlabel("points", size="small")
    _around_zero(axes, rows, "difference", least=5)


def with_verdict_key(
    figure: Figure, rows: pd.DataFrame, heading: str, entries: dict[str, Artist] | None = None
) -> Figure:
    legend(figure, (entries or {}) | _verdict_entries(rows), heading)
    return figure


def _metric(rows: pd.DataFrame) -> str:
    return str(rows["metric"].iloc[0]).upper()


def _comparison_labels(table: pd.DataFrame) -> tuple[pd.Series, str]:
    """The rows' labels, and the contrast for the heading where all rows share one."""
    if "guards" in table:
        return table["condition"], ", guarded less unguarded"
    sides = zip(table["condition"].str.split(", "), table["baseline"].str.split(", "), strict=True)
    (added, removed, same_player), *others = {
        (", ".join(sorted({*own} - {*base})), ", ".join(sorted({*base} - {*own})), own[0] == base[0])
        for own, base in sides
    }
    if same_player and added and removed and not others:
        return table["condition"].str.replace(f", {added}", "", n=1), f", {added} less {removed}"
    return table["condition"] + ", against " + table["baseline"], ""


@styled
def differences(table: pd.DataFrame) -> Figure:
    """A table from `compare`, `prompt_effect` or `guard_effects`, with a panel for each mode."""
    if table.empty:
        return nothing("no two conditions differ in this alone")
    labels, against = _comparison_labels(table)
    rows, names = tested_rows(table, labels)
    titles = {mode: title for mode, title in MODES.items() if mode in set(rows["mode"])}
    figure, axes = forest(names, list(titles.values()))
    difference_panels(axes, rows, "mode", list(titles))
    return with_verdict_key(figure, rows, f"Difference in {_metric(rows)}{against}, with 95% intervals")


@styled
def guard_effects(table: pd.DataFrame) -> Figure:
    """Each guard's harm on clean tasks, its gain under faults, and what it adds to a faulted episode."""
    if table.empty:
        return nothing("no guarded condition has an unguarded twin")
    table = table.reset_index(drop=True)
    pooled = table["mode"].eq(FAULTED).groupby(table["condition"]).transform("any")
    table = table[~pooled | table["mode"].isin(["P0", FAULTED])]
    # Without a pooled row, each faulted mode has a row of its own.
    single = ~table["mode"].isin(["P0", FAULTED])
    rows, names = tested_rows(
        table, table["condition"].mask(single, table["condition"] + ", " + table["mode"])
    )
    rows = rows.assign(mode=rows["mode"].mask(single, FAULTED))
    wanted = {"P0": f"{_metric(rows)} on clean tasks", FAULTED: f"{_metric(rows)} under faults"}
    titles = {mode: title for mode, title in wanted.items() if mode in set(rows["mode"])}
    costs = rows[rows["mode"] == list(titles)[-1]].assign(filled=True)
    extras = {column: title for column, title in _EXTRAS.items() if costs[column].notna().any()}
    figure, axes = forest(names, [*titles.values(), *extras.values()])
    difference_panels(axes[: len(titles)], rows, "mode", list(titles))
    for panel, column in zip(axes[len(titles) :], extras, strict=True):
        dots(panel, costs, column, shape="s")
        _around_zero([panel], costs, column, least=1)
        panel.set_xlabel("per episode", size="small")
    return with_verdict_key(figure, rows, "Guarded less unguarded, with 95% intervals")


@styled
def gap(table: pd.DataFrame) -> Figure:
    """The rates under explicit and implicit faults, and the gap between them."""
    if table.empty:
        return nothing("no condition met both explicit and implicit faults")
    rows, names = tested_rows(table, table["condition"])
    titles = {faults: _GAP_TITLES[faults] for faults in PERSISTENCE if faults in set(rows["faults"])}
    figure, (rates, *axes) = forest(names, [METRICS[rows["metric"].iloc[0]], *titles.values()])
    widest = rows.drop_duplicates("y", keep="last")
    rates.hlines(widest["y"], widest["implicit"], widest["explicit"], GREY, linewidth=1.2)
    shapes = {"explicit": "^", "implicit": "v"}
    for side, shape in shapes.items():
        dots(rates, widest.assign(filled=True), side, shape)
    rates.set(xlim=(-6, 106), xticks=[0, 50, 100], xlabel="%")
    difference_panels(axes, rows, "faults", list(titles))
    entries: dict[str, Artist] = {side.capitalize(): marker(INK, shape) for side, shape in shapes.items()}
    return with_verdict_key(
        figure, rows, f"{_metric(rows)} under explicit faults less implicit ones, with 95% intervals", entries
    )
