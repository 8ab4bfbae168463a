"""Finds what a command goes on with in its folder, however it is spelt this time, and says what is new."""

from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from toolmaze.errors import UserError
from toolmaze.llm import address_in_environment
from toolmaze.llm.litellm_adapter import litellm
from toolmaze.store import Condition, Manifest
from toolmaze.sweep.config import ROLES, Config
from toolmaze.sweep.entries import Model

_DEFAULT_PORTS = {"http": 80, "https": 443}


def _address(url: str | None) -> object:
    try:
        parts = urlsplit(url or "")
        port = parts.port or _DEFAULT_PORTS.get(parts.scheme)
    except ValueError:
        return url
    host = "127.0.0.1" if parts.hostname == "localhost" else parts.hostname
    return parts.scheme, host, port, parts.path.rstrip("/"), parts.query


def _same_name(one: str, other: str) -> bool:
    """litellm takes a well-known model's name with or without its provider."""
    short, long = sorted((one, other), key=len)
    if long.endswith(f"/{short}"):
        with suppress(Exception):  # it raises all sorts for a name that it does not know
            return bool(litellm().get_llm_provider(short)[:2] == litellm().get_llm_provider(long)[:2])
    return one == other


def with_stored_spellings(config: Config, manifest: Manifest | None) -> Config:
    """The config, with each model under the name and address that the folder knows it by."""
    known = [(model.name, model.api_base) for model in manifest.models] if manifest else []
    moved = {_address(new): old for new, old in manifest.moved.items()} if manifest else {}

    def respelt(model: Model) -> Model:
        if not model.api_base:  # a variable such as OPENAI_BASE_URL changes who answers
            now = address_in_environment(model.name)
            if name := _inherits(model.name, now, manifest):
                return model.model_copy(update={"name": name, "moved_to": now})
            model = model.model_copy(update={"api_base": now})
        addresses = [model.moved_from or model.api_base]
        if not model.moved_from and _address(model.api_base) in moved:
            addresses.append(moved[_address(model.api_base)])
        for address in addresses:
            fits = [
                one
                for one in known
                if _address(one[1]) == _address(address) and _same_name(one[0], model.name)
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
    helpers = {role: respelt(model) for role in ROLES if (model := getattr(config, role))}
    return config.model_copy(update={"models": models, **helpers})


def _inherits(name: str, address: str | None, manifest: Manifest | None) -> str | None:
    """The name under which an older format stored the model without its address, if this is that address."""
    for stored, first in (manifest.inherited_addresses if manifest else {}).items():
        if _same_name(stored, name):
            if first is None or _address(first) == _address(address):
                return stored
            if not address:
                raise UserError(
                    f"This run had {name} at another address. Set that again, or use a new folder."
                )
    return None


def stored_agent_name(name: str, manifest: Manifest | None) -> str:
    """`mine:solve` and `./mine.py:solve` are one agent. `v1/mine.py:solve` and `v2/mine.py:solve` are two."""
    known = [condition.agent for condition in manifest.conditions.values()] if manifest else []
    if name in known:
        return name
    return next((stored for stored in known if _place(stored) == _place(name)), name)


def _place(agent: str) -> tuple[Path, str]:
    source, _, attribute = agent.rpartition(":")
    return Path(source if source.endswith(".py") else f"{source.replace('.', '/')}.py").resolve(), attribute


def _but(condition: Condition, *fields: str) -> object:
    return condition.model_dump(exclude=set(fields))


def what_changed(new: Condition, manifest: Manifest) -> str | None:
    """A line for a condition that differs from one of the folder only in what its name does not show."""
    if new.id in manifest.conditions:
        return None
    anew, prompt = "so it runs as a new condition", ("prompt", "prompt_text")
    for stored in reversed(manifest.conditions.values()):
        if _but(stored, "code") == _but(new, "code"):
            parts = {part for part, _ in stored.code.items() ^ new.code.items()} - {"agent", "family"}
            if changed := ", ".join(sorted(parts)):  # a user's own code has a line of its own
                return f"The guards of {new.name} changed ({changed}), {anew}. The old results are kept."
            return None
        if new.prompt_text and stored.prompt_text and _but(stored, *prompt) == _but(new, *prompt):
            return f"{new.name} has a prompt with a new text, {anew}. The old results are kept."
        if stored.model_dump(exclude={"model": {"api_base"}}) == new.model_dump(
            exclude={"model": {"api_base"}}
        ):
            return (
                f"{new.name} has a new address, {anew}. If its server only moved, use --moved-from OLD_URL."
            )
    return None
