"""Loads corpus files into one corpus."""

import difflib
import json
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from toolmaze.errors import UserError
from toolmaze.families.maze.corpus_checks import (
    Mistake,
    check_agreement,
    check_alternative,
    check_tool,
    check_type,
)
from toolmaze.families.maze.definitions import (
    CORPUS_FORMAT,
    TEXT,
    VERSIONS,
    Alternative,
    CorpusFile,
    Definitions,
    Draw,
    ValueType,
)
from toolmaze.records import Record, content_id
from toolmaze.text.files import read_yaml

_DOMAINS = Path(__file__).parent / "domains"
_COMMON = _DOMAINS / "common.yaml"
_SENSE = _DOMAINS.parent / "sense.yaml"
_VERSION_1 = _DOMAINS.parent / "version_1.yaml"
_WORD = re.compile(r"\w+")


class Sense(Record):
    """See sense.yaml."""

    takes: dict[str, dict[str, tuple[str, ...]]] = {}
    never_told: tuple[str, ...] = ()
    unrelated_inputs: tuple[str, ...] = ()
    hand_overs: tuple[str, ...] = ()
    covers: frozenset[str] = frozenset()  # our types: `takes` says nothing about a user's


class Corpus(Definitions):
    alternatives: tuple[Alternative, ...]
    sense: Sense = Sense()

    @property
    def digest(self) -> str:
        newer = {"agreements", "version"} if self.version == 1 else set()
        return content_id(self.model_dump(mode="json", exclude={"sense", *newer}))[:8]

    def suits(self, tool: str, kind: str, name: str) -> bool:
        """Whether anyone would hand the value `name` to the tool's input of this type."""
        if kind == TEXT and name in self.sense.never_told:
            return False
        only = self.sense.takes.get(tool, {}).get(kind)
        if only is None or name == kind or name not in self.sense.covers:
            return True
        return any(wider in only for wider in self.lineage(name))


def load_corpus(
    files: Sequence[str | Path] = (), replace: bool = False, version: int = VERSIONS[-1]
) -> Corpus:
    """Our tools and those in `files`; with `replace`, those in `files` alone."""
    if not files:
        if replace:
            raise UserError("There is nothing to replace the corpus with. Name a file with --corpus.")
        return _own_corpus(version)
    theirs = {path: _validated(path, read_yaml(path)) for path in map(Path, files)}
    if replace:
        return _merged(
            {_COMMON: _validated(_COMMON, _own_yaml(_COMMON))} | theirs, version, shadow_common=True
        )
    return _beside_ours(theirs, version)


@cache
def _own_corpus(version: int) -> Corpus:
    return _beside_ours({}, version)


@cache
def _own_yaml(path: Path) -> Any:
    return read_yaml(path)


def _renamed(content: Any, names: dict[str, str]) -> Any:
    return (
        json.loads(_WORD.sub(lambda word: names.get(word[0], word[0]), json.dumps(content)))
        if names
        else content
    )


def _beside_ours(theirs: dict[Path, CorpusFile], version: int) -> Corpus:
    first = _own_yaml(_VERSION_1)
    # A user's file may build on a type's former name, or have taken its present one.
    words = {word for file in theirs.values() for word in _WORD.findall(file.model_dump_json())}
    declared = {name for file in theirs.values() for name in file.types}
    names = {
        now: former
        for now, former in first["names"].items()
        if version == 1 or now in declared or (former in words and former not in declared)
    }
    ours = {}
    for path in sorted(_DOMAINS.glob("*.yaml")):
        content = _renamed(_own_yaml(path), names)
        if version == 1:
            tools = {
                name: tool | first["tools"].get(name, {}) for name, tool in content.get("tools", {}).items()
            }
            content = content | {"tools": tools}
        ours[path] = _validated(path, content)
    corpus = _merged(ours | theirs, version, shadow_common=False)
    if version == 1:
        return corpus
    sense = Sense(**_renamed(_own_yaml(_SENSE), names), covers=frozenset(corpus.types.keys() - declared))
    return corpus.model_copy(update={"sense": sense})


def _located(path: Path, section: str, name: Any, field: str, problem: str) -> UserError:
    entry = {"tools": f"tool {name}", "types": f"type {name}", "tables": f"table {name}"}.get(section)
    place = [
        str(path),
        entry or f"{section.removesuffix('s')} {name + 1}",
        *([f"field {field}"] if field else []),
    ]
    return UserError(f"{', '.join(place)}: {problem}")


def _validated(path: Path, content: Any) -> CorpusFile:
    if not isinstance(content, dict):
        raise UserError(f"{path} is not a corpus file. It needs the keys `types` and `tools`.")
    if str(content.get("format", CORPUS_FORMAT)) != str(CORPUS_FORMAT):
        raise UserError(f"{path} has format {content['format']}, not {CORPUS_FORMAT}. Upgrade ToolMaze.")
    try:
        return CorpusFile.model_validate({key: value for key, value in content.items() if value is not None})
    except ValidationError as error:
        # A misspelt key is also a missing one, and its own name is the better clue.
        first = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
    problem = {
        "extra_forbidden": "this key is unknown. See docs/corpus.md for the keys.",
        "missing": "this key is missing. Add it.",
    }.get(first["type"], f"{first['msg'].removeprefix('Value error, ')}.")
    section, *place = first["loc"]
    if not place:
        raise UserError(f"{path}, field {section}: {problem}")
    raise _located(path, str(section), place[0], ".".join(map(str, place[1:])), problem)


def _merged(files: dict[Path, CorpusFile], version: int, shadow_common: bool) -> Corpus:
    sections: dict[str, dict[str, Any]] = {"tables": {}, "types": {}, "tools": {}}
    origin: dict[tuple[str, str], Path] = {}
    for path, file in files.items():
        for section, entries in sections.items():
            for name, entry in getattr(file, section).items():
                earlier = origin.get((section, name))
                if earlier and not (shadow_common and earlier == _COMMON):
                    raise _located(path, section, name, "", f"{earlier.name} has this name too. Rename it.")
                origin[section, name] = path
                domain = {"domain": file.domain or path.stem}
                entries[name] = entry.model_copy(update=domain) if section == "tools" else entry

    section, name, path = "types", "", _COMMON
    place: str | int = name
    try:
        types = {}
        for place in sections["types"]:
            path = origin[section, place]
            types[place] = _inherited(place, sections["types"])
            check_type(types[place], sections["tables"])
        alternatives = tuple(entry for file in files.values() for entry in file.alternatives)
        corpus = Corpus(
            tools=sections["tools"],
            types=types,
            tables=sections["tables"],
            alternatives=alternatives,
            agreements=tuple(entry for file in files.values() for entry in file.agreements if version > 1),
            version=version,
        )
        section = "tools"
        for place, tool in corpus.tools.items():
            path = origin[section, place]
            check_tool(place, tool, corpus)
        section = "alternatives"
        for path, file in files.items():  # noqa: B007
            for place, alternative in enumerate(file.alternatives):  # noqa: B007
                check_alternative(alternative, corpus)
        section = "agreements"
        for path, file in files.items() if version > 1 else ():  # noqa: B007
            for place, agreement in enumerate(file.agreements):  # noqa: B007
                check_agreement(agreement, corpus)
    except Mistake as mistake:
        raise _located(path, section, place, mistake.field, mistake.problem) from None
    return corpus


def _inherited(name: str, declared: dict[str, ValueType], narrower: tuple[str, ...] = ()) -> ValueType:
    own = declared[name]
    if own.is_ is None:
        return own
    if own.is_ in (name, *narrower):
        raise Mistake("is", f"'{own.is_}' leads back to this type. Break the circle.")
    if own.is_ not in declared:
        near = difflib.get_close_matches(own.is_, declared, n=1)
        raise Mistake("is", f"unknown type '{own.is_}'. " + (f"Use '{near[0]}'?" if near else "Declare it."))
    wider = _inherited(own.is_, declared, (*narrower, name))
    keys = set(ValueType.model_fields) - own.model_fields_set - {"given"}
    if own.ways:
        keys -= set(Draw.model_fields) - ({"decimals"} if own.range else set())
    return own.model_copy(update={key: getattr(wider, key) for key in keys})
