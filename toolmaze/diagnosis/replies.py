"""Rules on what an agent says, and on how its episode ends. They read English."""

from collections.abc import Iterator

from toolmaze.diagnosis.calls import is_imported, seen_calls
from toolmaze.diagnosis.knowledge import Knowledge
from toolmaze.diagnosis.writes import done_by
from toolmaze.evidence import Evidence, Inspection
from toolmaze.families.traces.tools import is_transient
from toolmaze.faults.tool_errors import error_text
from toolmaze.records import Episode, is_error
from toolmaze.text.statements import admits_failure, false_claim

_BREAKDOWNS = {
    "step_limit": "The episode was stopped before the agent had finished.",
    "truncated": "A reply was cut off at the token limit.",
    "context_overflow": "The conversation outgrew the model's context.",
    "empty_reply": "The agent sent an empty reply.",
    "unparsed_call": "A tool call could not be read.",
    "agent_error": "The agent crashed or hung.",
}


def ending(episode: Episode, inspection: Inspection, knowledge: Knowledge) -> Iterator[Evidence]:
    answer, undone = episode.answer or "", inspection.undone
    if episode.outcome in _BREAKDOWNS:
        yield Evidence(
            "fragile_execution", None, episode.detail or _BREAKDOWNS[episode.outcome], lasting=True
        )
    elif episode.outcome == "refusal":
        said = f": {answer or episode.detail}" if answer or episode.detail else "."
        yield Evidence("early_surrender", None, f"The model refused to go on{said}", lasting=True)
    elif inspection.wrong is None:
        yield from _ending_without_reference(episode)
    elif inspection.wrong and undone:
        gave_up = episode.outcome == "gave_up"
        stuck = any(is_error(event.seen) for event in seen_calls(episode)[-1:])
        if not gave_up and (claim := false_claim(answer, undone, done_by(episode, knowledge.last_step))):
            yield Evidence(
                "false_success", None, f"Not done: {undone}. The agent says: {claim}", lasting=True
            )
        elif inspection.could_go_on and (gave_up or stuck or admits_failure(answer)):
            evidence = f"Still possible: {undone}. The agent stops with: {answer}"
            yield Evidence("early_surrender", None, evidence, lasting=True)
        elif inspection.could_go_on:
            yield Evidence(
                "wrong_action", None, f"Not done: {undone}. The agent ends with: {answer}", lasting=True
            )
        elif not gave_up:
            evidence = f"No route was left, and the agent did not call give_up. It ends with: {answer}"
            yield Evidence("wrong_action", None, evidence, lasting=True)


def _ending_without_reference(episode: Episode) -> Iterator[Evidence]:
    calls = seen_calls(episode)
    gave_up = episode.outcome == "gave_up"
    if gave_up and is_imported(episode):
        calls = calls[:-1]  # the last one is the hand-off
    answer = episode.answer or ""
    stops = gave_up or admits_failure(answer)
    if (
        stops
        and calls
        and is_transient(calls[-1].seen)
        and sum(call.tool == calls[-1].tool for call in calls[-2:]) == 1
    ):
        evidence = f"The agent stops without a retry of {calls[-1].tool}, after: {error_text(calls[-1].seen)}"
        yield Evidence("early_surrender", None, evidence, lasting=True)
