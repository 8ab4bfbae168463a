"""What a run's rates say, in sentences. Each function gives none where there is nothing to say."""

from collections.abc import Iterator

import pandas as pd

from toolmaze import analysis
from toolmaze.analysis.differences import CANNOT_TELL
from toolmaze.analysis.frames import TASK, of_families
from toolmaze.analysis.scaling import NAMES
from toolmaze.analysis.sizes import Sizes
from toolmaze.report.findings.phrases import (
    hedge,
    listed,
    opening,
    percent,
    points,
    rows,
    subjects,
    who,
)
from toolmaze.report.study import Source
from toolmaze.text.english import counted

_PLAYERS = {"model": "model", "agent": "agent", "reference": "scripted reference agent"}
_FITTED = {"tsr": "clean success", "prr": "recovery (PRR)"}
_LANDMARKS = r"(careful|replan|naive)(,|$)"


def scope(source: Source) -> Iterator[str]:
    """Who played what, and all that keeps the run from being whole."""
    results = source.results
    scored = results.dropna(subset="success")
    if len(scored):
        names = scored["model_label"].fillna(scored["model"])
        players = names.groupby(scored["player"]).nunique()
        cast = listed(counted(players[key], noun) for key, noun in _PLAYERS.items() if key in players)
        starts = set(subjects(scored)["start"])
        start = f", {'some ' * (len(starts) > 1)}started at the fault" * ("fault" in starts)
        yield (
            f"{cast} played {counted(len(scored.drop_duplicates([*TASK, 'suite_version'])), 'task')} of the "
            f"{listed(scored['suite'])} suite{'s' * (scored['suite'].nunique() > 1)}, in "
            f"{counted(len(scored), 'scored episode')}{start}."
        )
        if list(players.index) == ["reference"]:
            yield "No model was scored: the scripted agents only mark the floor and the ceiling."
    else:
        yield f"No episode has a score{', so there are no rates' * bool(len(results))}."
    if warning := source.run.unfinished():
        yield warning
        yield "Rates rest on the scored episodes alone, and conditions are compared on those that they share."
    yield from source.run.stops()
    if skipped := source.skipped:
        yield f"{counted(len(skipped), 'malformed record')} could not be read. The first: {skipped[0]}"
    yield from source.warnings


def trust_gap(gaps: pd.DataFrame) -> Iterator[str]:
    """From `analysis.gap`."""
    overall = gaps[(gaps["faults"] == "overall") & (gaps["player"] != "reference")]
    overall = overall[overall["explicit"] + overall["implicit"] > 0]
    if len(overall) > 1:
        clear = (overall["verdict"] == "higher").sum()
        verb = "handle" if clear > 1 else "handles"
        among = f"Of {len(overall)} conditions that recover at all"
        yield f"{among}, {clear or 'none'} clearly {verb} errors better than wrong data."
    for row in rows(overall.nlargest(1, "difference")):
        subject = f"The gap is widest for {who(row)}, which" if len(overall) > 1 else who(row)
        yield (
            f"{subject} recovers from {row['explicit']:.0f}% of errors and {row['implicit']:.0f}% "
            f"of wrong data: {points(row)}{hedge(row)}."
        )


def differences(table: pd.DataFrame, compared: str) -> Iterator[str]:
    """From `analysis.compare`: how many differences are clear, and the largest of them."""
    tested = table.dropna(subset="verdict")
    clear = tested[tested["verdict"] != CANNOT_TELL].sort_values("difference", key=abs, ascending=False)
    if len(tested) > 1:
        verb = "show" if len(clear) > 1 else "shows"
        comparisons = f"{len(tested)} comparisons of {compared.lower()}"
        yield f"Of {comparisons}, {len(clear) or 'none'} {verb} a clear difference."
    for row in rows(clear if len(tested) > 1 else tested)[:1]:
        mode = {"all": "", "faulted": " under faults"}.get(row["mode"], f" in {row['mode']}")
        baseline = who({"condition": row["baseline"]})
        yield f"Against {baseline}{mode}, the success of {who(row)} is {points(row)}{hedge(row)}."


def tasks_needed(table: pd.DataFrame, difference: float = 10) -> Iterator[str]:
    """What a comparison that could not tell would take, given how much its tasks vary."""
    unclear = table[(table["verdict"] == CANNOT_TELL) & (table["task_sd"] > 0)]
    needed = analysis.tasks_needed(difference, float(unclear["task_sd"].median())) if len(unclear) else 0
    if needed and needed > unclear["tasks"].median():
        yield (
            f"Given how much these tasks vary, one comparison needs about {needed:,} of them for an 80% "
            f"chance of showing a true difference of {difference:g} points."
        )


def judges(source: Source, rankings: pd.DataFrame) -> Iterator[str]:
    both = subjects(source.results.dropna(subset=["success", "success_paper"]))
    if len(both):
        lenient = (both["success_paper"] > both["success"]).sum()
        strict = (both["success_paper"] < both["success"]).sum()
        yield (
            f"Of {counted(len(both), 'episode')}, the paper's judge passes {lenient:,} that ours fails, "
            f"and fails {strict:,} that ours passes."
            if lenient or strict
            else f"The two judges agree on all {counted(len(both), 'episode')}."
        )
    if (holds := analysis.ranking_holds(rankings)) is not None:
        yield f"The ranking {'holds under both' if holds else 'differs between'} judges and RC conventions."


def scale_fits(
    source: Source, sizes: Sizes | None = None, measure: str = "prr"
) -> dict[str, analysis.Scaling]:
    """A run's series on tasks with routes. A variant that only one model ran is left out."""
    results = source.results[of_families(source.results, "has_routes")]
    fits = analysis.scale_run(results, sizes, measure=measure)
    plain = analysis.scale_run(results[results["guards"].isna() & results["error_help"].isna()], sizes)
    return {name: fit for name, fit in fits.items() if len(fit.points) > 1 or name in plain}


def scaling(name: str, fit: analysis.Scaling) -> Iterator[str]:
    slopes = [
        f"{_FITTED.get(metric, NAMES[metric])} by {line.slope.value:+z.0f} points "
        f"({line.slope.low:z.0f} to {line.slope.high:z.0f}"
        f"{', so perhaps not at all' * (line.slope.low <= 0 <= line.slope.high)})"
        for metric, line in fit.lines.items()
    ]
    if slopes:
        yield f"Over {len(fit.fitted)} models ({name}), tenfold size changes {listed(slopes)}."
    if len(slopes) > 1:
        value, low, high = fit.difference
        unclear = ", so either could be the steeper" * (low <= 0 <= high)
        yield f"The first slope less the second is {value:+z.0f} points ({low:z.0f} to {high:z.0f}{unclear})."
    if fit.ratio is None:
        yield f"There is no {'ratio of slopes' if slopes else f'scale fit ({name})'}. {fit.explanation}"
    elif interval := fit.ratio_interval:
        yield f"The ratio of the two is {fit.ratio:z.2f} ({interval[0]:z.2f} to {interval[1]:z.2f})."
    else:
        yield f"The ratio of the two, {fit.ratio:z.2f}, says little: its 95% interval is unbounded."
    yield from (f"{model} is left out: {why}." for model, why in fit.left_out.items())
    yield from filter(None, [fit.note])


def reliability(table: pd.DataFrame) -> Iterator[str]:
    """From `analysis.pass_k_table`, for one mode: the condition that holds up best over the most tries."""
    for last in rows(table.sort_values(["k", "pass_k"]))[-1:]:
        first = rows(table[table["condition"] == last["condition"]])[0]
        best = ", the most reliable," * (table["condition"].nunique() > 1 and table["tasks"].nunique() == 1)
        yield opening(
            f"{who(first)}{best} passes one try {percent(first, 'pass_k')} of the time, and all of "
            f"{last['k']} tries {percent(last, 'pass_k')}."
        )


def with_landmarks(table: pd.DataFrame) -> pd.DataFrame:
    """The rows for a figure: beside models, only the scripted agents that mark floor, middle and ceiling."""
    scripted = table["player"] == "reference"
    return table if scripted.all() else table[~scripted | table["condition"].str.match(_LANDMARKS)]
