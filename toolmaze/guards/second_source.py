"""`second-source`: before an Action runs, confirms each read that its arguments rest on."""

from collections.abc import Generator
from typing import Any, NamedTuple

from toolmaze.guards.guard import Guard
from toolmaze.guards.steps import NOTE, WARNING, Call, Patience, Steps, held, is_sound, quoted, uses
from toolmaze.records import Json, is_error
from toolmaze.scoring.values import canonical, is_number, mentions

ROUNDING = 0.005  # two services may round, or convert units, differently


class _Fact(NamedTuple):
    """One value that a read gave."""

    call: Call
    field: str
    value: Any
    sources: tuple["_Fact", ...]  # those that the read's own arguments came from


def _agree(one: Any, other: Any) -> bool:
    if is_number(one) and is_number(other):
        return bool(abs(one - other) <= ROUNDING * max(abs(one), abs(other)))
    return canonical(one) == canonical(other)


class SecondSource(Guard):
    name, version, place = "second-source", 1, 30

    def start(self) -> None:
        self._facts: list[_Fact] = []
        self._doubts: dict[tuple[str, str, str], str | None] = {}  # of the facts that were checked
        self._asked: set[str] = set()  # the agent's own reads
        self._patience = Patience()

    def __call__(self, call: Call) -> Steps:
        sources = self._sources(call)
        if not self.catalog.is_read(call.tool):
            for fact in sources:
                doubt = yield from self._doubt(fact)
                if doubt and self._patience.objects_to(call):
                    return held(doubt)
            return (yield call)
        result = yield call
        self._asked.add(call.key)
        if not is_error(result):
            self._facts += (
                _Fact(call, field, value, sources)
                for field, value in result.items()
                if field not in (NOTE, WARNING, *call.arguments)
                and (is_number(value) or isinstance(value, str))
                and not mentions(self.request, value)
            )
        return result

    def _sources(self, call: Call) -> tuple[_Fact, ...]:
        """For each value in the arguments, the latest read that gave it, as its main output if any did."""
        used = [fact for fact in self._facts if uses(call.arguments, fact.value)]
        used.sort(key=lambda fact: fact.field == self.catalog.main_output(fact.call.tool))
        return tuple({canonical(fact.value): fact for fact in used}.values())

    def _doubt(self, fact: _Fact) -> Generator[Call, Json, str | None]:
        key = (fact.call.key, fact.field, quoted(fact.value))
        if key not in self._doubts:
            doubt = None
            for source in fact.sources:
                doubt = doubt or (yield from self._doubt(source))
            self._doubts[key] = doubt or (yield from self._checked(fact))
        return self._doubts[key]

    def _checked(self, fact: _Fact) -> Generator[Call, Json, str | None]:
        said = f"{fact.call.tool} gave {fact.field} = {quoted(fact.value)}"
        origin, own = fact, {fact.call.tool}
        while True:  # another route may part from this one at any earlier read
            for route in self.catalog.routes_to(fact.field, origin.call, own)[:1]:
                if self.catalog.first_call(route, origin.call).key in self._asked:
                    return None  # the agent has tried both, and has chosen
                if other := (yield from self.catalog.follow(route, origin.call)):
                    if _agree(other[fact.field], fact.value):
                        return None
                    theirs = quoted(other[fact.field])
                    return f"{said}, but {route} gives {theirs}. Use the one that makes sense."
            if len(origin.sources) != 1:
                break
            origin = origin.sources[0]
            own.add(origin.call.tool)
        again = yield fact.call
        if not is_sound(again) or _agree(again.get(fact.field, fact.value), fact.value):
            return None
        return f"{said}, but now gives {quoted(again[fact.field])}. Go on from the new value."
