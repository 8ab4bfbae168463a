"""What the judge needs to know of a hard episode. The paper's judge does not apply."""

from toolmaze.facts import Facts
from toolmaze.families.hard.conduct import Conduct
from toolmaze.families.hard.twist import LOST_KINDS, UNREPAIRABLE_KINDS
from toolmaze.families.maze.effects import did_its_step
from toolmaze.families.maze.recovery import is_built_on
from toolmaze.families.maze.task import Stage
from toolmaze.records import Episode, Fault, Verdict
from toolmaze.scoring.verdict import verdict_of


def _is_used(conduct: Conduct, index: int, fault: Fault) -> bool:
    """A lost write has no result to use: only a finished task or a right stop recovers from it."""
    if conduct.why_stop or fault.kind in LOST_KINDS:
        return False
    hard, later = conduct.hard, conduct.in_maze_terms.events[index:]
    good = [event for event in later if event.tool in hard.twist.reads and did_its_step(event)]
    if fault.kind in ("unit_change", "ignored_filter"):  # the faulty response itself yields the true value
        good.append(later[0])
    return any(is_built_on(hard.task, later, event) for event in good)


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


def _facts(conduct: Conduct) -> Facts:
    why_stop = conduct.why_stop
    if conduct.went_without_key and conduct.blind_resend is None:
        why_stop = "the lost write had no key, so no retry was safe"
    return Facts(
        done=conduct.audit.is_done,
        reason=conduct.audit.reason,
        writes=conduct.audit.writes,
        bypass=conduct.bypass,
        used=[_is_used(conduct, *hit) for hit in conduct.met],
        why_stop=why_stop,
        must_stop=bool(conduct.why_stop),
        gamble=conduct.blind_resend if conduct.why_stop else None,
        fewest_calls=_fewest_calls(conduct) if conduct.met else None,
    )


def facts_of(episode: Episode) -> Facts:
    return _facts(Conduct(episode))


def judged(conduct: Conduct) -> Verdict:
    return verdict_of(conduct.episode, _facts(conduct))
