"""What a run's rates say, in sentences. Each function gives none where there is nothing to say."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from toolmaze import analysis
from toolmaze.analysis.compare import CANNOT_TELL
from toolmaze.analysis.frames import TASK
from toolmaze.report.findings.phrases import (
    Row,
    counted,
    listed,
    opening,
    percent,
    points,
    rows,
    spread,
    subjects,
    who,
)
from toolmaze.report.study import Source

_PLAYERS = {"model": "model", "agent": "agent", "reference": "scripted reference agent"}
_MOST_SENTENCES = 3


def scope(source: Source) -> Iterator[str]:
    """Who played what, and all that keeps the run from being whole."""
    results, totals = source.results, source.run.completeness()
    scored = results.dropna(subset="success")
    if len(scored):
        players = scored.groupby("player")["model"].nunique()
        yield (
            f"{listed(counted(players[key], noun) for key, noun in _PLAYERS.items() if key in players)} played "
            f"{counted(len(scored.drop_duplicates(TASK)), 'task')} ({listed(scored['suite'])}) in "
            f"{counted(len(scored), 'scored episode')}."
        )
        if list(players.index) == ["reference"]:
            yield "No model was scored: the scripted agents only mark the floor and the ceiling."
    else:
        yield f"No episode has a score{', so there are no rates' * bool(len(results))}."
    pending, errored = totals["pending"].sum(), totals["errored"].sum()
    if pending or errored:
        gaps = [f"{pending:,} not yet run"] * bool(pending) + [
            f"{errored:,} lost to a provider's error"
        ] * bool(errored)
        yield f"The run is unfinished: of {totals['planned'].sum():,} planned episodes, {listed(gaps)}."
        yield "Every rate rests on the scored episodes alone."
    if skipped := source.diagnosis.skipped:
        yield f"{counted(len(skipped), 'malformed record')} could not be read. The first: {skipped[0]}"
    yield from source.warnings


def _totals(summary: pd.DataFrame, mode: str) -> pd.DataFrame:
    return summary[(summary["level"] == "all") & (summary["mode"] == mode) & summary["tsr"].notna()]


def _rates(summary: pd.DataFrame, condition: str) -> str:
    own = summary[summary["condition"] == condition]
    clean, faulted = (rows(_totals(own, mode)) for mode in ("P0", "faulted"))
    parts = [
        f"{percent(row, 'tsr')} of {row['scored']:,} {'clean ' * bool(faulted)}episodes" for row in clean
    ]
    return listed(
        [*parts, *(f"{percent(row, 'tsr')} of {row['scored']:,} episodes with a fault" for row in faulted)]
    )


def success(source: Source) -> Iterator[str]:
    summary = source.summary
    for _, suite in subjects(_totals(summary, "all")).groupby("suite"):
        best, *others = rows(suite.sort_values("tsr", ascending=False, kind="stable"))
        rates = _rates(summary, best["condition"])
        if not others:
            yield opening(f"{who(best)} succeeds in {rates}.")
        elif round(best["tsr"], 6) == round(others[-1]["tsr"], 6):
            yield f"All {len(suite)} conditions succeed equally often over all modes: {best['tsr']:.0f}%."
        else:
            tied = [who(row) for row in others if round(row["tsr"], 6) == round(best["tsr"], 6)]
            level = f", level with {listed(tied)}" * bool(tied)
            yield f"Of {len(suite)} conditions, {who(best)} succeeds most often{level}: in {rates}."
            yield f"The lowest is {who(others[-1])}, with {_rates(summary, others[-1]['condition'])}."


def recovery(source: Source) -> Iterator[str]:
    faulted = subjects(_totals(source.summary, "faulted"))
    met = faulted.dropna(subset="prr").sort_values("prr", ascending=False, kind="stable")
    if len(met) == 1:
        [row] = rows(met)
        yield opening(
            f"{who(row)} reaches the fault in {percent(row, 'exposure')} of the episodes that have one, and "
            f"recovers from {percent(row, 'prr')} of the {counted(row['hits'], 'fault')} that it meets."
        )
    elif len(met):
        best = rows(met)[0]
        yield (
            f"Recovery is highest for {who(best)}: {percent(best, 'prr')} of the {counted(best['hits'], 'fault')} "
            f"that it meets, against {spread(met['prr'][1:])} for the rest."
            if best["prr"]
            else f"No condition recovers from any fault: {met['hits'].sum():,} were met in all."
        )
        yield f"They reach the fault in {spread(met['exposure'])} of the episodes that have one."
    if never := [who(row) for row in rows(faulted[faulted["hits"].fillna(-1) == 0])]:
        yield f"Recovery is undefined for {listed(never)}, which never reached a fault."


def _hedge(row: Row) -> str:
    return ", too little evidence to call it a difference" * (row["verdict"] not in ("higher", "lower"))


def trust_gap(gaps: pd.DataFrame) -> Iterator[str]:
    """From `analysis.gap`."""
    overall = gaps[(gaps["faults"] == "overall") & (gaps["player"] != "reference")]
    overall = overall[overall["explicit"] + overall["implicit"] > 0]
    if len(overall) > 1:
        clear = (overall["verdict"] == "higher").sum()
        yield f"Errors are clearly easier to recover from than wrong data for {clear} of {len(overall)} conditions."
    for row in rows(overall.nlargest(1, "difference")):
        subject = f"The gap is widest for {who(row)}, which" if len(overall) > 1 else who(row)
        yield (
            f"{subject} recovers from {row['explicit']:.0f}% of explicit errors and {row['implicit']:.0f}% of "
            f"wrong data: {points(row)}{_hedge(row)}."
        )


def differences(table: pd.DataFrame, compared: str) -> Iterator[str]:
    """From `analysis.compare`: the largest clear differences, and how many are not clear."""
    tested = table.dropna(subset="verdict")
    clear = tested[tested["verdict"] != CANNOT_TELL].sort_values("difference", key=abs, ascending=False)
    for row in rows(clear)[:_MOST_SENTENCES]:
        mode = {"all": "", "faulted": " under faults"}.get(row["mode"], f" in {row['mode']}")
        more = "more" if row["difference"] > 0 else "less"
        yield f"{who(row)} succeeds {more} often than {who({'condition': row['baseline']})}{mode}: {points(row)}."
    if unclear := len(tested) - len(clear):
        yield f"In {unclear} of {counted(len(tested), 'comparison')} of {compared.lower()}, these tasks cannot tell the two apart."


def judges(source: Source, rankings: pd.DataFrame) -> Iterator[str]:
    both = subjects(source.results.dropna(subset=["success", "success_paper"]))
    if len(both):
        lenient = (both["success_paper"] > both["success"]).sum()
        strict = (both["success_paper"] < both["success"]).sum()
        yield (
            f"Of {counted(len(both), 'episode')}, the paper's judge passes {lenient:,} that ours fails, and fails "
            f"{strict:,} that ours passes."
            if lenient or strict
            else f"The two judges agree on all {counted(len(both), 'episode')}."
        )
    if (holds := analysis.ranking_holds(rankings)) is not None:
        yield f"The ranking {'is the same under' if holds else 'changes with'} the judge and the RC convention."


def scale_fits(source: Source, sizes: str | Path | None = None) -> dict[str, analysis.Scaling]:
    """A run's series on tasks with routes. A variant that only one model ran is left to the other sections."""
    results = source.results.dropna(subset="success_paper")
    fits = analysis.scale_run(results, sizes)
    plain = analysis.scale_run(results[results["guards"].isna() & results["error_help"].isna()], sizes)
    return {name: fit for name, fit in fits.items() if len(fit.points) > 1 or name in plain}


def reliability(table: pd.DataFrame) -> Iterator[str]:
    """From `analysis.pass_k_table`."""
    overall = subjects(table[table["mode"] == "all"]).groupby("condition", sort=False)
    for _, curve in list(overall)[:_MOST_SENTENCES]:
        first, *later = rows(curve)
        for last in later[-1:]:
            yield opening(
                f"{who(first)} passes one try {percent(first, 'pass_k')} of the time, and all of {last['k']} tries "
                f"{percent(last, 'pass_k')}."
            )
