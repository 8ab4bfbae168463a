"""What can be known about a model without calling it: its provider, limits, price and key."""

import os
import re
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from urllib.parse import urlsplit

from toolmaze.errors import UserError
from toolmaze.llm.credentials import expanded, refuse_secrets
from toolmaze.llm.litellm_adapter import litellm
from toolmaze.llm.local import check_local, with_thinking_settled
from toolmaze.records import Json, ModelSettings
from toolmaze.secrets import SECRET_NAME

UNFIT_PROVIDERS = {
    "ollama": ("imitates tool calls with a prompt, which causes loops", "ollama_chat"),
    "aiohttp_openai": ("misreports errors", "openai"),
}
# These find credentials in files and cloud metadata too, so only a request can tell that none is there.
AMBIENT_CREDENTIALS = ("azure", "azure_ai", "bedrock", "sagemaker", "vertex_ai", "ollama_chat")
OWN_SERVERS = ("hosted_vllm", "lm_studio", "openai_like")  # without an address, litellm turns to OpenAI's
# These would add a second retry layer, change the request unrecorded, or break the reading of replies.
RESERVED_OPTIONS = frozenset(
    {"model", "messages", "tools", "functions", "stream", "n", "api_base", "base_url", "custom_llm_provider"}
    | {"temperature", "max_tokens", "max_completion_tokens", "timeout", "max_retries", "num_retries"}
    | {"fallbacks", "drop_params", "mock_response", "litellm_logging_obj", "logger_fn"}
)
NO_TEMPERATURE = (
    "Choose another temperature, or send none: --temperature none (temperature: null in a config)."
)


@dataclass(frozen=True)
class Provider:
    """Where litellm sends a name."""

    provider: str
    model: str
    facts: Json  # the model's row in litellm's table; empty if it has none

    @property
    def name(self) -> str:
        return f"{self.provider}/{self.model}"

    @property
    def price(self) -> tuple[float, float] | None:
        prices = self.facts.get("input_cost_per_token"), self.facts.get("output_cost_per_token")
        return None if prices[0] is None or prices[1] is None else (prices[0], prices[1])

    @property
    def may_use_responses(self) -> bool:
        """Whether litellm sends it, under some options, to the Responses API in place of chat completions."""
        by_name = re.search(r"^responses/|codex|gpt-[5-9]", self.model)
        is_openai = self.provider in ("openai", "azure", "azure_ai")
        return self.facts.get("mode") == "responses" or (is_openai and by_name is not None)


def is_local(settings: ModelSettings) -> bool:
    return settings.name.startswith("local/")


@cache
def route_of(name: str, api_base: str | None) -> Provider:
    library = litellm()
    try:
        model, provider, _, _ = library.get_llm_provider(name)
    except library.BadRequestError:
        if not api_base:
            close = get_close_matches(name, _chat_models(), n=1, cutoff=0.8)
            hint = f"Did you mean {close[0]}? Otherwise use" if close else "Use"
            raise UserError(
                f"Unknown model {name!r}. {hint} a litellm name such as openai/gpt-4o, "
                "local/<publisher>/<model>, or --api-base for a server of your own."
            ) from None
        model, provider = name, "openai"
    if not model.strip():
        raise UserError(f"{name!r} names a provider but no model. Use {provider}/<model>.")
    # The table is read directly because litellm's own lookup asks some providers over the network.
    listed = model.removeprefix("responses/").removeprefix("converse/")
    facts = library.model_cost.get(f"{provider}/{listed}") or library.model_cost.get(listed, {})
    if not facts.get("litellm_provider", "").startswith(provider.removesuffix("_chat")):
        facts = {}
    return Provider(provider, model, dict(facts))


def _chat_models() -> list[str]:
    rows = ((name, row) for name, row in litellm().model_cost.items() if row.get("mode") == "chat")
    return [known for name, row in rows for known in (name, f"{row.get('litellm_provider')}/{name}")]


def effective_settings(settings: ModelSettings) -> ModelSettings:
    """The settings that will be sent and recorded: the output cap is lowered to the model's own."""
    if is_local(settings):
        return with_thinking_settled(settings)
    if "${" not in (settings.api_base or ""):  # the variable may be set on Dask workers alone
        _check_address(settings.api_base)
    most = route_of(settings.name, settings.api_base).facts.get("max_output_tokens")
    if isinstance(most, int) and 0 < most < settings.max_tokens:
        return settings.model_copy(update={"max_tokens": most})
    return settings


def price_of(settings: ModelSettings) -> tuple[float, float] | None:
    """USD for one input token and one output token, or None if litellm knows no price."""
    return None if is_local(settings) else route_of(settings.name, settings.api_base).price


def reports_charges(settings: ModelSettings) -> bool:
    """Whether each reply will say what it cost, so that a cap needs no price."""
    return settings.name.startswith("openrouter/") or "//openrouter.ai/" in (settings.api_base or "")


def count_tokens(text: str) -> int:
    """An estimate, by the OpenAI tokenizer that litellm ships."""
    return len(litellm().encoding.encode(text, disallowed_special=()))


def missing_keys(route: Provider) -> list[str]:
    """The environment variables that would hold the provider's key, if none of them is set."""
    if route.provider in AMBIENT_CREDENTIALS:
        return []
    library, usual = litellm(), f"{route.provider.upper()}_API_KEY"
    if not os.environ.get(usual, "unset").strip():
        return [usual]
    _, _, key, address = library.get_llm_provider(route.name)
    if key:
        return []
    wanted = library.validate_environment(route.name)["missing_keys"]
    # litellm checks only some hosted providers. To the others it would send OPENAI_API_KEY instead.
    hosted = (address or "").startswith("https://") and route.provider in library.openai_compatible_providers
    keys = [name for name in wanted if SECRET_NAME.search(name)]
    return keys or ([usual] if hosted and usual not in os.environ else [])


def check_model(settings: ModelSettings) -> None:
    """Raises `UserError` for whatever can be found wrong without the network."""
    refuse_secrets(settings)
    check_usable(settings)


def check_usable(settings: ModelSettings) -> None:
    """The part of `check_model` that concerns the process which will call the model."""
    if reserved := [name for name in settings.options if name in RESERVED_OPTIONS]:
        raise UserError(f"ToolMaze sets {reserved[0]!r} itself. Remove it from the model's options.")
    options = expanded(settings.options)
    if is_local(settings):
        if settings.api_base:
            raise UserError(f"{settings.name} starts a server of its own. Remove --api-base.")
        check_local(settings)
        return
    if settings.local:
        raise UserError(f"{settings.name} is not a local/ model. Remove its `local` settings.")
    _check_address(expanded(settings.api_base))
    route = route_of(settings.name, settings.api_base)
    if route.provider in UNFIT_PROVIDERS:
        flaw, better = UNFIT_PROVIDERS[route.provider]
        raise UserError(f"litellm's {route.provider}/ {flaw}. Use {better}/{route.model}.")
    if route.facts.get("mode", "chat") not in ("chat", "responses", "completion"):
        raise UserError(f"{settings.name} is for {route.facts['mode']}, not for chat. Choose a chat model.")
    if not settings.api_base and "api_key" not in options and (keys := missing_keys(route)):
        raise UserError(f"{settings.name} needs a key. Set {' or '.join(keys)} in the environment.")
    own_server = route.provider in OWN_SERVERS
    if own_server and not (settings.api_base or os.environ.get(f"{route.provider.upper()}_API_BASE")):
        raise UserError(f"{settings.name} needs its server's address. Give --api-base.")
    _check_parameters(settings, options, route)


def _check_address(api_base: str | None) -> None:
    if api_base is None:
        return
    try:
        address = urlsplit(api_base)
        whole = address.scheme in ("http", "https") and bool(address.hostname) and address.port != 0
    except ValueError:
        whole = False
    if not whole:
        raise UserError("--api-base is not a web address. Give one such as http://localhost:8000/v1.")


def _check_parameters(settings: ModelSettings, options: Json, route: Provider) -> None:
    library = litellm()
    parameters = {**options, "temperature": settings.temperature}
    for name, value in parameters.items():
        if value is None or name not in library.OPENAI_CHAT_COMPLETION_PARAMS:
            continue
        try:
            library.get_optional_params(route.model, custom_llm_provider=route.provider, **{name: value})
        except library.UnsupportedParamsError:
            mend = NO_TEMPERATURE if name == "temperature" else "Remove it from the model's options."
            shown = settings.options.get(name, value)
            raise UserError(f"{settings.name} does not take {name}={shown}. {mend}") from None
