"""Settings that are declared once, and are then a config key, a flag and a keyword in Python."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator

from toolmaze.records import Record
from toolmaze.text.parsing import is_nothing, number, whole_number

# Numbers as people type them.
Real = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(number)]
Whole = Annotated[int, BeforeValidator(whole_number)]


def setting(default: Any, placeholder: str, meaning: str, **limits: Any) -> Any:
    """A field that users may set. `placeholder` stands for its value in `--help`."""
    return Field(default, title=placeholder, description=meaning, **limits)


def as_list(given: Any) -> list[Any]:
    """One value may stand for a list of it."""
    return list(given) if isinstance(given, list | tuple) else [given]


class Settings(Record):
    @field_validator("*", mode="before")
    @classmethod
    def _none_as_text(cls, given: Any, info: ValidationInfo) -> Any:
        """`none` leaves a number unset, as in `--temperature none`."""
        is_number = cls.model_fields[str(info.field_name)].annotation in (Real | None, Whole | None)
        return None if is_number and is_nothing(given) else given


def described(settings: type[Settings]) -> str:
    """For a docstring."""
    fields = settings.model_fields.items()
    return "\n".join(f"    {name}: {field.description}" for name, field in fields if field.description)
