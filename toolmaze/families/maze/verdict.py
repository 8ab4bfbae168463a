"""What the judge needs to know of a maze episode."""

from toolmaze.facts import Facts, PaperFacts
from toolmaze.families.maze.effects import audit_of
from toolmaze.families.maze.paper_judge import paper_recovered, paper_success
from toolmaze.families.maze.recovery import fewest_calls, is_impossible, is_used
from toolmaze.families.maze.task import Task
from toolmaze.faults import hits
from toolmaze.records import Episode, Verdict
from toolmaze.scoring.verdict import verdict_of


def facts_of(episode: Episode) -> Facts:
    task = Task.of(episode.scenario)
    audit, met = audit_of(task, episode), hits(episode.events)
    must_stop = is_impossible(task, episode.scenario)
    return Facts(
        done=audit.is_done,
        reason=audit.reason,
        writes=audit.writes,
        used=[is_used(task, episode.events, *hit) for hit in met],
        why_stop="no route was left" if must_stop else None,
        must_stop=must_stop,
        fewest_calls=fewest_calls(task, episode) if met else None,
        paper=PaperFacts(
            success=paper_success(task, episode),
            recovered=sum(paper_recovered(task, episode, *hit) for hit in met),
        ),
    )


def judge(episode: Episode) -> Verdict:
    return verdict_of(episode, facts_of(episode))
