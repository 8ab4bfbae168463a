"""The checks that a trace does not allow, and what would let each run."""

import re
from collections.abc import Iterator

from toolmaze.families.traces.reference import judge
from toolmaze.records import Episode

_ENGLISH = re.compile(
    r"\b(?:the|and|you|your|has|have|is|are|was|were|of|to|it|for|with|this|that|not|been)\b", re.I
)
_FEWEST_WORDS = 8  # fewer do not show their language


def _is_english(text: str) -> bool:
    letters = [character for character in text[:5_000] if character.isalpha()]
    if 2 * sum(map(str.isascii, letters)) < len(letters):
        return False
    words = len(re.findall(r"[^\W\d]{2,}", text))
    return words < _FEWEST_WORDS or len(_ENGLISH.findall(text)) >= words / 25


def unchecked(episode: Episode) -> Iterator[tuple[str, str]]:
    """What could not be checked, and what it needs."""
    hidden, tools = episode.scenario.hidden, episode.scenario.tools
    reference = hidden["reference"] or {}
    if judge(episode).success is None:
        needs = "each tool's role and each action's result" if reference else "a `reference`"
        yield "Success and pass^k", f"a `reward` of at most 1 in each record, or {needs}"
    if reference.get("actions") is None:
        yield "Actions that are missing, unwanted or have wrong values", "`reference.actions`, or --judge"
    if not reference:
        yield "Facts that the answer leaves out", "`reference.outputs`, or --judge"
    if not any(tool.description or tool.parameters for tool in tools) and not reference:
        yield "Claims about a tool that was offered and never called", "the list of `tools` in each record"
    called = {event.tool for event in episode.events}
    for tool in (name for name in hidden.get("unknown_roles", ()) if name in called and not reference):
        yield "False claims and repeated writes", f"--action {tool} or --read-only {tool}"
    if any(not event.ran for event in episode.events[:-1]):
        yield "Whether each call failed", "the result of every call"
    if not episode.scenario.request:
        yield "Where an id came from", "the user's messages"
    if not _is_english(" ".join(m["content"] or "" for m in episode.messages if m["role"] == "assistant")):
        yield "False claims and surrenders", "replies in English, or --judge"
    yield (
        "Believable wrong results, distraction and going round a refusal",
        "a live suite, which knows the truth",
    )
