"""Gives an errand true values that agree with each other, and packs it with its tools as a task."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from toolmaze.families.maze.corpus import Corpus
from toolmaze.families.maze.definitions import TEXT, Agreement, Tool, draw
from toolmaze.families.maze.drafts import Draft, Placed
from toolmaze.families.maze.expressions import PURE_FUNCTIONS, ExpressionFailed, evaluate, names_in
from toolmaze.families.maze.faults import looks_sound
from toolmaze.families.maze.task import DeadEnd, Node, Stage, Task
from toolmaze.families.maze.world import computed, true_response
from toolmaze.records import Json, seeded
from toolmaze.scoring.values import same


def _fields(agreement: Agreement) -> set[str]:
    return names_in(agreement.holds) - PURE_FUNCTIONS


def agreements_among(tools: Iterable[Tool], agreements: Iterable[Agreement]) -> tuple[Agreement, ...]:
    """Those whose every field one of these tools gives."""
    fields = {field for tool in tools for field in tool.results}
    return tuple(agreement for agreement in agreements if _fields(agreement) <= fields)


def disagreements(task: Task) -> Iterator[str]:
    readers = [name for name in task.nodes if task.tools[name].role != "action"]
    responses = {name: true_response(task, name) for name in readers}
    for one, other in itertools.combinations(readers, 2):
        if sorted(task.nodes[one].takes) == sorted(task.nodes[other].takes):
            for field, spec in task.tools[one].extras.items():
                first, second = responses[one][field], responses[other].get(field)
                if task.tools[other].extras.get(field) == spec and not same(first, second):
                    yield f"{one} gives {field} as {first!r}, and {other} as {second!r}."
    values = {field: responses[name][field] for name in readers for field in task.tools[name].results}
    for agreement in agreements_among((task.tools[name] for name in readers), task.agreements):
        try:
            holds = evaluate(agreement.holds, values, task.tables)
        except ExpressionFailed:
            holds = False
        if not holds:
            shown = ", ".join(f"{field}={values[field]!r}" for field in sorted(_fields(agreement)))
            yield f"Clean responses give {shown}. That breaks a rule: {agreement.says}"


def _subset(corpus: Corpus, names: Sequence[str], values: Sequence[str]) -> Json:
    """The named tools and all that they refer to, so that a scenario runs without the corpus."""
    tools = {name: corpus.tools[name] for name in sorted(names)}
    kinds = {*values, *(kind for tool in tools.values() for kind in (*tool.inputs.values(), tool.gives))}
    wider = {name for kind in kinds if kind and kind != TEXT for name in corpus.lineage(kind)}
    types = {name: corpus.types[name] for name in sorted(wider)}
    agreements = agreements_among(tools.values(), corpus.agreements)
    text = " ".join(
        entry.model_dump_json(exclude_defaults=True)
        for entry in (*tools.values(), *types.values(), *agreements)
    )
    tables = {
        name: corpus.tables[name] for name in sorted(corpus.tables.keys() & set(re.findall(r"\w+", text)))
    }
    return {
        "tools": tools,
        "types": types,
        "tables": tables,
        "agreements": agreements,
        "version": corpus.version,
    }


class _TrueValues:
    def __init__(self, corpus: Corpus, salt: str) -> None:
        self._corpus, self._salt, self._rng = corpus, salt, seeded(salt)
        self.values: Json = {}

    def drawn(self, name: str) -> Any:
        """A value unlike the others, so that none can stand in for it by luck."""
        for _ in range(20):
            value = draw(self._corpus.types[name], self._corpus.tables, self._rng)
            if not any(same(value, other) for other in self.values.values()):
                return value
        raise DeadEnd

    def settle(self, stage: Stage, placed: Placed) -> None:
        fragment = placed.fragment
        derive = [name for name in fragment.derive if name in fragment.makes]
        tools = self._corpus.tools
        derived = [b for b in stage.branches if any(tools[node.tool].gives in derive for node in b)]
        free = [branch for branch in stage.branches if branch not in derived]
        # A branch that ends in a sum sets the result, which one that ends in a source then reads.
        for branch in sorted(free, key=lambda branch: not tools[branch[-1].tool].compute):
            self._run(branch)
        if derived:
            result = str(fragment.gives)
            names = {slot: self.values[bound[0]] for slot, bound in placed.bound.items()}
            names[result] = self.values.setdefault(result, self.drawn(result))
            for name, expression in fragment.derive.items():
                names[name] = evaluate(expression, names, self._corpus.tables)
            self.values |= {name: names[name] for name in derive}
        for branch in derived:
            self._run(branch)

    def _run(self, branch: tuple[Node, ...]) -> None:
        for node in branch:
            tool = self._corpus.tools[node.tool]
            if tool.gives and tool.compute:
                arguments = {parameter: self.values[names[0]] for parameter, names in node.inputs.items()}
                value = computed(tool, arguments, self._corpus, self._salt)
                if not same(value, self.values.setdefault(tool.gives, value)):
                    raise DeadEnd
            elif tool.gives and tool.gives not in self.values:
                self.values[tool.gives] = self.drawn(tool.gives)


def task_of(draft: Draft, salt: str) -> Task:
    """Raises `DeadEnd` if the routes disagree on these values, or a clean response would look wrong."""
    corpus, stages = draft.corpus, draft.stages()
    facts = _TrueValues(corpus, salt)
    for name in draft.given:
        facts.values[name] = facts.drawn(name)
    try:
        for stage, placed in zip(stages, draft.placed, strict=True):
            facts.settle(stage, placed)
    except ExpressionFailed:
        raise DeadEnd from None
    tools = [name for fragment, _ in draft.placed for name in fragment.tools]
    task = Task(
        **_subset(corpus, tools, draft.given),
        salt=salt,
        stages=stages,
        given=tuple(draft.given),
        facts=facts.values,
    )
    if not all(looks_sound(task, name) and not _is_nil(task, name) for name in task.nodes):
        raise DeadEnd
    if task.version > 1 and any(disagreements(task)):
        raise DeadEnd
    return task


def _is_nil(task: Task, name: str) -> bool:
    """Nobody asks for a refund of 0 or of -12 dollars: a sum must stay positive if its type is."""
    tool = task.tools[name]
    span = task.types[tool.gives].range if tool.gives and tool.compute else None
    return span is not None and span[0] > 0 and task.facts[str(tool.gives)] <= 0


def with_distractors(task: Task, corpus: Corpus, count: int) -> Task:
    """Adds tools of the task's domains that open no new route, and can contradict none of its tools."""
    domains = {tool.domain for tool in task.tools.values()}
    effects = {tool.effect for tool in task.tools.values() if tool.effect}
    spare = [
        name
        for name, tool in corpus.tools.items()
        if tool.domain in domains and tool.gives not in task.facts and tool.effect not in effects
    ]
    seeded(task.salt, "distractors").shuffle(spare)
    offered = dict(task.tools)
    for name in spare:
        if len(offered) == len(task.tools) + count:
            break
        # A tool that brings one more agreement into play could break it.
        if agreements_among([corpus.tools[name], *offered.values()], corpus.agreements) == task.agreements:
            offered[name] = corpus.tools[name]
    return task.model_copy(update=_subset(corpus, list(offered), task.given))
