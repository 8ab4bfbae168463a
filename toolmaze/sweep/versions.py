"""Versions of users' own code: which one a command goes on with, and when it begins a new one."""

import json
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

from toolmaze.loading import Activity
from toolmaze.records import Json, content_id
from toolmaze.store import Condition, RunFolder, Writer
from toolmaze.sweep.user_files import UserFiles

USER_FILES = "user-files.json"  # by version. It holds paths, so it is not packed
_HOW_TO_DECLARE = {"agent": "set toolmaze_version on it", "family": "give the suite a version"}


class Version:
    """The version under which one agent or suite plays. `part` is its key in `Condition.code`.

    It is the one that the user declared; or else the folder's latest, if the files are unchanged; or new.
    """

    def __init__(
        self, part: str, name: str, subject: Any, folder: RunFolder | None, activity: Activity
    ) -> None:
        self.part, self.name = part, name
        self.is_new = False
        self._news = ""
        self._names = folder.manifest.version_names if folder else {}
        conditions = folder.manifest.conditions.values() if folder else ()
        # Format 1 recorded no version, which is the value "" here.
        self._earlier = list(dict.fromkeys(one.code.get(part, "") for one in conditions if self.plays(one)))
        self._saved: Json | None = None
        self._files: UserFiles | None = None
        if (declared := getattr(subject, "toolmaze_version", None)) is not None:
            self.value, self._title = content_id(repr(str(declared)))[:12], str(declared)
            return
        self._subject, self._activity = subject, activity
        self._files = UserFiles(subject, activity)
        if not folder or not self._earlier:
            self._begin("")
            return
        self.value = self._earlier[-1]
        self._title = self._names.get(self.value, str(len(self._earlier)))
        stored = _read(folder.path).get(self._key)
        if stored and self._files.matches(stored):
            self._files.go_on_from(stored)
        elif stored or self.value in self._names:
            self._begin(f"The files or settings of {name} have changed")
        else:
            self._news = f"An older ToolMaze began this run, so {name} is taken to be unchanged since then."

    @property
    def first(self) -> str:
        """The value under which this unversioned code was first played."""
        known = [value for value in self._earlier if value in self._names]
        return known[0] if known and self._files else self.value

    @property
    def _key(self) -> str:
        return f"{self.part} {self.name} {self.value}"

    def plays(self, condition: Condition) -> bool:
        return self.name == (condition.agent if self.part == "agent" else condition.suite)

    def play_again(self) -> None:
        """The run is finished. Only a declared version can tell that the code is still the same."""
        if self._files and not self.is_new:
            self._files = UserFiles(self._subject, self._activity)
            self._begin(f"The run is finished, and {self.name} may have changed")
            self._news += f" To reuse them instead, {_HOW_TO_DECLARE[self.part]}."

    def _begin(self, why: str) -> None:
        # Random, so that two folders never take their unversioned code for the same.
        self.value, self._title = uuid.uuid4().hex[:12], str(len(self._earlier) + 1)
        self.is_new = True
        if why:
            self._news = f"{why}, so it is played again as version {self._title}. The old results are kept."

    def announce(self, writer: Writer) -> str:
        """Records the version in the folder, and gives what the user should be told of it."""
        if self.value:
            writer.update(version_names=writer.manifest.version_names | {self.value: self._title})
        self.save(writer)
        return self._news

    def save(self, writer: Writer, at_end: bool = False) -> None:
        """Keeps the record of the user's files up to date, since the run may be killed at any time."""
        if self._files and (record := self._files.record(at_end)) != self._saved:
            writer.replace(USER_FILES, json.dumps(_read(writer.path) | {self._key: record}, indent=1))
            self._saved = record


def _read(folder: Path) -> Json:
    """A record that is lost makes the code count as changed."""
    with suppress(OSError, ValueError):
        return dict(json.loads((folder / USER_FILES).read_bytes()))
    return {}
