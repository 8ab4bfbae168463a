"""A sweep's description: who plays which tasks, under which settings and caps."""

import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, ValidationError, ValidationInfo, field_validator, model_validator

from toolmaze.errors import UserError
from toolmaze.llm.budget import Budget
from toolmaze.paths import DATA
from toolmaze.prompts import STANDARD
from toolmaze.records import REFERENCE_AGENTS, ErrorHelp, Json, Record, Start
from toolmaze.suites import Selection
from toolmaze.sweep.entries import (
    REAL,
    WHOLE,
    Amount,
    Count,
    Label,
    Model,
    Positive,
    agents_in,
    beside,
    prompts_in,
)
from toolmaze.text.files import MAX_YAML_MEGABYTES, read_text, read_yaml
from toolmaze.text.parsing import is_nothing, items, known_keys, one_line, word

FORMAT = 1
CONFIGS = DATA / "configs"
RUNS = Path("runs")
CAPS = ("max_cost", "max_total_tokens")
BLANK_CAP = "{} is blank, which would mean no cap. Give an amount, or remove it."

_ALIASES = {
    "version": "format",
    "model": "models",
    "agent": "agents",
    "reference_agents": "agents",
    "prompt": "prompts",
    "guard": "guards",
    "guard_sets": "guards",
}


def _names(given: Any, joiner: str) -> list[str]:
    names = (name for item in items(given) for name in items(item, r"[+,\s]+"))
    return list(dict.fromkeys(word(name).replace("_", joiner) for name in names if not is_nothing(name)))


def _sets(given: Any, joiner: str) -> list[tuple[str, ...]]:
    """Each item is one set: `none`, a name, `a+b` or a list. The order within a set means nothing."""
    sets = (tuple(sorted(_names(item, joiner))) for item in items(given, "[,;]") or [None])
    return list(dict.fromkeys(sets))


def _players_and_prompts(fields: Json, folder: Path | None) -> Json:
    """Their names, apart from their labels and texts. A config that was dumped has them apart already."""
    agents, texts = agents_in(fields.get("agents"), folder), fields.get("prompt_texts", {})
    given = fields.get("prompts")
    prompts = prompts_in(
        [{"text": texts[name]} if name in texts else name for name in given or ()] if texts else given, folder
    )
    return {
        "agents": list(agents),
        "agent_labels": fields.get("agent_labels", {})
        | {name: label for name, label in agents.items() if label},
        "prompts": list(dict.fromkeys(prompt.name for prompt in prompts)) or [STANDARD],
        "prompt_labels": fields.get("prompt_labels", {})
        | {one.name: one.label for one in prompts if one.label},
        "prompt_texts": {prompt.name: prompt.text for prompt in prompts if prompt.text},
    }


class Config(Record):
    """Every model plays every scenario under each prompt, guard set and kind of error help."""

    format: Annotated[Literal[1], WHOLE] = 1
    name: str = "run"
    selection: Selection = Selection()
    models: tuple[Model, ...] = ()
    agents: tuple[str, ...] = ()
    prompts: tuple[str, ...] = ("standard",)
    guards: tuple[tuple[str, ...], ...] = ((),)
    critic: Model | None = None
    error_help: tuple[tuple[ErrorHelp, ...], ...] = ((),)
    repeats: Annotated[Count, Field(le=10_000), WHOLE] = 1
    start: Annotated[Start, BeforeValidator(word)] = "beginning"
    max_steps: Annotated[Count | None, WHOLE] = None
    # Nothing below changes an episode, so all of it may differ on resume.
    label: Label = None  # of the one model or agent
    sizes: dict[str, float] = {}  # billions of parameters, by a model's name or label
    against: str | None = None  # a run folder: stop once this run is known to be worse than it, or not
    margin: Annotated[Amount, Field(le=100), REAL] = 5
    keep_going: bool = False
    max_cost: Annotated[Amount | None, REAL] = None
    max_total_tokens: Annotated[Annotated[int, Field(ge=0)] | None, WHOLE] = None
    concurrency: Annotated[Count, Field(le=4096), WHOLE] = 8
    rpm: Annotated[Positive | None, REAL] = None
    tpm: Annotated[Count | None, WHOLE] = None
    max_retries: Annotated[int, Field(ge=0), WHOLE] = 6
    deadline: Annotated[Positive | None, REAL] = None
    agent_timeout: Annotated[Positive, REAL] = 600
    share: bool = True
    preflight: bool = True
    scheduler: str | None = None
    # Filled in from the items of `agents` and `prompts`.
    agent_labels: dict[str, str] = {}
    prompt_labels: dict[str, str] = {}
    prompt_texts: dict[str, str] = {}

    @model_validator(mode="before")
    @classmethod
    def _as_typed(cls, given: Any, info: ValidationInfo) -> Any:
        if isinstance(given, dict):
            for key, value in given.items():
                if word(key) in ("format", "version") and str(value).isdecimal() and int(value) > FORMAT:
                    raise ValueError(f"it has format {value}, newer than {FORMAT}. Upgrade ToolMaze.")
        fields = known_keys(given, [*cls.model_fields, *Selection.model_fields], _ALIASES)
        fields = {key: value for key, value in fields.items() if value is not None}
        for cap in CAPS:
            if isinstance(fields.get(cap), str) and not fields[cap].strip():
                raise ValueError(BLANK_CAP.format(cap))
        fields |= _players_and_prompts(fields, (info.context or {}).get("folder"))
        loose = {key: fields.pop(key) for key in Selection.model_fields if key in fields}
        if loose and "selection" in fields:
            raise ValueError(f"move '{next(iter(loose))}' under 'selection'")
        return {"selection": loose} | fields

    @field_validator("selection", mode="before")
    @classmethod
    def _selection(cls, given: Any, info: ValidationInfo) -> Any:
        if isinstance(given, Selection):
            return given
        fields = known_keys({"suite": given} if isinstance(given, str) else given, Selection.model_fields)
        if isinstance(fields.get("suite"), str):
            fields["suite"] = beside((info.context or {}).get("folder"), fields["suite"])
        return {key: value for key, value in fields.items() if value is not None}

    @field_validator("name", mode="before")
    @classmethod
    def _name(cls, given: Any) -> str:
        name = unicodedata.normalize("NFC", str(given)).strip()
        if isinstance(given, list | dict) or not re.fullmatch(r"\w[\w .,+()-]{0,99}", name):
            raise ValueError("it names a folder, so use up to 100 letters, digits, dots and dashes")
        return name

    @field_validator("models", mode="before")
    @classmethod
    def _models(cls, given: Any) -> list[Any]:
        return items(given)

    @field_validator("against", mode="before")
    @classmethod
    def _against(cls, given: Any) -> Any:
        return os.fspath(given) if isinstance(given, os.PathLike) else given

    @field_validator("sizes", mode="before")
    @classmethod
    def _sizes(cls, given: Any, info: ValidationInfo) -> dict[str, float]:
        from toolmaze.analysis.scaling import given_sizes  # pandas is slow to import

        folder = (info.context or {}).get("folder")
        is_beside = folder and isinstance(given, str) and (folder / given).exists()
        return given_sizes(folder / given if is_beside else given)

    @field_validator("guards", mode="before")
    @classmethod
    def _guards(cls, given: Any) -> list[tuple[str, ...]]:
        return _sets(given, "-")

    @field_validator("error_help", mode="before")
    @classmethod
    def _error_help(cls, given: Any) -> list[tuple[str, ...]]:
        return _sets(given, "_")

    @property
    def needs_models(self) -> bool:
        """Whether it says `models: []`, which leaves them to be named when it is run."""
        return "models" in self.model_fields_set and not self.models

    @property
    def has_subjects(self) -> bool:
        """Whether anyone plays who is not a reference agent."""
        return bool(self.models or set(self.agents) - set(REFERENCE_AGENTS))

    @property
    def moved(self) -> dict[str, str]:
        """Each server's new address, by its old one."""
        return {
            m.api_base: m.moved_to for m in (*self.models, self.critic) if m and m.api_base and m.moved_to
        }

    @property
    def budget(self) -> Budget:
        priced = (model for model in (self.critic, *reversed(self.models)) if model)
        prices = {(m.name, m.api_base): (m.price[0] / 1e6, m.price[1] / 1e6) for m in priced if m.price}
        return Budget(self.max_cost, self.max_total_tokens, prices)

    @property
    def out(self) -> Path:
        """The run folder, unless another is given."""
        return RUNS / self.name


def validated(fields: Any, path: Path | None = None) -> Config:
    try:
        return Config.model_validate(fields, context={"folder": path and path.parent})
    except ValidationError as error:
        raise UserError(f"{path}: {one_line(error)}" if path else one_line(error)) from None


def _find(name_or_path: str | Path) -> Path:
    shipped = {path.stem: path for path in sorted(CONFIGS.glob("*.yaml"))}
    path = Path(os.path.expanduser(name_or_path))  # noqa: PTH111 (Path.expanduser raises on an unknown user)
    if os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on an overlong name)
        return path
    if (name := str(name_or_path).strip().lower()) in shipped:
        return shipped[name]
    raise UserError(f"There is no config '{name_or_path}'. Give a YAML file, or one of {', '.join(shipped)}.")


def _beside(path: Path, given: Any) -> Any:
    """A file that a config names is looked for beside the config first."""
    if isinstance(given, tuple):
        return tuple(_beside(path, item) for item in given)
    return type(given)(path.parent / given) if given and (path.parent / given).exists() else given


def _read(name_or_path: str | Path) -> Config:
    path = _find(name_or_path)
    fields = read_yaml(path)
    for key, value in fields.items() if isinstance(fields, dict) else ():
        # YAML reads a blank and a deliberate `null` alike, so the text must tell them apart.
        blank = rf"(?m)^[^#\n]*{re.escape(str(key))}\W?[ \t]*:[ \t]*($|[#,}}])"
        if value is None and word(key) in CAPS and re.search(blank, read_text(path, MAX_YAML_MEGABYTES)):
            raise UserError(f"{path}: {BLANK_CAP.format(key)}")
    config = validated(fields, path)
    files = {key: _beside(path, getattr(config.selection, key)) for key in ("corpus", "file")}
    changes: Json = {"selection": config.selection.model_copy(update=files)}
    if "name" not in config.model_fields_set:
        changes["name"] = path.stem
    return config.model_copy(update=changes)


def load_config(config: Config | str | Path, models: str | Sequence[str] | None = None) -> Config:
    """Reads a shipped config by name, or a YAML file. `models` replaces its models."""
    config = config if isinstance(config, Config) else _read(config)
    if not (names := [name for item in items(models) for name in items(item)]):
        return config
    # A model that the config describes keeps its settings.
    described = (
        [model for model in config.models if name in (model.name, model.label)] or [name] for name in names
    )
    chosen = validated({"models": [model for some in described for model in some]}).models
    return config.model_copy(update={"models": chosen})
