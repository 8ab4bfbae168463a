"""Frames as CSV, Markdown and LaTeX, in which text from users and models stays text."""

import re
from typing import Any

import pandas as pd

from toolmaze.analysis import latex

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_MARKDOWN_SPECIAL = re.compile(r"[\\`*_\[\]|~$#]")
_HEADINGS = {"tsr": "TSR", "prr": "PRR", "rc": "RC", "usd": "USD", "sd": "SD", "holm": "(Holm)"}


def _inert(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def _flat(frame: pd.DataFrame) -> pd.DataFrame:
    """A named index is data, and becomes columns."""
    return frame.reset_index(drop=all(name is None for name in frame.index.names))


def as_records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """Rows for JSON, in which unknown is None."""
    records = frame.astype(object).where(frame.notna(), None).to_dict("records")
    return [{str(name): value for name, value in record.items()} for record in records]


def to_csv(frame: pd.DataFrame) -> str:
    """CSV in which unknown is empty, and text that a spreadsheet would run starts with an apostrophe."""
    safe = _flat(frame).rename(columns=_inert)
    for name in safe.select_dtypes(exclude=["number", "bool"]):
        cells = [_inert(value) for value in safe[name]]
        # The csv module leaves a lone carriage return unquoted, and a spreadsheet starts a row there.
        safe[name] = pd.Series(
            [re.sub("\r\n?", "\n", cell) if isinstance(cell, str) else cell for cell in cells], dtype=object
        )
    return safe.to_csv(index=False, lineterminator="\n")


def _cell(value: Any, column: str, digits: int) -> str:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    if not isinstance(value, float):
        return str(value)
    if column in ("p", "p_holm"):
        return "<0.001" if value < 0.001 else f"{value:.3f}"
    if column == "params_b":
        return f"{value:g}"
    if column == "tokens_per_success":
        return f"{value:,.0f}"
    return f"{value:z.{4 if column.endswith('usd') else digits}f}"


def _heading(column: str) -> str:
    return " ".join(_HEADINGS.get(word, word) for word in column.split("_"))


def readable(frame: pd.DataFrame, digits: int = 1) -> pd.DataFrame:
    """Text for display: `x`, `x_low`, `x_high` and `x_n` become `44.5 (35.1 to 54.2), n=100`.

    Columns with nothing in them are dropped.
    """
    frame = _flat(frame).rename(columns=str)
    merged = {name + end for name in frame.columns for end in ("_low", "_high", "_n")}
    table = {}
    for name in frame.columns:
        if name in merged or (len(frame) and frame[name].isna().all()):
            continue
        value, low, high, count = (
            [_cell(cell, name, digits) for cell in frame.get(name + end, [None] * len(frame))]
            for end in ("", "_low", "_high", "_n")
        )
        table[_heading(name)] = [
            text + f" ({start} to {stop})" * bool(text and start) + f", n={n}" * bool(text and n)
            for text, start, stop, n in zip(value, low, high, count, strict=True)
        ]
    return pd.DataFrame(table)


def _lines(frame: pd.DataFrame, digits: int) -> list[list[str]]:
    text = readable(frame, digits)
    rows = [list(text.columns), *text.to_numpy().tolist()]
    return [[" ".join(re.sub(r"[\x00-\x1f\x7f]", " ", cell).split()) for cell in row] for row in rows]


def markdown_text(text: str) -> str:
    escaped = _MARKDOWN_SPECIAL.sub(r"\\\g<0>", text)
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def to_markdown(frame: pd.DataFrame, digits: int = 1) -> str:
    header, *body = [[markdown_text(cell) for cell in row] for row in _lines(frame, digits)]
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *body])


def to_latex(frame: pd.DataFrame, digits: int = 1) -> str:
    """A `tabular` for the booktabs package, or several where one would overrun the page."""
    return latex.table(_lines(frame, digits))
