"""One episode, or one scenario, drawn as HTML that needs no script."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from pydantic import PrivateAttr

from toolmaze.analysis.frames import TASK
from toolmaze.analysis.viewer.drawing import HEIGHT, WIDTH, draw
from toolmaze.analysis.viewer.transcript import Entry, clipped, transcript
from toolmaze.records import Episode, Scenario
from toolmaze.scoring import score
from toolmaze.store import Condition

if TYPE_CHECKING:
    from toolmaze.diagnosis import Finding

VERDICTS = {True: "success", False: "failure", None: "unscored"}
_MAX_FINDINGS = 20
_FAULTS = {
    "P0": "no fault injected",
    "P1": "transient error",
    "P2": "permanent error",
    "P3": "transient wrong data",
    "P4": "permanent wrong data",
}


def words(label: str) -> str:
    return label.replace("over_", "over-").replace("last_", "last-").replace("_", " ")


@cache
def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        trim_blocks=True,
        undefined=StrictUndefined,
        auto_reload=False,
    )
    environment.filters |= {"words": words, "clipped": clipped}
    environment.globals |= {"WIDTH": WIDTH, "HEIGHT": HEIGHT}
    return environment


def _macros() -> Any:
    return templates().get_template("episode.html.j2").module


@dataclass(frozen=True, repr=False)
class View:
    """Shows itself in a notebook. `html` is a fragment that any page can hold."""

    body: str

    @property
    def html(self) -> str:
        # The last two classes keep a notebook from typesetting what lies between two prices.
        frame = f'<div class="tm-viewer tex2jax_ignore mathjax_ignore">{self.body}</div>'
        return f"<style>{templates().get_template('viewer.css').render()}</style>{frame}"

    def _repr_html_(self) -> str:
        return self.html

    def __repr__(self) -> str:
        return "<ToolMaze viewer>"


@dataclass(frozen=True)
class Side:
    verdict: str
    reason: str
    facts: list[str]
    entries: list[Entry]


def _place(scenario: Scenario) -> list[str]:
    return [
        f"task {clipped(scenario.task_id, 100)}",
        scenario.level,
        f"{scenario.mode}, {_FAULTS[scenario.mode]}",
    ]


def side(episode: Episode) -> Side:
    from toolmaze.agents.reference import REFERENCE_AGENTS

    trial, verdict = episode.trial, score(episode)
    name = clipped(Condition.of(trial).name, 200) + " (scripted)" * (trial.agent in REFERENCE_AGENTS)
    facts = [name, *_place(trial.scenario)]
    facts += [f"{trial.prompt} prompt"] * (trial.model is not None)
    facts += [f"guards: {', '.join(trial.guards)}"] * bool(trial.guards)
    facts += [f"repeat {trial.repeat}"] * bool(trial.repeat)
    facts += [f"outcome: {words(episode.outcome)}"]
    if verdict.success_paper is not None:
        facts.append(f"the paper's judge: {VERDICTS[verdict.success_paper]}")
    if verdict.hits and verdict.recovered is not None:
        facts.append(f"faults recovered: {verdict.recovered} of {verdict.hits}")
    return Side(VERDICTS[verdict.success], clipped(verdict.reason), facts, transcript(episode))


def findings_of(episode: Episode) -> "list[Finding]":
    from toolmaze.diagnosis import diagnose  # which itself imports the analysis

    return diagnose(episode)


def drawn(episode: Episode, own: Side, twin: Side | None, findings: "Sequence[Finding]") -> str:
    return str(_macros().episode(own, twin, draw(episode.scenario, episode), findings[:_MAX_FINDINGS]))


def show(subject: Episode | Scenario, twin: Episode | None = None) -> View:
    """An episode with its graph, transcript, verdict and findings, or a scenario with its graph."""
    if isinstance(subject, Scenario):
        return View(str(_macros().scenario(subject, _place(subject), draw(subject))))
    if twin is None and isinstance(subject, _Viewable):
        twin = subject._twin()
    return View(drawn(subject, side(subject), side(twin) if twin else None, findings_of(subject)))


def twins(results: pd.DataFrame) -> dict[int, int]:
    """For the row of each faulted episode, the row of the same trial without a fault, where it was run."""
    keys = results.groupby(["condition", *TASK, "repeat"], dropna=False).ngroup()
    is_clean = results["mode"] == "P0"
    clean = dict(zip(keys[is_clean], results.index[is_clean], strict=True))
    faulted = zip(results.index[~is_clean], keys[~is_clean], strict=True)
    return {row: clean[key] for row, key in faulted if key in clean}


class _Viewable(Episode):
    """An episode that a notebook draws. It compares, and is pickled, as the plain episode."""

    _twin: Callable[[], Episode | None] = PrivateAttr()

    def _repr_html_(self) -> str:
        return show(self).html

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(f"<Episode {self.scenario.task_id} {self.scenario.mode}: {self.outcome}>")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Episode) and dict(self) == dict(other)

    def __reduce__(self) -> tuple[Any, ...]:
        return Episode.model_validate, (dict(self),)


def viewable(episode: Episode, twin: Callable[[], Episode | None]) -> Episode:
    """The same episode, which shows itself in a notebook. `twin` is called only then."""
    copy = _Viewable.model_construct(episode.model_fields_set, **dict(episode))
    copy._twin = twin
    return copy
