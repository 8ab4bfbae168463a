"""Numbers and names as a sentence holds them."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from toolmaze.text.english import with_and

Row = Any  # one row of a frame, read by column name
_MOST_NAMES = 4


def rows(frame: pd.DataFrame) -> list[Row]:
    return frame.to_dict("records")


def listed(items: Iterable[str]) -> str:
    names = list(dict.fromkeys(items))
    if len(names) > _MOST_NAMES:
        names[_MOST_NAMES - 1 :] = [f"{len(names) - _MOST_NAMES + 1} others"]
    return with_and(names)


def _brackets(row: Row, column: str, digits: int, count: str | None = None) -> str:
    low, high = row.get(f"{column}_low"), row.get(f"{column}_high")
    parts = [] if pd.isna(low) else [f"{low:z.{digits}f} to {high:z.{digits}f}"]
    parts += [f"n={row[count]:,}"] if count else []
    return f" ({', '.join(parts)})" if parts else ""


def percent(row: Row, column: str, count: str | None = None) -> str:
    """`count` is the column of the denominator."""
    return f"{row[column]:z.0f}%{_brackets(row, column, 0, count)}"


def points(row: Row, digits: int = 0) -> str:
    return f"{row['difference']:+z.{digits}f} points{_brackets(row, 'difference', digits)}"


def hedge(row: Row) -> str:
    if row["verdict"] in ("higher", "lower"):
        return ""
    if row["difference_low"] > 0 or row["difference_high"] < 0:
        return ", which is not clear once the number of tests is allowed for"
    return ", too little evidence to call it a difference"


def spread(values: pd.Series) -> str:
    low, high = f"{values.min():z.0f}%", f"{values.max():z.0f}%"
    return low if low == high else f"{low} to {high}"


def who(row: Row) -> str:
    """A condition's name, with its settings in brackets so that their commas do not break the sentence."""
    name, _, settings = str(row["condition"]).partition(", ")
    return (
        "the scripted agent " * bool(row.get("player") == "reference")
        + name
        + f" ({settings})" * bool(settings)
    )


def opening(sentence: str) -> str:
    """A model's name keeps its letter case at the start of a sentence."""
    return f"T{sentence[1:]}" if sentence.startswith("the ") else sentence


def subjects(frame: pd.DataFrame) -> pd.DataFrame:
    """The rows of models and users' agents, or of the scripted agents where nobody else played."""
    played = frame[frame["player"] != "reference"]
    return played if len(played) else frame
