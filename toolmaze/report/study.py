"""What a report is about: the user's run, and beside it the runs that were recorded with ToolMaze."""

import warnings
from collections.abc import Sequence
from copy import copy
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Self

import pandas as pd

from toolmaze.analysis import load, summarize
from toolmaze.analysis.conditions import short_names
from toolmaze.analysis.counting import choose
from toolmaze.analysis.frames import TASK, of_families
from toolmaze.diagnosis import Diagnosis, examine, holds_traces
from toolmaze.errors import UserError
from toolmaze.paths import DATA
from toolmaze.report import ladder
from toolmaze.report.page import Origin
from toolmaze.store import RunFolder
from toolmaze.store.manifest import MANIFEST

RECORDED = DATA / "runs"
_LADDER = "ladder"

Names = str | Sequence[str] | None


class _Opened:
    """A run, scored and diagnosed once for all the notebooks that share a kernel."""

    def __init__(self, paths: Sequence[Path]) -> None:
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
            if any(map(holds_traces, paths)):
                self.diagnosis = examine(*paths)  # which also reads traces
                self.run, self.skipped = self.diagnosis.run, self.diagnosis.skipped
            else:
                self.run, self.skipped = load(*paths), []
            self.results = self.run.results()
        self.warnings = [str(warning.message) for warning in caught if warning.category is UserWarning]

    @cached_property
    def diagnosis(self) -> Diagnosis:
        return examine(self.run)

    @cached_property
    def summary(self) -> pd.DataFrame:
        return self.run.summary()


@lru_cache(8)
def _opened(paths: tuple[Path, ...], _state: tuple[object, ...]) -> _Opened:
    """`_state` is in the key, so that a run that has grown is read again."""
    return _Opened(paths)


def _files(path: Path) -> list[Path]:
    return sorted(path.rglob("*")) if path.is_dir() else [path]


def _listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


class Source(Origin):
    """A run, and where it comes from. Sources are shown side by side and never pooled."""

    def __init__(self, paths: Sequence[Path], recorded_as: str | None = None, *, named: bool = True) -> None:
        super().__init__(
            "recorded" if recorded_as else "own", recorded_as or ", ".join(p.name for p in paths)
        )
        files = (file for path in paths for file in _files(path))
        state = tuple((file.resolve(), file.stat().st_size, file.stat().st_mtime_ns) for file in files)
        self._opened = _opened(tuple(paths), state)
        self._chosen: pd.Index | None = None
        self.paths, self.named = list(paths), named
        self.run, self.skipped, self.warnings = self._opened.run, self._opened.skipped, self._opened.warnings

    def choose(self, models: Names = None, modes: Names = None) -> Self:
        """The same source with only these models (or agents, or conditions) and modes. `run` stays whole."""
        if not models and not modes:
            return self
        rows = self.results
        if models:
            names = [
                rows["condition"].str.replace(r"(, | \+).*", "", regex=True),
                rows["model"].map(short_names(rows["model"].unique())),
                rows["model"],
                rows["condition"],
            ]
            for name in _listed(models):
                if not any((column == name).any() for column in names):
                    choose("model", name, names[0].unique())
            rows = rows[pd.concat(names, axis=1).isin(_listed(models)).any(axis=1)]
        if modes:
            played = sorted(self.results["mode"].unique())
            rows = rows[rows["mode"].isin([choose("mode", mode, played) for mode in _listed(modes)])]
        chosen = copy(self)
        chosen._chosen = rows.index
        return chosen

    @property
    def results(self) -> pd.DataFrame:
        """A row for each episode. Row i is `run.episodes[i]`."""
        results = self._opened.results
        return (results if self._chosen is None else results.loc[self._chosen]).copy()

    @property
    def summary(self) -> pd.DataFrame:
        return self._opened.summary.copy() if self._chosen is None else summarize(self.results)

    @property
    def diagnosis(self) -> Diagnosis:
        whole, chosen = self._opened.diagnosis, self._chosen
        return whole if chosen is None else whole.where("index in @chosen")

    @property
    def maze(self) -> pd.DataFrame:
        """The summary of the conditions that played tasks with routes."""
        routed = self.results.loc[of_families(self.results, "has_routes"), "condition"]
        summary = self.summary
        return summary[summary["condition"].isin(routed)]

    @property
    def subjects(self) -> str:
        """A query for the rows that the run is about: the scripted agents only where nobody else played."""
        played = self.results.dropna(subset="success")["player"]
        return (
            "player == 'reference'"
            if len(played) and (played == "reference").all()
            else "player != 'reference'"
        )

    @property
    def scored(self) -> pd.DataFrame:
        """The subjects' scored episodes for statsmodels: in plain floats, with each `task` numbered."""
        rows = self.results.query(self.subjects).dropna(subset="success")
        rows = rows.astype(dict.fromkeys(rows.select_dtypes("Int64"), float))
        return rows.assign(task=rows.groupby(TASK, dropna=False).ngroup())

    def __repr__(self) -> str:
        shown = (path.relative_to(DATA.parent) if path.is_relative_to(DATA) else path for path in self.paths)
        chosen = "" if self._chosen is None else f", of which {len(self._chosen):,} are chosen"
        kind = " (recorded with ToolMaze)" * (self.kind == "recorded")
        return f"Read {', '.join(map(str, shown))}{kind}: {len(self._opened.results):,} episodes{chosen}."


def runs_folder() -> Path:
    """Where new runs go. JupyterLab starts a notebook in its own folder, and runs lie beside that one."""
    return Path("../runs" if Path.cwd().name == "notebooks" else "runs")


def _recorded() -> list[Path]:
    folders = (manifest.parent for manifest in RECORDED.glob(f"*/{MANIFEST}"))
    return sorted(folders, key=lambda folder: (folder.name != _LADDER, folder.name))


def _default_run() -> Path:
    """The run that was last written to. Since nobody named it, this says which it is."""
    own = [manifest.parent for manifest in runs_folder().glob(f"*/{MANIFEST}")]
    if own:
        latest = max(own, key=lambda folder: max(file.stat().st_mtime_ns for file in _files(folder)))
        print(
            f"No run was named. This is {latest.name}, the latest of {len(own)} in {runs_folder().resolve()}."
        )
        return latest
    if recorded := _recorded():
        print(f"There is no run in {runs_folder().resolve()} yet. This is the recorded {recorded[0].name}.")
        return recorded[0]
    raise UserError("There is no run yet. Run `toolmaze sweep`, or set `runs` to a run folder.")


def _shares_episodes(one: RunFolder, other: RunFolder) -> bool:
    """True of a copy, packed or resumed. A new run of the same config began at another time."""
    began_together = one.manifest.created == other.manifest.created
    return began_together and not set(one.trial_ids()).isdisjoint(other.trial_ids())


def _is_copy(one: RunFolder, other: RunFolder) -> bool:
    return _shares_episodes(one, other) and set(one.trial_ids()) == set(other.trial_ids())


class Study:
    """`main` is the run of `runs`, by default the latest.

    `recorded` holds the shipped runs beside it: all, or without `with_recorded` those that were named.
    """

    def __init__(
        self, runs: str | Path | Sequence[str | Path] | None = None, with_recorded: bool = True
    ) -> None:
        given = [runs] if isinstance(runs, str | Path) else runs or [_default_run()]
        paths = [Path(path).expanduser() for path in given]
        folders = {path: RunFolder(path) for path in paths if not (path.exists() and holds_traces(path))}
        shipped = {path.name: RunFolder(path) for path in _recorded()}
        copies = {
            path: name
            for path, folder in folders.items()
            for name, recorded in shipped.items()
            if _is_copy(folder, recorded)
        }
        own = [path for path in paths if path not in copies]
        named = {name: shipped[name].path for name in copies.values()}
        self.main = Source(own) if own else Source(list(named.values()), ", ".join(named))
        self._named, self._with_recorded = named, with_recorded
        self._beside = {
            name: recorded.path
            for name, recorded in shipped.items()
            if (own and name in named)
            or not (
                name in named
                or any(_shares_episodes(folders[path], recorded) for path in own if path in folders)
            )
        }

    @cached_property
    def recorded(self) -> dict[str, Source]:
        shown = (name for name in self._beside if self._with_recorded or name in self._named)
        return {name: Source([self._beside[name]], name, named=name in self._named) for name in shown}

    def ladder_points(self, measure: str = "prr") -> pd.DataFrame | None:
        """The recorded models of several sizes, as context for a scale fit, unless `main` holds them."""
        return ladder.points(self._beside[_LADDER], measure) if _LADDER in self._beside else None

    @property
    def sources(self) -> list[Source]:
        return [self.main, *self.recorded.values()]

    def results_like(self, source: Source) -> pd.DataFrame:
        """The user's results, or those of all recorded runs, in which a trial counts once."""
        alike = [other.results for other in self.sources if other.kind == source.kind]
        return pd.concat(alike).drop_duplicates(["trial_id", "settings"], ignore_index=True)

    def __repr__(self) -> str:
        return f"Study({self.main.label}; beside it: {', '.join(self.recorded) or 'nothing'})"
