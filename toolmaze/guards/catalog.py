"""What guards know of the tools: their public specs, and the routes that those imply."""

from collections.abc import Collection, Generator, Iterable, Iterator
from typing import Any, NamedTuple

from toolmaze.guards.steps import FREE_TEXT, Call, is_sound, words
from toolmaze.records import Json, ToolSpec

LONGEST_ROUTE = 4
MOST_TABLES = 20
_ENVELOPE = {"status", "ok", "success", "error", "total_count", "total_results", "total_rows"}
_VAGUE = words("id number code name of in on the a")
_NUMERIC = ("number", "integer")


def main_field(outputs: Iterable[str], parameters: Collection[str]) -> str | None:
    """What a tool is called for: its first output field that is neither an argument nor a status."""
    return next((field for field in outputs if field not in parameters and field not in _ENVELOPE), None)


def name_of(item: Any) -> str:
    """The name of an item of a listing."""
    return str(item.get("name", "") if isinstance(item, dict) else item)


class Route(NamedTuple):
    """Read-only tools that lead from a call's arguments to `field`, each feeding the next."""

    tools: tuple[str, ...]
    field: str

    def __str__(self) -> str:
        return " then ".join(self.tools)


class Catalog:
    def __init__(
        self, tools: Iterable[ToolSpec], give_up: str = "stop and say so", repeatable: Collection[str] = ()
    ) -> None:
        self.give_up = give_up  # how an agent with these tools ends a task that cannot be done
        self.specs = {tool.name: tool for tool in tools}
        # Actions that do no harm if they run twice.
        self.repeatable = {*repeatable, *(name for name, spec in self.specs.items() if spec.idempotent)}

    def is_read(self, tool: str) -> bool:
        """A tool that is not declared read-only is taken for an Action, and no guard ever repeats it."""
        return tool in self.specs and self.specs[tool].read_only

    def reads(self, but: Collection[str] = ()) -> list[str]:
        return [tool for tool, spec in self.specs.items() if spec.read_only and tool not in but]

    def parameters(self, tool: str) -> Json:
        declared = self.specs[tool].parameters.get("properties", {}) if tool in self.specs else {}
        return {name: schema if isinstance(schema, dict) else {} for name, schema in declared.items()}

    def main_output(self, tool: str) -> str | None:
        return main_field(self.specs[tool].outputs, self.parameters(tool)) if tool in self.specs else None

    def gives_number(self, tool: str) -> bool:
        return self.is_read(tool) and self.specs[tool].outputs.get(self.main_output(tool) or "") in _NUMERIC

    def call_with(self, tool: str, known: Json) -> Call:
        """A call of the tool with those of the known values that it takes."""
        return Call(tool, {name: known[name] for name in self.parameters(tool) if name in known})

    def read_back(self, action: Call) -> Call | None:
        """The read that is declared to show the Action's effect within its settling time."""
        spec = self.specs.get(action.tool)
        if spec and spec.shown_by and spec.settling_seconds is not None and self.is_read(spec.shown_by):
            return self.call_with(spec.shown_by, action.arguments)
        return None

    def read_schema(self, about: Json) -> Generator[Call, Json, dict[str, list[str]]]:
        """Each table's columns in the database that `about` names, if reads give `tables` and `columns`."""
        schema = {}
        tables = yield from self._listed("tables", about)
        if len(tables) <= MOST_TABLES:
            for table in tables:
                known = about | {"table": table, "table_name": table}
                schema[table] = yield from self._listed("columns", known)
        return schema

    def _listed(self, field: str, known: Json) -> Generator[Call, Json, list[str]]:
        for tool in self.reads():
            call = self.call_with(tool, known)
            if list(self.specs[tool].outputs) == [field] and self.required(tool) <= set(call.arguments):
                items = (yield call).get(field)
                return [name_of(item) for item in items] if isinstance(items, list) else []
        return []

    def dead_end(self, call: Call, avoid: Collection[str] = ()) -> str:
        """What to tell an agent when no whole route around the call can be made out."""
        tool = call.tool
        for own in self._chains((tool,), call, ()):
            for other in self.reads(but=(*own, *avoid)):
                goal = self.main_output(other)
                if goal and goal == self.main_output(own[-1]):
                    return f"{other} gives {goal} too. If that fails, {self.give_up}."
        field = self.main_output(tool) or ""
        plain = self.specs[tool].outputs.get(field) in ("string", *_NUMERIC) and not words(field) & FREE_TEXT
        if plain:
            return f"No other tool gives {field}. Do not make it up: {self.give_up}."
        # Files and rows can often be had in ways that no spec shows, such as by running code.
        return f"Get this with another tool. If none works, {self.give_up}."

    def other_routes(self, call: Call, avoid: Collection[str] = ()) -> list[Route]:
        """Routes around the call: to its main output, or else to what later tools make of that."""
        if not self.is_read(call.tool):
            return []
        for own in self._chains((call.tool,), call, ()):
            field = self.main_output(own[-1])
            if field and (routes := self.routes_to(field, call, {*avoid, *own})):
                return routes
        return []

    def routes_to(self, field: str, subject: Call, avoid: Collection[str]) -> list[Route]:
        """Routes to `field` that ask about all the arguments of `subject`, shortest first."""
        routes = [
            Route(chain, field)
            for tool in self.reads(but=avoid)
            if self._takes_subject(tool, subject)
            for chain in self._chains((tool,), subject, avoid)
            if field in self.specs[chain[-1]].outputs and field not in self.parameters(chain[-1])
        ]
        return sorted(routes, key=lambda route: len(route.tools))

    def first_call(self, route: Route, subject: Call) -> Call:
        return Call(route.tools[0], self._bound(route.tools[0], subject))

    def follow(self, route: Route, subject: Call) -> Generator[Call, Json, Json | None]:
        """The last result of the route, or None if any tool on it fails."""
        result: Json = {}
        for earlier, tool in zip((None, *route.tools), route.tools, strict=False):
            arguments = self._bound(tool, subject)
            if earlier:
                arguments[str(self.fed(earlier, tool))] = result.get(str(self.main_output(earlier)))
            result = yield Call(tool, arguments)
            if not is_sound(result):
                return None
        return result if route.field in result else None

    def _chains(
        self, start: tuple[str, ...], subject: Call, avoid: Collection[str]
    ) -> Iterator[tuple[str, ...]]:
        chains = [start]
        for chain in chains:  # grows as it is read, so shorter chains come first
            yield chain
            if len(chain) == LONGEST_ROUTE:
                continue
            for tool in self.reads(but=(*chain, *avoid)):
                fed = self.fed(chain[-1], tool)
                if fed and self.required(tool) <= {fed, *self._bound(tool, subject)}:
                    chains.append((*chain, tool))

    def required(self, tool: str) -> set[str]:
        return set(self.specs[tool].parameters.get("required", ()))

    def _takes_subject(self, tool: str, subject: Call) -> bool:
        bound = self._bound(tool, subject)
        return self.required(tool) <= set(bound) and len(bound) == len(subject.arguments)

    def _bound(self, tool: str, subject: Call) -> Json:
        """The subject's arguments under this tool's names: the same name, or else the same description."""
        theirs, bound = self.parameters(subject.tool), {}
        for name, schema in self.parameters(tool).items():
            alike = [
                other
                for other in subject.arguments
                if schema.get("description")
                and theirs.get(other, {}).get("description") == schema["description"]
            ]
            if name in subject.arguments:
                bound[name] = subject.arguments[name]
            elif len(alike) == 1:
                bound[name] = subject.arguments[alike[0]]
        return bound

    def fed(self, maker: str, taker: str) -> str | None:
        """The one parameter of `taker` whose name and description say that it takes `maker`'s main output."""
        field = self.main_output(maker)
        if field is None:
            return None
        kind = self.specs[maker].outputs[field]
        fitting = [
            name for name, schema in self.parameters(taker).items() if _fits(field, kind, name, schema)
        ]
        return fitting[0] if len(fitting) == 1 else None


def _fits(field: str, kind: str, parameter: str, schema: dict[str, Any]) -> bool:
    numeric = kind in _NUMERIC
    if numeric != (schema.get("type") in _NUMERIC):
        return False
    if field == parameter:
        return True
    shared = words(field) & (words(parameter) | words(str(schema.get("description", ""))))
    # Kilometers must not be passed for miles, nor a device_room_id for a device_id.
    nouns = [words(part) for part in field.split("_") if words(part) - _VAGUE]
    if not nouns:
        return False
    telling = words(parameter) if numeric else nouns[-1]
    return len(shared) > len(words(field)) / 2 and bool(shared & telling - _VAGUE)
