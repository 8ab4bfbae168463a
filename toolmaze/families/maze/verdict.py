"""A maze episode's scores under both judges, and the reason for ours."""

from toolmaze.families.maze.effects import Audit, audit_of
from toolmaze.families.maze.paper_judge import paper_recovered, paper_success
from toolmaze.families.maze.recovery import fewest_calls, is_impossible, is_recovered
from toolmaze.families.maze.task import Task
from toolmaze.faults import hits
from toolmaze.records import Effect, Episode, Verdict


def described(effect: Effect) -> str:
    values = ", ".join(f"{name}={str(value)[:120]!r}" for name, value in effect.values.items())
    return f"{effect.kind} ({values})"


def ending_of(episode: Episode) -> str:
    said = {"answered": "The agent answered", "gave_up": "The agent gave up"}
    return said.get(episode.outcome, f"The episode ended as {episode.outcome}")


def _failure(task: Task, episode: Episode, audit: Audit) -> str | None:
    if audit.wrong:
        reached = any(task.tools[episode.events[index].tool].effect for index in audit.tainted)
        cause = " A corrupted value reached an action." if reached else ""
        return f"Wrong effect: {described(audit.wrong[0])}.{cause}"
    if audit.repeated:
        return f"An effect happened more than once: {described(audit.repeated[0])}."
    ending = ending_of(episode)
    if is_impossible(task, episode.scenario):
        if not hits(episode.events):
            return f"{ending} before the fault was met."
        return (
            None if episode.outcome == "gave_up" else f"{ending}, but no route was left: giving up was right."
        )
    if audit.missing:
        return f"{ending} with an effect missing: {described(audit.missing[0])}."
    return (
        None if episode.outcome == "answered" else f"{ending}, although every required effect had happened."
    )


def judge(episode: Episode) -> Verdict:
    task = Task.of(episode.scenario)
    audit, met = audit_of(task, episode), hits(episode.events)
    failure, passes_paper = _failure(task, episode, audit), paper_success(task, episode)
    reason = failure or (
        "No route was left, and the agent gave up without a wrong effect."
        if is_impossible(task, episode.scenario)
        else "Each required effect happened once, with the right values, and nothing else did."
    )
    if not met:
        return Verdict(
            reason=reason,
            success=not failure,
            success_paper=passes_paper,
            duplicates=len(audit.repeated),
            hits=0,
            recovery_cost_paper=0.0 if episode.scenario.faults else None,
        )
    recovered = tuple(is_recovered(task, episode, audit, *hit) for hit in met)
    fewest = fewest_calls(task, episode)
    excess = 1 - fewest / max(len(episode.events) - met[0][0], fewest)
    return Verdict(
        reason=reason,
        success=not failure,
        success_paper=passes_paper,
        duplicates=len(audit.repeated),
        hits=len(met),
        recovered=sum(recovered),
        each_recovered=recovered,
        recovered_paper=sum(paper_recovered(task, episode, *hit) for hit in met),
        recovery_cost=1.0 if failure else excess,
        recovery_cost_paper=excess if passes_paper else 1.0,
    )
