"""Numbers are compared only on what all sides played: this finds those rows, and says what is left out."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from toolmaze.analysis.counting import WEIGHT
from toolmaze.analysis.frames import SCENARIO, TASK, is_scored
from toolmaze.text.english import counted

# Conditions are rivals, to be ranked together, if they agree in these.
CONTEST = ["suite", "suite_version", "start"]
NOTHING_SHARED = "not ranked, since it shares no scenario with the others"


class Shared(NamedTuple):
    rows: pd.DataFrame
    left_out: dict[str, str]  # in words, for each condition that has more than these rows


def _scenarios(rows: pd.DataFrame) -> "pd.Series[int]":
    return rows.groupby(SCENARIO, dropna=False, sort=False).ngroup()


def _weighted(rows: pd.DataFrame, side: str) -> pd.DataFrame:
    repeats = rows.groupby([side, *SCENARIO], dropna=False)["success"].transform("size")
    return rows.assign(**{WEIGHT: 1 / repeats})


def paired(first: pd.DataFrame, second: pd.DataFrame, known: str | None = None) -> pd.DataFrame:
    """The rows of the scenarios that both sides have scored, with a `known`. `first` marks the side."""
    both = pd.concat([first.assign(first=True), second.assign(first=False)], ignore_index=True)
    both = both[is_scored(both)]
    if known:
        both = both[both[known].notna() | both["success"].isna()]
    return _weighted(both[both["first"].groupby(_scenarios(both)).transform("nunique") == 2], "first")


def beyond(own: pd.DataFrame, kept: pd.DataFrame) -> str | None:
    """In words, what the scored rows `own` hold that their part `kept` does not."""
    parts = []
    for column in ("mode", "level"):
        if extra := sorted(set(own[column]) - set(kept[column])):
            parts.append(f"{column}{'s' * (len(extra) > 1)} {', '.join(extra)}")
            own = own[~own[column].isin(extra)]
    in_kept_task = pd.MultiIndex.from_frame(own[TASK]).isin(pd.MultiIndex.from_frame(kept[TASK]))
    if tasks := len(own[~in_kept_task].drop_duplicates(TASK)):
        parts.append(counted(tasks, "task"))
    if episodes := int(in_kept_task.sum()) - len(kept):
        parts.append(counted(episodes, "other episode" if parts else "episode"))
    return "; ".join(parts) or None


def _overlapping(played: dict[str, set[int]]) -> dict[str, set[int]]:
    """Drops the conditions that overlap least with the others, until all that remain share a scenario."""
    rivals = dict(played)
    while rivals and not set.intersection(*rivals.values()):
        overlaps = {
            name: sum(not own.isdisjoint(other) for other in rivals.values()) for name, own in rivals.items()
        }
        del rivals[min(sorted(rivals), key=overlaps.__getitem__)]
    return rivals if len(rivals) > 1 or len(played) == 1 else {}


def shared(results: pd.DataFrame) -> Shared:
    """Of one contest's rows, the scored ones in the scenarios that every rival has scored.

    Scripted agents are held to the others' scenarios, and take none away from them.
    """
    scored = results[is_scored(results)].reset_index(drop=True)
    scenario, is_rival = _scenarios(scored), scored["player"] != "reference"
    is_rival |= not is_rival.any()
    played = {str(name): set(own) for name, own in scenario[is_rival].groupby(scored["condition"])}
    rivals = _overlapping(played)
    common = set.intersection(*rivals.values()) if rivals else set()
    keep = scenario.isin(common) & (scored["condition"].isin(list(rivals)) | ~is_rival)
    left_out = {}
    for name, own in scored[scored["condition"].isin(scored.loc[~keep, "condition"])].groupby("condition"):
        kept = own[keep[own.index]]
        left_out[str(name)] = (len(kept) and beyond(own, kept)) or NOTHING_SHARED
    return Shared(_weighted(scored[keep], "condition"), left_out)


def solved_by_all(rows: pd.DataFrame) -> pd.DataFrame:
    """Of shared rows, the faulted ones whose clean twin every rival solved."""
    is_rival = rows["player"] != "reference"
    is_rival |= not is_rival.any()
    counts = rows["twin_success"].notna() | (rows["success"].isna() & rows["mode"].ne("P0"))
    solvers = rows["condition"].where(is_rival & counts).groupby(_scenarios(rows)).transform("nunique")
    return _weighted(rows[counts & np.equal(solvers, rows.loc[is_rival, "condition"].nunique())], "condition")
