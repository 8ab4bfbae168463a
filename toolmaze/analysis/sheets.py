"""Finds a table's rows in a text or xlsx file, however a person or a spreadsheet saved it."""

import csv
import io
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from toolmaze.errors import UserError
from toolmaze.text.files import MEGABYTE, read_bytes, read_text

MAX_MEGABYTES = 5
MAX_UNPACKED_MEGABYTES = 20
MAX_ELEMENTS = 300_000
MAX_ROWS = 1_000
MAX_LINES = 10_000
MAX_COLUMNS = 100

# The first cell of a total, a comment or a footnote.
_NOT_DATA = re.compile(
    r"(?i)(grand |sub)?(totals?|sum|average|avg|mean|median)\W*|(#(?!\d)|(source|note)s?:).*"
)
_Cell = str | float
_Grid = list[tuple[int, list[_Cell]]]


class Row(NamedTuple):
    place: str  # the file and line, for messages
    cells: dict[str, _Cell]  # a float is a spreadsheet's own number, which needs no reading


def _clean(text: str) -> str:
    visible = re.sub("[\u200b-\u200f\u2060\ufeff\x1a]", "", unicodedata.normalize("NFKC", text))
    # Spreadsheets keep a cell as text with ="..." or a leading apostrophe.
    return re.sub(
        r"""^="(.*)"$|^'(.*?)'?$""", lambda kept: kept[1] or kept[2] or "", " ".join(visible.split())
    )


def _key(heading: _Cell) -> str:
    """`Params (B)`, `params_b` and `PARAMS-B` are one heading."""
    return re.sub(r"[\W_]+|percent|pct", "", str(heading).casefold())


def _text_grids(path: str | Path) -> Iterator[_Grid]:
    text = read_text(path, MAX_MEGABYTES)
    if text.count("\n") > MAX_LINES:
        raise UserError(f"{path} is over the limit of {MAX_LINES:,} lines. Keep one row for each model.")
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            yield [(reader.line_num, [_clean(cell) for cell in cells[:MAX_COLUMNS]]) for cells in reader]
        except csv.Error as error:
            raise UserError(f"{path}, line {reader.line_num}: {error}. Close the quote there.") from None


def _sheet_cell(cell: Any) -> _Cell:
    if isinstance(cell.value, bool) or not isinstance(cell.value, int | float):
        return "" if cell.value is None else _clean(str(cell.value))
    # A quoted or escaped percent sign is only decoration.
    is_share = "%" in re.sub(r'"[^"]*"|\\.', "", cell.number_format or "")
    return round(cell.value * 100.0, 10) if is_share else float(cell.value)


def _check_size(path: str | Path, archive: zipfile.ZipFile) -> None:
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_MEGABYTES * MEGABYTE:
        raise UserError(f"{path} unpacks to over {MAX_UNPACKED_MEGABYTES} MB. Save the table on its own.")
    # openpyxl makes an object of every XML element, however few columns are asked for.
    parts = map(archive.read, archive.infolist())
    if sum(part.count(b"<") - part.count(b"</") for part in parts) > MAX_ELEMENTS:
        raise UserError(
            f"{path} holds over {MAX_ELEMENTS:,} cells, values and styles. Save the table on its own."
        )


def _workbook_grids(path: str | Path, content: bytes) -> list[_Grid]:
    import openpyxl

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            _check_size(path, archive)
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which hold no values
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            grids = []
            for sheet in sorted(book.worksheets, key=lambda sheet: sheet.sheet_state != "visible"):
                sheet.reset_dimensions()  # some writers state them wrongly
                lines = islice(sheet.iter_rows(max_col=MAX_COLUMNS), MAX_LINES)
                filled = [(n, cells) for n, cells in enumerate(lines, 1) if any(cell.value for cell in cells)]
                grids.append([(n, [_sheet_cell(cell) for cell in cells]) for n, cells in filled])
        return grids
    except UserError:
        raise
    except Exception:  # a damaged workbook raises nearly anything, from zipfile, the XML parser or openpyxl
        raise UserError(f"{path} is not a readable xlsx workbook. Save it again as xlsx or CSV.") from None


def _grids(path: str | Path) -> Iterable[_Grid]:
    content = read_bytes(path, MAX_MEGABYTES)
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise UserError(f"{path} is an old or password-protected Excel file. Save it as xlsx or CSV.")
    return _workbook_grids(path, content) if content.startswith(b"PK\x03\x04") else _text_grids(path)


def _positions(cells: list[_Cell], columns: Mapping[str, Sequence[str]]) -> dict[str, list[int]]:
    """Where each column is, under its own name or else under the first of its other names that is there."""
    keys = [_key(cell) for cell in cells]
    found = {}
    for name, others in columns.items():
        if spelling := next((key for key in map(_key, (name, *others)) if key in keys), None):
            found[name] = [index for index, key in enumerate(keys) if key == spelling]
    return found


def _body(path: str | Path, grid: _Grid, positions: dict[str, list[int]]) -> Iterator[Row]:
    (header_line, header), *lines = grid
    for name, places in positions.items():
        if len(places) > 1:
            raise UserError(f"{path}, line {header_line}: the column '{name}' is there twice. Remove one.")
    for line, cells in lines:
        filled = [cell for cell in cells if str(cell).strip("-:= ")]
        if len(filled) < 2:
            continue  # a blank line, a rule or a note
        if _NOT_DATA.fullmatch(str(filled[0])) or cells == header:
            continue
        place = f"{path}, line {line}"
        if any(cell != "" for cell in cells[len(header) :]):
            raise UserError(
                f"{place} has {len(cells)} cells, and the header {len(header)}. "
                "Put quotes round a value that holds the separator, or give the column a heading."
            )
        padded = [*cells, *[""] * len(header)]
        yield Row(place, {name: padded[index] for name, (index,) in positions.items()})


def read_rows(path: str | Path, columns: Mapping[str, Sequence[str]], required: Sequence[str]) -> list[Row]:
    """The rows under the first line that names the required columns. `columns` holds their other names."""
    missing = list(required)
    for grid in _grids(path):
        for start, (_, cells) in enumerate(grid):
            positions = _positions(cells, columns)
            absent = [name for name in required if name not in positions]
            missing = min(missing, absent, key=len)
            if absent:
                continue
            rows = list(islice(_body(path, grid[start:], positions), MAX_ROWS + 1))
            if len(rows) > MAX_ROWS:
                raise UserError(
                    f"{path} is over the limit of {MAX_ROWS:,} rows. Keep one row for each model."
                )
            if not rows:
                raise UserError(f"{path} has a header and no rows. Add a row for each model.")
            return rows
    raise UserError(
        f"{path} has no column {' or '.join(map(repr, missing))}. Its header must name {', '.join(required)}."
    )
