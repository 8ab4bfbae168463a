"""The progress bar and the closing summary. Both go to stderr, or into a notebook's cell."""

import sys
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, TextIO

from tqdm import tqdm

from toolmaze.records import UNSCORED, Episode
from toolmaze.store import Spent
from toolmaze.text.terminal import printable

_SECONDS_BETWEEN_LOG_LINES = 30


def _in_cell() -> bool:
    return type(sys.stderr).__module__.startswith("ipykernel")


def _stream() -> TextIO:
    """A notebook draws stderr as a red box."""
    return sys.stdout if _in_cell() else sys.stderr


def say(text: str) -> None:
    """Without control codes, since a server or an agent may have written part of it."""
    tqdm.write("\n".join(map(printable, text.split("\n"))), file=_stream())


@dataclass
class Tally:
    """The trials that one command asked for."""

    planned: int = 0
    earlier: int = 0  # scored before this command
    scored: int = 0  # by this command
    outcomes: Counter[str] = field(default_factory=Counter)  # of this command's episodes
    preflight_calls: int = 0
    saved_calls: int = 0
    saved_usd: float | None = 0.0
    last_error: str = ""

    def count(self, episode: Episode) -> None:
        usage = episode.usage
        self.outcomes[episode.outcome] += 1
        if episode.outcome in UNSCORED:
            self.last_error = episode.detail or ""
        else:
            self.scored += 1
        if shared := (usage.model_calls or 0) - (usage.paid_calls or 0):
            self.saved_calls += shared
            if self.saved_usd is None or usage.cost_usd is None or usage.paid_usd is None:
                self.saved_usd = None
            else:
                self.saved_usd += usage.cost_usd - usage.paid_usd

    @property
    def errored(self) -> int:
        return sum(self.outcomes[outcome] for outcome in UNSCORED)

    @property
    def left(self) -> int:
        return self.planned - self.earlier - self.scored


def _terminal_behind_cell() -> TextIO | None:
    """ipykernel copies descriptor 2 into the cell, and gives the real terminal as the cell's `fileno`."""
    try:
        return open(sys.stderr.fileno(), "w", closefd=False, encoding="utf-8")
    except OSError:  # it copies nothing
        return sys.__stderr__


class Bar:
    """Episodes done, money spent and time left.

    In a notebook it is drawn in the cell and on the terminal behind the kernel: papermill shows no cell's
    output until the notebook has ended.
    """

    def __init__(self, total: int, done: int) -> None:
        streams = [_stream(), _terminal_behind_cell() if _in_cell() else None]
        self._bars = [self._bar(stream, total, done) for stream in streams if stream]

    @staticmethod
    def _bar(stream: TextIO, total: int, done: int) -> "tqdm[Any]":
        watched = stream.isatty() or (_in_cell() and stream is sys.stdout)
        return tqdm(
            total=total,
            initial=done,
            file=stream,
            position=0,  # tqdm would stack the two bars, though each has a stream of its own
            smoothing=0,
            miniters=0,
            mininterval=0.5 if watched else _SECONDS_BETWEEN_LOG_LINES,
            maxinterval=_SECONDS_BETWEEN_LOG_LINES,
            bar_format="{desc}{percentage:3.0f}%|{bar:20}| {n}/{total} episodes, {remaining} left{postfix}",
        )

    def advance(self, total: int, spent: Spent) -> None:
        for bar in self._bars:
            bar.total = total
            if spent.usd:
                bar.set_postfix_str(f"${spent.usd:.2f} paid", refresh=False)
            bar.update()

    def close(self) -> None:
        for bar in self._bars:
            bar.close()


def _paid(spent: Spent, all_local: bool) -> str:
    if all_local and not spent.usd:
        return f"{spent.calls:,} model calls (on this machine, at no charge)"
    money = f"${spent.usd:.4f}"
    if spent.unpriced_calls:
        money = f"{money} and {spent.unpriced_calls:,} calls of unknown cost" if spent.usd else "cost unknown"
    if spent.assumed_usd:
        money += f", of which up to ${spent.assumed_usd:.4f} for {spent.uncounted_calls:,} of unknown usage"
    return f"{spent.calls:,} model calls ({money})"


def summary(tally: Tally, before: Spent, after: Spent, all_local: bool) -> str:
    earlier = f" ({tally.earlier:,} of them earlier)" if tally.earlier else ""
    waiting = f", {tally.left - tally.errored:,} not run" if tally.left > tally.errored else ""
    lines = [
        f"{tally.planned:,} planned, {tally.earlier + tally.scored:,} scored{earlier}, "
        f"{tally.errored:,} errored{waiting}."
    ]
    if crashed := tally.outcomes["agent_error"]:
        lines.append(f"The agent crashed or hung in {crashed:,} episodes, which count as failures.")
    now = Spent._make(total - old for total, old in zip(after, before, strict=True))
    if now.calls or tally.saved_calls:
        preflight = f", {tally.preflight_calls} of them in preflight" if tally.preflight_calls else ""
        price = f" (${tally.saved_usd:.4f})" if tally.saved_usd else ""
        saved = f" Sharing saved {tally.saved_calls:,} calls{price}." if tally.saved_calls else ""
        lines.append(f"Paid for {_paid(now, all_local)}{preflight}.{saved}")
    if before.calls:
        lines.append(f"In all, this folder has paid for {_paid(after, all_local)}.")
    return "\n".join(lines)
