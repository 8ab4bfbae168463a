"""Types that fit do not yet make an errand that anyone would ask for. These rules weed out the odd ones."""

import itertools
import random
from collections.abc import Iterator

from toolmaze.families.maze.definitions import TEXT
from toolmaze.families.maze.drafts import ALL_PURPOSE_DOMAIN, Draft, Fragment

MAX_LOOKUPS_IN_A_ROW = 4
# How often an errand with each flaw is kept all the same.
_NEVER, _SELDOM, _SOMETIMES = 0.0, 0.12, 0.4


def _is_worth_telling(draft: Draft, name: str, maker: Fragment) -> bool:
    """A figure, a person or a confirmation is; the number of a form that was read on the way is not."""
    spec = draft.corpus.types[name]
    return not spec.private and (maker.is_action or not spec.pattern or spec.is_ is not None)


def _flaws(draft: Draft) -> Iterator[float]:
    types = draft.corpus.types
    makers: dict[str, Fragment] = {}
    lookups = dict.fromkeys(draft.given, 0)
    stated: set[str] = set()
    for fragment, bound in draft.placed:
        taken = [name for names in bound.values() for name in names]
        strangers = {name for name in taken if name in draft.given} - stated
        stated.update(taken)
        for slot, kind in fragment.slots.items():
            for name in bound[slot]:
                if name not in makers:
                    continue
                if makers[name].is_action and not fragment.is_action:
                    yield _NEVER  # looks up who owns the letter that it has just written
                if types[name].same_domain_only and fragment.domain != makers[name].domain:
                    yield _NEVER  # counts the words of a passport scan
                if kind == TEXT and not _is_worth_telling(draft, name, makers[name]):
                    yield _NEVER
                are_akin = fragment.domain in (makers[name].domain, ALL_PURPOSE_DOMAIN)
                if types[name].days and kind not in (name, TEXT) and not are_akin:
                    yield _NEVER  # flies out on the day that a battery runs down
        if fragment.text_slot:
            if strangers and fragment.domain != ALL_PURPOSE_DOMAIN:
                yield _NEVER  # a note on an order that has nothing to do with it
            if any(draft.stems_from(name, told) for name in taken for told in bound[fragment.text_slot]):
                yield _NEVER  # tells a work order which room it is for
            if all(name in draft.given for slot, (name, *_) in bound.items() if fragment.slots[slot] != TEXT):
                yield _SOMETIMES if len(draft.placed) <= 3 else _SELDOM
        if fragment.gives:
            makers[fragment.gives] = fragment
            lookups[fragment.gives] = 1 + max(lookups[name] for name in taken) if fragment.finds else 0
            if lookups[fragment.gives] > MAX_LOOKUPS_IN_A_ROW:
                yield _SOMETIMES


def _mixes_up_subjects(draft: Draft) -> Iterator[bool]:
    corpus, lineage = draft.corpus, draft.graph.lineage
    sense = corpus.sense
    # What each value stems from, nearest first.
    behind: dict[str, list[str]] = {name: [] for name in draft.given}
    topics: dict[str, str] = {}
    for fragment, bound in draft.placed:
        tool = fragment.tools[0]
        typed = [bound[slot][0] for slot, kind in fragment.slots.items() if kind != TEXT]
        told = [name for slot, kind in fragment.slots.items() if kind == TEXT for name in bound[slot]]
        for subject, other in itertools.permutations(typed, 2):
            # Adds a person to their own project.
            yield tool in sense.unrelated_inputs and subject in behind[other]
            if (corpus.types[subject].pattern or corpus.types[subject].days) and tool not in sense.hand_overs:
                # Carries an employee's leave over for their manager, or books a room free on another day.
                alike = (name for name in behind[other] if lineage[name][-1] == lineage[subject][-1])
                yield next(alike, subject) != subject
        for subject, name in itertools.product(typed, told):
            if TEXT in sense.takes.get(tool, {}):
                # Comments on one document about another.
                yield {subject, *behind[subject]}.isdisjoint(behind[name])
            else:
                # Emails people their own postal address.
                yield fragment.domain == ALL_PURPOSE_DOMAIN and subject in behind[name]
        # Tells of a room's temperature and a loan's principal in one breath.
        dates = [name for name in typed if told and corpus.types[name].days]
        yield len({topics[name] for name in (*told, *dates) if name in topics}) > 1
        if result := fragment.gives:
            behind[result] = [*typed, *(name for source in typed for name in behind[source])]
            reworks = fragment.domain == ALL_PURPOSE_DOMAIN or corpus.tools[tool].role == "processor"
            inherited = (topics[name] for name in typed if reworks and name in topics)
            topics[result] = next(inherited, fragment.domain)
            # Asks which city a hotel in Paris is in.
            kinds = {lineage[name][-1] for name in behind[result]}
            yield bool(corpus.types[result].choices) and lineage[result][-1] in kinds


def makes_sense(draft: Draft, rng: random.Random) -> bool:
    if draft.corpus.version > 1 and any(_mixes_up_subjects(draft)):
        return False
    return all(rng.random() < chance for chance in _flaws(draft))
