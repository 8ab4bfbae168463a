"""What clean results of each tool look like, learnt from examples, and how a result departs from that."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, reduce
from itertools import permutations
from operator import add
from pathlib import Path
from typing import Any, Self

from pydantic import Field, ValidationError, model_validator

from toolmaze.errors import UserError
from toolmaze.guards.catalog import main_field
from toolmaze.guards.common_sense import (
    FIELD_NAME,
    Violation,
    against_common_sense,
    dates_out_of_order,
    day_of,
    echoes,
    is_blank,
    is_empty,
    json_type,
    out_of_order,
    parts_of,
)
from toolmaze.guards.steps import NOTE, quoted, words
from toolmaze.records import Episode, Json, Record, content_id, is_error
from toolmaze.scoring.values import is_number
from toolmaze.text.files import read_text

FORMAT = 1
MAX_MEGABYTES = 20
# A property that held in n examples fails in about one clean result in n, so few examples teach nothing.
FEWEST_EXAMPLES = 20
MOST_SHAPES = 4
DAYS_OF_GRACE = 365
_ORDERED = ({("number",)}, {("string",)})

Example = tuple[str, Json, Json]  # the tool's name, its arguments and its result


def _shape(text: str) -> str:
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d_]+", "a", text))


def _position(value: Any) -> float | None:
    """Where a number or a date lies on its axis."""
    day = day_of(value)
    return day.toordinal() if day else value if is_number(value) else None


class FieldContract(Record):
    types: tuple[str, ...] = Field(min_length=1)  # a missing or blank value is "null"
    bounds: tuple[float, float] | None = None  # dates as ordinals
    shapes: tuple[str, ...] = ()  # of identifiers: "a-9" is letters, a dash and digits

    @classmethod
    def fit(cls, values: Sequence[Any]) -> Self:
        types = tuple(sorted({"null" if is_blank(value) else json_type(value) for value in values}))
        values = [value for value in values if not is_blank(value)]
        if len(values) < FEWEST_EXAMPLES or len(set(types) - {"null"}) > 1:
            return cls(types=types)
        positions = [position for position in map(_position, values) if position is not None]
        if len(positions) == len(values):
            low, high = min(positions), max(positions)
            margin = max(high - low, DAYS_OF_GRACE if "string" in types else abs(high) / 2, 1)
            floor = max(low - margin, 0) if low >= 0 else low - margin
            return cls(types=types, bounds=(round(floor, 3), round(high + margin, 3)))
        shapes = Counter(_shape(value) for value in values if isinstance(value, str))
        coded = all("9" in shape or "@" in shape for shape in shapes)
        # A shape that was seen only once says that there are others yet to be seen.
        settled = len(shapes) <= MOST_SHAPES and 1 not in shapes.values()
        return cls(types=types, shapes=tuple(sorted(shapes)) if coded and settled else ())

    def flaw(self, value: Any) -> str | None:
        if is_blank(value):
            return None if "null" in self.types else "is empty"
        if json_type(value) not in self.types:
            return f"is {quoted(value)}, which is not of type {self.types[-1]}"
        if self.shapes and _shape(str(value)) not in self.shapes:
            return f"is {quoted(value)}, which is not in its usual form"
        position = _position(value)
        if self.bounds and (position is None or not self.bounds[0] <= position <= self.bounds[1]):
            return f"is {quoted(value)}, far outside its usual range"
        return None


class Lookup(Record):
    """One field settles another, as a city does its country."""

    key: str
    field: str
    table: dict[str, str]

    def violations(self, result: Json) -> Iterator[Violation]:
        key, value = result.get(self.key), result.get(self.field)
        if self.table.get(str(key), value) != value:
            text = f"{self.key} {quoted(key)} does not go with {self.field} {quoted(value)}"
            yield Violation((self.key, self.field), text)


def _noun(field: str) -> str:
    return field.rpartition("_")[2]


class ToolContract(Record):
    examples: int
    fields: dict[str, FieldContract]
    orders: tuple[tuple[str, str], ...] = ()  # the first field is never beyond the second
    lookups: tuple[Lookup, ...] = ()
    excused: tuple[str, ...] = ()  # fields in which clean results went against common sense or the arguments

    @model_validator(mode="after")
    def _orders_compare_known_fields(self) -> Self:
        for pair in self.orders:
            types = {self.fields[name].types if name in self.fields else () for name in pair}
            if types not in _ORDERED:
                raise ValueError(f"{pair} cannot be compared")
        return self

    @classmethod
    def fit(cls, calls: Sequence[tuple[Json, Json]]) -> Self:
        names = list(dict.fromkeys(field for _, result in calls for field in result))
        columns: dict[str, list[Any]] = {name: [result.get(name) for _, result in calls] for name in names}
        fields = {name: FieldContract.fit(values) for name, values in columns.items()}
        excused = {
            violation.fields[0]
            for arguments, result in calls
            for violation in (
                *against_common_sense(arguments, result, main_field(names, arguments)),
                *dates_out_of_order(result),
            )
        }
        pairs = [
            (one, other)
            for one, other in permutations(names, 2)
            if fields[one].types == fields[other].types and len(fields[one].types) == 1
        ]
        return cls(
            examples=len(calls),
            fields=fields,
            orders=tuple(
                (one, other)
                for one, other in pairs
                if fields[one].bounds
                and fields[other].bounds
                and all(a <= b for a, b in zip(columns[one], columns[other], strict=True))
            ),
            lookups=tuple(
                Lookup(key=one, field=other, table=table)
                for one, other in pairs
                if fields[one].types == ("string",) and (table := _table(columns[one], columns[other]))
            ),
            excused=tuple(sorted(excused)),
        )

    def violations(self, arguments: Json, result: Json) -> Iterator[Violation]:
        flaws = {name: field.flaw(result.get(name)) for name, field in self.fields.items()}
        # An unusual question may have an unusual answer.
        if any(flaws.get(name) and echoes(arguments[name], result.get(name)) for name in arguments):
            return
        yield from (Violation((name,), f"{name} {flaw}") for name, flaw in flaws.items() if flaw)
        for lesser, greater in self.orders:
            if not flaws[lesser] and not flaws[greater] and result[lesser] > result[greater]:
                yield out_of_order(result, lesser, greater)
        for lookup in self.lookups:
            yield from lookup.violations(result)


def _table(keys: Sequence[str], values: Sequence[str]) -> dict[str, str]:
    table = dict(sorted(zip(keys, values, strict=True)))
    confirmations = len(keys) - len(table)
    varied = len(set(values)) > 1 and Counter(values).most_common(1)[0][1] < len(values) / 2
    holds = all(table[key] == value for key, value in zip(keys, values, strict=True))
    return table if holds and varied and confirmations >= max(FEWEST_EXAMPLES, len(table)) else {}


class Outline(Record):
    """The shape of a tool's results, by the paths of `parts_of`."""

    examples: int = 1
    types: dict[str, tuple[str, ...]] = {}  # of the values that were not null
    fields: dict[str, tuple[str, ...]] = {}  # those that an object always had; the result itself is ""
    was_empty: bool = False

    @classmethod
    def of(cls, result: Json) -> Self:
        types: dict[str, set[str]] = defaultdict(set)
        fields: dict[str, tuple[str, ...]] = {}
        for path, value in parts_of(result):
            if value is not None:
                types[path].add(json_type(value))
            if isinstance(value, dict):
                names = fields.get(path, filter(FIELD_NAME.fullmatch, value))
                fields[path] = tuple(name for name in names if name in value and name != NOTE)
        kinds = {path: tuple(sorted(found)) for path, found in types.items()}
        return cls(types=kinds, fields=fields, was_empty=is_empty(result))

    def __add__(self, other: "Outline") -> "Outline":
        return Outline(
            examples=self.examples + other.examples,
            types={
                path: tuple(sorted({*self.types.get(path, ()), *other.types.get(path, ())}))
                for path in self.types | other.types
            },
            fields={
                path: tuple(name for name in names if name in self.fields.get(path, names))
                for path, names in (self.fields | other.fields).items()
            },
            was_empty=self.was_empty or other.was_empty,
        )

    def departure(self, result: Json, settled: bool) -> str | None:
        """How a result differs. Unless the outline is `settled`, one example cannot show what is optional."""
        new = Outline.of(result)
        if new.was_empty:
            return None if self.was_empty else "it holds nothing, and this tool gave data before"
        for path, kinds in new.types.items():
            if strange := path in self.types and set(kinds) - set(self.types[path]):
                return f"{path} is of type {min(strange)}, and was of type {self.types[path][0]} before"
        for path, names in new.fields.items():
            usual = self.fields.get(path, ())
            gone = [name for name in usual if name not in names]
            unseen = any(f"{path}.{name}".lstrip(".") not in self.types for name in {*names} - {*usual})
            if gone and (settled or self.examples > 1 or unseen or 2 * len(gone) >= len(usual)):
                return f"{path or 'it'} lacks {', '.join(gone[:5])}, which this tool gave before"
        return None


def _examples(clean: Iterable[Example | Episode]) -> Iterator[Example]:
    for item in clean:
        if not isinstance(item, Episode):
            yield item
        elif not any(event.fault for event in item.events):
            yield from ((event.tool, event.arguments, event.shown) for event in item.events)


def _by_line(records: Mapping[str, Record]) -> str:
    lines = (
        f"{json.dumps(name)}: {one.model_dump_json(exclude_defaults=True)}" for name, one in records.items()
    )
    return "{\n" + ",\n".join(lines) + "\n}"


class Contracts(Record):
    """The `monitor` guard's knowledge of a set of tools."""

    format: int = FORMAT
    fitted_on: str = ""
    tools: dict[str, ToolContract] = {}
    outlines: dict[str, Outline] = {}  # which even one example gives

    @classmethod
    def fit(cls, clean: Iterable[Example | Episode], fitted_on: str = "") -> Self:
        """Learns from `(tool, arguments, result)` triples or episodes. Errors and faults are left out."""
        calls: dict[str, dict[str, tuple[Json, Json]]] = defaultdict(dict)
        for tool, arguments, result in _examples(clean):
            if isinstance(result, dict) and not is_error(result):
                calls[tool][content_id([arguments, result])] = (arguments, result)
        known = {tool: list(seen.values()) for tool, seen in calls.items() if len(seen) >= FEWEST_EXAMPLES}
        return cls(
            fitted_on=fitted_on,
            tools={tool: ToolContract.fit(known[tool]) for tool in sorted(known)},
            outlines={
                tool: reduce(add, (Outline.of(result) for _, result in calls[tool].values()))
                for tool in sorted(calls)
            },
        )

    @cached_property
    def _common_tables(self) -> dict[tuple[str, str], dict[str, str]]:
        """The lookups on which several tools agree, by the last words of their fields: city and country."""
        tables: dict[tuple[str, str], list[dict[str, str]]] = defaultdict(list)
        for lookup in (lookup for tool in self.tools.values() for lookup in tool.lookups):
            tables[_noun(lookup.key), _noun(lookup.field)].append(lookup.table)
        pairs = {nouns: {pair for one in found for pair in one.items()} for nouns, found in tables.items()}
        return {
            nouns: dict(found)
            for nouns, found in pairs.items()
            if len(tables[nouns]) > 1 and len(dict(found)) == len(found)
        }

    def against_other_tools(self, result: Json) -> Iterator[Violation]:
        """For a tool too seldom seen to have a table. Its two fields must be about one thing."""
        if not self._common_tables:
            return
        texts = [name for name, value in result.items() if isinstance(value, str)]
        for key, field in permutations(texts, 2):
            table = self._common_tables.get((_noun(key), _noun(field)))
            if table and words(key) & words(field):
                yield from Lookup(key=key, field=field, table=table).violations(result)

    def save(self, path: str | Path) -> None:
        """Writes JSON with a line for each tool, so that a refit reads well as a diff."""
        parts = [f'"format": {self.format}, "fitted_on": {json.dumps(self.fitted_on)}']
        parts.append(f'"tools": {_by_line(self.tools)}')
        if self.outlines:
            parts.append(f'"outlines": {_by_line(self.outlines)}')
        Path(path).write_text(f"{{{', '.join(parts)}}}\n", encoding="utf-8")

    @classmethod
    def load(cls, path: str | Path) -> Self:
        text = read_text(path, MAX_MEGABYTES)
        try:
            fields = json.loads(text)
            if fields["format"] > FORMAT:
                raise UserError(
                    f"{path} has format {fields['format']}, newer than {FORMAT}. Upgrade ToolMaze."
                )
            return cls.model_validate(fields)
        except ValidationError as error:
            cause = f"{'.'.join(map(str, error.errors()[0]['loc']))}: {error.errors()[0]['msg']}"
        except (ValueError, RecursionError) as error:
            cause = f"bad JSON: {error}"
        except (KeyError, TypeError):
            cause = "it has no format number"
        raise UserError(
            f"{path} is not a contracts file ({cause}). Write one with Contracts.fit(...).save()."
        )
