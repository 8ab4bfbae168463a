"""Finds what `module:attr` or `file.py:attr` names."""

import sys
import sysconfig
import traceback
from contextlib import suppress
from functools import reduce
from importlib import import_module, invalidate_caches
from pathlib import Path
from types import ModuleType
from typing import Any

from toolmaze.errors import UserError
from toolmaze.secrets import scrubbed

LONGEST_TRACEBACK = 8000
_STANDARD_LIBRARY = sysconfig.get_paths()["stdlib"]
_loaded: dict[str, dict[str, bytes | None]] = {}  # the user's files that each named module brought in


def described(error: BaseException) -> str:
    """An exception and where it was raised, in one line without keys."""
    frames = [
        frame for frame in traceback.extract_tb(error.__traceback__)[1:] if "importlib" not in frame.filename
    ]
    place = f" at {Path(frames[-1].filename).name}:{frames[-1].lineno}" if frames else ""
    text = " ".join(scrubbed("".join(traceback.format_exception_only(error))).split())
    return f"{text[:500]}{place}"


def traceback_of(error: BaseException) -> str:
    return scrubbed("".join(traceback.format_exception(error)))[-LONGEST_TRACEBACK:]


def is_users(module: ModuleType | None) -> bool:
    """Whether it is a user's own file or notebook, and not Python, a library or ToolMaze."""
    if module is None:
        return True
    if not (file := getattr(module, "__file__", None)):
        return module.__name__ == "__main__"
    path = Path(file)
    installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return not (
        installed or path.is_relative_to(_STANDARD_LIBRARY) or module.__name__.split(".")[0] == "toolmaze"
    )


def _content(module: ModuleType | None) -> bytes | None:
    with suppress(OSError, TypeError, AttributeError):
        return Path(module.__file__).read_bytes()  # type: ignore[union-attr, arg-type]
    return None


def _imported(name: str) -> ModuleType:
    """The module as its files are now, though it may have been loaded here before they were edited."""
    known = _loaded.get(name, {})
    if any(_content(sys.modules.get(part)) != content for part, content in known.items()):
        for part in _loaded.pop(name):
            sys.modules.pop(part, None)
    if name in sys.modules:
        return sys.modules[name]
    before, wrote = set(sys.modules), sys.dont_write_bytecode
    sys.dont_write_bytecode = True  # Python would miss an edit of the same length within a second
    try:
        invalidate_caches()
        module = import_module(name)
    finally:
        sys.dont_write_bytecode = wrote
    new = {
        part: one for part, one in list(sys.modules.items()) if part not in before and one and is_users(one)
    }
    _loaded[name] = {part: _content(one) for part, one in new.items()}
    return module


def load_named(name: str, flag: str) -> Any:
    """The object, from the current folder too. `flag` is where the user typed its name."""
    source, _, attribute = name.rpartition(":")
    if not source or not attribute:
        raise UserError(f"{name!r} names nothing. Give {flag} as module:attr or file.py:attr.")
    folder, module_name = Path.cwd(), source
    if source.endswith(".py"):
        if not Path(source).is_file():
            raise UserError(f"There is no file {source}. Check the path in {flag}.")
        folder, module_name = Path(source).resolve().parent, Path(source).stem
        if module_name in _loaded and getattr(sys.modules.get(module_name), "__file__", None) != str(
            folder / f"{module_name}.py"
        ):
            for part in _loaded.pop(
                module_name
            ):  # a file of this name from another folder, such as v1/agent.py
                sys.modules.pop(part, None)
    if module_name not in sys.modules:
        sys.path[:] = [str(folder), *(entry for entry in sys.path if entry != str(folder))]
    try:
        module = _imported(module_name)
    except (Exception, SystemExit) as error:
        raise UserError(
            f"Cannot import {source} ({described(error)}). Mend it, or run from the folder that holds it."
        ) from None
    if source.endswith(".py") and Path(module.__file__ or "").resolve() != Path(source).resolve():
        raise UserError(f"Another module is already named {module_name}. Rename {source}.")
    try:
        return reduce(getattr, attribute.split("."), module)
    except AttributeError:
        raise UserError(f"{source} has no {attribute!r}. Check the name after the colon in {flag}.") from None
