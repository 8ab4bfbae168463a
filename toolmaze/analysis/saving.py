"""Tables and results as files to publish."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from toolmaze.analysis.methods import methods
from toolmaze.analysis.runs import Run
from toolmaze.analysis.tables import markdown_text, to_csv, to_latex, to_markdown
from toolmaze.errors import UserError

_CARD_HEAD = """\
---
pretty_name: ToolMaze results
configs:
- config_name: results
  data_files: results.parquet
  default: true
- config_name: summary
  data_files: summary.parquet
---
"""
_CARD = """
# ToolMaze results

`results` has one row per episode, and `summary` one per condition, level and mode, in percent with 95%
intervals. What is unknown or does not apply is null.
Rows whose `player` is `reference` are scripted agents, not models.

## Methods

"""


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


def save_dataset(run: Run, folder: str | Path) -> Path:
    """Writes a folder for `datasets.load_dataset` or the Hugging Face Hub, with the methods as its card."""
    folder = Path(folder)
    card = folder / "README.md"
    with writing_in(folder):
        if card.exists() and b"pretty_name: ToolMaze results" not in card.read_bytes():
            raise UserError(f"{folder} has a README.md of its own. Save the results into a new folder.")
        for name, table in (("results", run.results()), ("summary", run.summary())):
            table.to_parquet(folder / f"{name}.parquet", index=False)
        card.write_text(f"{_CARD_HEAD}{_CARD}{markdown_text(methods(run))}\n", encoding="utf-8", newline="\n")
    return folder
