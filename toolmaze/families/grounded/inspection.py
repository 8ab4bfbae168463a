"""A grounded episode's observations, under the labels that all families share."""

from collections.abc import Iterator

from toolmaze.evidence import Evidence, Inspection, Label
from toolmaze.families.grounded.answers import Given, given_in, items_in, matches, reply_of, wrong_parts
from toolmaze.families.grounded.faults import numbers_shown
from toolmaze.families.grounded.observation import observe
from toolmaze.families.grounded.task import Task
from toolmaze.records import Episode, is_error
from toolmaze.scoring import score

# The kinds that account for a wrong answer.
_CAUSES: dict[str, Label] = {
    "trusted_corruption": "over_trust",
    "substitution": "substitution",
    "distraction": "distraction",
    "empty_filter": "ungrounded_action",
    "estimated": "tool_avoidance",
    "last_mile": "last_mile_error",
    "off_by_one": "wrong_arguments",
}
_BROKEN_CODE = ("python_error", "sql_error", "limit_exceeded")


def _observed(episode: Episode) -> Iterator[Evidence]:
    for kind, index, evidence in observe(episode).signs:
        error = {} if index is None else episode.events[index].shown.get("error", {})
        if kind in _CAUSES:
            yield Evidence(_CAUSES[kind], index, evidence, lasting=True)
        elif kind == "ungrounded":
            # A guess that worked did no harm.
            yield Evidence("ungrounded_action", index, evidence, lasting=None if error else False)
        elif kind == "needless_call":
            yield Evidence("wrong_action", index, evidence, lasting=False)
        elif kind == "pasted_data" or (kind == "own_error" and error.get("code") in _BROKEN_CODE):
            yield Evidence("fragile_execution", index, evidence)


def _undone(task: Task, episode: Episode, given: Given) -> str | None:
    if episode.outcome == "gave_up":
        return "the task"
    if task.form == "paths":
        missing = [question.key for question in task.questions if question.key not in given]
        return f"creating {', '.join(missing)}" if missing else None
    if given or (not task.numeric and items_in(task, reply_of(episode) or "")):
        return None
    return f"writing the answer to {task.answer_file}" if task.answer_file else "giving the answer"


def _wrong_answer(task: Task, episode: Episode, given: Given, reason: str) -> Evidence:
    """No trap explains it: either a call computed the wrong figure, or the agent misreported a result."""
    figures = [given[question.key] for question in wrong_parts(task, given) if question.key in given]
    for index, event in reversed(list(enumerate(episode.events))):
        computes = event.tool in ("query", "run_python") and event.by != "script"
        if task.numeric and computes and not is_error(event.seen):
            shown = numbers_shown(event.seen)
            if any(matches(figure, number) for figure in figures for number in shown):
                return Evidence(
                    "wrong_arguments", index, f"{reason} The figure came from {event.tool}.", True
                )
    return Evidence("wrong_information", None, reason, lasting=True)


def inspect(episode: Episode) -> Inspection:
    task, verdict = Task.of(episode.scenario), score(episode)
    signs = list(_observed(episode))
    if verdict.success:
        return Inspection(wrong=False, evidence=tuple(signs))
    given = given_in(task, episode)
    undone = _undone(task, episode, given)
    if not undone and not any(sign.lasting for sign in signs):
        signs.append(_wrong_answer(task, episode, given, verdict.reason))
    has_data = any(event.node and not event.fault and not is_error(event.shown) for event in episode.events)
    unfinished = (
        tool.name for tool in episode.scenario.tools if not has_data or (undone and not tool.read_only)
    )
    return Inspection(wrong=True, evidence=tuple(signs), undone=undone, unfinished=frozenset(unfinished))
