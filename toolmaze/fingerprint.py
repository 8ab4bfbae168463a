"""A digest of a user's code and of the values that it uses, the same in any process.

It reads what would run, not files: comments and layout do not count, nor does code that is never reached.
"""

import ast
import dis
import enum
import inspect
import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from importlib.machinery import PathFinder
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from toolmaze.loading import is_users
from toolmaze.records import content_id

DECLARED = "toolmaze_version"  # an attribute that stands in for the whole digest
MOST_VALUES = 200_000
DEEPEST = 60
# A library's object is full of sockets and counters. These are its parts that decide what an agent does.
_TELLING = (
    "model",
    "model_name",
    "model_id",
    "temperature",
    "instructions",
    "system_prompt",
    "template",
    "tools",
)
_CALLED = ("func", "coroutine", "fget", "__func__", "__wrapped__")
_TELLING_VARIABLE = re.compile(r"MODEL|PROMPT|TEMPERATURE")
_KEY = re.compile(r"(^|_)(api_?key|token|secret|password)$", re.IGNORECASE)
_UUID = re.compile(r"[0-9a-f]{8}-?([0-9a-f]{4}-?){3}[0-9a-f]{12}")
_CLOCK_READINGS = (1.5e9, 4e9)

# A log or a counter changes as its agent plays, and the agent is still the same one.
_before_playing: dict[tuple[str, frozenset[int]], str] = {}


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _syntax(path: str | None, definitions: bool) -> list[str]:
    """A file's top-level statements, with or without its functions and classes."""
    with suppress(OSError, SyntaxError, ValueError, TypeError):
        body = ast.parse(Path(path or "").read_bytes()).body
        wanted = ast.stmt if definitions else (ast.Assign, ast.AnnAssign)
        return [ast.unparse(statement) for statement in body if isinstance(statement, wanted)]
    return []


class _Walk:
    def __init__(self) -> None:
        self._places: dict[int, tuple[int, Any]] = {}  # holds each object, so that its id stays its own
        self._values = 0
        self.opaque = 0
        self.holders: set[int] = set()  # the namespaces and cells through which values were reached

    def of(self, value: Any, depth: int = 0) -> Any:
        self._values += 1
        if isinstance(value, float) and _CLOCK_READINGS[0] < value < _CLOCK_READINGS[1]:
            return "a time"
        if isinstance(value, str) and _UUID.fullmatch(value):
            return "a random id"
        if value is None or isinstance(
            value, str | int | float | bytes | enum.Enum | PurePath | re.Pattern | range
        ):
            return repr(value)
        if self._values > MOST_VALUES or depth > DEEPEST:
            return type(value).__qualname__
        if isinstance(value, set | frozenset):
            return sorted(content_id(_Walk().of(item, depth + 1)) for item in list(value))
        if isinstance(value, tuple):  # whether two equal tuples are one object is the compiler's choice
            return [self.of(item, depth + 1) for item in value]
        if id(value) in self._places:
            return self._places[id(value)][0]
        self._places[id(value)] = len(self._places), value
        return self._parts(value, depth + 1)

    def _named(self, values: Mapping[Any, Any], depth: int) -> list[Any]:
        pairs = [(key, value) for key, value in list(values.items()) if not _KEY.search(str(key))]
        return [[self.of(key, depth), self.of(value, depth)] for key, value in pairs]

    def _parts(self, value: Any, depth: int) -> Any:
        if isinstance(value, list):
            return [self.of(item, depth) for item in list(value)]
        if isinstance(value, dict):
            return self._named(value, depth)
        if isinstance(value, CodeType):
            return [value.co_code.hex(), value.co_names, self.of(value.co_consts, depth)]
        if isinstance(value, partial):
            return self.of((value.func, value.args, value.keywords), depth)
        if isinstance(value, MethodType):
            return self.of((value.__func__, value.__self__), depth)
        if isinstance(value, ModuleType):
            return _syntax(value.__file__, definitions=True) if is_users(value) else value.__name__
        kind = value if isinstance(value, type | FunctionType) else type(value)
        # `wraps` copies a module's name, so a function is placed by its globals.
        home = kind.__globals__.get("__name__") if isinstance(kind, FunctionType) else kind.__module__
        own = is_users(sys.modules.get(home or ""))
        if own and isinstance(value, FunctionType):
            return self._function(value, depth)
        if own and isinstance(value, type):
            members = {k: v for k, v in vars(value).items() if not k.startswith("_") or inspect.isfunction(v)}
            return [value.__qualname__, self.of(value.__bases__, depth), self._named(members, depth)]
        if isinstance(value, type):
            return kind.__qualname__
        return [
            self.of(kind, depth) if own else kind.__qualname__,
            self._named(self._state(value, own, home), depth),
        ]

    def _state(self, value: Any, own: bool, home: str | None) -> dict[str, Any]:
        slots = {name: getattr(value, name, None) for name in getattr(type(value), "__slots__", ()) if own}
        state = slots | dict(getattr(value, "__dict__", {}))
        if own:
            return state
        if type(value).__name__ in ("SimpleNamespace", "Namespace") or str(home).startswith("toolmaze."):
            return {name: part for name, part in state.items() if not name.startswith("_")}
        self.opaque += not isinstance(value, FunctionType)
        called = {
            name: getattr(value, name) for name in _CALLED if name in state or hasattr(type(value), name)
        }
        return {name: state[name] for name in _TELLING if name in state} | called

    def _function(self, function: FunctionType, depth: int) -> Any:
        codes, namespace = list(_codes(function.__code__)), function.__globals__
        steps = [step for code in codes for step in dis.get_instructions(code)]
        used = {
            s.argval: namespace[s.argval]
            for s in steps
            if s.opname == "LOAD_GLOBAL" and s.argval in namespace
        }
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            self.holders.add(id(cell))
            with suppress(ValueError):  # it is empty
                used[name] = cell.cell_contents
        self.holders.add(id(namespace))
        used.pop("__file__", None)
        texts = [text for code in codes for text in code.co_consts if isinstance(text, str)]
        variables = {
            text: os.environ.get(text) for text in texts if text.isupper() and _TELLING_VARIABLE.search(text)
        }
        opaque = self.opaque
        parts = (function.__code__, function.__defaults__, function.__kwdefaults__, used, variables)
        found = [function.__qualname__, self.of(parts, depth)]
        found += [_imported(step.argval) for step in steps if step.opname == "IMPORT_NAME"]
        if self.opaque > opaque:  # such an object is told by the lines that built it
            found += [
                line
                for line in _syntax(namespace.get("__file__"), False)
                if line.split()[0].rstrip(":") in used
            ]
        return found


def _imported(name: str) -> list[str]:
    """The code of a module of the user's that a function imports when it runs."""
    spec = PathFinder.find_spec(name.partition(".")[0]) if name else None
    if not spec or not spec.origin:
        return []
    module = ModuleType(spec.name)
    module.__file__ = spec.origin
    inner = Path(spec.origin).parent.joinpath(*name.split(".")[1:]).with_suffix(".py")
    return _syntax(str(inner) if "." in name else spec.origin, definitions=True) if is_users(module) else []


def _taken(subject: Any) -> tuple[str, frozenset[int]]:
    walk = _Walk()
    declared = getattr(subject, DECLARED, None)
    return content_id(walk.of(subject if declared is None else str(declared)))[:12], frozenset(walk.holders)


def fingerprint(subject: Any) -> str:
    taken = _taken(subject)
    return _before_playing.get(taken, taken[0])


@contextmanager
def playing(subject: Any) -> Iterator[None]:
    """What changes in the subject during the block is its own doing, and leaves its fingerprint as it was."""
    before = fingerprint(subject)
    try:
        yield
    finally:
        _before_playing[_taken(subject)] = before
