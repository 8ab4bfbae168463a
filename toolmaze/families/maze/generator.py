"""Generates maze scenarios from a seed: draws an errand, gives it values and faults, and words it."""

import itertools
import math
import random
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from toolmaze.errors import UserError
from toolmaze.families.maze.corpus import load_corpus
from toolmaze.families.maze.definitions import SLOT
from toolmaze.families.maze.drafts import Draft, Placed, ToolGraph
from toolmaze.families.maze.faults import place_faults
from toolmaze.families.maze.plausibility import makes_sense
from toolmaze.families.maze.task import DeadEnd, Task
from toolmaze.families.maze.true_values import task_of, with_distractors
from toolmaze.families.maze.walks import Walker
from toolmaze.families.maze.world import tool_specs
from toolmaze.family import Recipe
from toolmaze.records import Fault, Json, Mode, Scenario, content_id, seeded
from toolmaze.text.english import with_and

BALANCED_TASKS = 100
TRIES_PER_PLAN = 250
PLANS_PER_TASK = 40
BALANCED_PLANS = 2  # after these, the least used tools are taken to fit nowhere, and are no longer preferred
PATIENCE = 400  # odd errands turned down before any will do, as it must in a small corpus or a long route


class _Size(NamedTuple):
    shortest: dict[int, int]  # calls on the shortest route -> how often
    longest: int


_SIZES = {
    "paper": {
        "C1": _Size({5: 76, 6: 18, 7: 6}, 7),
        "C2": _Size({5: 58, 6: 28, 7: 10, 8: 4}, 9),
        "C3": _Size({6: 56, 7: 28, 8: 12, 9: 4}, 10),
        "C4": _Size({8: 5, 9: 10, 10: 18, 11: 26, 12: 24, 13: 17}, 15),
    },
    "short": {
        "C1": _Size({2: 4, 3: 4, 4: 2}, 4),
        "C2": _Size({2: 1, 3: 1}, 4),
        "C3": _Size({3: 2, 4: 1}, 4),
        "C4": _Size({3: 1, 4: 2, 5: 1}, 6),
    },
}

_FIRST = ("{}.", "Please {}.", "Could you {}?", "I need you to {}.", "First, {}.", "To start, {}.")
_NEXT = ("Then {}.", "Next, {}.", "After that, {}.", "Once you have that, {}.", "From there, {}.", "{}.")
_ASIDE = ("Also {}.", "Separately, {}.", "As well as that, {}.", "In addition, {}.")
_LAST = ("Finally, {}.", "Then {}.", "To finish, {}.", "Last, {}.", "When that is done, {}.")
_JOINS = (", then ", ", and then ", " and ")
_ID = re.compile(r"\b(ID|SKU|number|code|reference)\b")
_NAMES_A_VALUE = re.compile(r"\b(ID|number|code)$")


@cache
def own_tool_graph(version: int) -> ToolGraph:
    return ToolGraph(load_corpus(version=version))


class Generator:
    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        knobs = {name: value for name, value in recipe.turned().items() if "corpus" not in name}
        if recipe.corpus or recipe.replace_corpus:
            self._graph = ToolGraph(load_corpus(recipe.corpus, recipe.replace_corpus, recipe.version))
            knobs["corpus"] = self._graph.corpus.digest
        else:
            self._graph = own_tool_graph(recipe.version)
        self._label = recipe.label(knobs)
        reshaping = {name: knobs[name] for name in ("route_length", "groups", "corpus") if name in knobs}
        self._patience = PATIENCE if recipe.version == 1 or reshaping else math.inf
        self._id_prefix = f"{recipe.suite}-{content_id(reshaping)[:6]}" if reshaping else recipe.suite

    def tasks(self, level: str) -> Iterator[list[Scenario]]:
        """Endless. A task depends only on earlier ones of its level, so a larger suite extends a smaller."""
        recipe = self._recipe
        uses: Counter[str] = Counter()
        kinds: Counter[str] = Counter()
        for index in itertools.count():
            if index % BALANCED_TASKS == 0:
                # Over a longer stretch, tools that fit no task would draw ever more of the tries.
                uses.clear()
                kinds.clear()
            task_id = f"{self._id_prefix}-s{recipe.seed}-{level}-{index:03d}"
            task, request, faults = self._task(task_id, level, uses, kinds)
            uses.update(task.tools.keys())
            kinds.update(fault.kind for fault in faults["P3"])
            if recipe.distractors:
                task = with_distractors(task, self._graph.corpus, recipe.distractors)
            clean = Scenario(
                family="maze",
                suite=self._label,
                suite_version=recipe.version,
                seed=recipe.seed,
                task_id=task_id,
                level=level,
                mode="P0",
                request=request,
                tools=tool_specs(task),
                hidden=task.model_dump(mode="json", by_alias=True, exclude_defaults=True),
            )
            yield [clean.model_copy(update={"mode": mode, "faults": faults[mode]}) for mode in faults]

    def _task(
        self, task_id: str, level: str, uses: Counter[str], kinds: Counter[str]
    ) -> tuple[Task, str, dict[Mode, tuple[Fault, ...]]]:
        rng, odd_ones = seeded(task_id), 0
        for draft, place in self._drafts(level, uses, rng):
            if odd_ones < self._patience and not makes_sense(draft, rng):
                odd_ones += 1
                continue
            with suppress(DeadEnd):
                task = task_of(draft, content_id([task_id, rng.random()]))
                faults = place_faults(task, place, kinds, self._recipe.fault_duration)
                if task.version > 1:
                    task = task.model_copy(update={"victims": tuple(fault.node for fault in faults["P1"])})
                return task, word_request(draft, task.facts, rng), faults
        raise UserError(
            f"No {level} task of this size can be built from these tools. "
            "Choose other levels, another route length or number of groups, or add tools that link up."
        )

    def _drafts(self, level: str, uses: Counter[str], rng: random.Random) -> Iterator[tuple[Draft, float]]:
        """Errands of the level's shape and size, each with the place of its victim from 0 to 1."""
        recipe, size = self._recipe, _SIZES[self._recipe.suite][level]
        is_short = recipe.suite == "short"  # only there may a group come first
        focused = recipe.version > 1 and level == "C4" and not is_short
        extra_calls = 2 * (recipe.groups - 2) if recipe.groups and level == "C4" else 0
        longest = math.inf if recipe.route_length else size.longest + extra_calls
        walker = Walker(self._graph, rng, uses, focused)
        for plan in range(PLANS_PER_TASK):
            if plan == BALANCED_PLANS and recipe.version > 1:
                walker = Walker(self._graph, rng, Counter(), focused)
            # A plan stands through many tries, or the easiest lengths and places would crowd out the rest.
            groups = recipe.groups or (2 if is_short else rng.choice((2, 3)))
            drawn_calls = rng.choices(list(size.shortest), list(size.shortest.values()))[0] + extra_calls
            calls, place = recipe.route_length or drawn_calls, rng.random()
            for _ in range(TRIES_PER_PLAN):
                try:
                    if level == "C4":
                        draft = walker.branching(calls, groups, is_short)
                    else:
                        draft = walker.chain(level, calls, rng.random() if level == "C1" else place, is_short)
                    draft.order_by_branch()
                except DeadEnd:
                    continue
                if draft.most_calls <= longest and (is_short or draft.placed[0].fragment.shape == "step"):
                    yield draft, place


def word_request(draft: Draft, facts: Json, rng: random.Random) -> str:
    """Words an errand as a person's request, step by step."""
    sentences: list[str] = []
    frame, latest, may_extend = "", None, False
    for index, placed in enumerate(draft.placed):
        clause, follows_on = _clause(draft, placed, facts), latest in placed.takes
        is_last, latest = index == len(draft.placed) - 1, placed.fragment.gives
        if may_extend and follows_on and not is_last and rng.random() < 0.6:
            sentences[-1] = sentences[-1][:-1] + rng.choice(_JOINS) + clause + sentences[-1][-1]
            may_extend = False
            continue
        frames: tuple[str, ...] = _NEXT if follows_on else _ASIDE
        if index == 0:
            frames = _FIRST
        elif is_last and index > 1:
            frames = _LAST
        frame = rng.choice([other for other in frames if other != frame])
        sentence = frame.format(clause)
        sentences.append(sentence[0].upper() + sentence[1:])
        may_extend = not frame.startswith("Then")
    return " ".join(sentences)


def _clause(draft: Draft, placed: Placed, facts: Json) -> str:
    def mention(name: str, slot: str) -> str:
        spec, words = draft.corpus.types[name], draft.mention(name, facts)
        # A message is judged by the values that it holds, so the request says when that is an ID.
        is_id = spec.pattern and _ID.search(spec.about) and not _NAMES_A_VALUE.search(spec.noun)
        is_told = slot == placed.fragment.text_slot and draft.corpus.version > 1
        return f"the ID of {words}" if is_id and is_told else words

    words = {slot: with_and(mention(name, slot) for name in names) for slot, names in placed.bound.items()}
    return SLOT.sub(lambda slot: words[slot[1]], placed.fragment.ask)
