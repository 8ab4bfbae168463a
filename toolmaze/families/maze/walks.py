"""Random walks over the graph of tools that give each level its shape.

Every draw from `rng` is part of the suites' scenarios, so none may be added, left out or moved.
"""

import itertools
import random
from collections import Counter
from collections.abc import Iterable
from functools import cache

from toolmaze.families.maze.drafts import ALL_PURPOSE_DOMAIN, MAX_STEPS, Draft, Fragment, ToolGraph
from toolmaze.families.maze.task import DeadEnd

# A message can end any errand, so unchecked it would end most of them.
MESSAGE_WEIGHT = 0.04
CROSSING_WEIGHT = 2.0
_SHAPES = {"C1": ("step",), "C2": ("1-to-1", "1-to-N"), "C3": ("N-to-N",)}


class Walker:
    """Prefers tools that earlier tasks used least, which spreads a suite over the corpus."""

    def __init__(
        self, graph: ToolGraph, rng: random.Random, uses: Counter[str], focused: bool = False
    ) -> None:
        """A `focused` walk spends its calls on finding a subject, and keeps the branches from it short."""
        self._graph, self._rng, self._uses, self._focused = graph, rng, uses, focused
        self._floor = min(uses[name] for name in graph.corpus.tools)
        # A task may take thousands of tries, which keep meeting the same choices.
        self._weight, self._odds = cache(self._weight_of), cache(self._odds_of)

    def _weight_of(self, fragment: Fragment, domain: str | None) -> float:
        uses = sum(self._uses[name] - self._floor for name in fragment.tools) / len(fragment.tools)
        weight = (MESSAGE_WEIGHT if fragment.text_slot else 1) / (1 + uses) ** 3
        return weight if domain in (None, fragment.domain) else weight * CROSSING_WEIGHT

    def _odds_of(self, options: tuple[Fragment, ...], domain: str | None) -> list[float]:
        return list(itertools.accumulate([self._weight(fragment, domain) for fragment in options]))

    def _pick(self, fragments: Iterable[Fragment], domain: str | None = None) -> Fragment:
        """One of the fragments, and by preference one that leaves `domain`."""
        options = tuple(fragments)
        if not options:
            raise DeadEnd
        return self._rng.choices(options, cum_weights=self._odds(options, domain))[0]

    def _opened(self, anchor: Fragment, steps_before: int) -> Draft:
        path, found = [anchor], {anchor.finds}
        for remaining in reversed(range(steps_before)):
            opening = self._graph.opening[remaining]
            makers = [step for step in self._graph.makers[path[0]] if step in opening and step not in path]
            if self._focused:  # a long way to the subject seldom avoids leading back by chance
                makers = [step for step in makers if found.isdisjoint(step.subjects) and not step.is_action]
            path.insert(0, self._pick(makers, path[0].domain))
            found.add(path[0].finds)
        draft = Draft(self._graph)
        for fragment in path:
            draft.add(fragment, draft.loose)
        return draft

    def _takers(self, draft: Draft, steps_after: int) -> list[Fragment]:
        """The steps that can take all loose results, and leave so many more to the end."""
        graph, domains = self._graph, (ALL_PURPOSE_DOMAIN, draft.placed[-1].fragment.domain)
        steps = [step for name in draft.loose for step in graph.steps_taking[name]]
        steps = [step for step in steps if len(step.slots) >= len(draft.loose) or step.text_slot]
        steps += [step for step in graph.messages if step.domain in domains]
        closing = graph.closing[steps_after]
        return [step for step in dict.fromkeys(steps) if step in closing and draft.bind(step, draft.loose)]

    def _closed(self, draft: Draft, steps: int) -> Draft:
        for remaining in reversed(range(steps)):
            takers = self._takers(draft, remaining)
            draft.add(self._pick(takers, draft.placed[-1].fragment.domain), draft.loose)
        return draft

    def chain(self, level: str, calls: int, place: float, group_may_open: bool) -> Draft:
        """One chain through a fragment of the level's shape, at `place` (0 to 1) along the chain."""
        graph, has_group = self._graph, level != "C1"
        earliest = 1 if has_group and not group_may_open else 0
        fragments = graph.groups if has_group else graph.steps
        steps_around = {}
        for fragment in fragments:
            others = calls - fragment.fewest_calls
            latest = others - 1 if has_group else others
            before = earliest + int(place * (latest - earliest + 1))
            fits = fragment.shape in _SHAPES[level] and earliest <= latest and before <= MAX_STEPS
            if fits and fragment in graph.opening[before] and fragment in graph.closing[others - before]:
                steps_around[fragment] = before, others - before
        anchor = self._pick(steps_around)
        before, after = steps_around[anchor]
        return self._closed(self._opened(anchor, before), after)

    def branching(self, calls: int, groups: int, group_may_open: bool) -> Draft:
        """Branches from one subject, at least two of them with a group, that join."""
        graph, rng = self._graph, self._rng
        spare = calls - groups - 1
        before = rng.randint(0 if group_may_open else 1, max(1, min(spare // 2, MAX_STEPS)))
        if self._focused and spare > 3:
            before = min(rng.randint(spare // 3, spare - 2), MAX_STEPS)
            spare -= before
        draft = self._opened(self._pick(graph.opening_groups[before]), before)
        for index in range(groups - 1):
            # Few actions take three results, so further groups lengthen the two branches.
            self._add_group(draft, rng.randint(0, min(2, max(0, spare // 3))), forks=index == 0)
        while len(draft.loose) > 1 and (left := calls - draft.fewest_calls) > 0:
            joins = self._takers(draft, left - 1) if left <= MAX_STEPS else []
            if joins := [step for step in joins if left == 1 or not step.text_slot]:
                draft.add(self._pick(joins), draft.loose)
                return self._closed(draft, left - 1)
            end = [rng.choice(draft.loose)]
            reads = [step for step in graph.steps_taking[end[0]] if not step.is_action]
            draft.add(self._pick([step for step in reads if draft.bind(step, end)]), end)
        if len(draft.loose) == 1 and 0 < (left := calls - draft.fewest_calls) <= MAX_STEPS:
            return self._closed(draft, left)  # a step took two branches' results by itself
        raise DeadEnd

    def _add_group(self, draft: Draft, steps_before: int, forks: bool) -> None:
        """A group that `forks` starts from an earlier value, and so does not wait for the open result."""
        graph = self._graph
        starts = [name for name in draft.values if (name in draft.loose) != forks]
        for _ in range(steps_before):
            steps = {
                step: start
                for start in starts
                for step in graph.steps_taking[start]
                if not step.is_action and graph.groups_taking[step.gives] and draft.may_follow(step, start)
            }
            step = self._pick(steps)
            draft.add(step, [steps[step]])
            starts = [str(step.gives)]
        groups = {
            g: start for start in starts for g in graph.groups_taking[start] if draft.may_follow(g, start)
        }
        group = self._pick(groups)
        draft.add(group, [groups[group]])
        if len(draft.loose) != 2:
            raise DeadEnd
