"""Turns a config into a sweep, refusing whatever is wrong with it before any work is done."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager

from toolmaze.agents import check_trial
from toolmaze.agents.custom import Agent
from toolmaze.agents.prompts import system_prompt
from toolmaze.agents.reference import REFERENCE_AGENTS
from toolmaze.errors import UserError
from toolmaze.families import family_of
from toolmaze.guards import check_guards
from toolmaze.records import MODEL_AGENT, Scenario, Trial
from toolmaze.suites import Selection
from toolmaze.sweep.config import Config
from toolmaze.sweep.grid import Player, Sweep
from toolmaze.sweep.purse import price_per_token
from toolmaze.sweep.scenarios import Scenarios


def _check_factors(config: Config, agent: Agent | None) -> None:
    if config.needs_models:
        raise UserError(f"The config {config.name} names no model. Give one: MODELS=NAME, or --models NAME.")
    if not config.models and not config.agents:
        raise UserError("Nobody is named to play. Add `models` or `agents` to the config.")
    if agent and config.agents[0] in (*REFERENCE_AGENTS, MODEL_AGENT):
        raise UserError(f"The name '{config.agents[0]}' is taken. Give your agent another.")
    for prompt in config.prompts:
        system_prompt(prompt)
    for guards in config.guards:
        check_guards(guards)
    has_critic = any("critic" in guards for guards in config.guards)
    if has_critic and not config.models:
        raise UserError("The critic guard reviews a model's replies. Give a model, or remove that guard.")
    if config.critic and not has_critic:
        raise UserError("A critic's model is given, but not its guard. Add --guard critic, or remove it.")


def _players(config: Config, scenarios: Scenarios) -> list[Player]:
    players = [Player(config, agent=name) for name in config.agents]
    players += [Player(config, model) for model in config.models]
    # Two spellings of the same settings are one player.
    examples = scenarios.examples.values()
    distinct = {repr([player.variants(example) for example in examples]): player for player in players}
    return [player for player in distinct.values() if any(map(player.variants, examples))]


def _check_player(sweep: Sweep, player: Player, remote: bool) -> None:
    if not (remote and player.model):
        for example in sweep.scenarios.examples.values():
            for variant in player.variants(example):
                check_trial(Trial(scenario=example, **variant), sweep.agent)
    for model in player.endpoints(sweep.scenarios):
        if sweep.config.max_cost is not None and price_per_token(sweep.config, model) is None:
            raise UserError(
                f"The price of {model.name} is unknown, so a cost cap cannot be enforced. "
                "Give --price IN,OUT (USD per million tokens), or use --max-total-tokens."
            )


@contextmanager
def prepared(
    config: Config,
    source: Selection | Iterable[Scenario] | None = None,
    agent: Agent | None = None,
    *,
    remote: bool = False,
) -> Iterator[Sweep]:
    """The checked sweep of `source`, or of the config's selection.

    `remote` means that this process will call no model, and so needs neither keys nor weights.
    """
    _check_factors(config, agent)
    with closing(Scenarios(config.selection if source is None else source)) as scenarios:
        for example in scenarios.examples.values():
            family_of(example).open_world(example).finish()  # a family refuses here if it lacks something
        sweep = Sweep(config, scenarios, _players(config, scenarios), agent)
        for player in sweep.players:
            _check_player(sweep, player, remote or config.scheduler is not None)
        yield sweep
