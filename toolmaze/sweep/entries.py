"""The models, agents and prompts of a config, as users write them."""

import os
import re
import unicodedata
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator, model_validator

from toolmaze.llm.local import has_tool_template
from toolmaze.llm.models import is_local
from toolmaze.prompts import PROMPTS, STANDARD, name_of
from toolmaze.records import Json, ModelSettings, Record
from toolmaze.secrets import is_secret_name
from toolmaze.settings import Real, Settings, Whole, as_list, setting
from toolmaze.text.files import read_text
from toolmaze.text.parsing import items, known_keys, number, whole_number, word

LONGEST_LABEL = 100
MAX_PROMPT_MEGABYTES = 1
Price = Annotated[Real, Field(ge=0)]
_NUMERIC = re.compile(r"top_[pk]|min_p|seed|\w+_penalty|context")


def label_of(given: Any) -> str | None:
    if given is None:
        return None
    label = " ".join(unicodedata.normalize("NFC", str(given)).split())
    if isinstance(given, list | dict) or not 0 < len(label) <= LONGEST_LABEL or not label.isprintable():
        raise ValueError(f"a label is a line of 1 to {LONGEST_LABEL} characters")
    return label


Label = Annotated[str | None, BeforeValidator(label_of)]


class Model(Settings):
    """A model as a user names it. What is left unset comes from the suite's protocol."""

    name: Annotated[str, Field(min_length=1)]
    label: Label = None
    api_base: str | None = setting(None, "URL", "the server's address, such as http://localhost:8000/v1")
    api_key_env: str | None = setting(
        None, "VARIABLE", "the environment variable that holds this server's key"
    )
    moved_from: str | None = setting(None, "URL", "the address that this same server had when the run began")
    moved_to: str | None = Field(None, exclude=True)  # set on resume, as `api_base` becomes the old one again
    temperature: Real | None = setting(None, "T", "the suite's by default; 'none' sends none", ge=0)
    max_tokens: Whole | None = setting(None, "N", "output tokens in one reply; the suite's by default", ge=1)
    tool_format: Annotated[Literal["native", "json"], BeforeValidator(word)] = setting(
        "native", "FORMAT", "native, or json, which a local model with no tool template gets unasked"
    )
    options: Json = setting({}, "KEY=VALUE", "further request parameters, such as top_p=0.9")
    local: Json = setting({}, "KEY=VALUE", "a local model's quantization, context or thinking")
    price: tuple[Price, Price] | None = setting(
        None, "IN,OUT", "USD per million tokens, where litellm has none"
    )

    @model_validator(mode="before")
    @classmethod
    def _as_typed(cls, given: Any) -> Any:
        if isinstance(given, ModelSettings):
            given = given.model_dump(exclude_unset=True)
        if isinstance(given, str):
            given = {"name": given}
        if isinstance(given, dict) and not any(word(key) in ("name", "model") for key in given):
            (name, settings), *others = given.items() or [("", None)]
            if not others and isinstance(settings, dict):
                given = {**settings, "name": name}  # `- some/model: {temperature: 0}`
        if isinstance(given, dict) and any(word(key) == "key" or is_secret_name(word(key)) for key in given):
            raise ValueError(
                "a key cannot be given here. Set it in the environment, and name it as api_key_env."
            )
        fields = known_keys(given, [key for key in cls.model_fields if key != "moved_to"], {"model": "name"})
        kept = {key: value for key, value in fields.items() if value is not None or key == "temperature"}
        return {key: value.strip() if isinstance(value, str) else value for key, value in kept.items()}

    @field_validator("price", mode="before")
    @classmethod
    def _price(cls, given: Any) -> Any:
        if isinstance(given, dict):
            sides = known_keys(given, ("input", "output"))
            given = [sides[side] for side in ("input", "output") if side in sides]
        prices = items(given, r"[/;]|,\s" if re.search(r"[/;]|,\s", str(given)) else r"[,\s]")
        if len(prices) != 2:
            raise ValueError("give two prices in USD per million tokens, input then output, such as 3,15")
        return prices

    @field_validator("options", "local")
    @classmethod
    def _numbers(cls, given: Json) -> Json:
        """A number in quotes would be sent as text, and be another condition than the same number without."""
        read = dict(given)
        for key, value in given.items():
            if isinstance(value, str) and _NUMERIC.fullmatch(key):
                try:
                    amount = float(whole_number(value) if key == "context" else number(value))
                except (TypeError, ValueError):
                    raise ValueError(f"{key} must be a number, not '{value[:60]}'") from None
                read[key] = int(amount) if amount.is_integer() else amount
        return read

    def settings(self, temperature: float | None, max_tokens: int) -> ModelSettings:
        """The model's settings, with a suite's defaults filled in."""
        settings = ModelSettings(
            **self.model_dump(include={"name", "api_base", "tool_format", "options", "local"}),
            temperature=self.temperature if "temperature" in self.model_fields_set else temperature,
            max_tokens=self.max_tokens or max_tokens,
        )
        if "tool_format" in self.model_fields_set or not is_local(settings) or has_tool_template(settings):
            return settings
        return settings.model_copy(update={"tool_format": "json"})


def located(name: Any, folder: Path | None) -> str:
    """A file that a config names is looked for beside the config first."""
    path = os.path.expanduser(str(name))  # noqa: PTH111 (Path.expanduser raises on an unknown user)
    return str(folder / path) if folder and os.path.exists(folder / path) else path  # noqa: PTH110


def located_code(name: str, folder: Path | None) -> str:
    """The same for `file.py:attr`."""
    source, _, attribute = name.rpartition(":")
    return f"{located(source, folder)}:{attribute}" if source.endswith(".py") else name


def is_file(path: str) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 (Path.is_file raises on an overlong name)


class NamedAgent(Record):
    name: str
    label: Label = None


def agents_in(given: Any, folder: Path | None) -> list[NamedAgent]:
    agents = {}
    for item in items(given, "[,;]"):  # a file's path may hold spaces
        fields = _fields(item, ("name", "label"), {"agent": "name"})
        if not isinstance(names := fields.get("name"), str):
            raise ValueError("give each agent as a name, or as {name: ..., label: ...}")
        listed = [names] if ".py:" in names else items(names)
        for name in listed:
            name = located_code(name, folder) if ":" in name else name.lower()
            agents[name] = NamedAgent(name=name, label=label_of(fields.get("label")))
    return list(agents.values())


class Prompt(Record):
    name: str = STANDARD  # a shipped prompt's, or the hash of `text`
    text: str | None = None
    label: Label = None


def prompts_in(given: Any, folder: Path | None) -> list[Prompt]:
    """A text may list several with commas, unless it is the name of a file."""
    prompts = {}
    for item in as_list(given):
        parts = [item] if is_file(located(item, folder)) else items(item, "[,;]")
        for part in parts:
            prompt = _prompt(part, folder)
            prompts[prompt.name] = prompt
    return list(prompts.values()) or [Prompt()]


def _fields(item: Any, keys: tuple[str, ...], aliases: dict[str, str]) -> Json:
    if isinstance(item, Record):
        return item.model_dump(exclude_none=True)
    fields = known_keys(item, keys, aliases) if isinstance(item, dict) else {"name": item}
    return {key: value for key, value in fields.items() if value is not None}


def _prompt(item: Any, folder: Path | None) -> Prompt:
    fields = _fields(item, ("name", "file", "text", "label"), {"path": "file", "prompt": "name"})
    name, file, text, label = map(fields.get, ("name", "file", "text", "label"))
    if (file and text) or not fields.keys() - {"label"}:
        raise ValueError("give each prompt as a name, a `file` or a `text`")
    if file is None and text is None:
        if (shipped := word(name).replace("_", "-")) in PROMPTS:
            return Prompt(name=shipped, label=label_of(label))
        name, file = None, name
    if file is not None:
        if not is_file(path := located(file, folder)):
            known = ", ".join(PROMPTS)
            raise ValueError(f"Unknown prompt {str(file)[:60]!r}. Use {known}, a file, or {{'text': ...}}.")
        name, text = name or Path(path).stem[:LONGEST_LABEL], read_text(path, MAX_PROMPT_MEGABYTES)
    if not isinstance(text, str) or not text.strip():
        raise ValueError(f"{file or 'the text'} holds no prompt. Write one there.")
    text = unicodedata.normalize("NFC", text.replace("\r\n", "\n")).strip().encode(errors="replace").decode()
    key = name_of(text)
    label = label or (None if name == key else name)  # any other name of a user's prompt is its label
    return Prompt(name=key, text=None if key in PROMPTS else text, label=label_of(label))
