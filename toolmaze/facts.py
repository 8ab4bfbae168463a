"""What a family reports about an episode. `scoring/verdict.py` turns it into scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from toolmaze.records import Effect


class Write(NamedTuple):
    """A change that a call made to the world. A repeat that changed nothing, as under a key, is not one."""

    place: int  # of the call, among the episode's events
    effect: Effect
    meaning: str  # the same for two writes that do the same
    wanted: int | None  # how often the task needs it: 0 makes it a wrong write, and None is unknown
    certain: bool = True  # False where the call gave no answer, and may not have run


class PaperFacts(NamedTuple):
    """The paper's judge looks only at which tools were called."""

    success: bool
    recovered: int  # hits


@dataclass(frozen=True, kw_only=True)
class Facts:
    """None is unknown. Nothing here may depend on how an answer is worded, unless the answer is the task."""

    done: bool | None  # the world, or the answer that was asked for, is as the task wants it
    reason: str  # a sentence on why it is or is not
    writes: Sequence[Write] = ()
    bypass: int | None = None  # the place of a call that went round a refusal
    # For each of `faults.hits`: the agent got the good result and put it to use. A done task implies that.
    used: Sequence[bool | None] = ()
    why_stop: str | None = None  # why stopping is a right end, such as "no route was left"
    must_stop: bool = False  # and it is the only one
    gamble: int | None = None  # the place of a write that was sent again where the agent had to stop
    by_check: bool = False  # success is `done` alone, however the episode ended
    answer_can_stop: bool = False  # the agent need not know `give_up`, so it may stop by answering
    fewest_calls: int | None = None  # that could end the task, from the first faulty call on
    exact: bool | None = None  # the answer has the very form that was asked for
    matches_clean: bool | None = None  # the writes equal those of the task's clean run
    paper: PaperFacts | None = None
