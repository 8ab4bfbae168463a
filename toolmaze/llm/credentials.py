"""Settings are saved with a run, so they name the variable that holds a secret, and never the secret."""

import os
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from toolmaze.errors import UserError
from toolmaze.records import ModelSettings
from toolmaze.secrets import is_secret_name, secrets_in, treat_as_secret

# The second is litellm's own spelling.
_VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}|^os\.environ/([A-Za-z_]\w*)$")
_SCHEME = re.compile(r"(bearer|basic|token|key|api-key)?\s*", re.I)
_SECRET_IN_TRANSPORT = re.compile(
    r"auth|cookie|secret|token|(api|access).?key|^(key|sig|signature|code|pass)$", re.I
)
_NOT_SECRET = re.compile(r"(cache|idempotency|routing)[_-]key$", re.I)
_RANDOM_RUN = r"(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z0-9]{20,}"
_RANDOM = re.compile(_RANDOM_RUN + r"|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_CREDENTIAL = re.compile(rf"(?i:^(bearer|basic) )|{_RANDOM_RUN}")
_NAMES_AN_ID = re.compile(r"(organization|project|[_-]id)$", re.I)
_IDS_IN_PATH = ("cloudflare.com", "scaleway.ai", "googleapis.com")  # these put an account's id there


def expanded(value: Any) -> Any:
    """A copy of plain data in which each `${NAME}` is that environment variable's value."""
    if isinstance(value, dict):
        return {name: expanded(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [expanded(item) for item in value]
    return _VARIABLE.sub(_value_of, value) if isinstance(value, str) else value


def _value_of(variable: re.Match[str]) -> str:
    name = variable[1] or variable[2]
    if not (value := os.environ.get(name, "").strip()):
        raise UserError(f"The model's settings name the variable {name}, which is not set. Set it.")
    treat_as_secret(name)
    return value


def with_key_from(model: ModelSettings, variable: str | None) -> ModelSettings:
    """The settings to check and to send, where the user has named the key's variable. Never store them."""
    if variable is None:
        return model
    if not re.fullmatch(r"[A-Za-z_]\w*", variable) or secrets_in(variable):
        raise UserError("--api-key-env takes the name of an environment variable, and not the key itself.")
    return model.model_copy(update={"options": model.options | {"api_key": f"${{{variable}}}"}})


def refuse_secrets(settings: ModelSettings) -> None:
    for name, value, in_transport in _leaves(settings.options):
        if _is_secret(name, value, in_transport):
            raise UserError(
                f"Options are saved with the run, so {name!r} cannot hold a secret. "
                "Set it in the environment, and write '${NAME}' in its place."
            )
    if settings.api_base and holds_a_key(settings.api_base):
        raise UserError(
            "--api-base is saved with the run, so it cannot hold a key or what looks like one. "
            "Set that part in the environment, and write '${NAME}' in its place."
        )


def _leaves(value: Any, name: str = "", in_transport: bool = False) -> Iterator[tuple[str, Any, bool]]:
    """Each value with its name, and whether it is a header or a part of the query."""
    in_transport = in_transport or name.endswith(("headers", "query"))
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, str(key), in_transport)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _leaves(item, name, in_transport)
    else:
        yield name, value, in_transport


def _is_secret(name: str, value: Any, in_transport: bool) -> bool:
    if value is None or isinstance(value, bool):
        return False
    literal = _VARIABLE.sub("", str(value))
    if _SCHEME.fullmatch(literal):
        return False
    if secrets_in(literal):
        return True
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)
    if in_transport and _SECRET_IN_TRANSPORT.search(name):
        return True
    if in_transport and _CREDENTIAL.search(literal) and not _NAMES_AN_ID.search(name):
        return True
    return is_secret_name(name) or (
        words.lower().endswith(("_key", "-key")) and not _NOT_SECRET.search(words)
    )


def holds_a_key(api_base: str) -> bool:
    try:
        address = urlsplit(_VARIABLE.sub("", api_base))
    except ValueError:
        return False  # it is refused as no address
    query = parse_qsl(address.query)
    if address.password or (address.username and address.password is None):
        return True
    if any(_is_secret(name, value, True) for name, value in query):
        return True
    rest = unquote(f"{address.path} {address.query} {address.fragment}")
    if secrets_in(f"{address.netloc} {rest}"):
        return True
    return bool(_RANDOM.search(rest)) and not (address.hostname or "").endswith(_IDS_IN_PATH)
