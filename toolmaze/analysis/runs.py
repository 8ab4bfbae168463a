"""Run folders opened for analysis."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Self, overload

import pandas as pd

from toolmaze.analysis import joining, metrics
from toolmaze.analysis.display import viewable
from toolmaze.analysis.frames import SCENARIO, episode_row, frame, is_unknown, twins
from toolmaze.analysis.sequential import Schedule
from toolmaze.analysis.tables import readable
from toolmaze.errors import UserError
from toolmaze.records import UNSCORED, Episode, Json
from toolmaze.store import Condition, Manifest, RunFolder, Spent
from toolmaze.text.english import counted

# Folders can hold one trial with other results, and then its rows differ in their settings.
_Key = tuple[str, str]
_HIT = {
    "kind": "str",
    "domain": "str",
    "recovered": "Int64",
    "first_move": "str",
    "tool": "str",
    "step": "Int64",
}
_ERRORS = {"provider_error": "a provider's error", "world_error": "an error in the task's own code"}
_HIT_PLACE = ["condition", "player", "model", *SCENARIO, "repeat", "outcome", "hits", "success", "trial_id"]


def _keys(results: pd.DataFrame) -> list[_Key]:
    return list(zip(results["trial_id"], results["settings"], strict=True))


class Episodes(Sequence[Episode]):
    """A run's episodes in the order of `Run.results()`. Each is read when it is asked for.

    In a notebook, `episodes[17]` shows itself beside its clean twin.
    """

    def __init__(self, results: pd.DataFrame, read: Callable[[_Key], Episode]) -> None:
        self._results = results
        self._keys = _keys(results)
        self._read = read

    def __len__(self) -> int:
        return len(self._keys)

    @overload
    def __getitem__(self, row: int) -> Episode: ...
    @overload
    def __getitem__(self, row: slice) -> list[Episode]: ...
    def __getitem__(self, row: int | slice) -> Episode | list[Episode]:
        if isinstance(row, slice):
            return [self._read(key) for key in self._keys[row]]

        def names() -> Json:
            cells = self._results.iloc[row]
            return {name: cells[name] for name in ("condition", "prompt_label") if pd.notna(cells[name])}

        return viewable(self._read(self._keys[row]), lambda: self.twin(row), names)

    def __iter__(self) -> Iterator[Episode]:
        return map(self._read, self._keys)

    @cached_property
    def _twins(self) -> dict[int, int]:
        return twins(self._results)

    def twin(self, row: int) -> Episode | None:
        """The same trial without its fault, if that was run."""
        clean = self._twins.get(row % len(self))
        return None if clean is None else self[clean]

    def take(self, rows: Iterable[int]) -> Iterator[Episode]:
        """The episodes of these rows, such as `results.query("success == 0").index`."""
        return (self[row] for row in rows)

    def __repr__(self) -> str:
        return f"<{len(self)} episodes>"


class Run:
    """The episodes of one or more run folders, scored when they are first needed."""

    def __init__(self, folders: Iterable[RunFolder] = (), episodes: Iterable[Episode] = ()) -> None:
        self.folders = list(folders)
        self._held = {episode.trial.id: episode for episode in episodes}
        self._summaries: dict[tuple[str, str], pd.DataFrame] = {}

    @classmethod
    def of(cls, episodes: Iterable[Episode]) -> Self:
        """A run of episodes that are in memory."""
        return cls(episodes=episodes)

    @property
    def manifests(self) -> list[Manifest]:
        return [folder.manifest for folder in self.folders]

    @cached_property
    def episodes(self) -> Episodes:
        return Episodes(self.results(), self._read)

    def results(self) -> pd.DataFrame:
        """One row per episode."""
        return self._trials[self._trials["outcome"].notna()].reset_index(drop=True)

    def scenario_results(self) -> pd.DataFrame:
        """`results()` with the column `scenario`: a key that is equal where the same thing was played."""
        results = self.results()
        return results.assign(
            scenario=pd.array([self._rows[key]["scenario"] for key in _keys(results)], "str")
        )

    def summary(self, judge: str = "ours", rc_over: str = "hits") -> pd.DataFrame:
        """TSR, PRR and RC in percent by condition, level and mode, with intervals and counts."""
        if (judge, rc_over) not in self._summaries:
            self._summaries[judge, rc_over] = metrics.summarize(self._trials, judge, rc_over)
        return self._summaries[judge, rc_over].copy()

    def hits(self) -> pd.DataFrame:
        """One row for each fault that a scored episode met. `row` is the episode's in `results()`."""
        results = self.results()
        met = [
            hit | {"row": row}
            for row, key in enumerate(_keys(results))
            if self._rows[key]["outcome"] not in UNSCORED
            for hit in self._rows[key]["met"]
        ]
        table = pd.DataFrame(met, columns=[*_HIT, "row"]).astype(_HIT | {"row": "int64"})
        return table.join(results[_HIT_PLACE], on="row")[["condition", *_HIT, *_HIT_PLACE[1:], "row"]]

    def completeness(self) -> pd.DataFrame:
        """Trials planned, scored, errored and not yet run, and the bounds that the errors leave on TSR."""
        return self._completeness.copy()

    @cached_property
    def _completeness(self) -> pd.DataFrame:
        return metrics.completeness(self._trials)

    def unfinished(self) -> str | None:
        """A warning, if a planned trial has not run or ended unscored."""
        superseded = [getattr(self._versions.get(key), "superseded", False) for key in _keys(self._trials)]
        outcomes = self._trials.loc[[not old for old in superseded], "outcome"]
        gaps = {"not yet run": outcomes.isna().sum()}
        gaps |= {f"lost to {_ERRORS[name]}": (outcomes == name).sum() for name in UNSCORED}
        if not (said := " and ".join(f"{count:,} {gap}" for gap, count in gaps.items() if count)):
            return None
        return f"The run is unfinished: of {len(outcomes):,} planned episodes, {said}."

    def unknown(self) -> str | None:
        """A warning, if a scored episode's success or recovery is unknown, with the way to learn it."""
        unread = self._trials["needs_reading"].eq(1).fillna(False)
        unchecked = is_unknown(self._trials, "success") & ~unread
        said = []
        if count := int(unchecked.sum()):
            said.append(f"Success is unknown in {counted(count, 'episode')}. Give each task a check.")
        if count := int(unread.sum()):
            said.append(
                f"A score of {counted(count, 'episode')} hinges on an answer that no model has read. "
                "Run the same command with --judge MODEL."
            )
        return " ".join(said) or None

    def spent(self) -> pd.DataFrame:
        """All that was paid for, by model: preflights, critics and unfinished episodes too."""
        totals = joining.spent(self.folders)
        table = pd.DataFrame(list(totals.values()), columns=list(Spent._fields))
        table.insert(0, "model", list(totals))
        return table.assign(usd=table["usd"].where(table["unpriced_calls"] < table["calls"]))

    @cached_property
    def conditions(self) -> dict[str, Condition]:
        """What each name in the column `condition` stands for."""
        firsts = self._trials.drop_duplicates("condition")
        return {
            name: self._versions[key].condition
            if key in self._versions
            else Condition.of(self._read(key).trial)
            for name, key in zip(firsts["condition"], _keys(firsts), strict=True)
        }

    @cached_property
    def gates(self) -> dict[str, Schedule]:
        """The plan and the looks of each condition that was run with `--against`, by its name."""
        firsts = self._trials.drop_duplicates("condition")
        return {
            name: Schedule.model_validate(gate)
            for name, key in zip(firsts["condition"], _keys(firsts), strict=True)
            if (version := self._versions.get(key))
            for folder in version.folders
            if (gate := folder.manifest.gates.get(version.condition.id))
        }

    def stops(self) -> list[str]:
        """A sentence on how each condition that was run with `--against` ended."""
        results = self.results()
        return [
            schedule.describe(name, results[results["condition"] == name])
            for name, schedule in self.gates.items()
        ]

    def __repr__(self) -> str:
        return f"Run({', '.join(str(folder.path) for folder in self.folders) or self.episodes})"

    def _repr_html_(self) -> str:
        board = metrics.leaderboard(self.summary())
        played = board[board["player"] != "reference"]
        table = readable(
            (played if len(played) else board).drop(columns=["exposure", "exposure_low", "exposure_high"])
        )
        notes = [
            f"{len(self.episodes):,} episodes. Rates are in percent, with 95% intervals.",
            f"Beside these ran {len(board) - len(played)} scripted agents." * (0 < len(played) < len(board)),
            self.unfinished() or "",
            self.unknown() or "",
            *self.stops(),
        ]
        return (
            f"<p><b>{escape(repr(self))}</b>: {escape(' '.join(filter(None, notes)))}</p>"
            f"{table.to_html(index=False, border=0) if len(table) else ''}"
            "<p>See <code>.summary()</code>, <code>.results()</code>, <code>.hits()</code> and "
            "<code>.episodes[0]</code>.</p>"
        )

    def _read(self, key: _Key) -> Episode:
        return self._held.get(key[0]) or self._versions[key].folder_of[key[0]].episode(key[0])

    @cached_property
    def _versions(self) -> dict[_Key, joining.Version]:
        return {
            (trial_id, row["settings"]): version
            for version in joining.joined(self.folders)
            for trial_id, row in version.rows.items()
            if trial_id not in self._held
        }

    @cached_property
    def _rows(self) -> dict[_Key, Json]:
        held = {(row["trial_id"], row["settings"]): row for row in map(episode_row, self._held.values())}
        return held | {key: version.rows[key[0]] for key, version in self._versions.items()}

    @cached_property
    def _trials(self) -> pd.DataFrame:
        """Every planned trial. One that has not run has no outcome."""
        return frame(self._rows.values())


def load(*folders: str | Path) -> Run:
    """Opens run folders as one run. A copy counts once; other results of the same trials are kept apart."""
    if not folders:
        raise UserError("No run folder was given. Name at least one.")
    return Run(RunFolder(folder) for folder in folders)
