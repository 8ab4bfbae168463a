"""The corpus as fragments that fit together by type, and an errand as it is put together from them."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from toolmaze.families.maze.corpus import Corpus
from toolmaze.families.maze.definitions import TEXT, Alternative
from toolmaze.families.maze.task import DeadEnd, Node, Stage
from toolmaze.records import Json

MAX_STEPS = 20
ALL_PURPOSE_DOMAIN = "General"

Bound = dict[str, tuple[str, ...]]  # slot -> the values that it takes


class Fragment:
    """A single tool, or a group of two routes of an alternative."""

    def __init__(self, corpus: Corpus, *branches: tuple[str, ...], of: Alternative | None = None) -> None:
        last = corpus.tools[branches[0][-1]]
        self.branches, self.tools = branches, tuple(itertools.chain(*branches))
        self.fewest_calls, self.most_calls = min(map(len, branches)), max(map(len, branches))
        self.domain, self.gives, self.is_action = last.domain, last.gives, last.role == "action"
        self.makes = {gives for name in self.tools if (gives := corpus.tools[name].gives)}
        if of:
            self.shape = ("1-to-1", "1-to-N", "N-to-N")[sum(len(branch) > 1 for branch in branches)]
            self.ask, self.derive = of.ask, of.derive
            self.slots = {kind: kind for kind in corpus.outside_inputs(branches[0])}
        else:
            self.shape, self.ask, self.derive = "step", last.ask, {}
            self.slots = last.inputs  # what `ask` calls an input -> its type
        self.text_slot = next((slot for slot, kind in self.slots.items() if kind == TEXT), None)
        self.subjects = {corpus.widest(kind) for kind in self.slots.values()}
        self.finds = None  # the widest type of the identifier that it looks up
        if self.gives and corpus.types[self.gives].pattern and not self.is_action:
            self.finds = corpus.widest(self.gives)


class ToolGraph:
    """Which fragment can follow which, and how far each can be from an errand's two ends."""

    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus
        self.lineage = {name: corpus.lineage(name) for name in corpus.types}
        # A suite takes some 100,000 tries, which keep asking the same questions.
        self.suits, self.slots_for = cache(self._suits), lru_cache(2**15)(self._slots_for)
        self.steps = [Fragment(corpus, (name,)) for name in corpus.tools]
        self.groups = [
            Fragment(corpus, *pair, of=alternative)
            for alternative in corpus.alternatives
            for pair in itertools.combinations(alternative.routes, 2)
        ]
        self.messages = [step for step in self.steps if step.text_slot]
        self.steps_taking, self.groups_taking = self._by_input(self.steps), self._by_input(self.groups)
        self.makers: dict[Fragment, list[Fragment]] = defaultdict(list)
        for step in self.steps:
            for taker in (*self.steps_taking[step.gives], *self.groups_taking[step.gives]):
                self.makers[taker].append(step)

        # opening[n]: the fragments that n plain steps can come before. closing[n]: those that n can follow.
        fragments = [*self.steps, *self.groups]
        self.opening = [set(filter(self._can_open, fragments))]
        self.closing = [{step for step in self.steps if step.is_action}]
        for count in range(MAX_STEPS):
            opening, closing = self.opening[-1], self.closing[-1]
            self.opening.append({one for one in fragments if not opening.isdisjoint(self.makers[one])})
            self.closing.append(
                {one for one in fragments if not closing.isdisjoint(self.steps_taking[one.gives])}
            )
            if count == 0 and self.messages:  # a message can tell of any result
                self.closing[1].update(one for one in fragments if one.gives)
        self.opening_groups = [tuple(g for g in self.groups if g in opening) for opening in self.opening]

    def _by_input(self, fragments: list[Fragment]) -> dict[str | None, list[Fragment]]:
        narrower = defaultdict(list)
        for name, lineage in self.lineage.items():
            for kind in lineage:
                narrower[kind].append(name)
        takers: dict[str | None, list[Fragment]] = defaultdict(list)
        for fragment in fragments:
            kinds = fragment.slots.values()
            for name in {
                name for kind in kinds for name in narrower[kind] if self.suits(fragment, kind, name)
            }:
                takers[name].append(fragment)
        return takers

    def _can_open(self, fragment: Fragment) -> bool:
        starts_by_reading = self.corpus.tools[fragment.tools[0]].role == "source"
        return starts_by_reading and all(self.corpus.types[kind].given for kind in fragment.slots.values())

    def _suits(self, fragment: Fragment, kind: str, name: str) -> bool:
        return all(self.corpus.suits(tool, kind, name) for tool in fragment.tools)

    def _slots_for(self, fragment: Fragment, *taking: str) -> Bound | None:
        """Where each of these values goes: to a free slot of its type, or else into the free text."""
        bound: Bound = {}
        for name in taking:
            typed = (slot for slot, kind in fragment.slots.items() if kind in self.lineage[name])
            slot = next((slot for slot in typed if slot not in bound), fragment.text_slot)
            if slot is None or not self.suits(fragment, fragment.slots[slot], name):
                return None
            bound[slot] = (*bound.get(slot, ()), name)
        return bound


class Placed(NamedTuple):
    fragment: Fragment
    bound: Bound

    @property
    def takes(self) -> list[str]:
        return [name for names in self.bound.values() for name in names]


class Draft:
    """An errand in the making: fragments, with their inputs bound to values."""

    def __init__(self, graph: ToolGraph) -> None:
        self.graph, self.corpus = graph, graph.corpus
        self.placed: list[Placed] = []
        self.given: list[str] = []
        self.values: list[str] = []  # those that every route has, oldest first
        self.loose: list[str] = []  # results that no step takes yet
        self.fewest_calls = self.most_calls = 0  # on a route
        self._types: set[str] = set()
        self._behind: dict[str, set[str]] = {}  # a result -> the widest types of all that it stems from

    def mention(self, name: str, facts: Json) -> str:
        """A value as a request speaks of it: stated if it is given, and otherwise by what it is."""
        spec = self.corpus.types[name]
        return str(spec.given).replace("{}", str(facts[name])) if name in self.given else spec.noun

    def stems_from(self, name: str, other: str) -> bool:
        return self.graph.lineage[other][-1] in self._behind.get(name, ())

    def may_follow(self, fragment: Fragment, *taking: str) -> bool:
        """Not where it leads back, as from an employee's trip to its traveler: they would be two people."""
        for name in taking:
            if fragment.finds in self._behind.get(name, ()):
                return False
        return self._types.isdisjoint(fragment.makes)

    def bind(self, fragment: Fragment, taking: Sequence[str]) -> Bound | None:
        """Binds the fragment's inputs so that it takes all of `taking`. None if it does not fit."""
        bound = self.graph.slots_for(fragment, *taking)
        if bound is None or not self.may_follow(fragment, *taking):
            return None
        if len(bound) == len(fragment.slots) == 1:
            return bound
        bound, used = dict(bound), set(taking)
        for slot in sorted(fragment.slots, key=lambda slot: slot == fragment.text_slot):
            if slot not in bound:
                kind = fragment.slots[slot]
                other = self._other_input(kind, used)
                if other is None or other in fragment.makes or not self.graph.suits(fragment, kind, other):
                    return None
                bound[slot] = (other,)
                used.add(other)
        return {slot: bound[slot] for slot in fragment.slots}

    def _other_input(self, kind: str, used: set[str]) -> str | None:
        """A value that the errand has already, so that it keeps to its subject; else one to state."""
        unused = [name for name in reversed(self.values) if name not in used]
        if kind == TEXT:  # with the latest result as its addressee, a message tells of an earlier one
            return next((name for name in unused if name not in self.given), None)
        spec = self.corpus.types[kind]
        # Any earlier customer will do as the customer, but a hire date will not do as a travel date.
        narrower_will_do = not (spec.given and (spec.days or spec.range))
        for name in unused:
            if name == kind or (narrower_will_do and kind in self.graph.lineage[name]):
                return name
        return kind if spec.given and kind not in self._types else None

    def add(self, fragment: Fragment, taking: Sequence[str]) -> None:
        bound = self.bind(fragment, taking)
        if bound is None:
            raise DeadEnd
        self.placed.append(Placed(fragment, bound))
        behind: set[str] = set()
        for name in self.placed[-1].takes:
            behind.update(self.graph.lineage[name][-1:], self._behind.get(name, ()))
            if name in self.loose:
                self.loose.remove(name)
            elif name not in self.values:
                self.given.append(name)
                self.values.append(name)
        if fragment.gives:
            self._behind[fragment.gives] = behind
            self.values.append(fragment.gives)
            self.loose.append(fragment.gives)
        self._types.update(self.given, fragment.makes)
        self.fewest_calls += fragment.fewest_calls
        self.most_calls += fragment.most_calls

    def order_by_branch(self) -> None:
        """Puts each branch's steps together, as a person would tell them."""
        makers = {placed.fragment.gives: placed for placed in self.placed}
        ordered: list[Placed] = []

        def visit(placed: Placed) -> None:
            if placed not in ordered:
                for need in sorted((makers[n] for n in placed.takes if n in makers), key=self.placed.index):
                    visit(need)
                ordered.append(placed)

        visit(self.placed[-1])
        if len(ordered) < len(self.placed):
            raise DeadEnd
        self.placed = ordered

    def stages(self) -> tuple[Stage, ...]:
        return tuple(
            Stage(branches=tuple(self._nodes(placed, branch) for branch in placed.fragment.branches))
            for placed in self.placed
        )

    def _nodes(self, placed: Placed, branch: tuple[str, ...]) -> tuple[Node, ...]:
        if placed.fragment.shape == "step":
            return (Node(tool=branch[0], inputs=placed.bound),)
        return tuple(
            Node(tool=tool, inputs={key: placed.bound.get(kind, (kind,)) for key, kind in inputs.items()})
            for tool, inputs in self.corpus.route_inputs(branch).items()
        )
