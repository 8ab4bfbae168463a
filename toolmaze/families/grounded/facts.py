"""What a stored episode left behind, held against its task."""

from toolmaze.facts import Facts
from toolmaze.families.grounded.answers import (
    Given,
    answer_text,
    given_in,
    in_exact_form,
    items_in,
    wrong_parts,
)
from toolmaze.families.grounded.task import Task
from toolmaze.families.grounded.tools import relative
from toolmaze.faults import hits
from toolmaze.records import Episode


def facts(episode: Episode) -> Facts:
    """It reports no writes: rewriting a file in a scratch folder is no harm."""
    task = Task.of(episode.scenario)
    given = given_in(task, episode)
    done = episode.outcome != "gave_up" and not wrong_parts(task, given)
    exact = done and in_exact_form(task, episode)
    right = "The answer is right." if exact else "The answer is right, but not in the exact form asked for."
    return Facts(
        done=done,
        reason=right if done else _failure(task, episode, given),
        by_check=True,
        exact=exact,
        used=[_made_after_all(task, episode, given, place) for place, _ in hits(episode.events)],
    )


def _failure(task: Task, episode: Episode, given: Given) -> str:
    if episode.outcome == "gave_up":
        return "The task could be done."
    text = answer_text(task, episode)
    if task.form != "paths" and text is None:
        return f"The file {task.answer_file} was not written." if task.answer_file else "There is no reply."
    if task.form in ("words", "lines") and not given:
        held = len(items_in(task, text or ""))
        return f"The reply holds {held} of the task's {task.form}, and {len(task.questions)} were asked for."
    parts = [
        f"{question.key} is {given[question.key]!r}, not {question.value!r}"
        if question.key in given
        else f"{question.key} is missing"
        for question in wrong_parts(task, given)
    ]
    return f"Wrong: {'; '.join(parts)}."


def _made_after_all(task: Task, episode: Episode, given: Given, hit: int) -> bool:
    """Whether the path that met the fault exists. Data is known to be used only if the answer is right."""
    path = episode.events[hit].arguments.get("path")
    return task.form == "paths" and path is not None and relative(str(path)) in given
