"""Who succeeds and who recovers, in sentences that agree with the leaderboard."""

from collections.abc import Iterator

import pandas as pd

from toolmaze.analysis.conditions import CONTEST
from toolmaze.analysis.counting import NOTHING_SHARED
from toolmaze.analysis.frames import of_families
from toolmaze.analysis.ranking import on_shared, overall
from toolmaze.records import MODES
from toolmaze.report.findings.phrases import Row, listed, opening, percent, rows, spread, subjects, who
from toolmaze.report.study import Source

_RANKED_BY = {"composite": "the composite of success, recovery and its cost", "tsr": "success"}


def _totals(summary: pd.DataFrame, mode: str) -> pd.DataFrame:
    return summary[(summary["level"] == "all") & (summary["mode"] == mode) & summary["tsr"].notna()]


def _rates(summary: pd.DataFrame, condition: str) -> str:
    own = summary[summary["condition"] == condition]
    clean, faulted = (rows(_totals(own, mode)) for mode in ("P0", "faulted"))
    parts = [f"{percent(row, 'tsr', 'scored')} of {'clean ' * bool(faulted)}episodes" for row in clean]
    return listed([*parts, *(f"{percent(row, 'tsr', 'scored')} of episodes with a fault" for row in faulted)])


def _overlap(best: Row, others: list[Row], measure: str) -> str:
    close = [who(row) for row in others if row[f"{measure}_high"] >= best[f"{measure}_low"]]
    if not close:
        return ""
    whose = "all the others'" if len(close) == len(others) > 2 else f"that of {listed(close)}"
    return f", but its interval overlaps {whose}"


def _ranking(ranked: list[Row], shared: pd.DataFrame) -> Iterator[str]:
    best, *others = ranked
    measure = best["ranked_by"]
    own = set(shared.loc[shared["condition"] == best["condition"], "mode"])
    modes = [mode for mode in MODES if mode in own]
    where = "over all modes" if len(modes) == len(MODES) else f"in {listed(modes)}"
    score = f"by {_RANKED_BY[measure]}: {percent(best, measure)}"
    behind = [row for row in others if round(row[measure], 6) < round(best[measure], 6)]
    if not behind:
        yield f"The {len(ranked)} conditions are level {where}, {score}."
        return
    tied = [who(row) for row in others[: len(others) - len(behind)]]
    level = f", level with {listed(tied)}" * bool(tied)
    yield (
        f"Of {len(ranked)} conditions, {who(best)} does best {where}{level}, "
        f"{score}{_overlap(best, behind, measure)}."
    )
    yield f"It succeeds in {_rates(shared, best['condition'])}."
    yield f"The lowest is {who(others[-1])}, with {percent(others[-1], measure)}."


def success(source: Source) -> Iterator[str]:
    """A family with a section of its own is left to that."""
    summary = source.summary
    apart = source.results.loc[of_families(source.results, "has_own_section"), "condition"]
    summary = summary[~summary["condition"].isin(apart)]
    for _, rivals in subjects(overall(summary).dropna(subset="tsr")).groupby(CONTEST):
        ranked = rivals.dropna(subset="ranked_by")
        if len(ranked) > 1:
            yield from _ranking(rows(ranked), on_shared(summary))
            if extras := [f"{who(row)}: {row['left_out']}" for row in rows(ranked.dropna(subset="left_out"))]:
                yield f"That is on the scenarios that all have scored. Left out for {listed(extras)}."
        for row in rows(rivals.drop(ranked.index) if len(ranked) > 1 else rivals):
            unranked = f" It is {NOTHING_SHARED}." * (row["left_out"] == NOTHING_SHARED)
            yield opening(f"{who(row)} succeeds in {_rates(summary, row['condition'])}.{unranked}")


def recovery(source: Source) -> Iterator[str]:
    """Conditions are set against each other only on the scenarios that all have scored."""
    summary = source.summary
    shared = subjects(_totals(on_shared(summary), "faulted"))
    for _, played in subjects(_totals(summary, "faulted")).groupby(CONTEST):
        rivals = shared[shared["condition"].isin(played["condition"]) & shared["shared_scored"].notna()]
        rivals = rivals if len(rivals) > 1 else rivals[:0]
        alone = played[~played["condition"].isin(rivals["condition"])]
        for met in (rivals, *(alone.loc[[index]] for index in alone.index)):
            yield from _recovery(met.dropna(subset="prr").sort_values("prr", ascending=False, kind="stable"))
        if never := [who(row) for row in rows(played[played["hits"].fillna(-1) == 0])]:
            yield f"Recovery is undefined for {listed(never)}, which never reached a fault."


def _recovery(met: pd.DataFrame) -> Iterator[str]:
    for best in rows(met)[:1]:
        recovered = f"{percent(best, 'prr', 'hits')} of the faults that it meets"
        if len(met) == 1:
            reached = f"reaches the fault in {percent(best, 'exposure')} of the episodes that have one"
            yield opening(f"{who(best)} {reached}, and recovers from {recovered}.")
            return
        if round(met["prr"].min(), 6) < round(best["prr"], 6):
            against = f"against {spread(met['prr'][1:])} for the rest{_overlap(best, rows(met)[1:], 'prr')}"
            yield f"Recovery (PRR) is highest for {who(best)}: {recovered}, {against}."
        elif best["prr"]:
            yield f"All {len(met)} conditions recover from {best['prr']:.0f}% of the faults that they meet."
        else:
            yield f"No condition recovers from any fault: {met['hits'].sum():,} were met in all."
        yield f"They reach the fault in {spread(met['exposure'])} of the episodes that have one."
