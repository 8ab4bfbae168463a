"""Runs a grid of trials into a run folder, checks it, or prices it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from toolmaze.agents.custom import Agent
from toolmaze.errors import UserError
from toolmaze.family import Family
from toolmaze.records import ModelSettings, Scenario
from toolmaze.settings import described
from toolmaze.suites import Selection
from toolmaze.sweep.config import Config, config_of, load_config
from toolmaze.sweep.entries import Model, NamedAgent
from toolmaze.sweep.execute import execute
from toolmaze.sweep.grid import Sweep
from toolmaze.sweep.prepare import prepared
from toolmaze.sweep.progress import say

if TYPE_CHECKING:
    import pandas as pd

    from toolmaze.analysis import Run

__all__ = ["Config", "check_config", "dry_run", "load_config", "run", "run_config"]

Tasks = Iterable[Scenario] | Selection | Family | str  # the last two are a whole suite
Models = str | Sequence[str] | None


def _opened(out: str | Path) -> "Run":
    from toolmaze.analysis import load  # pandas is slow to import, and the command line needs none of it

    return load(out)


def _name_of(agent: Agent) -> str:
    named = agent if hasattr(agent, "__qualname__") else type(agent)
    name = f"{named.__module__}:{named.__qualname__}"
    # The name is the key by which a run resumes, and these two would give every agent the same one.
    if "<lambda>" in name or name == "functools:partial":
        raise UserError("This agent has no name to be stored under. Give it one: name='my-agent'.")
    return name


@contextmanager
def _sweep_of(
    scenarios: Tasks,
    out: str | Path | None,
    remote: bool,
    model: str | ModelSettings | Sequence[str] | None = None,
    agent: str | Agent | None = None,
    name: str | None = None,
    **settings: Any,
) -> Iterator[Sweep]:
    function = agent if callable(agent) else None
    stored_as = (name or _name_of(agent)) if callable(agent) else agent
    if name is not None:
        settings["label"] = name
    config = config_of(model, "own:agent" if function else stored_as, **settings)
    if config.selection != Selection():
        raise UserError(
            "The scenarios are given already. Pass the suite, levels or modes to toolmaze.generate."
        )
    if function:  # its name is taken as it is, and not read as a list of names
        config = config.model_copy(update={"agents": (NamedAgent(name=str(stored_as)),)})
    source = Selection.of(suite=scenarios) if isinstance(scenarios, Family | str) else scenarios
    with prepared(config, source, function, out=out, remote=remote) as sweep:
        yield sweep


def run(
    scenarios: Tasks,
    *,
    out: str | Path,
    model: str | ModelSettings | Sequence[str] | None = None,
    agent: str | Agent | None = None,
    name: str | None = None,
    client: Any = None,
    **settings: Any,
) -> "Run":
    """Plays the scenarios with a model or an agent into the folder `out`, or resumes doing so.

    Raises `Unfinished` if any episode is left unscored. The same call resumes, and pays for nothing twice.

    model, agent: who plays. An agent may also be the function itself, which takes a toolbox.
    name: a model's label, or the name that an agent is stored under.
    prompt: a name, a file, {"text": ..., "label": ...}, or a list of those.
    client: a Dask client, in place of `scheduler`.
    judge_api_base, critic_price and the like: a setting of the judge's or the critic's model.
    """
    with _sweep_of(scenarios, out, client is not None, model, agent, name, **settings) as sweep:
        for verdict in execute(sweep, out, client):
            say(str(verdict))
    return _opened(out)


run.__doc__ = f"{run.__doc__}\n{described(Config)}\n\nOf the model:\n{described(Model)}"


def run_config(
    config: Config | str | Path, models: Models = None, *, out: str | Path | None = None, client: Any = None
) -> "Run":
    """Runs or resumes a config, given by name, path or value, in `runs/<name>` or `out`."""
    config = load_config(config, models)
    with prepared(config, out=out or config.out, remote=client is not None) as sweep:
        for verdict in execute(sweep, out or config.out, client):
            say(str(verdict))
    return _opened(out or config.out)


def check_config(config: Config | str | Path, models: Models = None) -> Config:
    """Raises `UserError` for whatever can be found wrong without calling or downloading a model."""
    config = load_config(config, models)
    with prepared(config):
        return config


def dry_run(
    config: Config | Path | Tasks, models: Models = None, *, out: str | Path | None = None, **settings: Any
) -> "pd.DataFrame":
    """The calls, tokens and cost to expect of what is left to run. Calls no model and writes nothing.

    It takes a config, as `run_config` does, or scenarios and the keywords of `run`.
    """
    from toolmaze.sweep.estimate import estimate, previews

    settings.pop("client", None)
    if isinstance(config, Config | Path) or (isinstance(config, str) and not settings):
        if settings:
            raise UserError(f"'{next(iter(settings))}' belongs in the config. Move it there.")
        config = load_config(config, models)
        with prepared(config, out=out or config.out, remote=True) as sweep:
            return estimate(sweep, out or config.out)
    settings.setdefault("model", models)
    with _sweep_of(config, out, True, **settings) as sweep:
        for preview in previews(sweep):
            say(preview)
        return estimate(sweep, out)
