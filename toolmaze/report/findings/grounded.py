"""What a run of the grounded suite says, in sentences. The frames are those of `analysis.grounded`."""

from collections.abc import Iterator

import pandas as pd

from toolmaze.report.findings.phrases import hedge, listed, percent, points, rows, subjects, who
from toolmaze.text.english import counted

_HABITS = {
    "grounding": "uses only names that it had seen in {} of {:,} calls",
    "substitution": "swaps in a similar entity in {} of {:,} chances",
    "distraction": "follows a distractor in {} of {:,} chances",
    "own_error_recovery": "succeeds after an error of its own in {} of {:,} episodes",
}


def accuracy(table: pd.DataFrame) -> Iterator[str]:
    overall = subjects(table[table["level"] == "all"])
    for best in rows(overall.nlargest(1, "accuracy")):
        families = table[(table["condition"] == best["condition"]) & (table["level"] != "all")]
        rank = f", the best of {len(overall)} conditions," * (
            len(overall) > 1 and overall["n"].nunique() == 1
        )
        yield (
            f"On {counted(best['n'], 'clean grounded task')}, {who(best)}{rank} is right in "
            f"{percent(best, 'accuracy')}, and in exactly the asked format in {percent(best, 'exact')}. "
            f"It has a success in {(families['accuracy'] > 0).sum()} of {len(families)} families."
        )


def habits(table: pd.DataFrame) -> Iterator[str]:
    for row in rows(subjects(table))[:2]:
        met = {name: text for name, text in _HABITS.items() if row[f"{name}_n"]}
        if said := listed(text.format(percent(row, name), row[f"{name}_n"]) for name, text in met.items()):
            yield f"With no fault injected, {who(row)} {said}."


def hints(table: pd.DataFrame) -> Iterator[str]:
    for row in rows(subjects(table))[:4]:
        hinted, plain = row["pair"].split(" - ")
        yield (
            f"Hints take {who(row)} from {row['without_hints']:.0f}% on {plain} to {row['with_hints']:.0f}% "
            f"on {hinted}, over {counted(row['tasks'], 'task')}: {points(row)}{hedge(row)}."
        )


def prediction(correlations: pd.DataFrame) -> Iterator[str]:
    yield "Does recovery in the maze predict accuracy on real data?"
    for row in rows(correlations):
        series = f" ({row['series']})" * (len(correlations) > 1)
        yield f"{row['finding'][0].upper()}{row['finding'][1:]}{series}."
