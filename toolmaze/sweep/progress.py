"""The progress bar and a run's remarks. Both go to stderr, or into a notebook's cell."""

import sys
from typing import Any, TextIO

from tqdm import tqdm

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

    def show(self, done: int, total: int, usd: float) -> None:
        self._bars = self._bars or [_new_bar(stream, done, total) for stream in _bar_streams()]
        for bar in self._bars:
            bar.total = total
            if usd:
                bar.set_postfix_str(f"${usd:.2f} paid", refresh=False)
            bar.update(done - bar.n)

    def close(self) -> None:
        for bar in self._bars:
            bar.close()
