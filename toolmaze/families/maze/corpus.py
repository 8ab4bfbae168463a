"""Loads corpus files into one corpus."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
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
    require_known,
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


Files = dict[Path, CorpusFile]


def load_corpus(
    files: Sequence[str | Path] = (), replace: bool = False, version: int = VERSIONS[-1]
) -> Corpus:
    """Our tools and those in `files`; with `replace`, those in `files` alone."""
    theirs = {path: _validated(path, read_yaml(path)) for path in map(Path, files)}
    if not replace:
        return _beside_ours(theirs, version)
    if not files:
        raise UserError("There is nothing to replace the corpus with. Name a file with --corpus.")
    return _merged({_COMMON: _validated(_COMMON, _own_yaml(_COMMON))}, theirs, version, may_redefine=True)


@cache
def _own_yaml(path: Path) -> Any:
    return read_yaml(path)


def _beside_ours(theirs: Files, version: int) -> Corpus:
    version_1 = _own_yaml(_VERSION_1)
    # A user's file may build on a type's former name, or have taken its present one.
    words = {word for file in theirs.values() for word in _WORD.findall(file.model_dump_json())}
    declared = {name for file in theirs.values() for name in file.types}
    names = {
        now: former
        for now, former in version_1["names"].items()
        if version == 1 or now in declared or (former in words and former not in declared)
    }

    def renamed(path: Path) -> Any:
        return json.loads(_WORD.sub(lambda word: names.get(word[0], word[0]), json.dumps(_own_yaml(path))))

    ours = {}
    for path in sorted(_DOMAINS.glob("*.yaml")):
        content = renamed(path)
        if version == 1:
            for name, tool in content.get("tools", {}).items():
                tool.update(version_1["tools"].get(name, {}))
        ours[path] = _validated(path, content)
    corpus = _merged(ours, theirs, version)
    if version == 1:
        return corpus
    sense = Sense(**renamed(_SENSE), covers=frozenset(corpus.types.keys() - declared))
    return corpus.model_copy(update={"sense": sense})


@contextmanager
def _inside(path: Path, section: str, entry: str | int) -> Iterator[None]:
    """Tells the user where a mistake is. An entry of a list is named by its number."""
    try:
        yield
    except Mistake as mistake:
        place = f"{path}, {section.removesuffix('s')} {entry + 1 if isinstance(entry, int) else entry}"
        field = f", field {mistake.field}" if mistake.field else ""
        raise UserError(f"{place}{field}: {mistake.problem}") from None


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
    with _inside(path, str(section), place[0]):
        raise Mistake(".".join(map(str, place[1:])), problem)


def _merged(ours: Files, theirs: Files, version: int, may_redefine: bool = False) -> Corpus:
    files = ours | theirs
    origin: dict[tuple[str, str], Path] = {}
    for path, file in files.items():
        for section in ("tables", "types", "tools"):
            for name in getattr(file, section):
                if (earlier := origin.get((section, name))) and not (may_redefine and earlier in ours):
                    with _inside(path, section, name):
                        raise Mistake("", f"{earlier.name} has this name too. Rename it.")
                origin[section, name] = path
    tables = {name: table for file in files.values() for name, table in file.tables.items()}
    declared = {name: spec for file in files.values() for name, spec in file.types.items()}
    types = {}
    for name in declared:
        with _inside(origin["types", name], "types", name):
            types[name] = _inherited(name, declared)
            check_type(types[name], tables)
    corpus = Corpus(
        tools={
            name: tool.model_copy(update={"domain": file.domain or path.stem})
            for path, file in files.items()
            for name, tool in file.tools.items()
        },
        types=types,
        tables=tables,
        alternatives=tuple(entry for file in files.values() for entry in file.alternatives),
        agreements=tuple(entry for file in files.values() for entry in file.agreements if version > 1),
        version=version,
    )
    _check(theirs, corpus)  # a test checks ours, which spares every command the time
    return corpus


def _check(files: Files, corpus: Corpus) -> None:
    for path, file in files.items():
        for name, tool in file.tools.items():
            with _inside(path, "tools", name):
                check_tool(name, tool, corpus)
    for path, file in files.items():
        for place, alternative in enumerate(file.alternatives):
            with _inside(path, "alternatives", place):
                check_alternative(alternative, corpus)
        if corpus.version > 1:
            for place, agreement in enumerate(file.agreements):
                with _inside(path, "agreements", place):
                    check_agreement(agreement, corpus)


def _inherited(name: str, declared: dict[str, ValueType], narrower: tuple[str, ...] = ()) -> ValueType:
    own = declared[name]
    if own.is_ is None:
        return own
    if own.is_ in (name, *narrower):
        raise Mistake("is", f"'{own.is_}' leads back to this type. Break the circle.")
    require_known(own.is_, declared, "type", "is")
    wider = _inherited(own.is_, declared, (*narrower, name))
    keys = set(ValueType.model_fields) - own.model_fields_set - {"given"}
    if own.ways:
        keys -= set(Draw.model_fields) - ({"decimals"} if own.range else set())
    return own.model_copy(update={key: getattr(wider, key) for key in keys})
