"""Finds the add-ons by where they lie, so that no other part names one and each can be deleted alone."""

from importlib import import_module
from pathlib import Path
from types import ModuleType

_PACKAGE = Path(__file__).parent


def modules(pattern: str) -> list[ModuleType]:
    """The package's modules whose paths match, such as `*/command.py`."""
    found = []
    for path in sorted(_PACKAGE.glob(pattern)):
        name = ".".join(path.relative_to(_PACKAGE.parent).with_suffix("").parts)
        found.append(import_module(name.removesuffix(".__init__")))
    return found
