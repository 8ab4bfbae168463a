"""Which condition of an old run a new one is held against."""

import json

import pandas as pd

from toolmaze.analysis.frames import is_scored, is_unknown
from toolmaze.analysis.runs import Run
from toolmaze.analysis.settings import FOLDER, SERVER
from toolmaze.analysis.shared import CONTEST
from toolmaze.errors import UserError
from toolmaze.records import Json
from toolmaze.text.english import counted


def first_row(rows: pd.DataFrame) -> Json:
    return {str(name): value for name, value in rows.iloc[0].items()}


def players(run: Run, side: str, chosen: str | None = None) -> list[pd.DataFrame]:
    """The rows of each condition that a run is about: scripted agents only where nobody else played."""
    results = run.scenario_results()
    if chosen is not None:
        named = results[results["condition"] == chosen]
        if named.empty:
            raise UserError(f"The {side} run has no condition '{chosen}'. It has {listed(results)}.")
        results = named
    elif (results["player"] != "reference").any() or any(c.model for c in run.conditions.values()):
        results = results[results["player"] != "reference"]
    if not is_scored(results).any():
        raise UserError(f"The {side} run has no scored episode to compare. Finish it first.")
    require_known(results, side)
    return [rows for _, rows in results.groupby("condition")]


def require_known(rows: pd.DataFrame, side: str) -> None:
    """A verdict on the known rest could pass a change that broke just the others."""
    if count := int(is_unknown(rows, "success").sum()):
        raise UserError(
            f"Success is unknown in {counted(count, 'episode')} of the {side} run, so there is no verdict. "
            "Give each task a check, or have --judge MODEL read the answers."
        )


def listed(rows: pd.DataFrame) -> str:
    return "; ".join(f"'{name}'" for name in rows["condition"].unique()) or "none"


def _likeness(row: Json) -> list[object]:
    """What two runs' conditions are matched by, the surest first."""
    cells: Json = {name: None if pd.isna(value) else value for name, value in row.items()}
    settings = json.loads(row["settings"])
    asked = {key: settings[key] for key in settings if key not in (SERVER, FOLDER) and "code." not in key}
    how = [cells[name] for name in ("prompt", "guards", "tool_format", "error_help")]
    who = cells["model"]
    label = cells.get("model_label") or who
    return [
        (label, how, settings),
        (who, how, settings),
        (label, how, asked),
        (who, how, asked),
        (who, how),
        how[1:],
    ]


def counterpart(new: Json, olds: list[pd.DataFrame]) -> pd.DataFrame | None:
    """The old condition to hold a new one against, given a row of it. None if none played such tasks."""
    rivals = [rows for rows in olds if all(rows[name].iloc[0] == new[name] for name in CONTEST)]
    if len(rivals) < 2:
        return rivals[0] if rivals else None
    traits = [_likeness(first_row(rows)) for rows in rivals]
    for place, wanted in enumerate(_likeness(new)):
        if (
            len(alike := [rows for rows, its in zip(rivals, traits, strict=True) if its[place] == wanted])
            == 1
        ):
            return alike[0]
    raise UserError(
        f"The old run has several conditions that '{new['condition']}' could be held against: "
        f"{listed(pd.concat(rivals))}. "
        "Choose one with `toolmaze compare OLD NEW --old-condition NAME`, on a run made without --against."
    )


def what_was_played(row: Json) -> str:
    return f"version {row['suite_version']} of {row['suite']} from the {row['start']}"
