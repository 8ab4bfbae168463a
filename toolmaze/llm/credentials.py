"""Settings are saved with a run, so they name the variable that holds a secret, and never the secret."""

import os
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from toolmaze.errors import UserError
from toolmaze.records import ModelSettings
from toolmaze.secrets import secrets_in, treat_as_secret

# The second is litellm's own spelling.
_VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}|^os\.environ/([A-Za-z_]\w*)$")
_RANDOM_RUN = r"(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z0-9]{20,}"
_RANDOM = re.compile(_RANDOM_RUN + r"|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_NAMES_A_KEY = re.compile(r"(?<!cache.)(?<!idempotency.)(?<!routing.)key$|^(sig|signature|code|pass)$", re.I)
_NAMES_AN_ID = re.compile(r"(organization|project|[_-]id)$", re.I)
_IDS_IN_PATH = ("cloudflare.com", "scaleway.ai", "googleapis.com")  # these put an account's id there


def _value_of(variable: re.Match[str]) -> str:
    name = variable[1] or variable[2]
    if not (value := os.environ.get(name, "").strip()):
        raise UserError(f"The model's settings name the variable {name}, which is not set. Set it.")
    treat_as_secret(name)
    return value


def expanded(value: Any, value_of: Callable[[re.Match[str]], str] = _value_of) -> Any:
    """A copy of plain data in which each `${NAME}` is that environment variable's value."""
    if isinstance(value, dict):
        return {name: expanded(item, value_of) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [expanded(item, value_of) for item in value]
    return _VARIABLE.sub(value_of, value) if isinstance(value, str) else value


def with_key_from(model: ModelSettings, variable: str | None) -> ModelSettings:
    """The settings to check and to send, where the user has named the key's variable. Never store them."""
    if variable is None:
        return model
    if not re.fullmatch(r"[A-Za-z_]\w*", variable) or secrets_in(variable):
        raise UserError("--api-key-env takes the name of an environment variable, and not the key itself.")
    return model.model_copy(update={"options": model.options | {"api_key": f"${{{variable}}}"}})


def refuse_secrets(settings: ModelSettings) -> None:
    """A refusal costs little, so this is warier than the finder: in a header, any random text counts."""
    for name, value in settings.options.items():
        literal = expanded(value, lambda _: "")
        fields = literal if isinstance(literal, dict) and name.endswith(("headers", "query")) else {}
        if secrets_in({name: literal}) or any(_is_a_key(*field) for field in fields.items()):
            raise UserError(
                f"Options are saved with the run, so {name!r} cannot hold a secret. "
                "Set it in the environment, and write '${NAME}' in its place."
            )
    if settings.api_base and holds_a_key(settings.api_base):
        raise UserError(
            "--api-base is saved with the run, so it cannot hold a key or what looks like one. "
            "Set that part in the environment, and write '${NAME}' in its place."
        )


def _is_a_key(name: str, value: Any) -> bool:
    is_random = re.search(_RANDOM_RUN, str(value)) and not _NAMES_AN_ID.search(name)
    return bool(is_random or (value and _NAMES_A_KEY.search(name)))


def holds_a_key(api_base: str) -> bool:
    try:
        address = urlsplit(_VARIABLE.sub("", api_base))
    except ValueError:
        return False  # it is refused as no address
    if address.password or (address.username and address.password is None):
        return True
    rest = unquote(f"{address.path} {address.query} {address.fragment}")
    if secrets_in(f"{address.netloc} {rest}") or any(_is_a_key(*field) for field in parse_qsl(address.query)):
        return True
    return bool(_RANDOM.search(rest)) and not (address.hostname or "").endswith(_IDS_IN_PATH)
