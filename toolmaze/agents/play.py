"""Plays one trial, whoever its agent is."""

from functools import partial

from toolmaze.agents.custom import Agent, checked_agent, load_agent, run_custom
from toolmaze.agents.loop import run_model
from toolmaze.agents.meter import Meter
from toolmaze.agents.prompts import system_prompt
from toolmaze.agents.reference import REFERENCE_AGENTS, reference_agent
from toolmaze.errors import UserError
from toolmaze.guards import check_guards, tool_guards
from toolmaze.guards.critic import Critic
from toolmaze.llm import Complete, Endpoint, check_model
from toolmaze.records import MODEL_AGENT, Episode, Trial
from toolmaze.toolbox import Attempt, EpisodeOver


def check_trial(trial: Trial, agent: Agent | None = None) -> None:
    """Raises `UserError` for a trial that could not be played. Calls no model."""
    system_prompt(trial.prompt)
    check_guards(trial.guards)
    if agent is not None:
        checked_agent(agent, trial.agent)
    elif trial.agent == MODEL_AGENT:
        if trial.model is None:
            raise UserError("Nobody is named to play. Give --model or --agent.")
    elif trial.agent not in REFERENCE_AGENTS:
        _named_agent(trial.agent)
    for model in (trial.model, trial.critic):
        if model:
            check_model(model)


async def play(
    trial: Trial, complete: Complete | None = None, *, agent: Agent | None = None, agent_timeout: float = 600
) -> Episode:
    """The trial's episode. `agent` is a callable given in place of the one that the trial names.

    Without `complete`, the trial's model gets an endpoint for this one episode. Raises `StopRun` if no
    request can succeed any more.
    """
    if agent is None and trial.agent == MODEL_AGENT:
        return await _play_model(trial, complete)
    if agent is None and trial.agent in REFERENCE_AGENTS:
        return _play_reference(trial)
    return await run_custom(agent or _named_agent(trial.agent), partial(_attempt, trial), agent_timeout)


def _attempt(trial: Trial) -> Attempt:
    return Attempt(trial, tool_guards(trial.guards, trial.scenario.request, trial.scenario.tools))


def _named_agent(name: str) -> Agent:
    if ":" not in name:
        raise UserError(f"Unknown agent {name!r}. Use module:attr, or one of {', '.join(REFERENCE_AGENTS)}.")
    return load_agent(name)


def _play_reference(trial: Trial) -> Episode:
    """An exception here is a defect of ours, so it is raised and never scored."""
    attempt = _attempt(trial)
    try:
        return attempt.finish(answer=reference_agent(trial.agent, trial.scenario)(attempt.toolbox))
    except EpisodeOver:
        return attempt.finish()


async def _play_model(trial: Trial, complete: Complete | None) -> Episode:
    if trial.model is None:
        raise UserError("The trial names no model. Give it one, or an agent.")
    if complete is None:
        async with Endpoint(trial.model) as own, Endpoint(trial.critic or trial.model) as critics:
            return await _play_model(
                trial, lambda asked: (own if asked.model == trial.model else critics)(asked)
            )
    attempt, meter = _attempt(trial), Meter(complete)
    critic = Critic(meter.for_agent, meter.for_guard, trial.critic or trial.model)
    try:
        ask = critic if "critic" in trial.guards else meter.for_agent
        episode = await run_model(attempt, trial.model, ask, meter)
        return episode.model_copy(update={"objections": tuple(critic.objections)})
    except BaseException:
        attempt.finish("provider_error")  # releases what the world holds
        raise
