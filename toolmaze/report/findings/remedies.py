"""Why episodes fail and what guards mend, in sentences."""

from collections.abc import Iterator

import pandas as pd

from toolmaze.diagnosis import LABELS, Diagnosis
from toolmaze.report.findings.phrases import Row, hedge, listed, points, rows, subjects, who
from toolmaze.text.english import counted
from toolmaze.viewer import words

_MOST_CAUSES = 3


def _commonest(episodes: pd.DataFrame) -> str:
    counts = episodes["primary"].value_counts().head(_MOST_CAUSES)
    named = (f"{words(str(label))} ({count:,})" for label, count in counts.items())
    return f"the commonest {'causes are' if len(counts) > 1 else 'cause is'} {listed(named)}"


def causes(diagnosis: Diagnosis) -> Iterator[str]:
    results = diagnosis.results()
    failed, unscored = results[results["success"].fillna(1) == 0], results[results["success"].isna()]
    if failed.empty and len(unscored) < len(results):
        yield "No scored episode failed."
    explained, unexplained = failed[failed["terminal"]], failed[~failed["terminal"]]
    if len(explained):
        whose = " of scripted agents" * bool((failed["player"] == "reference").all())
        yield f"In {counted(len(failed), 'failed episode')}{whose}, {_commonest(explained)}."
    if stops := int(unexplained["conduct"].eq("stopped").sum()):
        yield f"In {counted(stops, 'failure')}, the agent stopped and said so, and the rules find no mistake."
    if others := len(unexplained) - stops:
        yield f"The rules find no cause for {counted(others, 'failure')}."
    if len(flawed := unscored[unscored["terminal"]]):
        yield (
            f"The rules find a lasting mistake in {len(flawed):,} of {counted(len(unscored), 'episode')} "
            f"without a score: {_commonest(flawed)}."
        )


def label_table(diagnosis: Diagnosis) -> pd.DataFrame:
    """Each label that was found, with its meaning and its counts of episodes."""
    counts = diagnosis.counts([]).sort_values(["primary", "found"], ascending=False)
    return pd.DataFrame(
        {
            "label": counts["label"].map(words),
            "meaning": counts["label"].map(LABELS),
            "found": counts["found"],
            "terminal": counts["terminal"],
            "main_cause": counts["primary"],
        }
    )


def futile_retries(diagnosis: Diagnosis) -> Iterator[str]:
    levels = diagnosis.results().groupby("level")["futile_retry"].agg(["sum", "size"])
    if levels["sum"].any():
        counts = (
            f"{row['sum']:,} of {row['size']:,} at {row['level']}" for row in rows(levels.reset_index())
        )
        yield f"Episodes with a futile retry: {', '.join(counts)}."
    elif len(levels):
        yield f"None of the {counted(levels['size'].sum(), 'episode')} has a futile retry."


def _extra(row: Row, column: str, noun: str, digits: int) -> str:
    value, low, high = (row[column + end] for end in ("", "_low", "_high"))
    if pd.isna(low):
        return f"{value:+z,.{digits}f} {noun} (too few tasks for an interval)"
    unsure = ", so it could go either way" * bool(low < 0 < high)
    return f"{value:+z,.{digits}f} {noun} ({low:+z,.{digits}f} to {high:+z,.{digits}f}{unsure})"


def _price(row: Row) -> str:
    extras = [("extra_tool_calls", "tool calls", 1), ("extra_tokens", "tokens", 0)]
    return listed(_extra(row, *extra) for extra in extras if pd.notna(row[extra[0]]))


def guards(effects: pd.DataFrame) -> Iterator[str]:
    """From `analysis.guard_effects` in the modes P0 and `faulted`: the guards that gain most."""
    gains = subjects(effects).query("mode == 'faulted'")
    for row in rows(gains.nlargest(1, "difference")):
        chosen = (
            f"The largest gain of {len(gains)} guarded conditions"
            if len(gains) > 1
            else "The one guarded condition"
        )
        unguarded = who(row | {"condition": row["baseline"]})
        yield (
            f"{chosen} is {'for ' * (len(gains) > 1)}{unguarded} with {row['guards'].replace('+', ' + ')}. "
            f"Success under faults goes from {row['baseline_value']:.0f}% to {row['value']:.0f}%: "
            f"{points(row)}{hedge(row)}."
        )
        if price := _price(row):
            yield f"A faulted episode takes {price}."
        for clean in rows(effects[(effects["condition"] == row["condition"]) & (effects["mode"] == "P0")]):
            yield f"On clean tasks the change is {points(clean)}."
