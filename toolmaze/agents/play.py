"""Plays one trial, whoever its agent is."""

from functools import partial

from toolmaze.agents.custom import Agent, checked_agent, load_agent, run_custom
from toolmaze.agents.guarding import check_guards, episode_guards, guarded_model
from toolmaze.agents.loop import run_model
from toolmaze.agents.meter import Meter
from toolmaze.environment import Environment, WorldError, play_script, reference_agent, unplayed
from toolmaze.errors import UserError
from toolmaze.llm import Complete, Endpoint
from toolmaze.llm.models import check_usable
from toolmaze.prompts import system_prompt
from toolmaze.records import MODEL_AGENT, REFERENCE_AGENTS, Episode, Objection, Trial
from toolmaze.registry import family_of
from toolmaze.threads import off_loop


def check_trial(trial: Trial, agent: Agent | None = None, *, models: bool = True) -> None:
    """Raises `UserError` for a trial that could not be played. Calls no model."""
    system_prompt(trial.prompt, trial.prompt_text)
    if trial.start == "fault":
        family_of(trial.scenario).victims(trial.scenario)
    check_guards(trial.guards)
    if agent is not None:
        checked_agent(agent, trial.agent)
    elif trial.agent == MODEL_AGENT:
        if trial.model is None:
            raise UserError("Nobody is named to play. Give --model or --agent.")
    elif trial.agent in REFERENCE_AGENTS:
        reference_agent(trial.agent, trial.scenario)
    else:
        named_agent(trial.agent)
    for model in (trial.model, trial.critic):
        if model and models:
            check_usable(model)


async def play(
    trial: Trial, complete: Complete | None = None, *, agent: Agent | None = None, agent_timeout: float = 600
) -> Episode:
    """The trial's episode. `agent` is a callable given in place of the one that the trial names.

    Without `complete`, the trial's model gets an endpoint for this one episode. Raises `StopRun` if no
    request can succeed any more.
    """
    try:
        if agent is None and trial.agent == MODEL_AGENT:
            return await _play_model(trial, complete)
        if agent is None and trial.agent in REFERENCE_AGENTS:
            script, environment = reference_agent(trial.agent, trial.scenario), await _opened(trial)
            return await environment.without_blocking(partial(play_script, environment, script))
        return await run_custom(agent or named_agent(trial.agent), partial(_opened, trial), agent_timeout)
    except WorldError as error:  # the world could not be opened
        return error.ending(unplayed(trial, "world_error"))


def environment_of(trial: Trial) -> Environment:
    """The trial's environment, with the guards that it names."""
    return Environment(trial, episode_guards(trial))


async def _opened(trial: Trial) -> Environment:
    opening = partial(environment_of, trial)
    return await off_loop(opening) if family_of(trial.scenario).slow else opening()


def named_agent(name: str) -> Agent:
    if ":" not in name:
        raise UserError(f"Unknown agent {name!r}. Use module:attr, or one of {', '.join(REFERENCE_AGENTS)}.")
    return load_agent(name)


async def _play_model(trial: Trial, complete: Complete | None) -> Episode:
    if trial.model is None:
        raise UserError("The trial names no model. Give it one, or an agent.")
    if complete is None:
        async with Endpoint(trial.model) as own, Endpoint(trial.critic or trial.model) as critics:
            return await _play_model(
                trial, lambda asked: (own if asked.model == trial.model else critics)(asked)
            )
    environment, meter = await _opened(trial), Meter(complete)
    objections: list[Objection] = []
    try:
        episode = await run_model(environment, trial.model, guarded_model(trial, meter, objections), meter)
        return episode.model_copy(update={"objections": tuple(objections)})
    except BaseException:
        await environment.without_blocking(environment.close)
        raise
