"""Types that fit do not yet make an errand that anyone would ask for. These rules weed out the odd ones."""

import random
from collections.abc import Iterator

from toolmaze.maze.definitions import TEXT
from toolmaze.maze.errand import Errand
from toolmaze.maze.pieces import ALL_PURPOSE_DOMAIN, Piece

MAX_LOOKUPS_IN_A_ROW = 4
# How often an errand with each flaw is kept all the same.
_NEVER, _SELDOM, _SOMETIMES = 0.0, 0.12, 0.4


def _is_worth_telling(errand: Errand, name: str, maker: Piece) -> bool:
    """A figure, a person or a confirmation is; the number of a form that was read on the way is not."""
    spec = errand.catalogue.corpus.types[name]
    return not spec.private and (maker.is_action or not spec.pattern or spec.is_ is not None)


def _flaws(errand: Errand) -> Iterator[float]:
    types = errand.catalogue.corpus.types
    makers: dict[str, Piece] = {}
    lookups = dict.fromkeys(errand.given, 0)
    stated: set[str] = set()
    for piece, bound in errand.placed:
        taken = [name for names in bound.values() for name in names]
        strangers = {name for name in taken if name in errand.given} - stated
        stated.update(taken)
        for slot, kind in piece.slots.items():
            for name in filter(makers.__contains__, bound[slot]):
                if makers[name].is_action and not piece.is_action:
                    yield _NEVER  # looks up who owns the letter that it has just written
                if types[name].same_domain_only and piece.domain != makers[name].domain:
                    yield _NEVER  # counts the words of a passport scan
                if kind == TEXT and not _is_worth_telling(errand, name, makers[name]):
                    yield _NEVER
                if types[name].days and kind not in (name, TEXT) and not _are_akin(piece, makers[name]):
                    yield _NEVER  # flies out on the day that a battery runs down
        if TEXT in piece.slots.values():
            if strangers and piece.domain != ALL_PURPOSE_DOMAIN:
                yield _NEVER  # a note on an order that has nothing to do with it
            if any(errand.stems_from(name, told) for name in taken for told in bound[_text_slot(piece)]):
                yield _NEVER  # tells a work order which room it is for
            if all(name in errand.given for slot, (name, *_) in bound.items() if piece.slots[slot] != TEXT):
                yield _SOMETIMES if len(errand.placed) <= 3 else _SELDOM
        if piece.gives:
            makers[piece.gives] = piece
            lookups[piece.gives] = 1 + max(lookups[name] for name in taken) if piece.finds_id else 0
            if lookups[piece.gives] > MAX_LOOKUPS_IN_A_ROW:
                yield _SOMETIMES


def _text_slot(piece: Piece) -> str:
    return next(slot for slot, kind in piece.slots.items() if kind == TEXT)


def _are_akin(piece: Piece, maker: Piece) -> bool:
    return piece.domain in (maker.domain, ALL_PURPOSE_DOMAIN)


def makes_sense(errand: Errand, rng: random.Random) -> bool:
    return all(rng.random() < chance for chance in _flaws(errand))
