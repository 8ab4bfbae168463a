"""Words an errand as a person's request."""

import random
import re

from toolmaze.families.maze.corpus_checks import SLOT
from toolmaze.families.maze.definitions import TEXT
from toolmaze.families.maze.task_draft import TaskDraft
from toolmaze.records import Json
from toolmaze.text.english import with_and

_FIRST = ("{}.", "Please {}.", "Could you {}?", "I need you to {}.", "First, {}.", "To start, {}.")
_NEXT = ("Then {}.", "Next, {}.", "After that, {}.", "Once you have that, {}.", "From there, {}.", "{}.")
_ASIDE = ("Also {}.", "Separately, {}.", "As well as that, {}.", "In addition, {}.")
_LAST = ("Finally, {}.", "Then {}.", "To finish, {}.", "Last, {}.", "When that is done, {}.")
_JOINS = (", then ", ", and then ", " and ")
_ID = re.compile(r"\b(ID|SKU|number|code|reference)\b")
_NAMES_A_VALUE = re.compile(r"\b(ID|number|code)$")


def _filled(ask: str, words: dict[str, str]) -> str:
    return SLOT.sub(lambda match: words[match[1]], ask)


def word_request(draft: TaskDraft, facts: Json, rng: random.Random) -> str:
    types = draft.catalogue.corpus.types

    def mention(name: str) -> str:
        return (
            str(types[name].given).replace("{}", str(facts[name]))
            if name in draft.given
            else types[name].noun
        )

    def told(name: str) -> str:
        """A message is judged by the values that it holds, so the request says when that is an ID."""
        spec = types[name]
        is_id = spec.pattern and _ID.search(spec.about) and not _NAMES_A_VALUE.search(spec.noun)
        return f"the ID of {mention(name)}" if is_id and draft.catalogue.corpus.version > 1 else mention(name)

    sentences: list[str] = []
    frame, latest, may_extend = "", None, False
    for index, (fragment, bound) in enumerate(draft.placed):
        words = {
            slot: with_and(map(told if fragment.slots[slot] == TEXT else mention, names))
            for slot, names in bound.items()
        }
        clause = _filled(fragment.ask, words)
        follows_on = any(latest in names for names in bound.values())
        is_last, latest = index == len(draft.placed) - 1, fragment.gives
        if may_extend and follows_on and not is_last and rng.random() < 0.6:
            sentences[-1] = sentences[-1][:-1] + rng.choice(_JOINS) + clause + sentences[-1][-1]
            may_extend = False
            continue
        frames: tuple[str, ...] = _NEXT if follows_on else _ASIDE
        frames = _FIRST if index == 0 else _LAST if is_last and index > 1 else frames
        frame = rng.choice([other for other in frames if other != frame])
        sentence = frame.format(clause)
        sentences.append(sentence[0].upper() + sentence[1:])
        may_extend = not frame.startswith("Then")
    return " ".join(sentences)
