"""Settings that are declared once, and are then a config key, a flag and a keyword in Python."""

import os
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator, Field, ValidationError, ValidationInfo, model_validator

from toolmaze.errors import UserError
from toolmaze.records import Json, Record
from toolmaze.text.parsing import is_nothing, number, one_line, suggestion, whole_number, word


def located(name: Any, info: ValidationInfo) -> str:
    """A file that a config names is looked for beside the config first."""
    path = os.path.expanduser(str(name))  # noqa: PTH111 (Path.expanduser raises on an unknown user)
    folder = (info.context or {}).get("folder")
    return str(folder / path) if folder and os.path.exists(folder / path) else path  # noqa: PTH110


def located_code(name: str, info: ValidationInfo) -> str:
    """The same for `file.py:attr`."""
    source, _, attribute = name.rpartition(":")
    return f"{located(source, info)}:{attribute}" if source.endswith(".py") else name


def as_list(given: Any) -> list[Any]:
    """One value may stand for a list of it."""
    return list(given) if isinstance(given, list | tuple) else [given]


Real = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(number)]
Whole = Annotated[int, BeforeValidator(whole_number)]
File = Annotated[str, BeforeValidator(located)]


def setting(default: Any, placeholder: str, meaning: str, **limits: Any) -> Any:
    """A field that users may set. `placeholder` stands for its value in `--help`."""
    return Field(default, title=placeholder, description=meaning, **limits)


class Settings(Record):
    """A mapping as people type it. A bare text stands for its first field, and None for a default."""

    ALIASES: ClassVar[dict[str, str]] = {}

    @classmethod
    def of(cls, **fields: Any) -> Self:
        """Like the constructor, but a mistake is a one-line `UserError`."""
        try:
            return cls(**fields)
        except ValidationError as error:
            raise UserError(one_line(error)) from None

    @classmethod
    def described(cls) -> str:
        """For a docstring."""
        fields = cls.model_fields.items()
        return "\n".join(f"    {name}: {field.description}" for name, field in fields if field.description)

    @classmethod
    def _tidied(cls, given: Json) -> Json:
        """A subclass may rearrange the keys before they are checked."""
        return given

    @model_validator(mode="before")
    @classmethod
    def _as_typed(cls, given: Any) -> Json:
        if isinstance(given, Record):
            given = given.model_dump(exclude_unset=True)
        elif isinstance(given, str | os.PathLike):
            given = {next(iter(cls.model_fields)): str(given)}
        elif not isinstance(given, Mapping):
            raise ValueError("write settings as `key: value` lines")
        spelt: Json = {}
        for typed, value in given.items():
            if (key := cls.ALIASES.get(word(typed), word(typed))) in spelt:
                raise ValueError(f"'{key}' is given twice. Remove one.")
            spelt[key] = value.strip() if isinstance(value, str) else value
        fields: Json = {}
        for key, value in cls._tidied(spelt).items():
            if (field := cls.model_fields.get(key)) is None or field.exclude:
                raise ValueError(f"unknown key '{key[:60]}'. {suggestion(key, list(cls.model_fields))}")
            if is_nothing(value) and field.annotation in (Real | None, Whole | None):
                fields[key] = None  # as in `--temperature none`
            elif value is not None:
                fields[key] = value
        return fields
