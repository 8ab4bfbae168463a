"""Words an errand as a person's request."""

import random

from toolmaze.maze.errand import Errand
from toolmaze.maze.mistakes import SLOT
from toolmaze.records import Json

_FIRST = ("{}.", "Please {}.", "Could you {}?", "I need you to {}.", "First, {}.", "To start, {}.")
_NEXT = ("Then {}.", "Next, {}.", "After that, {}.", "Once you have that, {}.", "From there, {}.", "{}.")
_ASIDE = ("Also {}.", "Separately, {}.", "As well as that, {}.", "In addition, {}.")
_LAST = ("Finally, {}.", "Then {}.", "To finish, {}.", "Last, {}.", "When that is done, {}.")


def listed(words: list[str]) -> str:
    return words[0] if len(words) == 1 else f"{', '.join(words[:-1])} and {words[-1]}"


def word_request(errand: Errand, facts: Json, rng: random.Random) -> str:
    types = errand.catalogue.corpus.types

    def mention(name: str) -> str:
        return (
            str(types[name].given).replace("{}", str(facts[name]))
            if name in errand.given
            else types[name].noun
        )

    sentences = []
    frame, latest = "", None
    for index, (piece, bound) in enumerate(errand.placed):
        words = {slot: listed([mention(name) for name in names]) for slot, names in bound.items()}
        clause = SLOT.sub(lambda match: words[match[1]], piece.ask)  # noqa: B023
        follows_on = any(latest in names for names in bound.values())
        frames = (
            _FIRST
            if index == 0
            else _LAST
            if index == len(errand.placed) - 1
            else _NEXT
            if follows_on
            else _ASIDE
        )
        frame = rng.choice([other for other in frames if other != frame])
        sentence = frame.format(clause)
        sentences.append(sentence[0].upper() + sentence[1:])
        latest = piece.gives
    return " ".join(sentences)
