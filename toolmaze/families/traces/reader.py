"""Reads files and folders of traces into episodes, and names what they leave unnamed."""

import os
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from toolmaze.errors import UserError
from toolmaze.families.traces.dialects import is_message
from toolmaze.families.traces.harnesses import (
    inspect_archive,
    inspect_entries,
    is_inspect_json,
    is_tau2,
    tau2_entries,
)
from toolmaze.families.traces.parsing import Entry, Malformed, entries, first, keyed, listed
from toolmaze.families.traces.spans import is_telemetry, spans_in
from toolmaze.families.traces.stitching import conversations
from toolmaze.families.traces.trace import Role, Trace, episode_of, roles_in, trace_of
from toolmaze.records import Episode
from toolmaze.secrets import scrubbed
from toolmaze.store.folder import PLANNED
from toolmaze.text.files import read_bytes, read_text

MAX_MEGABYTES = 200
SUFFIXES = (".json", ".jsonl", ".ndjson", ".eval")
_FIRST_LOOK = 1_000
_WRAPPERS = ("traces", "spans", "data", "results", "records", "episodes", "conversations", "runs")


class Traces(NamedTuple):
    episodes: list[Episode]
    skipped: list[str]  # each malformed record, with its place and the cause


class _Found(NamedTuple):
    trace: Trace
    key: tuple[Path, int]  # its file, and its number there
    place: str  # in the user's words
    home: Path  # its file, or the folder of a file that holds nothing else
    name: str  # within that home


def _records(path: Path) -> list[Entry]:
    rest = entries(read_text(path, MAX_MEGABYTES))
    found = list(islice(rest, _FIRST_LOOK))
    if any(isinstance(entry.value, dict | list) for entry in found):  # or it is some other kind of file
        found += rest
    if len(found) == 1 and first(fields := keyed(found[0].value), "messages", "traj") is None:
        inner = listed(first(fields, *_WRAPPERS))
        if inner and isinstance(inner[0], dict | list) and not is_message(inner[0]):
            return [Entry(found[0].place, value) for value in inner]
    return found


def _file(path: Path) -> tuple[list[Entry], list[Any]]:
    """A file's records, and its spans and log records, whose conversations may go on in another file."""
    start = read_bytes(path, MAX_MEGABYTES)[:2] if path.is_file() else b""  # a pipe can be read only once
    if start == b"PK":
        return list(inspect_archive(path)), []
    if start == b"\x1f\x8b":
        raise UserError(f"{path} is compressed with gzip. Unpack it.")
    found = _records(path)
    broken = [entry for entry in found if isinstance(entry.value, Malformed)]
    whole = [entry.value for entry in found if not isinstance(entry.value, Malformed)]
    alone = found[0].value if len(found) == 1 else None
    if is_inspect_json(alone):
        return list(inspect_entries(path, "json")), []
    if is_tau2(alone):
        beside = sorted((path.parent / "simulations").glob("*.json"))
        simulations = listed(first(alone, "simulations")) or [e.value for p in beside for e in _records(p)]
        return list(tau2_entries(whole[0], simulations)), []
    if 2 * sum(map(is_telemetry, whole)) > len(whole):
        return broken, whole
    if 2 * sum(map(is_message, whole)) > len(whole):  # one conversation, as a list or with a message a line
        return broken[:1] or [Entry(found[0].place, whole)], []
    return found or [Entry("", Malformed("it is empty"))], []


def _paths_in(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.rglob("*")):
        if not path.is_file() or any(part.startswith(".") for part in path.relative_to(folder).parts):
            continue
        if path.name.startswith(PLANNED):
            raise UserError(f"{folder} has no manifest.json. Name the runs in it, such as {path.parent}.")
        is_simulation = path.parent.name == "simulations" and (path.parent.parent / "results.json").is_file()
        if path.suffix.lower() in SUFFIXES and not is_simulation:
            yield path


def _files_at(source: Path) -> Iterator[tuple[Path, list[Entry]]]:
    """A file, or those in a folder and below it. One of a folder that cannot be read costs only itself."""
    paths = list(_paths_in(source)) if source.is_dir() else [source]
    if not paths:
        raise UserError(f"{source} has no manifest.json, and no {', '.join(SUFFIXES)} file. Check the path.")
    telemetry = []
    for path in paths:
        try:
            records, spans = _file(path)
        except UserError as problem:
            if path == source:
                raise
            records, spans = [Entry("", Malformed(str(problem).replace(str(path), "it").rstrip(".")))], []
        telemetry += spans
        yield path, records
    if telemetry:
        yield source, list(conversations(spans_in(telemetry)))


def _traces_at(source: Path) -> tuple[list[_Found], list[str]]:
    """The traces, and the records that are none."""
    found, skipped = [], []
    for path, records in _files_at(source):
        shown, file = str(path.relative_to(source.parent)), Path(os.path.abspath(path))  # noqa: PTH100 (links keep their names)
        for number, entry in enumerate(records, 1):
            place = f"{shown}, record {number} ({entry.place})" if entry.place else shown
            is_alone = path != source and len(records) == 1
            home, name = (file.parent, file.stem) if is_alone else (file, f"record-{number}")
            try:
                found.append(_Found(trace_of(entry.value), (file, number), place, home, name))
            except Malformed as problem:
                skipped.append(f"{place}: {problem}")
    if not found:
        cause = skipped[0].removeprefix(f"{source.name}: ") if skipped else "it is empty"
        if ". " not in cause:  # it names no mend of its own
            cause += ". Give chat messages, spans or a harness's results, as JSON or JSON Lines"
        message = scrubbed(f"No trace can be read from {source}: {cause}.")
        raise UserError(message if message.isprintable() else repr(message))
    return found, skipped


def _names_of(homes: set[Path]) -> dict[Path, str]:
    """Each path below the folder that they share, without its suffix where that still tells them apart."""
    shared = os.path.commonpath([home.parent for home in homes] or [Path()])
    full = {home: home.relative_to(shared).as_posix() for home in homes}
    short = {home: name if home.is_dir() else name.removesuffix(home.suffix) for home, name in full.items()}
    return short if len(set(short.values())) == len(homes) else full


def read(*paths: str | Path, actions: Collection[str] = (), read_only: Collection[str] = ()) -> Traces:
    """The episodes of trace files and folders. `actions` and `read_only` correct tools' guessed roles."""
    by_place: dict[tuple[Path, int], _Found] = {}  # a file that is named twice counts once
    skipped: list[str] = []
    for path in paths:
        traces, problems = _traces_at(Path(path).expanduser())
        by_place |= {one.key: one for one in traces}
        skipped += problems
    found = by_place.values()
    roles = roles_in([one.trace for one in found])
    roles |= dict.fromkeys(actions, Role(False, "known")) | dict.fromkeys(read_only, Role(True, "known"))
    names = _names_of({one.home for one in found})
    has_domains = len({one.trace.domain for one in found} - {None}) > 1
    tries: Counter[tuple[Path, str, str]] = Counter()
    episodes: dict[str, tuple[str, Episode]] = {}
    for trace, _, place, home, name in found:
        # Tasks that merely share a number, in two files or two domains, are not taken for one.
        if trace.task_id is None:
            task_id = f"{names[home]}/{name}" if len(names) > 1 else name
        else:
            task_id = f"{trace.domain}/{trace.task_id}" if has_domains and trace.domain else trace.task_id
        agent = trace.model or names[home]
        repeat = tries[home, agent, task_id] if trace.trial is None else trace.trial
        tries[home, agent, task_id] = max(tries[home, agent, task_id], repeat + 1)
        episode = episode_of(trace, agent, task_id, repeat, roles)
        if episode.trial.id in episodes:
            skipped.append(f"{place}: it is a copy of {episodes[episode.trial.id][0]}")
        episodes.setdefault(episode.trial.id, (place, episode))
    return Traces([episode for _, episode in episodes.values()], list(map(scrubbed, dict.fromkeys(skipped))))
