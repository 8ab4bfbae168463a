"""A report is built in a draft folder, and replaces the earlier one only when it is whole."""

import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from toolmaze.errors import UserError

INDEX = "index.html"
FAILED = "failed.ipynb"
_DRAFT, _LOCK, _CONTENTS = ".draft", ".lock", ".contents.json"
_FORMAT = 1


def _written_before(out: Path) -> set[str]:
    """The files of the earlier report. Nothing else in the folder is ever removed."""
    try:
        names = json.loads((out / _CONTENTS).read_bytes())["files"]
        return {name for name in names if (out / name).resolve().is_relative_to(out.resolve())}
    except (OSError, ValueError, KeyError, TypeError):
        return set()


def _refuse_to_overwrite(out: Path, notebooks: Iterable[Path]) -> None:
    for notebook in notebooks:
        copy = out / notebook.name
        if copy.exists() and (copy.samefile(notebook) or notebook.name not in _written_before(out)):
            raise UserError(f"The executed copy would overwrite {copy}. Choose another --out.")


def _publish(draft: Path, out: Path) -> None:
    names = {path.relative_to(draft).as_posix() for path in draft.rglob("*") if path.is_file()}
    earlier = _written_before(out)
    (out / _CONTENTS).write_text(json.dumps({"format": _FORMAT, "files": sorted(names | earlier)}))
    for name in sorted(names, key=lambda name: name == INDEX):
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).replace(out / name)
    for name in (earlier | {FAILED}) - names:
        (out / name).unlink(missing_ok=True)
    (out / _CONTENTS).write_text(json.dumps({"format": _FORMAT, "files": sorted(names)}))


@contextmanager
def drafting(out: Path, notebooks: Iterable[Path]) -> Iterator[Path]:
    """An empty folder, whose files move into `out` if the block ends well."""
    draft, lock, made = out / _DRAFT, FileLock(out / _LOCK, timeout=0), []
    try:
        made = [folder for folder in (out, *out.parents) if not folder.exists()]
        _refuse_to_overwrite(out, notebooks)
        out.mkdir(parents=True, exist_ok=True)
        with lock:
            try:
                shutil.rmtree(draft, ignore_errors=True)
                draft.mkdir()
                yield draft
                _publish(draft, out)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
                with suppress(OSError):
                    (out / _LOCK).unlink()
    except Timeout:
        raise UserError(f"Another command is writing {out}. Wait for it, or choose another --out.") from None
    except BrokenPipeError:
        raise
    except OSError as error:
        raise UserError(
            f"Cannot write to {out}: {error.strerror}. Free space or choose another --out."
        ) from None
    finally:
        for folder in made:
            with suppress(OSError):
                folder.rmdir()  # only where the build left nothing
