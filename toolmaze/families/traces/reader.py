"""Reads files and folders of traces into episodes, and names what they leave unnamed."""

import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from toolmaze.errors import UserError
from toolmaze.families.traces.dialects import is_message
from toolmaze.families.traces.harnesses import (
    SIMULATIONS,
    inspect_entries,
    is_inspect_archive,
    is_inspect_json,
    is_tau2,
    tau2_entries,
)
from toolmaze.families.traces.parsing import Entry, Malformed, entries, first, keyed, listed
from toolmaze.families.traces.spans import is_telemetry, spans_in
from toolmaze.families.traces.stitching import conversations
from toolmaze.families.traces.tools import is_named_as_read, reads_by_name
from toolmaze.families.traces.trace import Role, Trace, episode_of, trace_of
from toolmaze.records import Episode
from toolmaze.secrets import scrubbed
from toolmaze.store.folder import PLANNED
from toolmaze.text.files import read_bytes, read_text

MAX_MEGABYTES = 200
SUFFIXES = (".json", ".jsonl", ".ndjson", ".eval")
_FIRST_LOOK = 1_000
_COLLECTIONS = ("traces", "spans", "data", "results", "records", "episodes", "conversations", "runs")
_OTHER_FORMATS = {
    b"PK\x03\x04": "a zip archive and no whole Inspect log. Unpack it, or copy the log again",
    b"\x1f\x8b": "compressed with gzip. Unpack it",
}


class Traces(NamedTuple):
    episodes: list[Episode]
    skipped: list[str]  # each malformed record, with its place and the cause


class _Place(NamedTuple):
    file: Path
    number: int
    within: str
    shown: str  # the file, as the user would name it
    is_alone: bool  # it is the only record of a file that was found in a folder

    def __str__(self) -> str:
        return f"{self.shown}, record {self.number} ({self.within})" if self.within else self.shown


class _File(NamedTuple):
    path: Path
    entries: list[Entry]
    telemetry: list[Any] = []  # spans and log records, whose conversations may go on in another file


_Found = list[tuple[_Place, Trace]]


def _records(path: Path) -> list[Entry]:
    rest = entries(read_text(path, MAX_MEGABYTES))
    found = list(islice(rest, _FIRST_LOOK))
    if any(isinstance(entry.value, dict | list) for entry in found):  # or it is some other kind of file
        found += rest
    if len(found) == 1 and first(fields := keyed(found[0].value), "messages", "traj") is None:
        inner = listed(first(fields, *_COLLECTIONS))
        if inner and isinstance(inner[0], dict | list) and not is_message(inner[0]):
            return [Entry(found[0].place, value) for value in inner]
    return found


def _text_file(path: Path) -> _File:
    found = _records(path)
    broken = [entry for entry in found if isinstance(entry.value, Malformed)]
    whole = [entry.value for entry in found if not isinstance(entry.value, Malformed)]
    alone = found[0].value if len(found) == 1 else None
    if is_inspect_json(alone):
        return _File(path, list(inspect_entries(path, "json")))
    if is_tau2(alone):
        beside = sorted((path.parent / SIMULATIONS).glob("*.json"))
        simulations = listed(first(alone, SIMULATIONS)) or [e.value for own in beside for e in _records(own)]
        return _File(path, list(tau2_entries(whole[0], simulations)))
    if 2 * sum(map(is_telemetry, whole)) > len(whole):
        return _File(path, broken, whole)
    if 2 * sum(map(is_message, whole)) > len(whole):  # one conversation, as a list or with a message a line
        return _File(path, broken[:1] or [Entry(found[0].place, whole)])
    return _File(path, found)


def _file(path: Path) -> _File:
    start = read_bytes(path, MAX_MEGABYTES)[:16] if path.is_file() else b""  # a pipe can be read only once
    if start.startswith(b"PK") and is_inspect_archive(path):
        return _File(path, list(inspect_entries(path, "eval")))
    for mark, kind in _OTHER_FORMATS.items():
        if start.startswith(mark):
            raise UserError(f"{path} is {kind}.")
    return _text_file(path)


def _paths_in(folder: Path) -> list[Path]:
    found = sorted(
        path
        for path in folder.rglob("*")
        if path.is_file() and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )
    if run := next((path.parent for path in found if path.name.startswith(PLANNED)), None):
        raise UserError(
            f"{folder} has no manifest.json, but holds runs such as {run}. Name the run folders themselves."
        )
    paths = [
        path
        for path in found
        if path.suffix.lower() in SUFFIXES
        and not (path.parent.name == SIMULATIONS and (path.parent.parent / "results.json").is_file())
    ]
    if not paths:
        raise UserError(
            f"{folder} has no manifest.json of a run, and no {', '.join(SUFFIXES)} file. Check the path."
        )
    return paths


def _files_at(path: Path) -> Iterator[_File]:
    """A file, or those in a folder and below it. One of a folder that cannot be read costs only itself."""
    telemetry = []
    paths = _paths_in(path) if path.is_dir() else [path]
    for inner in paths:
        try:
            file = _file(inner)
        except UserError as problem:
            if inner == path:
                raise
            file = _File(inner, [Entry("", Malformed(str(problem).replace(str(inner), "it").rstrip(".")))])
        telemetry += file.telemetry
        if file.entries or not file.telemetry:
            yield _File(inner, file.entries or [Entry("", Malformed("it is empty"))])
    if telemetry:
        yield _File(path, list(conversations(spans_in(telemetry))))


def _names_of(paths: Collection[Path]) -> dict[Path, str]:
    """Each file's or folder's name, with as much of its path as tells it from the others."""
    spellings = {}
    for path in set(paths):
        parts = (*path.parts[:-1], path.name if path.is_dir() else path.stem)
        endings = ["/".join(parts[-count:]) for count in range(1, len(parts))]
        spellings[path] = [*endings, path.name, str(path)]
    uses = Counter(name for names in spellings.values() for name in set(names))
    return {path: next(name for name in names if uses[name] == 1) for path, names in spellings.items()}


def _traces_at(source: Path, skipped: list[tuple[_Place, str]]) -> _Found:
    found, before = [], len(skipped)
    for file in _files_at(source):
        shown = str(file.path.relative_to(source.parent))
        for number, entry in enumerate(file.entries, 1):
            task = first(entry.value, "task_id")
            within = entry.place if task is None else f"{entry.place}, task {str(task)[:40]}"
            is_alone = file.path != source and len(file.entries) == 1
            place = _Place(Path(os.path.abspath(file.path)), number, within, shown, is_alone)  # noqa: PTH100 (links keep their names)
            try:
                found.append((place, trace_of(entry.value)))
            except Malformed as problem:
                skipped.append((place, str(problem)))
    if not found:
        first_place, cause = skipped[before] if skipped[before:] else (None, "it is empty")
        if ". " not in cause:  # it names no mend of its own
            cause += ". Give chat messages, spans or a harness's results, as JSON or JSON Lines"
        where = f"{first_place}: " if first_place and (first_place.within or source.is_dir()) else ""
        message = scrubbed(f"No trace can be read from {source}: {where}{cause}.")
        raise UserError(message if message.isprintable() else repr(message))
    return found


def _roles(traces: list[Trace]) -> dict[str, Role]:
    """By the tool's own word, else by its name. Failing both, it is an action if a reference asks for it."""
    required = {name for trace in traces for name in trace.required}
    declared = {name: tool for trace in traces for name, tool in trace.tools.items()}
    called = {event.tool for trace in traces for event in trace.conversation.events}
    roles = {}
    for name in {*required, *declared, *called}:
        tool, by_name = declared.get(name), reads_by_name(name)
        marks = first(tool, "read_only"), first(first(tool, "annotations"), "readOnlyHint", "read_only")
        if said := [mark for mark in marks if isinstance(mark, bool)]:
            roles[name] = Role(said[0], "known")
        elif is_named_as_read(name):
            roles[name] = Role(True, "known")
        elif name in required and not by_name:
            roles[name] = Role(False, "known")
        else:
            roles[name] = Role(True, "unknown") if by_name is None else Role(by_name, "guessed")
    return roles


def _agents(found: _Found) -> list[str]:
    """A trace that names no model goes by its file, or by its folder where each file is one conversation."""
    tries = Counter(
        (p.file.parent, t.task_id, t.trial) for p, t in found if p.is_alone and not t.model and t.task_id
    )
    # Two files that claim one try of one task are of two models.
    mixed = {folder for (folder, *_), count in tries.items() if count > 1}
    homes = [p.file.parent if p.is_alone and p.file.parent not in mixed else p.file for p, _ in found]
    names = _names_of(homes)
    return [trace.model or names[home] for (_, trace), home in zip(found, homes, strict=True)]


def _task_ids(found: _Found, agents: list[str]) -> Iterator[str]:
    """Tasks that merely share a number, in two files or two domains, are not taken for one."""
    files: dict[str, set[Path]] = defaultdict(set)
    for (place, _), agent in zip(found, agents, strict=True):
        files[agent].add(place.file)
    names = _names_of([place.file for place, _ in found])
    has_domains = len({trace.domain for _, trace in found} - {None}) > 1
    for (place, trace), agent in zip(found, agents, strict=True):
        if trace.task_id is not None:
            yield f"{trace.domain}/{trace.task_id}" if has_domains and trace.domain else trace.task_id
        elif place.is_alone:
            yield names[place.file]
        elif len(files[agent]) > 1:
            yield f"{names[place.file]}/record-{place.number}"
        else:
            yield f"record-{place.number}"


def read(*paths: str | Path, actions: Collection[str] = (), read_only: Collection[str] = ()) -> Traces:
    """The episodes of trace files and folders. `actions` and `read_only` correct tools' guessed roles."""
    skipped: list[tuple[_Place, str]] = []
    by_place = {
        place[:3]: (place, trace)
        for path in paths
        for place, trace in _traces_at(Path(path).expanduser(), skipped)
    }
    found = list(by_place.values())  # a file that is named twice counts once
    roles = _roles([trace for _, trace in found])
    roles |= dict.fromkeys(actions, Role(False, "known")) | dict.fromkeys(read_only, Role(True, "known"))
    agents = _agents(found)
    tries: Counter[tuple[Path, str, str]] = Counter()
    episodes: dict[str, tuple[_Place, Episode]] = {}
    for (place, trace), agent, task_id in zip(found, agents, _task_ids(found, agents), strict=True):
        task = place.file.parent if place.is_alone else place.file, agent, task_id
        repeat = tries[task] if trace.trial is None else trace.trial
        tries[task] = max(tries[task], repeat + 1)
        episode = episode_of(trace, agent, task_id, repeat, roles)
        original, _ = episodes.setdefault(episode.trial.id, (place, episode))
        if original is not place:
            elsewhere = f" of {original.shown}" if original.file != place.file else ""
            skipped.append((place, f"it is a copy of record {original.number}{elsewhere}"))
    problems = [scrubbed(f"{place}: {cause}") for place, cause in sorted(set(skipped))]
    return Traces([episode for _, episode in episodes.values()], problems)
