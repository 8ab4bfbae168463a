"""Splits JSON or JSON Lines into records, so that a broken one costs only itself."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from toolmaze.scoring.values import finite_or_text

MAX_DEPTH = 100
TOO_DEEP = f"nested deeper than {MAX_DEPTH} levels"


class Malformed(Exception):
    """Why a record cannot be read."""


class Parsed(NamedTuple):
    line: int
    value: Any  # or a `Malformed`


_DECODER = json.JSONDecoder(parse_constant=str, parse_float=finite_or_text, strict=False)
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
# A string ends with its line at the latest, so a lost quote does not swallow the records after it.
_STRUCTURE = re.compile(r'"(?:[^"\\\n]++|\\.)*+"?|[\[{]+|[\]}]|,')
_PREAMBLE = re.compile(r"(?:\s*+(?:```|//|#).*+)++")
_CONTENT = re.compile(r"[^\s,\ufeff]")


def _too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH):
        level = [
            inner
            for outer in level
            if isinstance(outer, dict | list)
            for inner in (outer.values() if isinstance(outer, dict) else outer)
        ]
        if not level:
            return False
    return any(isinstance(inner, dict | list) for inner in level)


def parse(text: str) -> Any:
    """The value of a JSON text, in a form that any frame, page or file can hold."""
    try:
        value = _DECODER.decode(text)
    except RecursionError:
        raise Malformed(TOO_DEEP) from None
    except json.JSONDecodeError as error:
        raise Malformed(f"not valid JSON ({error.msg.removesuffix(' at').lower()})") from None
    except ValueError:
        raise Malformed("a number is too long") from None
    if _too_deep(value):
        raise Malformed(TOO_DEEP)
    if _SURROGATE.search(text):
        return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    return value


def _entry(line: int, text: str) -> Parsed:
    try:
        return Parsed(line, parse(text))
    except Malformed as problem:
        return Parsed(line, problem)


def _end_of_value(text: str, start: int) -> int:
    """Found by brackets alone, which works where the parser would give up."""
    depth = 0
    for match in _STRUCTURE.finditer(text, start):
        mark = match[0][0]
        if mark in "[{":
            depth += len(match[0])
        elif mark != '"' and depth == 0:
            return max(match.start(), start + 1)
        elif mark in "]}":
            depth -= 1
            if depth == 0:
                return match.end()
    return len(text)


def _values(text: str, *, in_list: bool) -> Iterator[Parsed]:
    position, counted, line = text.index("[") + 1 if in_list else 0, 0, 1
    broken = False
    while found := _CONTENT.search(text, position):
        start = found.start()
        line, counted = line + text.count("\n", counted, start), start
        if found[0] == ("]" if in_list else "["):  # lists one after another read as one
            in_list, position = not in_list, start + 1
        else:
            position = _end_of_value(text, start)
            entry = _entry(line, text[start:position])
            broken = isinstance(entry.value, Malformed)
            yield entry
    if in_list and not broken:
        yield Parsed(
            text.count("\n") + 1, Malformed("the file ends before its list does, so it may be cut off")
        )


def _has_a_record_a_line(lines: list[str]) -> bool:
    """An indented file has no whole record at a margin; a list with a record a line opens on its own."""
    if len(lines) < 2 or lines[0] == "[":
        return False
    whole = (line for line in lines[:1000] if line[0] in "[{" and line[-1] in "]}")
    return any(not isinstance(_entry(0, line).value, Malformed) for line in whole)


def _unwrapped(text: str) -> str:
    """Without the comments or the code fence around it, and with its line numbers kept."""
    if head := _PREAMBLE.match(text):
        text = "\n" * head[0].count("\n") + text[head.end() :]
    return text.rstrip().removesuffix("```")


def entries(text: str) -> Iterator[Parsed]:
    """The items of a JSON list, the lines of JSON Lines, or objects one after another."""
    text = _unwrapped(text)
    numbered = enumerate((line.rstrip().lstrip("\ufeff") for line in text.split("\n")), 1)
    lines = {number: line for number, line in numbered if line}
    if _has_a_record_a_line(list(lines.values())):
        return (_entry(number, line.removesuffix(",")) for number, line in lines.items())
    return _values(text, in_list=text.lstrip().startswith("["))
