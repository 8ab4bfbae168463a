"""A sweep's description: who plays which tasks, under which settings and caps."""

import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ValidationError, ValidationInfo, field_validator, model_validator

from toolmaze.errors import UserError
from toolmaze.llm.budget import Budget
from toolmaze.paths import DATA
from toolmaze.prompts import STANDARD
from toolmaze.records import REFERENCE_AGENTS, ErrorHelp, Json, ModelSettings, Start
from toolmaze.settings import Real, Settings, Whole, setting
from toolmaze.suites import Selection
from toolmaze.sweep.entries import Label, Model, agents_in, beside, prompts_in
from toolmaze.text.files import MAX_YAML_MEGABYTES, read_text, read_yaml
from toolmaze.text.parsing import is_nothing, items, known_keys, one_line, whole_number, word

FORMAT = 1
CONFIGS = DATA / "configs"
RUNS = Path("runs")
ROLES = ("critic", "judge")  # the models that help beside the player
MODEL_SETTINGS = [name for name, field in Model.model_fields.items() if field.description]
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


class Config(Settings):
    """Every model plays every scenario under each prompt, guard set and kind of error help."""

    format: Annotated[Literal[1], BeforeValidator(whole_number)] = 1
    name: str = "run"
    selection: Selection = Selection()
    models: tuple[Model, ...] = setting((), "NAME", "a litellm name, or local/<hub name>")
    agents: tuple[str, ...] = setting((), "NAME", "a reference agent, or your own as FILE.py:attr")
    prompts: tuple[str, ...] = setting(
        (STANDARD,), "NAME|FILE", "standard, failure-aware, or your own; each is run"
    )
    guards: tuple[tuple[str, ...], ...] = setting(
        ((),), "NAME", "guards to combine, such as retry and monitor"
    )
    critic: Model | None = setting(None, "MODEL", "the critic guard's model; the player's by default")
    error_help: tuple[tuple[ErrorHelp, ...], ...] = setting(
        ((),), "KIND", "errors also show next_step, valid_values"
    )
    repeats: Whole = setting(1, "N", "samples of each trial", ge=1, le=10_000)
    start: Annotated[Start, BeforeValidator(word)] = setting(
        "beginning", "WHERE", "or fault: a script plays up to it"
    )
    max_steps: Whole | None = setting(None, "N", "steps in an episode; the suite's by default", ge=1)
    # Nothing below changes an episode, so all of it may differ on resume.
    judge: Model | None = setting(None, "MODEL", "reads each answer, to tell whether it claims success")
    label: Label = setting(None, "LABEL", "what tables and figures call the one model or agent")
    sizes: dict[str, float] = setting({}, "TABLE", "billions of parameters by model, for the scale fit")
    against: str | None = setting(
        None, "DIR", "stop once this run is known to be worse than that one, or not"
    )
    margin: Real = setting(5, "POINTS", "the loss that `against` accepts", ge=0, le=100)
    keep_going: bool = setting(False, "", "go on although the first episodes all break alike")
    max_cost: Real | None = setting(
        None, "USD", "stop once the folder has paid this much, over all resumes", ge=0
    )
    max_total_tokens: Whole | None = setting(
        None, "N", "stop once the folder has paid for this many tokens", ge=0
    )
    concurrency: Whole = setting(
        8, "N", "most calls in flight to a model, or episodes of an agent", ge=1, le=4096
    )
    rpm: Real | None = setting(None, "N", "most requests a minute to each model", gt=0)
    tpm: Whole | None = setting(None, "N", "most tokens a minute, in and out, to each model", ge=1)
    max_retries: Whole = setting(6, "N", "further tries of a failed request", ge=0)
    deadline: Real | None = setting(None, "SECONDS", "longest wait for one reply", gt=0)
    agent_timeout: Real = setting(600, "SECONDS", "longest episode of your own agent", gt=0)
    share: bool = setting(True, "", "trials that send the same request share one reply")
    preflight: bool = setting(True, "", "two test calls go to each server before the run")
    scheduler: str | None = setting(None, "ADDRESS", "make the model calls on this Dask scheduler's workers")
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
        from toolmaze.analysis.sizes import given_sizes  # pandas is slow to import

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
    def all_models(self) -> list[Model]:
        return [*self.models, *filter(None, (getattr(self, role) for role in ROLES))]

    @property
    def budget(self) -> Budget:
        priced = reversed(self.all_models)  # so that the first price of a model stands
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


def config_of(
    model: str | ModelSettings | Sequence[str] | None = None,
    agent: str | Sequence[str] | None = None,
    guards: str | Sequence[str] = (),
    error_help: str | Sequence[str] = (),
    **settings: Any,
) -> Config:
    """The config of one command or call. `guards` is one set, and a model's settings stand beside the rest.

    Those are the player's, or the judge's if an agent plays. `judge_price` and the like are a role's.
    """
    if bool(model) == bool(agent):
        raise UserError("Give either a model or an agent.")
    own = {key: settings.pop(key) for key in MODEL_SETTINGS if key in settings}
    if own and not (model or settings.get("judge")):
        raise UserError(f"'{next(iter(own))}' is a model's setting, and an agent takes none. Remove it.")
    for role in ROLES:
        its = {key: settings.pop(f"{role}_{key}") for key in MODEL_SETTINGS if f"{role}_{key}" in settings}
        if settings.get(role):
            settings[role] = _with_settings(settings[role], its if model else own | its)
        elif its:
            raise UserError(
                f"'{role}_{next(iter(its))}' is a setting of the {role}'s model. Name it with --{role}."
            )
    models = [_with_settings(one, own) for one in ([model] if isinstance(model, str) else items(model))]
    return validated(
        {
            "models": models or None,
            "agents": agent,
            "guards": [guards],
            "error_help": [error_help],
            **settings,
        }
    )


def _with_settings(model: Any, settings: Json) -> Any:
    if isinstance(model, ModelSettings):
        model = model.model_dump(exclude_unset=True)
    return (model if isinstance(model, dict) else {"name": model}) | settings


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
