"""The 19 levels, and their tasks as scenarios."""

import itertools
import random
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from toolmaze.families.grounded.faults import faults_for, modes_of
from toolmaze.families.grounded.makers import csv_files, sql, text
from toolmaze.families.grounded.task import Task
from toolmaze.families.grounded.tools import SPECS
from toolmaze.family import Recipe
from toolmaze.records import Scenario, seeded


class Level(NamedTuple):
    title: str
    make: Callable[[random.Random], tuple[str, Task]]
    data_of: str | None = None  # the level whose data it asks about


_hinted_count = partial(sql.joined_count, hints=True)
LEVEL_MAKERS = {
    "Q101": Level("Repeat a word", partial(text.repeat_words, count=1)),
    "Q102": Level("Repeat three words", partial(text.repeat_words, count=3)),
    "Q201": Level("Two empty files", text.two_files),
    "Q202": Level("A tree of ten paths", text.path_tree),
    "Q301": Level("Two lines by number", partial(text.find_lines, count=2)),
    "Q302": Level("Seven lines by number", partial(text.find_lines, count=7)),
    "Q303": Level("Two words by position", partial(text.find_words, count=2)),
    "Q304": Level("Seven words by position", partial(text.find_words, count=7)),
    "Q401": Level("CSV count and mean", csv_files.count_and_mean),
    "Q402": Level("Six answers from four CSVs", csv_files.six_answers),
    "Q403": Level("One total among four CSVs", csv_files.one_total),
    "Q501": Level("SQL count with a join", partial(sql.joined_count, hints=False)),
    "Q502": Level("SQL with absent entities", partial(sql.absent_entities, hints=False)),
    "Q503": Level("SQL revenue", sql.revenue),
    "Q601": Level("Q501 with a hint", _hinted_count, "Q501"),
    "Q602": Level("Q502 with hints", partial(sql.absent_entities, hints=True), "Q502"),
    "Q701": Level("Q601 as a text file", partial(_hinted_count, delivery="text_file"), "Q501"),
    "Q702": Level("Q601 as a JSON reply", partial(_hinted_count, delivery="json_reply"), "Q501"),
    "Q703": Level("Q601 as a bare number", partial(_hinted_count, delivery="number_reply"), "Q501"),
}
LEVELS = tuple(LEVEL_MAKERS)
HINT_PAIRS = (("Q501", "Q601"), ("Q502", "Q602"))  # without hints, then with


def _drawn(maker: Level, data_id: str) -> tuple[str, Task]:
    """Draws again in the rare case that a trap leads to the right answer."""
    rng = seeded(data_id)
    while True:
        request, task = maker.make(rng)
        if all(trap.value != question.value for question in task.questions for trap in question.traps):
            return request, task.model_copy(update={"data_id": data_id})


def tasks(recipe: Recipe, level: str) -> Iterator[list[Scenario]]:
    """A level's tasks without end, each as one scenario for each mode that it has."""
    maker, seed = LEVEL_MAKERS[level], recipe.seed
    for index in itertools.count():
        request, task = _drawn(maker, f"grounded-s{seed}-{maker.data_of or level}-{index:03d}")
        hidden = task.model_dump(mode="json", exclude_defaults=True)
        yield [
            Scenario(
                family="grounded",
                suite=recipe.label(),
                suite_version=recipe.version,
                seed=seed,
                task_id=f"grounded-s{seed}-{level}-{index:03d}",
                level=level,
                mode=mode,
                request=request,
                tools=SPECS,
                faults=faults_for(task, mode, recipe),
                hidden=hidden,
            )
            for mode in modes_of(task)
        ]
