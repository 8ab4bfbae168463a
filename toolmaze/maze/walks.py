"""Random walks over the catalogue that give each level its shape."""

import random
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from toolmaze.maze.definitions import TEXT
from toolmaze.maze.errand import DeadEnd, Errand
from toolmaze.maze.pieces import ALL_PURPOSE_DOMAIN, MAX_STEPS, Catalogue, Piece

# A message can end any errand, so unchecked it would end most of them.
MESSAGE_WEIGHT = 0.04
CROSSING_WEIGHT = 2.0


class Walker:
    """Prefers tools that earlier tasks used least, which spreads a suite over the corpus."""

    def __init__(self, catalogue: Catalogue, rng: random.Random, uses: Counter[str]) -> None:
        self._catalogue, self._rng, self._uses = catalogue, rng, uses
        self._floor = min(uses[name] for name in catalogue.corpus.tools)
        self._weights: dict[Piece, float] = {}

    def _weight(self, piece: Piece) -> float:
        if piece not in self._weights:
            uses = sum(self._uses[name] - self._floor for name in piece.tools) / len(piece.tools)
            self._weights[piece] = (MESSAGE_WEIGHT if TEXT in piece.slots.values() else 1) / (1 + uses) ** 3
        return self._weights[piece]

    def _pick(self, pieces: Iterable[Piece], beside: Piece | None = None) -> Piece:
        options = list(pieces)
        if not options:
            raise DeadEnd
        weights = [
            self._weight(piece) * (CROSSING_WEIGHT if beside and piece.domain != beside.domain else 1)
            for piece in options
        ]
        return self._rng.choices(options, weights)[0]

    def _opened(self, anchor: Piece, steps_before: int) -> Errand:
        path = [anchor]
        for remaining in reversed(range(steps_before)):
            makers = (
                step for step in self._catalogue.makers[path[0]] if step in self._catalogue.opening[remaining]
            )
            path.insert(0, self._pick((step for step in makers if step not in path), path[0]))
        errand = Errand(self._catalogue)
        for piece in path:
            errand.add(piece, errand.loose)
        return errand

    def _takers(self, errand: Errand, taking: Sequence[str], closing: Collection[Piece]) -> list[Piece]:
        """The steps among `closing` that can take all of `taking` next."""
        domains = {ALL_PURPOSE_DOMAIN, errand.placed[-1].piece.domain}
        steps = dict.fromkeys(step for name in taking for step in self._catalogue.steps_taking[name])
        steps |= dict.fromkeys(step for step in self._catalogue.messages if step.domain in domains)
        return [step for step in steps if step in closing and errand.bind(step, taking)]

    def _close(self, errand: Errand, steps: int) -> Errand:
        for remaining in reversed(range(steps)):
            takers = self._takers(errand, errand.loose, self._catalogue.closing[remaining])
            errand.add(self._pick(takers, errand.placed[-1].piece), errand.loose)
        return errand

    def chain(self, calls: int, shapes: Collection[str], place: float, group_may_open: bool) -> Errand:
        """One chain through a piece of one of `shapes`, at `place` (0 to 1) of the positions open to it."""
        catalogue = self._catalogue
        earliest = 0 if group_may_open or "step" in shapes else 1

        def steps_around(piece: Piece) -> tuple[int, int]:
            others = calls - piece.calls
            latest = others if piece.shape == "step" else others - 1
            before = earliest + int(place * (latest - earliest + 1))
            return (before, others - before) if earliest <= latest else (MAX_STEPS + 1, 0)

        def fits(piece: Piece) -> bool:
            before, after = steps_around(piece)
            return (
                before <= MAX_STEPS
                and piece in catalogue.opening[before]
                and piece in catalogue.closing[after]
            )

        pieces = catalogue.steps if "step" in shapes else catalogue.groups
        anchor = self._pick(piece for piece in pieces if piece.shape in shapes and fits(piece))
        before, after = steps_around(anchor)
        return self._close(self._opened(anchor, before), after)

    def branching(self, calls: int, groups: int, group_may_open: bool) -> Errand:
        """Branches from one subject, at least two of them with a group, that join."""
        catalogue, rng = self._catalogue, self._rng
        spare = calls - groups - 1
        before = rng.randint(0 if group_may_open else 1, max(1, min(spare // 2, MAX_STEPS)))
        errand = self._opened(
            self._pick(g for g in catalogue.groups if g in catalogue.opening[before]), before
        )
        for index in range(groups - 1):
            # Few actions take three results, so further groups lengthen the two branches.
            self._add_group(errand, rng.randint(0, min(2, max(0, spare // 3))), forks=index == 0)
        while len(errand.loose) > 1 and (left := calls - errand.calls[0]) > 0:
            if left <= MAX_STEPS and (joins := self._joins(errand, left)):
                errand.add(self._pick(joins), errand.loose)
                return self._close(errand, left - 1)
            end = rng.choice(errand.loose)
            onward = (step for step in catalogue.steps_taking[end] if step.gives and not step.is_action)
            errand.add(self._pick(step for step in onward if errand.bind(step, [end])), [end])
        if len(errand.loose) == 1 and 0 < (left := calls - errand.calls[0]) <= MAX_STEPS:
            return self._close(errand, left)  # a step took two branches' results by itself
        raise DeadEnd

    def _joins(self, errand: Errand, calls_left: int) -> list[Piece]:
        joins = self._takers(errand, errand.loose, self._catalogue.closing[calls_left - 1])
        return [step for step in joins if calls_left == 1 or TEXT not in step.slots.values()]

    def _add_group(self, errand: Errand, steps_before: int, forks: bool) -> None:
        """A group that `forks` starts from an earlier value, and so does not wait for the open result."""
        catalogue = self._catalogue
        starts = [name for name in errand.values if (name in errand.loose) != forks]
        for _ in range(steps_before):
            steps = {
                step: start
                for start in starts
                for step in catalogue.steps_taking[start]
                if step.gives
                and not step.is_action
                and errand.may_follow(step, start)
                and self._leads_to_group(step)
            }
            step = self._pick(steps)
            errand.add(step, [steps[step]])
            starts = [str(step.gives)]
        found = {
            g: start
            for start in starts
            for g in catalogue.groups_taking[start]
            if errand.may_follow(g, start)
        }
        group = self._pick(found)
        errand.add(group, [found[group]])
        if len(errand.loose) != 2:
            raise DeadEnd

    def _leads_to_group(self, step: Piece) -> bool:
        return bool(self._catalogue.groups_taking[step.gives])
