"""Verdicts and inspections, as pure functions of a stored episode."""

from toolmaze.evidence import Evidence, Inspection
from toolmaze.family import Family
from toolmaze.records import UNSCORED, Episode, Verdict
from toolmaze.registry import family_of, shipped_family
from toolmaze.scoring.verdict import harms_of, verdict_of


def score(episode: Episode) -> Verdict:
    """The episode's scores, and the reason for them."""
    if episode.outcome in UNSCORED:
        return Verdict(reason=f"Not scored: {UNSCORED[episode.outcome]}. {episode.detail or ''}".strip())
    family = shipped_family(episode.scenario)
    if family is None and episode.verdict:
        return episode.verdict
    return _judged(family or family_of(episode.scenario), episode)


def inspect(episode: Episode) -> Inspection:
    family = shipped_family(episode.scenario)
    if family is None and episode.inspection:
        return episode.inspection
    return _inspected(family or family_of(episode.scenario), episode)


def with_verdict(episode: Episode) -> Episode:
    """The episode as it is stored. That of a user's family must read where the family's code is not."""
    if episode.outcome in UNSCORED or shipped_family(episode.scenario):
        return episode
    family = family_of(episode.scenario)
    found = {"verdict": _judged(family, episode), "inspection": _inspected(family, episode)}
    return episode.model_copy(update=found)


def _judged(family: Family, episode: Episode) -> Verdict:
    return family.judge(episode) or verdict_of(episode, family.facts(episode))


def _inspected(family: Family, episode: Episode) -> Inspection:
    if found := family.inspect(episode):
        return found
    verdict = family.judge(episode)
    evidence = []
    if verdict is None:
        facts = family.facts(episode)
        verdict = verdict_of(episode, facts)
        evidence = [Evidence("wrong_action", *harm, lasting=True) for harm in harms_of(episode, facts)]
    wrong = None if verdict.success is None else not verdict.success
    return Inspection(wrong, tuple(evidence), "the task" if wrong and not episode.effects else None)
