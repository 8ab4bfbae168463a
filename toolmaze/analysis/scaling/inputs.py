"""Users' tables of scale points and of model sizes, with numbers as people write them."""

import re
from collections.abc import Callable, Iterable, Mapping
from math import nan
from pathlib import Path
from typing import Any

import pandas as pd

from toolmaze.analysis.sheets import Row, read_rows
from toolmaze.errors import UserError
from toolmaze.paths import DATA

Sizes = str | Path | pd.DataFrame | Mapping[str, float | str]  # a file or frame has model and params_b

MAX_BILLIONS = 100_000
_MODEL = {
    "model": ("model name", "name", "models"),
    "params_b": (
        *("parameters b", "params billions", "parameters billions", "total params b", "size b"),
        *("params", "parameters", "size"),
    ),
    "family": ("model family",),
    "source": ("size source",),
}
_RATES = {"tsr": ("tsr p0", "p0 tsr", "task success rate"), "prr": ("prr avg", "mean prr", "recovery rate")}
_UNKNOWN = {
    "",
    "-",
    "--",
    "\u2013",
    "\u2014",
    "?",
    "na",
    "n/a",
    "#n/a",
    "n.a.",
    "nan",
    "null",
    "none",
    "unknown",
    r"\n",
}
_BILLIONS = {
    "": 1.0,
    "b": 1.0,
    "bn": 1.0,
    "billion": 1.0,
    "m": 1e-3,
    "million": 1e-3,
    "t": 1e3,
    "trillion": 1e3,
}
_PERCENT = {"": 1.0, "%": 1.0}
_NUMBER = re.compile(r"([+-]?[.,]?\d[\d.,]{0,40}(?:e[+-]?\d{1,3})?)([a-z%]*)")
_ONE_GROUP = re.compile(r"\+?[1-9]\d{0,2}([.,])\d{3}")
_GROUPED = re.compile(r"\+?[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")


def _split(cell: str) -> tuple[str, str]:
    """A cell's digits and its unit. Both are empty if it is no number."""
    text = re.sub(
        r"(?<=\d)[ '\u2019_](?=\d{3}(\D|$))|(?<=\d) (?=\D)", "", cell.lower().replace("\u2212", "-")
    )
    match = _NUMBER.fullmatch(text)
    return (match[1], match[2]) if match else ("", "")


def _decimal_marks(rows: list[Row], columns: Iterable[str]) -> set[str]:
    """The decimal marks that these columns show beyond doubt."""
    cells = [row.cells.get(name) for name in columns for row in rows]
    digits = [_split(cell)[0] for cell in cells if isinstance(cell, str)]
    plain = [text for text in digits if not _GROUPED.fullmatch(text)]
    return {mark for mark in ".," if any(mark in text for text in plain)}


def _number(row: Row, column: str, units: dict[str, float], doubtful: str) -> float:
    """`doubtful` holds the marks that, before three digits, could as well set off thousands."""
    cell = row.cells.get(column, "")
    if not isinstance(cell, str):
        return cell
    if cell.lower() in _UNKNOWN:
        return nan
    digits, unit = _split(cell)
    if one := _ONE_GROUP.fullmatch(digits):
        if one[1] in doubtful:
            whole, decimal = digits.replace(one[1], ""), digits.replace(",", ".")
            decimal += "0" * ("." in doubtful)  # a fourth decimal settles it
            raise UserError(f"{row.place}: {column} '{cell}' is ambiguous. Write {whole} or {decimal}.")
    elif grouped := _GROUPED.fullmatch(digits):
        digits = digits.replace(grouped[1], "")
    try:
        return float(digits.replace(",", ".")) * units[unit]
    except (ValueError, KeyError):
        example = "44.5 or 44.5%" if units is _PERCENT else "27, 27B or 350M"
        raise UserError(
            f"{row.place}: {column} '{cell[:40]}' is not a number. Write it like {example}."
        ) from None


def _checked(row: Row, column: str, value: float, valid: Callable[[float], bool], mend: str) -> float:
    if pd.notna(value) and not valid(value):
        raise UserError(f"{row.place}: {column} '{row.cells[column]}' is out of range. {mend}")
    return value


def _read(path: str | Path, rates: Mapping[str, tuple[str, ...]]) -> pd.DataFrame:
    return _table(read_rows(path, {**_MODEL, **rates}, ["model", "params_b", *rates]), rates)


def _table(rows: list[Row], rates: Mapping[str, tuple[str, ...]]) -> pd.DataFrame:
    anywhere, among_sizes = _decimal_marks(rows, ["params_b", *rates]), _decimal_marks(rows, ["params_b"])
    # A size misread here is wrong a thousandfold, so only other sizes can settle what its mark means.
    size_doubt = "," * (among_sizes != {","}) + "." * ("," in anywhere and "." not in among_sizes)
    rate_doubt = "," * ("." in anywhere)
    table = {}
    for row in rows:
        name, family, source = (_text(row, column) for column in ("model", "family", "source"))
        if name is None:
            raise UserError(f"{row.place} has no model name. Add it, or remove the row.")
        if name.casefold() in table:
            raise UserError(f"{row.place}: '{name[:60]}' is there twice. Keep one row for each model.")
        size = _number(row, "params_b", _BILLIONS, size_doubt)
        _checked(
            row, "params_b", size, lambda b: 0 < b <= MAX_BILLIONS, "Give billions of parameters, above 0."
        )
        values = {column: _number(row, column, _PERCENT, rate_doubt) for column in rates}
        for column, value in values.items():
            _checked(row, column, value, lambda rate: 0 <= rate <= 100, "Give a percentage from 0 to 100.")
        table[name.casefold()] = {
            "model": name,
            "params_b": size,
            **values,
            "family": family,
            "source": source,
        }
    return pd.DataFrame(list(table.values()))


def _text(row: Row, column: str) -> str | None:
    cell = row.cells.get(column, "")
    return (cell if isinstance(cell, str) else f"{cell:g}") or None


def read_points(path: str | Path, measure: str = "prr") -> pd.DataFrame:
    """A table with the columns model, params_b, tsr and the measure (percent). An empty cell is unknown."""
    return _read(path, {name: _RATES.get(name, ()) for name in ("tsr", measure)})


def _given_sizes(sizes: Sizes) -> pd.DataFrame:
    if isinstance(sizes, str | Path):
        return _read(sizes, {})
    if not isinstance(sizes, pd.DataFrame | pd.Series | Mapping):
        raise UserError("Sizes are not understood. Give a table's path, or each model's name and its size.")
    if not isinstance(sizes, pd.DataFrame):
        sizes = pd.DataFrame(list(dict(sizes).items()), columns=["model", "params_b"])
    elif "model" not in sizes and sizes.index.name == "model":
        sizes = sizes.reset_index()
    if not {"model", "params_b"} <= set(sizes.columns):
        raise UserError("A frame of sizes needs the columns model and params_b. Rename its columns.")
    table = sizes.reindex(columns=["model", "params_b", "family", "source"])
    table = table[~table.astype(str).duplicated().to_numpy()]
    rows = [
        Row(
            f"sizes, row {number}",
            {
                str(name): cell if type(cell) in (int, float) else str(cell)
                for name, cell in row.items()
                if pd.notna(cell) is not False
            },
        )
        for number, row in enumerate(table.to_dict("records"), 1)
    ]
    return _table(rows, {})


def given_sizes(sizes: Sizes) -> dict[str, float]:
    """Billions of parameters by name, from a table, a frame, or a dict with values such as 27 or "350M"."""
    table = _given_sizes(sizes).reindex(columns=["model", "params_b"]).dropna()
    return dict(zip(table["model"], table["params_b"], strict=True))


def model_sizes(models: Iterable[str], sizes: Sizes | None = None) -> pd.DataFrame:
    """Each model's params_b, family and source, from `sizes` or else the bundled table.

    A row fits a name that ends in its own after a slash, in any letter case. Nothing is read out of a name.
    """
    known = SizeTables(sizes)
    rows = [known.find(model) | {"model": model} for model in dict.fromkeys(models)]
    return pd.DataFrame(rows, columns=["model", "params_b", "family", "source"]).astype({"params_b": float})


class SizeTables:
    """The sizes that were given, which come first, and the bundled ones, which come last."""

    def __init__(self, sizes: Sizes | None) -> None:
        self._given = {} if sizes is None else self._by_name(_given_sizes(sizes))
        self._bundled = self._by_name(_read(DATA / "model_sizes.csv", {}))

    @staticmethod
    def _by_name(table: pd.DataFrame) -> dict[str, dict[Any, Any]]:
        return {row["model"].casefold(): row for row in table.to_dict("records")}

    def find(self, model: str, label: str | None = None, stated: float | None = None) -> dict[Any, Any]:
        """`stated` is the size in the run's config."""
        parts = model.casefold().split("/")
        endings = ["/".join(parts[start:]) for start in range(len(parts))]
        given = next(
            (self._given[name] for name in ((label or "").casefold(), *endings) if name in self._given), {}
        )
        bundled = next((self._bundled[name] for name in endings if name in self._bundled), {})
        if stated and not given:
            given = bundled | {"params_b": stated, "source": "The run's config"}
        return {"params_b": nan, "family": None, "source": None} | (given or bundled)
