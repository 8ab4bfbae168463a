"""Generates hard scenarios from a seed: a maze errand that suits the kinds whose turn it is."""

import itertools
import random
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import NamedTuple, get_args

from toolmaze.errors import UserError
from toolmaze.families.hard.explicit import explicit_faults
from toolmaze.families.hard.fit import COSTLY_TO_REPEAT, UNITS, can_be_contested, suits, units_of
from toolmaze.families.hard.responses import offered
from toolmaze.families.hard.silent import staged
from toolmaze.families.hard.twist import (
    LOST_KINDS,
    PASSING_KINDS,
    SILENT_KINDS,
    HardTask,
    Safeguard,
)
from toolmaze.families.hard.wording import word_goal
from toolmaze.families.maze.corpus import Corpus, load_corpus
from toolmaze.families.maze.definitions import TEXT, Alternative
from toolmaze.families.maze.facts import task_of, with_distractors
from toolmaze.families.maze.fragments import Catalogue
from toolmaze.families.maze.generator import BALANCED_TASKS, LEVELS
from toolmaze.families.maze.plausibility import makes_sense
from toolmaze.families.maze.task import Stage, Task
from toolmaze.families.maze.task_draft import DeadEnd, TaskDraft
from toolmaze.families.maze.walks import Walker
from toolmaze.family import Recipe
from toolmaze.records import Fault, Mode, Scenario, content_id, seeded

CORPUS_VERSION = 2
DISTRACTORS = 5
PATIENCE = 400  # tries that favour little-used tools; some kinds suit only a few, which are soon used
MOST_TRIES = 50_000

_CALLS = {"C1": (4, 5), "C2": (4, 5), "C3": (5, 6), "C4": (6, 9)}  # on the shortest route
_LONGEST_ROUTE = 11  # which leaves steps to recover in
_SHAPES = {"C1": ("step",), "C2": ("1-to-1", "1-to-N"), "C3": ("N-to-N",)}


class Plan(NamedTuple):
    passing: str
    safeguard: Safeguard
    lasting: str
    silent: str


def plan_of(seed: int, level: str, index: int) -> Plan:
    """The kinds take turns, and each level and seed joins the round at another point."""
    turn = index + 7 * (LEVELS.index(level) + seed)
    safeguards: tuple[Safeguard, ...] = get_args(Safeguard)
    return Plan(
        PASSING_KINDS[turn % 3],
        safeguards[(turn + turn // 3) % 3],
        # C1 has no fallback, so the other levels make up its share of outages.
        "refused" if level == "C1" or turn // 2 % 3 == 0 else "compound",
        SILENT_KINDS[turn % 5],
    )


def _corpus() -> Corpus:
    return load_corpus(version=CORPUS_VERSION)


@cache
def _catalogue(must_cost: bool) -> Catalogue:
    """The corpus without the actions that cannot end a hard task. A message has no one right text."""
    corpus = _corpus()
    tools = {
        name: tool
        for name, tool in corpus.tools.items()
        if tool.role != "action"
        or (name in COSTLY_TO_REPEAT if must_cost else TEXT not in tool.inputs.values())
    }
    return Catalogue(corpus.model_copy(update={"tools": tools}))


def _walk(walker: Walker, level: str, rng: random.Random) -> TaskDraft:
    calls = rng.randint(*_CALLS[level])
    if level == "C4":
        return walker.branching(calls, 2, False)
    return walker.chain(calls, _SHAPES[level], rng.random(), False)


def _open_stages(draft: TaskDraft, level: str, kind: str, shuns_dollars: bool) -> list[Stage]:
    """The stages whose result this silent kind can spoil. An earlier read leads to each, to hold a cue."""
    corpus, stages = draft.catalogue.corpus, draft.stages()
    if sum(fragment.is_action for fragment, _ in draft.placed) > 1 or draft.calls[1] > _LONGEST_ROUTE:
        return []
    return [
        stage
        for stage, (fragment, bound) in zip(stages, draft.placed, strict=True)
        if stage.is_group == (level != "C1")
        and all(can_be_contested(corpus, branch[-1].tool) for branch in stage.branches)
        and len(bound) == 1
        and (subject := stage.branches[0][0].takes[0]) not in draft.given
        and corpus.types[subject].pattern
        and suits(kind, corpus, str(fragment.gives))
        and not (shuns_dollars and units_of(corpus.types[str(fragment.gives)]) == UNITS["US dollars"])
    ]


def _with_unneeded_tools(task: Task) -> Task:
    """None of them could fairly be taken for a needed one, since the request does not spell out the steps."""
    corpus = _corpus()

    def widest(names: Iterator[str] | list[str]) -> set[str]:
        return {corpus.lineage(name)[-1] for name in names}

    def is_at_work(alternative: Alternative) -> bool:
        return corpus.tools[alternative.routes[0][-1]].gives in task.facts

    other_routes = {name for one in filter(is_at_work, corpus.alternatives) for r in one.routes for name in r}
    found, acted_on = widest([n for n in task.facts if n not in task.given]), widest(task.actions[0].takes)
    spare = {
        name: tool
        for name, tool in corpus.tools.items()
        if name in task.tools
        or not (
            name in other_routes
            or TEXT in tool.inputs.values()
            or (tool.gives and widest([tool.gives]) <= found)
            or (tool.role == "action" and widest(list(tool.inputs.values())) == acted_on)
        )
    }
    return with_distractors(task, corpus.model_copy(update={"tools": spare}), DISTRACTORS)


def _modes(
    task: Task, stage: Stage, plan: Plan, rng: random.Random
) -> dict[Mode, tuple[HardTask, list[Fault]]]:
    clean, decoy, silent = staged(plan.silent, task, stage, rng)
    means = {"safeguard": plan.safeguard, "has_batch_tool": not stage.is_group}
    hard = HardTask(task, clean.model_copy(update=means))
    return {
        "P0": (HardTask(task, decoy.model_copy(update=means)), []),
        "P1": (hard, explicit_faults(plan.passing, hard, rng)),
        "P2": (hard, explicit_faults(plan.lasting, hard, rng)),
        "P3": (hard, silent),
        "P4": (hard, [fault.model_copy(update={"permanent": True}) for fault in silent]),
    }


def _task(
    task_id: str, level: str, plan: Plan, uses: Counter[str]
) -> tuple[str, dict[Mode, tuple[HardTask, list[Fault]]]]:
    rng = seeded(task_id)
    catalogue = _catalogue(plan.passing in LOST_KINDS)
    walker = Walker(catalogue, rng, uses)
    # Most of the corpus's figures are dollars, so without this nearly every change of unit would be to cents.
    shuns_dollars = plan.silent == "unit_change" and rng.random() < 0.6
    for tries in range(MOST_TRIES):
        if tries == PATIENCE:
            walker, shuns_dollars = Walker(catalogue, rng, Counter()), False
        with suppress(DeadEnd):
            draft = _walk(walker, level, rng)
            draft.order_by_branch()
            stages = _open_stages(draft, level, plan.silent, shuns_dollars)
            if not stages or not makes_sense(draft, rng):
                continue
            task = _with_unneeded_tools(task_of(draft, content_id([task_id, rng.random()])))
            modes = _modes(task, rng.choice(stages), plan, rng)
            uses.update(task.nodes.keys())
            return word_goal(draft, task.facts, rng), modes
    raise UserError(f"The task {task_id} cannot be built. Choose another seed.")


def tasks(recipe: Recipe, level: str) -> Iterator[list[Scenario]]:
    """Endless. A task depends only on earlier ones of its level, so a larger suite extends a smaller."""
    uses: Counter[str] = Counter()
    for index in itertools.count():
        if index % BALANCED_TASKS == 0:
            uses.clear()
        task_id = f"{recipe.suite}-s{recipe.seed}-{level}-{index:03d}"
        request, modes = _task(task_id, level, plan_of(recipe.seed, level, index), uses)
        tools = offered(modes["P1"][0])
        yield [
            Scenario(
                family="maze",
                suite=recipe.suite,
                suite_version=recipe.version,
                seed=recipe.seed,
                task_id=task_id,
                level=level,
                mode=mode,
                request=request,
                tools=tools,
                faults=tuple(faults),
                hidden=hard.stored(),
            )
            for mode, (hard, faults) in modes.items()
        ]
