"""Turns a config into a sweep, refusing whatever is wrong with it before any work is done."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from toolmaze.agents import check_trial
from toolmaze.agents.custom import Agent
from toolmaze.agents.play import named_agent
from toolmaze.errors import UserError
from toolmaze.fingerprint import playing
from toolmaze.guards import check_guards
from toolmaze.llm.credentials import refuse_secrets
from toolmaze.records import MODEL_AGENT, REFERENCE_AGENTS, ModelSettings, Scenario, Trial
from toolmaze.registry import family_of, is_shipped
from toolmaze.store import Manifest, RunFolder, is_run_folder
from toolmaze.suites import Selection
from toolmaze.sweep.config import Config
from toolmaze.sweep.grid import Player, Sweep
from toolmaze.sweep.identity import with_stored_spellings
from toolmaze.sweep.scenarios import Scenarios
from toolmaze.toolbox import Toolbox


def outside_agent(toolbox: Toolbox) -> None:
    """Stands for an agent in another program, whose name is not to be imported and whose code is unknown."""


def _check_factors(config: Config, agent: Agent | None) -> None:
    if config.needs_models:
        raise UserError(f"The config {config.name} names no model. Give one: MODELS=NAME, or --models NAME.")
    if not config.models and not config.agents:
        raise UserError("Nobody is named to play. Add `models` or `agents` to the config.")
    if agent and config.agents[0] in (*REFERENCE_AGENTS, MODEL_AGENT):
        raise UserError(f"The name '{config.agents[0]}' is taken. Give your agent another.")
    own_agents = [name for name in config.agents if name not in REFERENCE_AGENTS]
    if own_agents and (config.max_cost is not None or config.max_total_tokens is not None):
        raise UserError(
            f"The agent {own_agents[0]} calls its model itself, so a cap cannot be enforced. "
            "Remove the cap, and set a limit at its provider."
        )
    if config.label and (len(config.models) + len(own_agents) or len(config.agents)) > 1:
        raise UserError("One name cannot label several players. Give each a `label` in a config.")
    for guards in config.guards:
        check_guards(guards)
    has_critic = any("critic" in guards for guards in config.guards)
    if has_critic and not config.models:
        raise UserError("The critic guard reviews a model's replies. Give a model, or remove that guard.")
    if config.critic and not has_critic:
        raise UserError("A critic's model is given, but not its guard. Add --guard critic, or remove it.")


def _distinct(players: list[Player], scenarios: Scenarios) -> list[Player]:
    """Two spellings of the same settings are one player."""
    examples = scenarios.examples.values()
    distinct = {repr([player.variants(example) for example in examples]): player for player in players}
    return [player for player in distinct.values() if any(map(player.variants, examples))]


def _check_trial(
    trial: Trial, config: Config, manifest: Manifest | None, agent: Agent | None, remote: bool
) -> None:
    conditions = manifest.conditions.values() if manifest else ()
    begun = [model for condition in conditions for model in (condition.model, condition.critic)]
    models = [model for model in (trial.model, trial.critic) if model]
    for model in models:
        if model not in begun:  # a half-paid run resumes, whatever it has stored already
            refuse_secrets(model)
        if address := config.moved.get(model.api_base or ""):
            refuse_secrets(ModelSettings(name=model.name, api_base=address))
    check_trial(trial, agent, models=not remote)
    for model in models:
        config.budget.check_enforceable(model)


def _agent_player(config: Config, manifest: Manifest | None, name: str, given: Agent | None) -> Player:
    """An agent is loaded once, so that an edit during the run cannot change who plays."""
    if given is outside_agent or name in (*REFERENCE_AGENTS, MODEL_AGENT):
        return Player(config, manifest, agent=name)
    return Player(config, manifest, agent=name, function=given or named_agent(name), is_given=bool(given))


@contextmanager
def prepared(
    config: Config,
    source: Selection | Iterable[Scenario] | None = None,
    agent: Agent | None = None,
    *,
    out: str | Path | None = None,
    remote: bool = False,
) -> Iterator[Sweep]:
    """The checked sweep of `source`, or of the config's selection.

    `out` is the folder that it may resume. `remote` means that this process will call no model,
    and so needs neither keys nor weights.
    """
    _check_factors(config, agent)
    manifest = RunFolder(out).manifest if out and is_run_folder(out) else None
    config = with_stored_spellings(config, manifest)
    players = [_agent_player(config, manifest, name, agent) for name in config.agents]
    players += [Player(config, manifest, model) for model in config.models]

    with ExitStack() as held:

        def check_suite(example: Scenario) -> None:
            family = family_of(example)
            family.require()
            for player in players:
                for variant in player.variants(example):
                    trial = Trial(scenario=example, **variant)
                    _check_trial(
                        trial, config, manifest, agent or player.function, remote or bool(config.scheduler)
                    )
            if not is_shipped(family):
                held.enter_context(playing(family))

        scenarios = Scenarios(config.selection if source is None else source, check_suite, out)
        held.enter_context(closing(scenarios))
        for function in filter(None, (player.function for player in players)):
            held.enter_context(playing(function))
        yield Sweep(config, scenarios, _distinct(players, scenarios))
