"""Loads jsonschema quickly."""

import sys
import threading
from importlib.util import find_spec
from types import ModuleType

_GRAMMAR = "rfc3987_syntax"
_importing = threading.Lock()


def _is_valid_syntax(term: str, value: str) -> bool:
    from rfc3987_syntax import is_valid_syntax

    return bool(is_valid_syntax(term, value))


def import_jsonschema() -> None:
    """Where Jupyter is installed, jsonschema compiles a grammar of IRIs as it loads, which takes seconds.

    Loaded this way, it compiles the grammar only when it first checks one.
    """
    with _importing:
        if "jsonschema" in sys.modules or _GRAMMAR in sys.modules or not find_spec(_GRAMMAR):
            return
        deferred = sys.modules[_GRAMMAR] = ModuleType(_GRAMMAR)
        vars(deferred)["is_valid_syntax"] = _is_valid_syntax
        try:
            import jsonschema  # noqa: F401
        finally:
            del sys.modules[_GRAMMAR]
