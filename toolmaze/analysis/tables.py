"""Frames as CSV, Markdown and LaTeX, in which text from users and models stays text."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from toolmaze.errors import UserError

Columns = dict[str, list[str]]  # cells by heading

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_MARKDOWN_SPECIAL = re.compile(r"[\\`*_\[\]|~$#]")
_HEADINGS = {"tsr": "TSR", "prr": "PRR", "rc": "RC", "usd": "USD", "sd": "SD", "holm": "(Holm)"}
# pandas escapes fewer. At the start of a row, [ and * would be read as arguments of the line break before it.
_LATEX = str.maketrans(
    {special: f"\\{special}" for special in "&%$#_{}"}
    | {special: f"{{{special}}}" for special in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)
# In letters and lines. The page is that of the article class at 10 pt, the narrowest in common use.
_PAGE_WIDTH, _SMALL_WIDTH, _PAGE_LINES = 62, 78, 36
_WIDEST_COLUMN, _LONGEST_WORD = 24, 12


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


def _estimate(value: str, low: str, high: str, count: str) -> str:
    if value and low:
        value += f" ({low} to {high})"
    if value and count:
        value += f", n={count}"
    return value


def _columns(frame: pd.DataFrame, digits: int) -> Columns:
    values = {str(name): column.tolist() for name, column in _flat(frame).items()}
    merged = {name + end for name in values for end in ("_low", "_high", "_n")}
    columns = {}
    for name in values:
        if name in merged or (len(frame) and all(_cell(cell, name, 0) == "" for cell in values[name])):
            continue
        value, low, high, count = (
            [_cell(cell, name, digits) for cell in values.get(name + end, [None] * len(frame))]
            for end in ("", "_low", "_high", "_n")
        )
        columns[_heading(name)] = list(map(_estimate, value, low, high, count))
    return columns


def readable(frame: pd.DataFrame, digits: int = 1) -> pd.DataFrame:
    """Text for display: `x`, `x_low`, `x_high` and `x_n` become `44.5 (35.1 to 54.2), n=100`.

    Columns with nothing in them are dropped.
    """
    return pd.DataFrame(_columns(frame, digits))


def _one_line(text: str) -> str:
    return " ".join(re.sub(r"[\x00-\x1f\x7f]", " ", text).split())


def _mapped(change: Callable[[str], str], columns: Columns) -> Columns:
    return {change(name): list(map(change, cells)) for name, cells in columns.items()}


def markdown_text(text: str) -> str:
    escaped = _MARKDOWN_SPECIAL.sub(r"\\\g<0>", text)
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def to_markdown(frame: pd.DataFrame, digits: int = 1) -> str:
    columns = _mapped(lambda text: markdown_text(_one_line(text)), _columns(frame, digits))
    rows: list[Iterable[str]] = [columns, ["---"] * len(columns), *zip(*columns.values(), strict=True)]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _length(text: str) -> int:
    """A capital is up to twice as wide as a digit."""
    return len(text) + sum(map(str.isupper, text))


def _words(text: str) -> list[str]:
    """The pieces between which a line may break."""
    return re.findall(rf"\S{{1,{_LONGEST_WORD}}} ?", text)


def _column_width(heading: str, cells: list[str]) -> int:
    """Narrow enough that an interval goes under its value, but not so narrow that a word is cut."""
    words = max((_length(word) for cell in [heading, *cells] for word in _words(cell)), default=1)
    lines = max((_length(line) for cell in cells for line in re.split(r" (?=\()|(?<=\),) ", cell)), default=1)
    return max(words, min(lines, _WIDEST_COLUMN)) + 2


def _wrapping(cell: str) -> str:
    text = r"\allowbreak{}".join(word.translate(_LATEX) for word in _words(cell))
    return r"\raggedright " + text.replace(r" \allowbreak{}", " ")


def _parts(columns: Columns, widths: dict[str, int]) -> list[list[str]]:
    """The columns of each part. Every part repeats the first, and those of words that tell the rows apart."""

    def distinct(names: list[str]) -> int:
        return len(set(zip(*(columns[name] for name in names), strict=True)))

    def width(names: list[str]) -> int:
        return sum(widths[name] for name in names)

    keys = list(columns)[:1]
    for name in list(columns)[1:6]:
        is_words = not any(re.match(r"[-<]?\d", cell) for cell in columns[name])
        if (
            is_words
            and distinct([*keys, name]) > distinct(keys)
            and width([*keys, name]) < _SMALL_WIDTH * 0.6
        ):
            keys.append(name)
    parts = [list(keys)]
    for name in (name for name in columns if name not in keys):
        if width([*parts[-1], name]) > _SMALL_WIDTH and parts[-1] != keys:
            parts.append(list(keys))
        parts[-1].append(name)
    return parts


def to_latex(frame: pd.DataFrame, digits: int = 1) -> str:
    """A table for the packages booktabs and, if it is long, longtable. A wide one is set small, in parts."""
    columns = _mapped(_one_line, _columns(frame, digits))
    longest = {name: max(map(_length, [name, *cells])) for name, cells in columns.items()}
    if sum(length + 3 for length in longest.values()) <= _PAGE_WIDTH:
        plain = pd.DataFrame(_mapped(lambda text: text.translate(_LATEX), columns))
        return plain.to_latex(index=False, longtable=len(frame) > _PAGE_LINES)
    widths, tables = {name: _column_width(name, cells) for name, cells in columns.items()}, []
    for names in _parts(columns, widths):
        page = max(sum(widths[name] for name in names), _SMALL_WIDTH) + 0.5
        layout = "".join(rf"p{{\dimexpr {widths[name] / page:.3f}\linewidth-6pt}}" for name in names)
        lines = len(frame) * max(longest[name] // widths[name] + 1 for name in names)  # at most
        part = pd.DataFrame(_mapped(_wrapping, {name: columns[name] for name in names}))
        tables.append(part.to_latex(index=False, column_format=layout, longtable=lines > _PAGE_LINES))
    # A ragged cell takes the usual end of a row for a line break of its own.
    body = r"\par\medskip\noindent".join(tables).replace(" \\\\\n", " \\tabularnewline\n")
    small = r"\fontsize{8}{10}\selectfont\setlength{\tabcolsep}{3pt}"
    return f"\\begingroup\\par{small}\\noindent\n{body}\\par\\endgroup\n"


@contextmanager
def writing_in(folder: Path) -> Iterator[None]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise UserError(
            f"Cannot write in {folder}: {error.strerror or error}. Choose another folder."
        ) from None


def save_table(frame: pd.DataFrame, stem: str | Path, digits: int = 1) -> list[Path]:
    """Writes `stem.csv` in full precision, and `stem.md` and `stem.tex` rounded for print."""
    texts = {"csv": to_csv(frame), "md": to_markdown(frame, digits), "tex": to_latex(frame, digits)}
    paths = [Path(f"{stem}.{suffix}") for suffix in texts]
    with writing_in(Path(stem).parent):
        for path, text in zip(paths, texts.values(), strict=True):
            path.write_text(text, encoding="utf-8", errors="replace", newline="\n")
    return paths
