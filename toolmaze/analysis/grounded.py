"""What runs of the grounded suite show, in percent. Rows of other suites are left out.

`modes` is P0 by default: these are the failures that need no injected fault.
"""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from toolmaze.analysis.compare import corrected
from toolmaze.analysis.counting import Sample, choose, conditions, numbers
from toolmaze.analysis.estimates import Estimate, difference, macro_average, rate_interval
from toolmaze.analysis.frames import by_data
from toolmaze.analysis.labels import FROM_THE_FAULT
from toolmaze.analysis.metrics import with_interval
from toolmaze.analysis.runs import Run
from toolmaze.families.grounded import HINT_PAIRS, LEVEL_MAKERS, LEVELS, observe
from toolmaze.records import MODES, Episode, Json

CLEAN = ("P0",)
# Each rate, and what it is a share of.
HABITS = {
    "grounding": "calls that name a path, table, column or value",
    "substitution": "episodes that answer a question about an absent entity",
    "distraction": "episodes that answer a question with a distractor",
    "own_error_recovery": "episodes with an error of the agent's own",
}
TOO_FEW = "too few models"
FEWEST_MODELS = 4  # Fisher's interval needs more than three
_SERIES = ["prompt", "guards", "tool_format", "error_help"]
_LIMITS = ("max_steps", "max_tokens", "calls_per_step")


def _grounded(results: pd.DataFrame, modes: Sequence[str]) -> pd.DataFrame:
    """The scored rows. Tasks on the same data get the same id."""
    wanted = [choose("mode", mode, MODES) for mode in ([modes] if isinstance(modes, str) else modes)]
    rows = results[results["level"].isin(LEVELS) & results["mode"].isin(wanted) & results["success"].notna()]
    return rows.assign(task_id=by_data(rows)["task_id"])


def _rate(rows: pd.DataFrame, part: str, whole: str) -> Estimate:
    """One pooled ratio, clustered by data."""
    counts = Sample(rows.assign(level="", mode="P0")).counts(part)
    return rate_interval(macro_average(replace(counts, whole=numbers(rows, whole))))


def _accuracy(rows: pd.DataFrame, judge: str = "ours") -> Estimate:
    """As TSR in every other table: each level weighs the same, however many episodes it has."""
    return rate_interval(macro_average(Sample(rows, judge).counts("tsr")))


def accuracy_by_family(results: pd.DataFrame, modes: Sequence[str] = CLEAN) -> pd.DataFrame:
    """Tolerant and exact accuracy for each condition and level, and for `all`. `family` is the title."""
    table = []
    for identity, rows in conditions(_grounded(results, modes)):
        for level, part in [*rows.groupby("level"), ("all", rows)]:
            title = LEVEL_MAKERS[str(level)].title if level in LEVEL_MAKERS else "All levels"
            row = identity | {"level": level, "family": title, "n": len(part)}
            row |= _accuracy(part).columns("accuracy") | _accuracy(part, "exact").columns("exact")
            table.append(row)
    columns = ["condition", "player", "level", "family", *with_interval("accuracy", "exact"), "n"]
    return pd.DataFrame(table, columns=columns)


def _habit_counts(episode: Episode, success: bool) -> dict[str, int]:
    seen = observe(episode)
    erred = bool(seen.of("own_error"))
    counts = {
        "grounding": (seen.naming_calls - len(seen.of("ungrounded")), seen.naming_calls),
        "own_error_recovery": (erred and success, erred),
        **{trap: (bool(seen.of(trap)), trap in seen.traps_faced) for trap in ("substitution", "distraction")},
    }
    return {
        name + end: int(count) for name in HABITS for end, count in zip(("", "_n"), counts[name], strict=True)
    }


def habits(run: Run, modes: Sequence[str] = CLEAN) -> pd.DataFrame:
    """The four rates of `HABITS` for each condition. `<rate>_n` is the denominator, and may be 0."""
    rows = _grounded(run.results(), modes)
    counted = map(_habit_counts, run.episodes.take(rows.index), rows["success"].astype(bool))
    rows = rows.join(pd.DataFrame(counted, index=rows.index))
    table = []
    for row, own in conditions(rows):
        for name in HABITS:
            row |= _rate(own, name, f"{name}_n").columns(name) | {f"{name}_n": int(own[f"{name}_n"].sum())}
        table.append(row)
    measures = [column for name in HABITS for column in (*with_interval(name), f"{name}_n")]
    return pd.DataFrame(table, columns=["condition", "player", *measures])


def _hint_rows(results: pd.DataFrame, modes: Sequence[str]) -> Iterator[Json]:
    for identity, rows in conditions(_grounded(results, modes)):
        for plain, hinted in HINT_PAIRS:
            both = rows[rows["level"].isin([plain, hinted])]
            both = both[both.groupby(["seed", "task_id", "mode"])["level"].transform("nunique") == 2]
            sample, has_hints = Sample(both.assign(level="")), both["level"].eq(hinted).to_numpy(dtype=bool)
            first, second = sample.average("tsr", has_hints), sample.average("tsr", ~has_hints)
            if first and second:
                test = difference(first, second)
                sides = {"with_hints": first.value * 100, "without_hints": second.value * 100}
                pair = {"pair": f"{hinted} - {plain}", "tasks": first.tasks, "p": test.p}
                yield identity | sides | pair | test.estimate.columns("difference")


def hint_effect(results: pd.DataFrame, modes: Sequence[str] = CLEAN) -> pd.DataFrame:
    """Accuracy with hints less accuracy without, on the data that both levels were run on."""
    columns = ["condition", "player", "pair", "without_hints", "with_hints", *with_interval("difference")]
    return corrected(list(_hint_rows(results, modes)), [*columns, "tasks", "p"])


def _pairs(results: pd.DataFrame, modes: Sequence[str]) -> Iterator[tuple[Json, pd.DataFrame, pd.DataFrame]]:
    """Each maze condition with the rows of its model's grounded ones. The two suites have other limits."""
    models = results[results["player"] == "model"].fillna(dict.fromkeys(_SERIES, ""))
    grounded = list(conditions(_grounded(models, modes)))
    for maze, rows in conditions(models[~models["level"].isin(LEVELS)]):
        alike = [side for side in grounded if all(side[0][key] == maze[key] for key in ("model", *_SERIES))]
        for _, own in [side for side in alike if _asked(side[0]) == _asked(maze)] or alike:
            yield maze, rows, own


def _asked(condition: Json) -> Json:
    return {key: value for key, value in json.loads(condition["settings"]).items() if key not in _LIMITS}


def against_maze(results: pd.DataFrame, modes: Sequence[str] = CLEAN) -> pd.DataFrame:
    """Grounded accuracy beside maze PRR, for each model that has both. No two conditions are pooled.

    A `series` is one maze suite, version and start, with one prompt, set of guards, tool format and kind of
    error help. A model's further settings are numbered series.
    """
    pairs = list(_pairs(results, modes))
    several = len({(maze["suite_version"], own["suite_version"].iloc[0]) for maze, _, own in pairs}) > 1
    table, uses = [], Counter[tuple[str, str]]()
    for maze, rows, own in pairs:
        prr = rate_interval(Sample(rows).average("prr", np.ones(len(rows), dtype=bool)))
        if not np.isnan(prr.value):
            versions = f" v{maze['suite_version']} and grounded v{own['suite_version'].iloc[0]}" * several
            start = FROM_THE_FAULT * (maze["start"] == "fault")
            series = ", ".join(filter(None, [maze["suite"] + versions, start, *map(maze.get, _SERIES)]))
            uses[series, maze["model"]] += 1
            if (count := uses[series, maze["model"]]) > 1:
                series += f" #{count}"
            row: Json = {
                "series": series,
                "model": maze["model"],
                "families": ", ".join(sorted(set(own["level"]))),
            }
            table.append(row | prr.columns("prr") | _accuracy(own).columns("accuracy"))
    return pd.DataFrame(table, columns=["series", "model", *with_interval("prr", "accuracy"), "families"])


def correlation(points: pd.DataFrame) -> pd.DataFrame:
    """Pearson's r over the models of each series of `against_maze`, with Fisher's 95% interval.

    `finding` says it in words, or says why there is no r. There is always at least one row.
    """
    table = [
        {"series": series, "models": len(rows)} | _correlated(rows)
        for series, rows in points.groupby("series")
    ]
    table = table or [{"series": "", "models": 0} | _correlated(points)]
    return pd.DataFrame(table, columns=["series", "models", *with_interval("r"), "finding"])


def _correlated(points: pd.DataFrame) -> Json:
    from scipy import stats

    if len(points) < FEWEST_MODELS:
        return {
            "finding": f"{TOO_FEW}: {len(points)} with both scores, and an interval needs {FEWEST_MODELS}"
        }
    if points["families"].nunique() > 1:
        return {"finding": "not comparable: the models were run on different grounded levels"}
    if points[["prr", "accuracy"]].round(9).nunique().min() == 1:
        return {"finding": "no correlation is defined: one of the scores is the same for every model"}
    fit = stats.pearsonr(points["prr"], points["accuracy"])
    r = Estimate(fit.statistic, *fit.confidence_interval())
    direction = "rises" if r.low > 0 else "falls" if r.high < 0 else None
    said = f"accuracy {direction} with PRR" if direction else "cannot tell whether accuracy follows PRR"
    return r.columns("r", scale=1) | {"finding": f"{said}: r = {r.value:.2f} ({r.low:.2f} to {r.high:.2f})"}
