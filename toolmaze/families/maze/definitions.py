"""The corpus format: types, tools and alternatives as they are declared, and how values are drawn."""

import random
import re
import string
from collections.abc import Sequence
from datetime import date, timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from toolmaze.records import Record

CORPUS_FORMAT = 1
VERSIONS = (1, 2)  # of the suites; the last is the default
LEVELS = ("C1", "C2", "C3", "C4")
TEXT = "text"
EPOCH = date(2027, 3, 1)
SLOT = re.compile(r"\{(\w+)\}")
_PLACEHOLDER = re.compile(r"#|\?|\{(\w+)\}")

Scalar = str | int | float
Tables = dict[str, list[Scalar] | dict[str, Scalar]]
Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]{0,63}$")]
Expression = Annotated[str, BeforeValidator(str)]


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


class Draw(Record):
    """How a value comes about."""

    pattern: str | None = None
    choices: str | Annotated[tuple[bool | Scalar, ...], Field(min_length=1)] | None = None
    range: tuple[float, float] | None = None
    decimals: Annotated[int, Field(ge=0, le=6)] = 0
    days: tuple[int, int] | None = None
    compute: Expression | None = None

    @property
    def ways(self) -> list[str]:
        return [way for way in ("pattern", "choices", "range", "days", "compute") if getattr(self, way)]

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if any(span and span[0] > span[1] for span in (self.range, self.days)):
            raise ValueError("the low end is above the high end")
        return self


class ValueType(Draw):
    about: str = ""
    noun: str
    given: str | None = None
    is_: str | None = Field(default=None, alias="is")
    possible: tuple[float | None, float | None] | None = None
    absurd: float | None = None
    private: bool = False
    same_domain_only: bool = Field(default=False, exclude=True)  # guides the generator; no task needs it


class Rule(Record):
    kind: Literal["contradictory_fields", "broken_logic", "impossible_date", "common_knowledge"]
    says: str
    holds: Expression
    corrupt: Expression


class Tool(Record):
    role: Annotated[Literal["source", "processor", "action"], BeforeValidator(_lower)]
    description: str
    inputs: Annotated[dict[Name, str], Field(min_length=1)]
    gives: str | None = None
    extras: dict[Name, Draw] = {}
    ask: str
    compute: Expression | None = None
    hidden: dict[Name, Draw] = {}
    effect: str | None = None
    rules: tuple[Rule, ...] = ()
    domain: str = ""  # set from the file

    @property
    def results(self) -> list[str]:
        """The fields of a response that are not its arguments."""
        return [self.gives, *self.extras] if self.gives else list(self.extras)

    @property
    def can_be_victim(self) -> bool:
        """Whether it reads something that an agent cannot work out for itself."""
        return self.role == "source" or (self.role == "processor" and bool(self.hidden))


class Alternative(Record):
    ask: str
    routes: Annotated[tuple[Annotated[tuple[str, ...], Field(min_length=1)], ...], Field(min_length=2)]
    derive: dict[str, Expression] = {}


class Agreement(Record):
    """Common sense that links the fields of several tools' responses."""

    says: str
    holds: Expression


class CorpusFile(Record):
    format: int = CORPUS_FORMAT
    domain: str = ""
    tables: Tables = {}
    types: dict[Name, ValueType] = {}
    tools: dict[Name, Tool] = {}
    alternatives: tuple[Alternative, ...] = ()
    agreements: tuple[Agreement, ...] = ()


class Definitions(Record):
    """Tools with all that running them takes. Types have their inherited keys filled in."""

    tools: dict[str, Tool]
    types: dict[str, ValueType]
    tables: Tables
    agreements: tuple[Agreement, ...] = ()
    version: int = 1  # of the suites

    def lineage(self, type_name: str) -> list[str]:
        """The type, then ever wider ones."""
        names = [type_name]
        while names[-1] in self.types and (wider := self.types[names[-1]].is_):
            names.append(wider)
        return names

    def widest(self, type_name: str) -> str:
        return self.lineage(type_name)[-1]

    def route_inputs(self, route: Sequence[str]) -> dict[str, dict[str, str]]:
        """For each tool and parameter, the earlier result that it takes, or else its own type."""
        made: list[str] = []
        inputs = {}
        for name in route:
            inputs[name] = {
                parameter: next((result for result in reversed(made) if kind in self.lineage(result)), kind)
                for parameter, kind in self.tools[name].inputs.items()
            }
            made.append(str(self.tools[name].gives))
        return inputs

    def outside_inputs(self, route: Sequence[str]) -> list[str]:
        made = {self.tools[name].gives for name in route}
        taken = (kind for inputs in self.route_inputs(route).values() for kind in inputs.values())
        return list(dict.fromkeys(kind for kind in taken if kind not in made))


def options(spec: Draw, tables: Tables) -> Sequence[Any]:
    return list(tables[spec.choices]) if isinstance(spec.choices, str) else spec.choices or ()


def draw(spec: Draw, tables: Tables, rng: random.Random) -> Any:
    def fill(match: re.Match[str]) -> str:
        if match[1]:
            return str(rng.choice(list(tables[match[1]])))
        if match[0] == "?":
            return rng.choice(string.ascii_uppercase)
        starts_a_word = match.start() == 0 or match.string[match.start() - 1] == " "
        return rng.choice(string.digits[1:] if starts_a_word else string.digits)

    if spec.pattern:
        return _PLACEHOLDER.sub(fill, spec.pattern)
    if spec.days:
        return (EPOCH + timedelta(days=rng.randint(*spec.days))).isoformat()
    if spec.range:
        number = round(rng.uniform(*spec.range), spec.decimals)
        return int(number) if number.is_integer() else number
    return rng.choice(options(spec, tables))


def variety(spec: Draw, tables: Tables) -> float:
    """How many values a draw can have."""
    if spec.pattern:
        count = 1
        for match in _PLACEHOLDER.finditer(spec.pattern):
            count *= len(tables[match[1]]) if match[1] else {"#": 10, "?": 26}[match[0]]
        return count
    if span := spec.days or spec.range:
        return float((span[1] - span[0]) * 10**spec.decimals + 1)
    return len(options(spec, tables))


def is_numeric(spec: Draw, tables: Tables) -> bool:
    return bool(spec.range) or any(not isinstance(option, str) for option in options(spec, tables)[:1])
