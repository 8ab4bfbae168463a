"""What the paper's tables say, in sentences."""

from collections.abc import Iterator

import pandas as pd

from toolmaze.analysis import Scaling, leaderboard
from toolmaze.report.findings.phrases import points, rows, who


def means(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of a published comparison that average over its models."""
    return table[table["condition"].str.startswith("Mean of")]


def published_best(summary: pd.DataFrame) -> Iterator[str]:
    best = rows(leaderboard(summary))[0]
    yield (
        f"The best composite of the paper's {summary['model'].nunique()} models is {best['composite']:.1f}, "
        f"for {who(best)}, which recovers from {best['prr']:.0f}% of the faults that it meets."
    )


def published_gap(gaps: pd.DataFrame) -> Iterator[str]:
    aware = means(gaps).query("condition.str.endswith('failure-aware')")
    gap = {row["faults"]: row for row in rows(aware)}
    yield (
        f"Even when warned, the paper's models recover from {gap['overall']['explicit']:.0f}% of "
        f"errors and {gap['overall']['implicit']:.0f}% of wrong data: a trust gap of "
        f"{points(gap['overall'], 2)}. It is {gap['transient']['difference']:.2f} for transient faults and "
        f"{gap['permanent']['difference']:.2f} for permanent ones."
    )


def published_prompt(effects: pd.DataFrame) -> Iterator[str]:
    [row] = rows(means(effects).query("mode == 'faulted'"))
    yield f"The failure-aware prompt changes the models' mean success under faults by {points(row, 1)}."


def published_scale(fit: Scaling) -> Iterator[str]:
    ratios = fit.leave_one_out()["ratio"]
    interval = "{:.1f} to {:.1f}".format(*fit.ratio_interval) if fit.ratio_interval else "unbounded"
    yield (
        f"Over {len(fit.fitted)} open-weight models, tenfold size adds {fit.tsr_slope.value:.2f} points "
        f"of clean success and {fit.prr_slope.value:.2f} of recovery, a ratio of {fit.ratio:.2f}. Its 95% "
        f"interval is {interval}, and leaving one model out moves it between {ratios.min():.1f} and "
        f"{ratios.max():.1f}. The sizes behind this fit are inferred, since the paper gives none."
    )
