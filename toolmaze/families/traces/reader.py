"""Reads files and folders of traces into episodes, and names what they leave unnamed."""

import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from toolmaze.errors import UserError
from toolmaze.families.traces.fields import first
from toolmaze.families.traces.files import files_at, names_of
from toolmaze.families.traces.splitting import Malformed
from toolmaze.families.traces.tool_names import is_named_as_read, reads_by_name
from toolmaze.families.traces.trace import Role, Trace, episode_of, trace_of
from toolmaze.records import Episode
from toolmaze.secrets import scrubbed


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


_Found = list[tuple[_Place, Trace]]


def _traces_at(source: Path, skipped: list[tuple[_Place, str]]) -> _Found:
    found, before = [], len(skipped)
    for file in files_at(source):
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
        mend = (
            ""
            if ". " in cause
            else " Give chat messages, spans or a harness's results, as JSON or JSON Lines."
        )
        where = f"{first_place}: " if first_place and (first_place.within or source.is_dir()) else ""
        message = scrubbed(f"No trace can be read from {source}: {where}{cause}.{mend}")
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
    names = names_of(homes)
    return [trace.model or names[home] for (_, trace), home in zip(found, homes, strict=True)]


def _task_ids(found: _Found, agents: list[str]) -> Iterator[str]:
    """Tasks that merely share a number, in two files or two domains, are not taken for one."""
    files: dict[str, set[Path]] = defaultdict(set)
    for (place, _), agent in zip(found, agents, strict=True):
        files[agent].add(place.file)
    names = names_of([place.file for place, _ in found])
    has_domains = len({trace.domain for _, trace in found} - {None}) > 1
    for (place, trace), agent in zip(found, agents, strict=True):
        if trace.task_id is not None:
            yield f"{trace.domain}/{trace.task_id}" if has_domains and trace.domain else trace.task_id
        elif place.is_alone:
            yield names[place.file]
        else:
            yield f"{names[place.file]}/" * (len(files[agent]) > 1) + f"record-{place.number}"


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
            elsewhere = f" of {original.shown}" * (original.file != place.file)
            skipped.append((place, f"it is a copy of record {original.number}{elsewhere}"))
    problems = [scrubbed(f"{place}: {cause}") for place, cause in sorted(set(skipped))]
    return Traces([episode for _, episode in episodes.values()], problems)
