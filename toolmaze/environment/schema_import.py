"""Imports that would otherwise be slow."""

import sys
import threading
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

_GRAMMAR = "rfc3987_syntax"
_importing = threading.Lock()


def import_jsonschema() -> None:
    """Where Jupyter is installed, jsonschema compiles a grammar of IRIs as it loads, which takes seconds.

    Loaded this way, it compiles the grammar only when it first checks one.
    """
    with _importing:
        if "jsonschema" in sys.modules or _GRAMMAR in sys.modules or not find_spec(_GRAMMAR):
            return
        deferred = sys.modules[_GRAMMAR] = ModuleType(_GRAMMAR)
        vars(deferred)["is_valid_syntax"] = lambda *args: import_module(_GRAMMAR).is_valid_syntax(*args)
        try:
            import_module("jsonschema")
        finally:
            del sys.modules[_GRAMMAR]
