"""Finds the conversations in a file or a folder, whatever wrote it."""

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from toolmaze.errors import UserError
from toolmaze.families.traces import inspect_logs, stitching, tau2
from toolmaze.families.traces.dialects import is_message
from toolmaze.families.traces.fields import Entry, first, keyed, listed
from toolmaze.families.traces.spans import is_telemetry, spans_in
from toolmaze.families.traces.splitting import Malformed, Parsed, entries
from toolmaze.store.folder import PLANNED
from toolmaze.text.files import read_bytes, read_text

MAX_MEGABYTES = 200
SUFFIXES = (".json", ".jsonl", ".ndjson", ".eval")
_FIRST_LOOK = 1_000
_COLLECTIONS = ("traces", "spans", "data", "results", "records", "episodes", "conversations", "runs")
_OTHER_FORMATS = {
    b"PK\x03\x04": "a zip archive and no whole Inspect log. Unpack it, or copy the log again",
    b"\x1f\x8b": "compressed with gzip. Unpack it",
    b"PAR1": "a Parquet file. Save it as JSON Lines",
    b"SQLite format": "a SQLite database. Export its traces as JSON",
    b"\x80\x04": "a pickle, which is never loaded. Save it as JSON",
    b"\x80\x05": "a pickle, which is never loaded. Save it as JSON",
}


class File(NamedTuple):
    path: Path
    entries: list[Entry]
    telemetry: list[Any] = []  # spans and log records, whose conversations may go on in another file


def _values(text: str) -> list[Parsed]:
    rest = entries(text)
    found = list(islice(rest, _FIRST_LOOK))
    if any(isinstance(entry.value, dict | list) for entry in found):  # or it is some other kind of file
        found += rest
    if len(found) == 1 and first(fields := keyed(found[0].value), "messages", "traj") is None:
        inner = listed(first(fields, *_COLLECTIONS))
        if inner and isinstance(inner[0], dict | list) and not is_message(inner[0]):
            return [Parsed(found[0].line, value) for value in inner]
    return found


def _simulations(path: Path, results: Any) -> Iterator[Any]:
    yield from listed(results.get(tau2.SIMULATIONS))
    for own in (
        () if results.get(tau2.SIMULATIONS) else sorted((path.parent / tau2.SIMULATIONS).glob("*.json"))
    ):
        yield from (entry.value for entry in _values(read_text(own, MAX_MEGABYTES)))


def _text_file(path: Path) -> File:
    found = _values(read_text(path, MAX_MEGABYTES))
    values = [entry.value for entry in found]
    broken = [Entry(f"line {line}", value) for line, value in found if isinstance(value, Malformed)]
    whole = [value for value in values if not isinstance(value, Malformed)]
    if len(values) == 1 and inspect_logs.is_json_log(values[0]):
        return File(path, list(inspect_logs.entries(path, "json")))
    if len(values) == 1 and tau2.is_results(values[0]):
        return File(path, list(tau2.entries(values[0], list(_simulations(path, values[0])))))
    if 2 * sum(map(is_telemetry, whole)) > len(whole):
        return File(path, broken, whole)
    if 2 * sum(map(is_message, whole)) > len(whole):  # one conversation, as a list or with a message a line
        return File(path, broken[:1] or [Entry(f"line {found[0].line}", values)])
    return File(path, [Entry(f"line {line}", value) for line, value in found])


def _file(path: Path) -> File:
    start = read_bytes(path, MAX_MEGABYTES)[:16] if path.is_file() else b""  # a pipe can be read only once
    if start.startswith(b"PK") and inspect_logs.is_eval_log(path):
        return File(path, list(inspect_logs.entries(path, "eval")))
    for mark, kind in _OTHER_FORMATS.items():
        if start.startswith(mark):
            raise UserError(f"{path} is {kind}.")
    if path.suffix in (".pb", ".binpb"):
        raise UserError(f"{path} is protobuf. Export the spans as OTLP JSON.")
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
        and not (path.parent.name == tau2.SIMULATIONS and (path.parent.parent / "results.json").is_file())
    ]
    if not paths:
        raise UserError(
            f"{folder} has no manifest.json of a run, and no {', '.join(SUFFIXES)} file. Check the path."
        )
    return paths


def files_at(path: Path) -> Iterator[File]:
    """A file, or those in a folder and below it. One of a folder that cannot be read costs only itself."""
    telemetry = []
    for inner in _paths_in(path) if path.is_dir() else [path]:
        try:
            file = _file(inner)
        except UserError as problem:
            if inner == path:
                raise
            file = File(inner, [Entry("", Malformed(str(problem).replace(str(inner), "it").rstrip(".")))])
        telemetry += file.telemetry
        if file.entries or not file.telemetry:
            yield File(inner, file.entries or [Entry("", Malformed("it is empty"))])
    if telemetry:
        yield File(path, list(stitching.conversations(spans_in(telemetry))))


def names_of(paths: Collection[Path]) -> dict[Path, str]:
    """Each file's or folder's name, with as much of its path as tells it from the others."""
    spellings = {}
    for path in set(paths):
        parts = (*path.parts[:-1], path.name if path.is_dir() else path.stem)
        endings = ["/".join(parts[-count:]) for count in range(1, len(parts))]
        spellings[path] = [*endings, path.name, str(path)]
    uses = Counter(name for names in spellings.values() for name in set(names))
    return {path: next(name for name in names if uses[name] == 1) for path, names in spellings.items()}
