"""`monitor`: checks each result against contracts, reads again, and warns."""

from typing import Any

from toolmaze.guards.catalog import Catalog
from toolmaze.guards.common_sense import (
    Violation,
    against_common_sense,
    against_schema,
    dates_out_of_order,
    incomplete,
)
from toolmaze.guards.contracts import Contracts, Outline
from toolmaze.guards.guard import Guard
from toolmaze.guards.steps import FIRM, NOTE, WARNING, Call, Patience, Steps, held, uses
from toolmaze.records import Json, is_error
from toolmaze.scoring.values import canonical, leaves, mentions

_CHECK = "Confirm it before you rely on it, or say that you could not."


def violations(catalog: Catalog, contracts: Contracts, call: Call, result: Json) -> list[Violation]:
    """All that is wrong with a result, the plainest first."""
    spec = catalog.specs.get(call.tool)
    if spec is None or is_error(result):
        return []
    result = {field: value for field, value in result.items() if field != NOTE}
    contract = contracts.tools.get(call.tool)
    if contract and spec.outputs and not spec.outputs.keys() >= contract.fields.keys():
        contract = None  # it was learnt from another tool of this name
    # What clean runs showed overrules a guess from a field's name.
    excused = contract.excused if contract else ()
    by_sense = against_common_sense(call.arguments, result, catalog.main_output(call.tool))
    guesses = (*dates_out_of_order(result), *contracts.against_other_tools(result))
    return [
        *(violation for violation in by_sense if violation.fields[0] not in excused),
        *(contract.violations(call.arguments, result) if contract else ()),
        *against_schema(spec, result),
        *(violation for violation in guesses if violation.fields[0] not in excused),
    ]


class Monitor(Guard):
    name, version, place = "monitor", 3, 50

    def start(self) -> None:
        self._suspects: dict[str | float, tuple[Any, str]] = {}  # a flagged value, and the warning about it
        self._sound: set[str | float] = set()
        self._broken: set[str] = set()
        self._outlines = dict(self.contracts.outlines)  # which grow with each sound result
        self._answered: set[str] = set()  # the calls that gave a sound result since the last Action
        self._patience = Patience(FIRM)

    def __call__(self, call: Call) -> Steps:
        for value, warning in self._suspects.values():
            if uses(call.arguments, value) and self._patience.objects_to(call):
                return held(warning)
        result = yield call
        found, doubt = self._faults(call, result)
        if not self.catalog.is_read(call.tool):
            self._answered.clear()
        elif found or doubt:
            again = yield call
            if not is_error(again):
                result, (found, doubt) = again, self._faults(call, again)
        if found:
            return self._flagged(call, result, found[0])
        if doubt:  # its values may be sound, so no call that uses them is held back
            return {**result, WARNING: f"The result of {call.tool} may be wrong: {doubt}. {_CHECK}"}
        if not is_error(result):
            self._learn(call, result)
        return result

    def _faults(self, call: Call, result: Json) -> tuple[list[Violation], str | None]:
        """What is surely wrong with a result, and what is only odd."""
        if is_error(result) or call.tool not in self.catalog.specs:
            return [], None
        doubt = incomplete(call.arguments, result)
        if not doubt and (outline := self._outlines.get(call.tool)):
            settled = call.key in self._answered or call.tool in self.contracts.outlines
            doubt = outline.departure(result, settled)
        return violations(self.catalog, self.contracts, call, result), doubt

    def _learn(self, call: Call, result: Json) -> None:
        outline, known = Outline.of(result), self._outlines.get(call.tool)
        self._outlines[call.tool] = known + outline if known else outline
        if self.catalog.is_read(call.tool):
            self._answered.add(call.key)
        for _, value in leaves(result):
            self._sound.add(canonical(value))
            self._suspects.pop(canonical(value), None)

    def _flagged(self, call: Call, result: Json, violation: Violation) -> Json:
        warning = f"The result of {call.tool} is wrong: {violation.text}. {self._advice(call)}"
        self._broken.add(call.tool)
        for field in (*violation.fields, self.catalog.main_output(call.tool)):
            value = result.get(field or "")
            known = canonical(value) in self._sound or mentions(self.request, value)
            if isinstance(value, str | int | float) and not known:
                self._suspects[canonical(value)] = (value, warning)
        return {**result, WARNING: warning}

    def _advice(self, call: Call) -> str:
        if not self.catalog.is_read(call.tool):
            return "Check its effect before you go on."
        routes = self.catalog.other_routes(call, self._broken)
        if not routes:
            return f"Do not use it. {self.catalog.dead_end(call, self._broken)}"
        return f"Do not use it. To get {routes[0].field}, call {' or '.join(map(str, routes[:2]))}."
