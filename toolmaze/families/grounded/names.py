"""The names that a call relies on, and whether anything seen so far supplied them. Public data only."""

import ast
import re
import warnings
from collections.abc import Iterator
from typing import Literal, NamedTuple

from toolmaze.families.grounded.tools import relative
from toolmaze.records import Json, is_error
from toolmaze.scoring.values import has_words, leaves
from toolmaze.text.sql import names_in_sql

_READ_PATHS = {"list_files": "path", "read_file": "path"} | dict.fromkeys(
    ("list_tables", "describe_table", "query"), "database"
)
_DATA_FILE = re.compile(r"[\w./-]*\w\.(csv|txt|db|sqlite3?)")
_SELECT = re.compile(r"\s*(select|with)\b.*\bfrom\b", re.IGNORECASE | re.DOTALL)
_LONGEST_PARSED = 20_000


class Name(NamedTuple):
    kind: Literal["path", "table", "column", "value"]
    text: str


def names_in(tool: str, arguments: Json) -> list[Name]:
    """What must already exist for the call to make sense. A path that it creates is not among them."""
    texts = {name: value for name, value in arguments.items() if isinstance(value, str)}
    names = []
    if (path := relative(texts.get(_READ_PATHS.get(tool, ""), "."))) != ".":
        names.append(Name("path", path))
    if tool == "describe_table" and "table" in texts:
        names.append(Name("table", texts["table"].strip()))
    elif tool == "query":
        names += _in_sql(texts.get("sql", ""))
    elif tool == "run_python":
        names += _in_python(texts.get("code", ""))
    return [name for name in dict.fromkeys(names) if name.text]


def _in_sql(sql: str) -> Iterator[Name]:
    return (Name(name.kind, name.text) for name in names_in_sql(sql))


def _in_python(code: str) -> Iterator[Name]:
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(code[:_LONGEST_PARSED])))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return
    loops = [node.target for node in nodes if isinstance(node, ast.For | ast.comprehension)]
    rows = {target.id for target in loops if isinstance(target, ast.Name)}
    own: set[str | None] = set()  # keys and files that the code makes, and fragments of f-strings
    for node in nodes:
        if isinstance(node, ast.Dict):
            own.update(map(_text, node.keys))
        elif isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
            own.add(_text(node.slice))
        elif isinstance(node, ast.keyword):
            own.add(node.arg)
        elif isinstance(node, ast.JoinedStr):
            own.update(map(_text, node.values))
        elif isinstance(node, ast.Call) and len(node.args) > 1 and _text(node.args[1]) in ("w", "a", "x"):
            own.add(_text(node.args[0]))
    for node in nodes:
        if (key := _key_of_row(node, rows)) and key not in own:
            yield Name("column", key)
        elif (text := _text(node)) and text not in own:
            if _DATA_FILE.fullmatch(text[:300]):
                yield Name("path", relative(text))
            elif _SELECT.match(text):
                yield from _in_sql(text)


def _key_of_row(node: ast.AST, rows: set[str]) -> str | None:
    """The `age` of `row["age"]` or `row.get("age")`, where `row` is the variable of a loop."""
    match node:
        case (
            ast.Subscript(value=ast.Name(id=name), slice=key)
            | ast.Call(func=ast.Attribute(value=ast.Name(id=name), attr="get"), args=[key, *_])
        ) if name in rows:
            return _text(key)
    return None


def _text(node: ast.AST | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


class Seen:
    """What an agent has been told. The request's everyday words say nothing about a schema."""

    def __init__(self, request: str) -> None:
        self._request = request
        self._results = ""

    def add(self, result: Json) -> None:
        if is_error(result):  # its message only echoes the guess
            error = result["error"] if isinstance(result["error"], dict) else {}
            result = {**result, "error": error.get("valid_values", "")}
        self._results += "".join(  # parted by no space, or two cells could spell one name
            f"\0{value}" for _, value in leaves([result, list(result.get("written", ()))])
        )

    def lacks(self, tool: str, arguments: Json) -> list[Name]:
        return [name for name in names_in(tool, arguments) if not self._supplied(name)]

    def _supplied(self, name: Name) -> bool:
        if name.kind in ("table", "column"):
            return has_words(self._results, name.text)
        # A path may be put together from a folder and a file that were named apart.
        parts = name.text.split("/") if name.kind == "path" else name.text.split("%")
        return all(has_words(self._request, part) or has_words(self._results, part) for part in parts if part)
