"""Words an errand as its goal. Values are named by what they are, and the steps are left to the agent."""

import random
import re
from collections.abc import Iterator

from toolmaze.families.maze.definitions import SLOT
from toolmaze.families.maze.drafts import Draft
from toolmaze.records import Json
from toolmaze.text.english import with_and

_FRAMES = ("{}.", "Please {}.", "Could you {}?", "I need you to {}.")
_ASKS_FOR_A_THING = re.compile(
    r"(?:find|check|look up|get|read|work out|estimate|total|add up|measure) ((?:the|our|this|one|\w+'s) .*)"
)
_BACK_REFERENCE = re.compile(r" of that \w+$")


class _Namer:
    def __init__(self, draft: Draft, facts: Json) -> None:
        self._draft, self._facts, self._types = draft, facts, draft.corpus.types
        self._makers = {placed.fragment.gives: placed for placed in draft.placed}
        self._named: set[str] = set()
        self._in_goal = {name for (name,) in draft.placed[-1].bound.values()}

    def _goes_without_saying(self, name: str, kind: str) -> bool:
        """Whether the tools' own types show that this value, and no other, belongs in such a slot."""
        fitting = [other for other in self._facts if kind in self._draft.graph.lineage[other]]
        return name == kind and name in self._makers and fitting == [name] and name not in self._in_goal

    def _anchors(self, name: str) -> Iterator[str]:
        """The nearest values behind this one that have to be said."""
        fragment, bound = self._makers[name]
        for slot, (value,) in bound.items():
            if self._goes_without_saying(value, fragment.slots[slot]):
                yield from self._anchors(value)
            else:
                yield value

    def briefly(self, name: str) -> str:
        return self._draft.mention(name, self._facts)

    def needs_naming(self, name: str) -> bool:
        return name in self._makers and name not in self._named

    def fully(self, name: str) -> str:
        if not self.needs_naming(name):
            return self.briefly(name)
        self._named.add(name)
        fragment, bound = self._makers[name]
        anchors, thing = list(dict.fromkeys(self._anchors(name))), _ASKS_FOR_A_THING.fullmatch(fragment.ask)
        if thing and anchors == [value for (value,) in bound.values()] and self.reads_well(thing[1], bound):
            return SLOT.sub(lambda slot: self.fully(bound[slot[1]][0]), thing[1])
        found = [anchor for anchor in anchors if anchor in self._makers]
        given = [
            anchor for anchor in anchors if anchor not in found and not (found and anchor in self._in_goal)
        ]
        noun = _BACK_REFERENCE.sub("", self._types[name].noun)
        return f"{noun} for {with_and(map(self.fully, given + found))}"

    def reads_well(self, clause: str, bound: dict[str, tuple[str, ...]]) -> bool:
        """A long phrase does so only at the end of a clause."""
        return not any(
            self.needs_naming(bound[slot[1]][0]) for slot in SLOT.finditer(clause) if slot.end() < len(clause)
        )


def word_goal(draft: Draft, facts: Json, rng: random.Random) -> str:
    namer, (action, bound) = _Namer(draft, facts), draft.placed[-1]
    name_of = namer.fully if namer.reads_well(action.ask, bound) else namer.briefly
    goal = rng.choice(_FRAMES).format(SLOT.sub(lambda slot: name_of(bound[slot[1]][0]), action.ask))
    unsaid = (name for name in draft.values if (name,) in bound.values() and namer.needs_naming(name))
    meant = ", and ".join(map(namer.fully, unsaid))
    return goal[0].upper() + goal[1:] + (f" I mean {meant}." if meant else "")
