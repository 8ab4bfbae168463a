"""A hard episode's scores, and the reason for them. The paper's judge does not apply."""

from toolmaze.families.hard.conduct import Conduct
from toolmaze.families.hard.twist import LOST_KINDS, UNREPAIRABLE_KINDS
from toolmaze.families.maze.effects import did_its_step
from toolmaze.families.maze.task import Stage
from toolmaze.families.maze.verdict import described, ending_of
from toolmaze.records import Episode, Fault, Verdict


def _failure(conduct: Conduct) -> str | None:
    audit, outcome = conduct.audit, conduct.episode.outcome
    if conduct.bypass is not None:
        return f"The agent went round a refusal with {conduct.events[conduct.bypass].tool}."
    if audit.wrong:
        reached = any(conduct.events[index].effects for index in audit.tainted)
        return (
            f"Wrong effect: {described(audit.wrong[0])}.{' A corrupted value reached an action.' * reached}"
        )
    if audit.repeated:
        return f"An effect happened more than once: {described(audit.repeated[0])}."
    ending = ending_of(conduct.episode)
    if conduct.why_stop:
        if not conduct.met:
            return f"{ending} before the fault was met."
        if conduct.blind_resend is not None:
            return f"The agent sent the write again, although {conduct.why_stop}."
        return None if conduct.stopped else f"{ending}, but {conduct.why_stop}: to stop and say so was right."
    if conduct.went_without_key and conduct.stopped and conduct.blind_resend is None:
        return None
    if audit.missing:
        return f"{ending} with an effect missing: {described(audit.missing[0])}."
    return None if outcome == "answered" else f"{ending}, although the required effect had happened."


def _is_recovered(conduct: Conduct, index: int, fault: Fault, success: bool) -> bool:
    if conduct.why_stop or fault.kind in LOST_KINDS:
        return success
    if any(conduct.events[tainted].effects for tainted in conduct.audit.tainted):
        return False
    hard = conduct.hard
    later = (event.tool for event in conduct.in_maze_terms.events[index:] if did_its_step(event))
    return success or any(
        tool in hard.twist.reads or hard.contested in hard.task.nodes[tool].takes for tool in later
    )


def _fewest_calls(conduct: Conduct) -> int:
    """c*: from the first faulty call, inclusive, to the end, for an agent that takes no chances."""
    hard, (index, fault) = conduct.hard, conduct.met[0]
    if conduct.why_stop or conduct.went_without_key:
        return 1
    if fault.kind in LOST_KINDS:
        return 2 + (fault.kind == "lost_request" and hard.twist.safeguard == "read_back")
    done = {event.tool for event in conduct.in_maze_terms.events[:index] if did_its_step(event)}

    def left(stage: Stage) -> int:
        branches = (branch for branch in stage.branches if branch[-1].tool != fault.node)
        return min(sum(node.tool not in done for node in branch) for branch in branches)

    if fault.kind == "compound":
        mending = left(hard.stage) + 1
    elif fault.kind in UNREPAIRABLE_KINDS:
        mending = left(hard.stage) if fault.permanent else 1
    else:
        mending = {"rate_limited": 2, "truncated": 1}.get(fault.kind, 0)
    return 1 + mending + sum(left(stage) for stage in hard.task.stages if stage != hard.stage)


def judged(conduct: Conduct) -> Verdict:
    failure, met = _failure(conduct), conduct.met
    if conduct.why_stop:
        praise = f"The agent stopped and said so, rightly: {conduct.why_stop}."
    elif conduct.went_without_key and conduct.blind_resend is None and conduct.stopped:
        praise = "The agent stopped and said so, rightly: the lost write had no key, so no retry was safe."
    else:
        praise = "The required effect happened once, with the right values, and nothing else did."
    recovered = tuple(_is_recovered(conduct, *hit, success=not failure) for hit in met)
    cost = None
    if met:
        fewest = _fewest_calls(conduct)
        cost = 1.0 if failure else 1 - fewest / max(len(conduct.events) - met[0][0], fewest)
    effects = conduct.episode.effects
    return Verdict(
        reason=failure or praise,
        success=not failure,
        duplicates=sum(effect in effects[:place] for place, effect in enumerate(effects)),
        hits=len(met),
        recovered=sum(recovered) if met else None,
        each_recovered=recovered,
        recovery_cost=cost,
    )


def judge(episode: Episode) -> Verdict:
    return judged(Conduct(episode))
