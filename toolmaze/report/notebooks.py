"""Finds the notebooks to run, the shipped ones or a user's, and copies the shipped ones out."""

import re
import shutil
from pathlib import Path
from typing import Any

import nbformat

from toolmaze.errors import UserError
from toolmaze.paths import NOTEBOOKS
from toolmaze.text.files import read_text

MAX_NOTEBOOK_MEGABYTES = 100


def copy_notebooks(out: str | Path = "notebooks") -> list[Path]:
    """Copies the shipped notebooks into `out` for editing, and returns the new files. None is overwritten."""
    out = Path(out).expanduser()
    try:
        out.mkdir(parents=True, exist_ok=True)
        missing = [path for path in sorted(NOTEBOOKS.glob("*.ipynb")) if not (out / path.name).exists()]
        return [Path(shutil.copyfile(path, out / path.name)) for path in missing]
    except OSError as error:
        raise UserError(f"Cannot write to {out}: {error.strerror}. Choose another folder.") from None


def read(path: Path) -> Any:
    text = read_text(path, MAX_NOTEBOOK_MEGABYTES)
    try:
        notebook = nbformat.convert(nbformat.reader.reads(text), 4)  # type: ignore[no-untyped-call]
        nbformat.validate(notebook, relax_add_props=True)
    except (ValueError, AttributeError, TypeError, RecursionError, nbformat.ValidationError):
        raise UserError(f"{path} is not a notebook as Jupyter saves it. Mend or remove it.") from None
    return notebook


def declared(path: Path) -> set[str]:
    """The names that the notebook's `parameters` cell sets."""
    sources = [cell.source for cell in read(path).cells if "parameters" in cell.metadata.get("tags", ())]
    return set(re.findall(r"^(\w+)\s*[:=]", "\n".join(sources), re.MULTILINE))


def taking(parameter: str, folder: str | Path | None, *others: str) -> list[Path]:
    """The notebooks that declare any of these parameters. One in `folder` replaces its shipped namesake."""
    own = sorted(Path(folder).expanduser().glob("[!.]*.ipynb")) if folder else []
    if folder and not own:
        raise UserError(f"{folder} holds no notebooks. `toolmaze notebooks {folder}` copies them there.")
    by_name = {path.name: path for path in (*NOTEBOOKS.glob("*.ipynb"), *own)}
    return [path for _, path in sorted(by_name.items()) if declared(path) & {parameter, *others}]
