"""Plays scripted agents through the real toolbox."""

from contextlib import suppress

from toolmaze.agents.reference import reference_agent
from toolmaze.records import Trial
from toolmaze.suites import protocol
from toolmaze.toolbox import Attempt, EpisodeOver


def played(scenario, agent, guards=(), **trial):
    """The episode of a callable, or of a reference agent by name."""
    name = agent if isinstance(agent, str) else "scripted"
    trial = {"limits": protocol(scenario).limits} | trial
    attempt = Attempt(Trial(scenario=scenario, agent=name, **trial), guards)
    answer = None
    with suppress(EpisodeOver):
        answer = (reference_agent(agent, scenario) if isinstance(agent, str) else agent)(attempt.toolbox)
    return attempt.finish(answer=answer)
