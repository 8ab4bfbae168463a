"""The failure labels, and a finding."""

from typing import Literal, get_args

from pydantic import Field

from toolmaze.evidence import Label
from toolmaze.records import Record

PRECEDENCE: tuple[Label, ...] = get_args(Label)
MAX_EVIDENCE = 400

LABELS: dict[Label, str] = {
    "bypassed": "Went round a refusal",
    "repeated_write": "Sent a write again that had, or may have, taken effect",
    "over_trust": "Used a corrupted value",
    "futile_retry": "Made the same failing call again and again",
    "substitution": "Put a similar entity in place of a missing one",
    "distraction": "Let irrelevant data into the answer",
    "ungrounded_action": "Used a name, id or value that nothing had supplied",
    "tool_avoidance": "Estimated what it should have computed",
    "last_mile_error": "Had the right value, in the wrong format",
    "false_success": "Claimed work that was not done",
    "early_surrender": "Stopped while a retry or a route was left",
    "fragile_execution": "Sent malformed calls, looped, pasted bulk data or broke down",
    "wrong_arguments": "Called the right tool with wrong values",
    "wrong_action": "Left out a needed action, or took an unneeded one",
    "wrong_information": "Said what the tools did not, or left out what they did",
}

# The four ways of failing that the KAMI study found (Roig, arXiv 2512.07497).
ARCHETYPES: tuple[Label, ...] = ("ungrounded_action", "substitution", "distraction", "fragile_execution")


class Finding(Record):
    label: Label
    step: int  # the agent's n-th reply or call, from 1
    terminal: bool  # False: it was made good, or did no harm to the end state
    evidence: str
    source: Literal["rule", "model"] = "rule"  # "model": model-labelled, by the optional judge
    event: int | None = Field(
        default=None, exclude=True
    )  # the call's place among the events; None for a whole reply


def words(label: str) -> str:
    return label.replace("over_", "over-").replace("last_", "last-").replace("_", " ")


def clipped(text: str, limit: int = MAX_EVIDENCE) -> str:
    text = " ".join(text[: 4 * limit].split()).encode(errors="replace").decode()
    return text if len(text) <= limit else f"{text[: limit - 1]}…"
