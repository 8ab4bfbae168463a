"""Reads users' text and YAML files, however their editor saved them."""

from collections.abc import Hashable
from pathlib import Path
from typing import Any

import yaml

from toolmaze.errors import UserError

MEGABYTE = 2**20
MAX_YAML_MEGABYTES = 5
MAX_YAML_DEPTH = 50
MAX_YAML_NODES = 1_000_000


def read_bytes(path: str | Path, max_megabytes: int) -> bytes:
    try:
        with Path(path).open("rb") as file:
            too_large = Path(path).stat().st_size > max_megabytes * MEGABYTE
            content = b"" if too_large else file.read(max_megabytes * MEGABYTE + 1)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if too_large or len(content) > max_megabytes * MEGABYTE:
        raise UserError(f"{path} is over the limit of {max_megabytes} MB. Split it into smaller files.")
    return content


def decoded(content: bytes) -> str:
    """Text from UTF-8 or Windows-1252, or from whatever a byte order mark names."""
    from bs4.dammit import UnicodeDammit  # here, since most commands read no user's file

    if not content:  # of which the library would warn
        return ""
    return UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def read_text(path: str | Path, max_megabytes: int) -> str:
    """The file's text, with `\\n` line ends."""
    text = decoded(read_bytes(path, max_megabytes))
    if "\0" in text:
        raise UserError(f"{path} is not text in a known encoding. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        # PyYAML keeps the last of two equal keys, which would drop a setting or a tool silently.
        seen = set()
        for key, _ in node.value:
            if isinstance(key.value, Hashable):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(None, None, f"'{key.value}' is given twice", key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def _refuse_oversized(text: str, path: str | Path) -> None:
    """Counts nodes as aliases expand them, before anything recursive sees the document."""
    nodes = 0
    opened: list[tuple[str | None, int]] = []
    sizes: dict[str | None, int] = {}
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, nodes))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = nodes - start
        nodes += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if len(opened) > MAX_YAML_DEPTH or nodes > MAX_YAML_NODES:
            raise UserError(
                f"{path} is over the limit of {MAX_YAML_DEPTH} levels or {MAX_YAML_NODES:,} values. "
                "Flatten or split it."
            )


def _mend(text: str, mark: yaml.Mark | None) -> str:
    """Names the characters that look right in an editor, on the marked line or the one before."""
    near = "\n".join(text.split("\n")[max(mark.line - 1, 0) : mark.line + 1]) if mark else ""
    mends = {
        "\t": "Indent with spaces, not tabs.",
        "\N{NO-BREAK SPACE}": "Replace the no-break space there with a plain one.",
        "```": "Remove the ``` lines.",
    }
    return next((mend for culprit, mend in mends.items() if culprit in near), "Mend the YAML there.")


def read_yaml(path: str | Path) -> Any:
    """The value of a YAML (or JSON) file."""
    text = read_text(path, MAX_YAML_MEGABYTES)
    try:
        _refuse_oversized(text, path)
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UserError(f"{path}{line}: {error.problem}. {_mend(text, error.problem_mark)}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise UserError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
