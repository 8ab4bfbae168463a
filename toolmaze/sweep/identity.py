"""Tells which condition of a folder a command goes on with: what changed is new, and the rest is not."""

from contextlib import suppress
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

from toolmaze.agents.custom import Agent
from toolmaze.errors import UserError
from toolmaze.fingerprint import fingerprint
from toolmaze.guards import VERSIONS
from toolmaze.guards.assemble import contracts_file
from toolmaze.llm.litellm_adapter import litellm
from toolmaze.records import REFERENCE_AGENTS, Scenario, content_id
from toolmaze.registry import family_of, is_shipped
from toolmaze.store import Condition, Manifest
from toolmaze.sweep.config import Config
from toolmaze.sweep.entries import Model

_DEFAULT_PORTS = {"http": 80, "https": 443}


@cache
def _digest(contracts: Path) -> str:
    return content_id(contracts.read_text(encoding="utf-8").split())[:12]


def code_of(agent: Agent | None, guard_names: tuple[str, ...], scenario: Scenario) -> dict[str, str]:
    """The versions of what a trial only names. A guard's first version goes without saying."""
    family = family_of(scenario)
    code = {name: str(VERSIONS[name]) for name in guard_names if VERSIONS.get(name, 1) > 1}
    if "monitor" in guard_names and is_shipped(family):
        code["contracts"] = _digest(contracts_file((scenario.suite, scenario.suite_version)))
    if agent:
        code["agent"] = fingerprint(agent)
    if not is_shipped(family):
        code["family"] = fingerprint(family)
    return code


def _address(url: str | None) -> object:
    try:
        parts = urlsplit(url or "")
        host = "127.0.0.1" if parts.hostname == "localhost" else parts.hostname
        return (
            parts.scheme,
            host,
            parts.port or _DEFAULT_PORTS.get(parts.scheme),
            parts.path.rstrip("/"),
            parts.query,
        )
    except ValueError:
        return url


def _same_name(one: str, other: str) -> bool:
    """litellm takes a well-known model's name with or without its provider."""
    short, long = sorted((one, other), key=len)
    if long.endswith(f"/{short}"):
        with suppress(Exception):  # it raises all sorts for a name that it does not know
            return bool(litellm().get_llm_provider(short)[:2] == litellm().get_llm_provider(long)[:2])
    return one == other


def with_stored_spellings(config: Config, manifest: Manifest | None) -> Config:
    """The config, with each model under the name and address that the folder knows it by."""
    conditions = manifest.conditions.values() if manifest else ()
    known = [
        (one.name, one.api_base) for stored in conditions for one in (stored.model, stored.critic) if one
    ]
    moved = {_address(new): old for new, old in manifest.moved.items()} if manifest else {}

    def respelt(model: Model) -> Model:
        was = model.moved_from or moved.get(_address(model.api_base))
        addresses = [was] if model.moved_from else [model.api_base, *filter(None, [was])]
        for address in addresses:
            fits = [
                pair
                for pair in known
                if _address(pair[1]) == _address(address) and _same_name(pair[0], model.name)
            ]
            if fits:
                name, stored = (model.name, address) if (model.name, address) in fits else fits[0]
                now = model.api_base if _address(stored) != _address(model.api_base) else None
                return model.model_copy(update={"name": name, "api_base": stored, "moved_to": now})
        if model.moved_from:
            raise UserError(f"This run never had {model.name} at the address of --moved-from. Check both.")
        known.append((model.name, model.api_base))
        return model

    models = tuple(map(respelt, config.models))
    return config.model_copy(update={"models": models, "critic": config.critic and respelt(config.critic)})


def _but(condition: Condition, *fields: str) -> object:
    return condition.model_dump(exclude=set(fields))


def _callable_named(agent: str) -> tuple[str, str]:
    source, _, attribute = agent.rpartition(":")
    return Path(source).stem if source.endswith(".py") else source.rpartition(".")[2], attribute


def continued(wanted: Condition, manifest: Manifest | None, is_function: bool) -> Condition:
    """The folder's condition that is the wanted one in another dress, or else the wanted one."""
    if not manifest or wanted.id in manifest.conditions:
        return wanted
    for stored in manifest.conditions.values():
        code = manifest.inherited.get(stored.id, stored.code)
        unread = ("prompt",) if stored.agent in REFERENCE_AGENTS else ()
        if _but(stored, "code", "agent", *unread) != _but(wanted, "code", "agent", *unread):
            continue
        renamed = "agent" in wanted.code and (
            is_function or _callable_named(stored.agent) == _callable_named(wanted.agent)
        )
        # Format 1 did not record code, so its conditions are taken to have the first that resumes them.
        if (stored.agent == wanted.agent and code is None) or (
            (stored.agent == wanted.agent or renamed) and code == wanted.code
        ):
            return stored
    return wanted


def _anywhere(condition: Condition) -> object:
    return condition.model_dump(exclude={"model": {"api_base"}})


def what_changed(new: Condition, manifest: Manifest) -> str | None:
    """A line for a condition that differs from one of the folder only in what its name does not show."""
    anew, prompt = "so it runs as a new condition", ("prompt", "prompt_text")
    for stored in () if new.id in manifest.conditions else reversed(manifest.conditions.values()):
        if _but(stored, "code") == _but(new, "code"):
            old = manifest.inherited.get(stored.id) or stored.code
            parts = sorted(part for part in {*old, *new.code} if old.get(part) != new.code.get(part))
            named = {"agent": "code", "family": "suite's code", "contracts": "contracts"}
            changed = " and ".join(named.get(part, f"guard {part}") for part in parts)
            return f"The {changed} of {new.name} changed, {anew}. The old results are kept."
        if new.prompt_text and stored.prompt_text and _but(stored, *prompt) == _but(new, *prompt):
            return f"{new.name} has a prompt with a new text, {anew}. The old results are kept."
        if _anywhere(stored) == _anywhere(new):
            return (
                f"{new.name} has a new address, {anew}. If its server only moved, use --moved-from OLD_URL."
            )
    return None
