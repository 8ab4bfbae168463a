"""The progress bar and a run's last lines. Both go to stderr, or into a notebook's cell."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, TextIO

from tqdm import tqdm

from toolmaze.records import UNSCORED, Episode
from toolmaze.registry import family_of
from toolmaze.scoring import score
from toolmaze.store import Spent
from toolmaze.text.terminal import printable

_SECONDS_BETWEEN_LOG_LINES = 30


def _in_cell() -> bool:
    return type(sys.stderr).__module__.startswith("ipykernel")


def say(text: str) -> None:
    """Without control codes, since a server or an agent may have written part of it."""
    # A notebook draws stderr as a red box.
    tqdm.write("\n".join(map(printable, text.split("\n"))), file=sys.stdout if _in_cell() else sys.stderr)


def _bar_streams() -> list[TextIO]:
    """In a notebook also the terminal, since papermill shows a cell only once it has ended."""
    if not _in_cell():
        return [sys.stderr]
    try:  # ipykernel copies descriptor 2 into the cell, and gives the real terminal as the cell's `fileno`
        return [sys.stdout, open(sys.stderr.fileno(), "w", closefd=False, encoding="utf-8")]
    except OSError:  # it copies nothing
        return list(filter(None, [sys.stdout, sys.__stderr__]))


def _new_bar(stream: TextIO, done: int, total: int) -> "tqdm[Any]":
    is_watched = stream.isatty() or (_in_cell() and stream is sys.stdout)
    return tqdm(
        total=total,
        initial=done,
        file=stream,
        position=0,  # tqdm would stack the two bars, though each has a stream of its own
        smoothing=0,
        miniters=0,
        mininterval=0.5 if is_watched else _SECONDS_BETWEEN_LOG_LINES,
        maxinterval=_SECONDS_BETWEEN_LOG_LINES,
        bar_format="{desc}{percentage:3.0f}%|{bar:20}| {n}/{total} episodes, {remaining} left{postfix}",
    )


class Bar:
    """Episodes done, money spent and time left. It appears when it is first shown."""

    def __init__(self) -> None:
        self._bars: list[tqdm[Any]] = []

    def show(self, done: int, total: int, spent: Spent) -> None:
        self._bars = self._bars or [_new_bar(stream, done, total) for stream in _bar_streams()]
        for bar in self._bars:
            bar.total = total
            if spent.usd:
                bar.set_postfix_str(f"${spent.usd:.2f} paid", refresh=False)
            bar.update(done - bar.n)

    def close(self) -> None:
        for bar in self._bars:
            bar.close()


@dataclass
class Tally:
    """What one command did."""

    outcomes: Counter[str] = field(default_factory=Counter)
    read: int = 0  # answers, by the judge
    unread: int = 0  # because its provider failed
    preflight_calls: int = 0
    saved_calls: int = 0
    saved_usd: float | None = 0.0
    last_error: str = ""

    def count(self, episode: Episode) -> None:
        usage = episode.usage
        self.outcomes[episode.outcome] += 1
        if episode.outcome in UNSCORED:
            self.last_error = episode.detail or ""
        if shared := (usage.model_calls or 0) - (usage.paid_calls or 0):
            self.saved_calls += shared
            if self.saved_usd is None or usage.cost_usd is None or usage.paid_usd is None:
                self.saved_usd = None
            else:
                self.saved_usd += usage.cost_usd - usage.paid_usd

    @property
    def errored(self) -> int:
        return sum(self.outcomes[outcome] for outcome in UNSCORED)

    def counts(self, planned: int, scored: int) -> Iterator[str]:
        line = f"{planned:,} planned, {scored:,} scored"
        if earlier := scored + self.errored - self.outcomes.total():
            line += f" ({earlier:,} of them earlier)"
        line += f", {self.errored:,} errored"
        if waiting := planned - scored - self.errored:
            line += f", {waiting:,} not run"
        yield f"{line}."
        if crashed := self.outcomes["agent_error"]:
            yield f"The agent crashed or hung in {crashed:,} episodes, which count as failures."
        if self.read:
            yield f"The judge read {self.read:,} answers. What rests on that is model-labelled."

    def costs(self, before: Spent, after: Spent, all_local: bool) -> Iterator[str]:
        now = Spent._make(total - old for total, old in zip(after, before, strict=True))
        if now.calls or self.saved_calls:
            preflight = f", {self.preflight_calls} of them in preflight" if self.preflight_calls else ""
            price = f" (${self.saved_usd:.4f})" if self.saved_usd else ""
            saved = f" Sharing saved {self.saved_calls:,} calls{price}." if self.saved_calls else ""
            yield f"Paid for {_paid(now, all_local)}{preflight}.{saved}"
        if before.calls:
            yield f"In all, this folder has paid for {_paid(after, all_local)}."


def _paid(spent: Spent, all_local: bool) -> str:
    if all_local and not spent.usd:
        return f"{spent.calls:,} model calls (on this machine, at no charge)"
    money = f"${spent.usd:.4f}"
    if spent.unpriced_calls:
        money = f"{money} and {spent.unpriced_calls:,} calls of unknown cost" if spent.usd else "cost unknown"
    if spent.assumed_usd:
        money += f", of which up to ${spent.assumed_usd:.4f} for {spent.uncounted_calls:,} of unknown usage"
    return f"{spent.calls:,} model calls ({money})"


def warnings(episodes: Iterable[Episode]) -> Iterator[str]:
    """What a run of a user's own suite could not score, and how to mend that."""
    unread = unchecked = 0
    failed: dict[str, str] = {}  # why a clean run failed, by its task
    for episode in episodes:
        scenario, verdict = episode.scenario, score(episode)
        unread += verdict.needs_reading
        if not family_of(scenario).aims_from_clean_run:
            continue
        unchecked += verdict.success is None
        if scenario.is_control and (verdict.success is False or episode.outcome != "answered"):
            failed[scenario.task_id] = f"it ended as {episode.outcome}. {verdict.reason}"
    if unchecked:
        yield f"{unchecked:,} episodes have an empty `success` for want of a check. Give each task a `check`."
    if unread:
        yield (
            f"{unread:,} episodes have an empty score that depends on what their answer claims. "
            "To fill it, run the same command with --judge MODEL (judge= in Python), which reads the answers."
        )
    if failed:
        task, why = next(iter(failed.items()))
        yield (
            f"WARNING: the clean run of {len(failed):,} task(s) failed with no fault injected, so their "
            f"results say nothing about faults. Mend the agent or the task first. In {task}, {why}"
        )
