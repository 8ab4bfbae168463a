"""The findings of many episodes, as frames."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import pandas as pd

from toolmaze import analysis
from toolmaze.analysis import Run
from toolmaze.analysis.counting import choose
from toolmaze.analysis.frames import SCENARIO, of_families
from toolmaze.analysis.tables import as_records
from toolmaze.diagnosis import recovery
from toolmaze.diagnosis.calls import futile_retries
from toolmaze.diagnosis.labels import ARCHETYPES, LABELS, Finding
from toolmaze.diagnosis.rules import diagnose
from toolmaze.errors import UserError
from toolmaze.families.traces.reader import read
from toolmaze.families.traces.reference import unchecked
from toolmaze.records import UNSCORED, Episode, Json, ModelSettings
from toolmaze.store import RunFolder
from toolmaze.store.folder import PLANNED
from toolmaze.store.manifest import MANIFEST

_PLACE = ["trial_id", "condition", "player", "model", "suite", "task_id", "level", "mode", "repeat"]
_FINDING = {
    "label": "str",
    "step": "int64",
    "terminal": "bool",
    "primary": "bool",
    "source": "str",
    "evidence": "str",
}
_RATE = ["episodes", "rate", "rate_low", "rate_high"]


@dataclass(frozen=True, repr=False)
class Diagnosis:
    """What `examine` found. Episodes that a provider error left unscored are in no count."""

    run: Run
    skipped: list[str]  # malformed records of trace files
    unjudged: list[str]  # episodes for which the judge's reply could not be used in full
    _results: pd.DataFrame
    _found: dict[int, list[Finding]]  # by row

    def __repr__(self) -> str:
        terminal = self._results["terminal"]
        return f"<Diagnosis of {len(terminal)} episodes, {terminal.sum()} with a terminal finding>"

    def results(self) -> pd.DataFrame:
        """`run.results()` with `primary`, `terminal` and `futile_retry`. Row i is `run.episodes[i]`."""
        return self._results.copy()

    def where(self, query: str) -> Self:
        """The diagnosis of the episodes whose row matches, as in `"player == 'model' and mode != 'P0'"`."""
        return replace(self, _results=self._results.query(query, level=1))

    def findings(self) -> pd.DataFrame:
        """One row per finding. `source` is `rule`, or `model` for one that is model-labelled."""
        rows = [
            {"row": row, **finding.model_dump(), "primary": place == 0}
            for row in self._results.index
            for place, finding in enumerate(self._found[row])
        ]
        table = pd.DataFrame(rows, columns=["row", *_FINDING]).astype({"row": "int64", **_FINDING})
        return table.join(self._results[_PLACE], on="row")[["row", *_PLACE, *_FINDING]]

    def counts(self, by: str | Sequence[str] = "condition") -> pd.DataFrame:
        """Of a group's `episodes`, those in which a label is `found` (also as `percent`) and is `terminal`.

        `primary` counts those in which it is the first terminal one.
        """
        keys = [choose("column", key, _PLACE) for key in ([by] if isinstance(by, str) else by)]
        groups = [*keys, "label", "source"]
        found = self.findings()
        episodes = (
            found.assign(primary=found["primary"] & found["terminal"])
            .groupby([*groups, "row"])[["terminal", "primary"]]
            .any()
        )
        table = episodes.assign(found=1).groupby(groups).sum().reset_index()
        sizes = self._results.groupby(keys).size().rename("episodes").reset_index() if keys else None
        table = table.assign(episodes=len(self._results)) if sizes is None else table.merge(sizes, on=keys)
        table = table.assign(percent=100 * table["found"] / table["episodes"])
        table = table.sort_values(
            [*keys, "found"], ascending=[*(True for _ in keys), False], ignore_index=True
        )
        return table[[*groups, "episodes", "found", "terminal", "primary", "percent"]]

    def futile_retry_rate(self, over: str = "hits") -> pd.DataFrame:
        """By level, the percentage of episodes with a futile retry: of those that met a fault, or `all`."""
        rows = self._results
        if choose("denominator", over, ("hits", "all")) == "hits":
            rows = rows[rows["hits"].fillna(0) > 0]
        return _rate(rows, rows["futile_retry"], ["condition", "player", "level"])

    def archetypes(self) -> pd.DataFrame:
        """The percentage of episodes in which rules find each of the KAMI study's four archetypes."""
        found, results = self.findings().query("source == 'rule'"), self._results
        rates = [
            _rate(
                results.assign(archetype=label),
                results.index.to_series().isin(found.loc[found["label"] == label, "row"]),
                ["condition", "player", "archetype"],
            )
            for label in ARCHETYPES
        ]
        return pd.concat(rates).sort_values("condition", kind="stable", ignore_index=True)

    def examples(self, per_label: int = 1) -> list[tuple[Finding, Episode]]:
        """Episodes that show each label: unscripted ones first, then terminal, primary and short ones."""
        table = self.findings().join(self._results["tool_calls"], on="row")
        table = table.assign(real=table["player"] != "reference").sort_values(
            ["real", "terminal", "primary", "tool_calls", "row"], ascending=[False, False, False, True, True]
        )
        examples = []
        for label in LABELS:
            chosen = table[table["label"] == label].drop_duplicates("task_id").head(per_label)
            for row, step in zip(chosen["row"], chosen["step"], strict=True):
                finding = next(finding for finding in self._found[row] if finding.step == step)
                examples.append((finding, self.run.episodes[row]))
        return examples

    def findings_by_row(self) -> dict[int, list[Finding]]:
        return {row: self._found[row] for row in self._results.index}

    @cached_property
    def _tool_use(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        calls, failures = [], []
        for row in self._results.index:
            episode = self.run.episodes[row]
            calls += [(row, *call) for call in recovery.calls_in(episode)]
            failures += [{"row": row, **failure} for failure in recovery.failures_in(episode)]
        places = self._results[[*_PLACE, "seed"]]
        return (
            pd.DataFrame(calls, columns=list(recovery.CALLS)).astype(recovery.CALLS).join(places, on="row"),
            pd.DataFrame(failures, columns=list(recovery.FAILURES))
            .astype(recovery.FAILURES)
            .join(places, on="row"),
        )

    def failures(self) -> pd.DataFrame:
        """One row for each failure of a tool that the agent saw: its `kind`, `first_move` and `got_past`."""
        return self._tool_use[1].copy()

    def recovery(self, by: str | Sequence[str] = "tool") -> pd.DataFrame:
        """The percentage of calls that `failed`, the first moves, and that of failures that it `got_past`."""
        keys = [choose("column", key, ["tool", *_PLACE]) for key in ([by] if isinstance(by, str) else by)]
        return recovery.summary(*self._tool_use, keys)

    def suggested_faults(self) -> pd.DataFrame:
        """The faults of a live suite that would bring these failures about, the commonest first."""
        return recovery.suggested_faults(self._tool_use[1])

    def imported(self) -> Self:
        """The diagnosis of the traces that were recorded elsewhere."""
        return replace(self, _results=self._results[of_families(self._results, "imported")])

    def unchecked(self) -> pd.DataFrame:
        """Each `check` that could not run on some imported `episodes`, and what it `needs`."""
        episodes = self.run.episodes.take(self.imported()._results.index)
        counts = Counter(gap for episode in episodes for gap in unchecked(episode))
        rows = [(check, count, needs) for (check, needs), count in counts.most_common()]
        return pd.DataFrame(rows, columns=["check", "episodes", "needs"])

    def pass_k(self) -> dict[int, float]:
        """pass^k as a share, over each condition's scenarios. Empty if no episode is scored."""
        return _pass_k(self._results)

    def to_dict(self) -> Json:
        """What `toolmaze diagnose --json` prints."""
        columns = [*_PLACE, "outcome", "success", "primary"]
        imported = self.imported()
        return {
            "pass_k": self.pass_k(),
            "pass_k_by_condition": {name: _pass_k(part) for name, part in self._results.groupby("condition")},
            "skipped": self.skipped,
            "unjudged": self.unjudged,
            "counts": self.counts().to_dict("records"),
            "recovery_by_tool": as_records(imported.recovery("tool")),
            "recovery_by_model": as_records(imported.recovery("model")),
            "suggested_faults": as_records(imported.suggested_faults()),
            "unchecked": as_records(self.unchecked()),
            "episodes": [
                {**fields, "findings": [finding.model_dump() for finding in self._found[row]]}
                for row, fields in zip(self._results.index, as_records(self._results[columns]), strict=True)
            ],
        }


def _pass_k(results: pd.DataFrame) -> dict[int, float]:
    scenarios = results[results["success"].notna()].groupby(["condition", *SCENARIO], dropna=False)["success"]
    return analysis.pass_k(scenarios.agg(list))


def _rate(results: pd.DataFrame, flags: "pd.Series[bool]", by: list[str]) -> pd.DataFrame:
    table = analysis.rate_by(results.assign(rate=flags.astype(float)), "rate", by)
    return table.rename(columns={"n": "episodes"})[[*by, *_RATE]]


def holds_traces(path: str | Path) -> bool:
    """Whether a path is anything but a run folder."""
    return not any((Path(path).expanduser() / name).exists() for name in (MANIFEST, PLANNED))


def _opened(
    sources: Sequence[str | Path | Run], actions: Collection[str], read_only: Collection[str]
) -> tuple[Run, list[str]]:
    folders: list[RunFolder] = []
    episodes: list[Episode] = []
    paths: list[Path] = []
    for source in sources:
        if isinstance(source, Run):
            folders += source.folders
            episodes += () if source.folders else source.episodes
        elif holds_traces(source):
            paths.append(Path(source))
        else:
            folders.append(RunFolder(source))
    imported, skipped = read(*paths, actions=actions, read_only=read_only)
    episodes += imported
    known = {name for episode in episodes for name in episode.scenario.tool_names}
    if unknown := sorted({*actions, *read_only} - known):
        raise UserError(f"No trace has a tool named {unknown[0]!r}. Check the spelling.")
    return Run(folders, episodes), skipped


def examine(
    *sources: str | Path | Run,
    judge: str | ModelSettings | None = None,
    max_cost: float | None = None,
    actions: Collection[str] = (),
    read_only: Collection[str] = (),
) -> Diagnosis:
    """Diagnoses run folders, trace files and runs. No model is called unless `judge` names one.

    `max_cost` caps the judge, in USD. `actions` and `read_only` are as in `traces.read`.
    """
    if not sources:
        raise UserError("Nothing to diagnose. Name a run folder or a trace file.")
    if len(sources) == 1 and isinstance(sources[0], Run) and not actions and not read_only:
        run, skipped = sources[0], list[str]()  # it may be scored already
    else:
        run, skipped = _opened(sources, actions, read_only)
    results = run.results().query(f"outcome not in {list(UNSCORED)}")
    found, futile = {}, []
    for row, episode in zip(results.index, run.episodes.take(results.index), strict=True):
        found[row] = diagnose(episode)
        # Asked of the rule itself, so that a more specific label at the same step cannot lower the rate.
        futile.append(any(futile_retries(episode)))
    unjudged = [] if judge is None else _add_judged(run, found, judge, max_cost)
    results = results.assign(
        primary=pd.array(
            [findings[0].label if findings else None for findings in found.values()], dtype="str"
        ),
        terminal=pd.array([any(f.terminal for f in findings) for findings in found.values()], dtype=bool),
        futile_retry=pd.array(futile, dtype=bool),
    )
    return Diagnosis(run, skipped, unjudged, results, found)


def _add_judged(
    run: Run, found: dict[int, list[Finding]], model: str | ModelSettings, max_cost: float | None
) -> list[str]:
    from toolmaze.diagnosis import judge  # which alone needs a model client

    replies = judge.replies_to(run.episodes.take(found), model, max_cost)
    unjudged = []
    for row, reply in zip(list(found), replies, strict=True):
        episode = run.episodes[row]
        found[row], problem = judge.merged(episode, found[row], reply)
        if problem:
            scenario = episode.scenario
            unjudged.append(
                f"task {scenario.task_id} ({scenario.mode}, repeat {episode.trial.repeat}): {problem}"
            )
    return unjudged
