"""An episode that knows its place in a run, so that a notebook can draw it beside its clean twin."""

from collections.abc import Callable
from typing import Any

from pydantic import PrivateAttr

from toolmaze.records import Episode, Json


class Viewable(Episode):
    """It compares, and is pickled, as the plain episode."""

    _twin: Callable[[], Episode | None] = PrivateAttr()
    _names: Callable[[], Json] = PrivateAttr()

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(f"<Episode {self.scenario.task_id} {self.scenario.mode}: {self.outcome}>")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Episode) and dict(self) == dict(other)

    def __reduce__(self) -> tuple[Any, ...]:
        return Episode.model_validate, (dict(self),)


def viewable(
    episode: Episode, twin: Callable[[], Episode | None], names: Callable[[], Json] = dict
) -> Episode:
    """The same episode, for a notebook. `twin` and `names` are called only if it is drawn.

    `names` gives the cells of its row that only the run knows: `condition` and `prompt_label`.
    """
    copy = Viewable.model_construct(episode.model_fields_set, **dict(episode))
    copy._twin, copy._names = twin, names
    return copy
