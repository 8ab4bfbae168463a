"""Finds the mistakes in a corpus that its schema cannot."""

import difflib
import itertools
from collections.abc import Collection

from toolmaze.families.maze.definitions import (
    SLOT,
    TEXT,
    Agreement,
    Alternative,
    Definitions,
    Draw,
    Tables,
    Tool,
    ValueType,
    is_numeric,
    variety,
)
from toolmaze.families.maze.expressions import (
    PURE_FUNCTIONS,
    RANDOM_FUNCTIONS,
    ExpressionFailed,
    evaluate,
    names_in,
    value_of,
)
from toolmaze.records import GIVE_UP, Json, seeded

MIN_VARIETY = 20
_DRAWN = ("pattern", "choices", "range", "days")


class Mistake(Exception):
    def __init__(self, field: str, problem: str) -> None:
        self.field, self.problem = field, problem


def _require(condition: object, field: str, problem: str) -> None:
    if not condition:
        raise Mistake(field, problem)


def require_known(name: str, known: Collection[str], what: str, field: str) -> None:
    if name not in known:
        near = difflib.get_close_matches(name, list(known), n=1)
        raise Mistake(field, f"unknown {what} '{name}'. " + (f"Use '{near[0]}'?" if near else "Declare it."))


def _check_expression(expression: str, names: Collection[str], field: str) -> None:
    try:
        used = names_in(expression)
    except (SyntaxError, ValueError, RecursionError):
        raise Mistake(field, f"'{expression}' is not an expression. Mend its syntax.") from None
    for name in sorted(used):
        require_known(name, {*names, *PURE_FUNCTIONS}, "name", field)


def _check_draw(spec: Draw, tables: Tables, field: str, ways: Collection[str] = _DRAWN) -> None:
    _require(len(spec.ways) == 1 and spec.ways[0] in ways, field, f"give exactly one of {', '.join(ways)}.")
    named = [spec.choices] if isinstance(spec.choices, str) else SLOT.findall(spec.pattern or "")
    for table in named:
        require_known(table, tables, "table", field or spec.ways[0])
        _require(tables[table], field, f"the table '{table}' is empty. Fill it.")


def _check_ask(ask: str, slots: Collection[str]) -> None:
    wanted = ", ".join(f"{{{slot}}}" for slot in slots)
    _require(set(SLOT.findall(ask)) == set(slots), "ask", f"it must name exactly these: {wanted}.")


def check_type(value_type: ValueType, tables: Tables) -> None:
    _check_draw(value_type, tables, "")
    _require("{}" in (value_type.given or "{}"), "given", "it needs {} where the value goes.")
    for limit in ("possible", "absurd"):
        numeric = is_numeric(value_type, tables)
        _require(numeric or getattr(value_type, limit) is None, limit, "only a number can have it.")


def check_tool(name: str, tool: Tool, corpus: Definitions) -> None:
    action, processor = tool.role == "action", tool.role == "processor"
    _require(name != GIVE_UP, "", "every scenario has this tool already. Rename it.")
    for parameter, type_name in tool.inputs.items():
        require_known(type_name, [*corpus.types, TEXT], "type", f"inputs.{parameter}")
        _require(action or type_name != TEXT, f"inputs.{parameter}", "only an action takes free text.")
    distinct = len(set(tool.inputs.values())) == len(tool.inputs)
    _require(distinct, "inputs", "two inputs have one type. Declare a narrower type for each.")
    _require(tool.gives or action, "gives", "a source or processor must give a value. Name its type.")
    if tool.gives:
        require_known(tool.gives, corpus.types, "type", "gives")
        _require(
            tool.gives not in tool.inputs.values(), "gives", "it is an input's type. Use a narrower one."
        )
        guessable = not processor and variety(corpus.types[tool.gives], corpus.tables) < MIN_VARIETY
        _require(not guessable, "gives", f"it could be guessed. Give it {MIN_VARIETY} or more values.")
    _require(bool(tool.compute) == processor, "compute", "every processor has it, and no other tool.")
    _require(not (action and tool.hidden), "hidden", "only a source or a processor has it.")
    _require(bool(tool.effect) == action, "effect", "every action has it, and no other tool.")
    _check_ask(tool.ask, tool.inputs)

    for key, spec in tool.hidden.items():
        _check_draw(spec, corpus.tables, f"hidden.{key}")
    if tool.compute:
        _check_expression(tool.compute, [*tool.inputs, *tool.hidden], "compute")
    fields = [parameter for parameter, type_name in tool.inputs.items() if type_name != TEXT]
    for key in tool.results:
        field = f"extras.{key}" if key in tool.extras else "gives"
        _require(key not in [*fields, "error"], field, f"a response cannot hold '{key}' here. Rename it.")
        if key in tool.extras:
            _check_draw(tool.extras[key], corpus.tables, field, (*_DRAWN, "compute"))
            _check_expression(
                tool.extras[key].compute or "0", [*fields, *tool.hidden, *RANDOM_FUNCTIONS], field
            )
        fields.append(key)
    for rule in tool.rules:
        _check_expression(rule.holds, fields, "rules.holds")
        _check_expression(rule.corrupt, [*fields, *RANDOM_FUNCTIONS], "rules.corrupt")
    _try_out(name, tool, corpus)


def _try_out(name: str, tool: Tool, corpus: Definitions) -> None:
    """Runs the expressions on drawn values. A few may fail by chance, so only steady failure is a mistake."""
    inputs = {key: corpus.types[kind] for key, kind in tool.inputs.items() if kind != TEXT}
    specs: dict[str, Draw] = {**inputs, **tool.hidden}
    if tool.gives:
        specs[tool.gives] = Draw(compute=tool.compute) if tool.compute else corpus.types[tool.gives]
    for attempt in range(10):
        rng = seeded(name, attempt)
        names: Json = {}
        try:
            for key, spec in (specs | tool.extras).items():
                field = f"extras.{key}" if key in tool.extras else "compute"
                names[key] = value_of(spec, names, corpus.tables, rng)
            field = "rules"
            for rule in tool.rules:
                evaluate(rule.corrupt, names, corpus.tables, rng)
                if not evaluate(rule.holds, names, corpus.tables):
                    raise ExpressionFailed(f"clean responses break {rule.holds}")
        except ExpressionFailed as failure:
            problem = f"{failure}. Mend the expression."
        else:
            return
    raise Mistake(field, problem)


def check_agreement(agreement: Agreement, corpus: Definitions) -> None:
    fields = {field for tool in corpus.tools.values() for field in tool.results}
    _check_expression(agreement.holds, fields, "holds")


def check_alternative(alternative: Alternative, corpus: Definitions) -> None:
    names = [name for route in alternative.routes for name in route]
    for name in names:
        require_known(name, corpus.tools, "tool", "routes")
        _require(corpus.tools[name].role != "action", "routes", f"{name} is an action. Take it out.")
    along = [corpus.tools[name].gives for route in alternative.routes for name in route[:-1]]
    result = corpus.tools[alternative.routes[0][-1]].gives
    shared = len(set(names)) < len(names) or len({*along, result}) <= len(along)
    _require(not shared, "routes", f"the routes to {result} share a tool or a type. Keep them apart.")
    inputs = corpus.outside_inputs(alternative.routes[0])
    for route in alternative.routes:
        first, last = corpus.tools[route[0]], corpus.tools[route[-1]]
        _require(first.can_be_victim, "routes", f"{route[0]} cannot be a victim. Start with a source.")
        _require(last.gives == result, "routes", f"{route[-1]} must give {result}, as the first route does.")
        same_inputs = set(corpus.outside_inputs(route)) == set(inputs)
        _require(same_inputs, "routes", f"the route of {route[0]} must take exactly {', '.join(inputs)}.")
        for before, name in itertools.pairwise(route):
            taken = corpus.tools[before].gives in corpus.route_inputs(route)[name].values()
            _require(taken, "routes", f"{name} does not take what {before} gives. Mend the order.")
    _check_ask(alternative.ask, inputs)
    for kind, expression in alternative.derive.items():
        require_known(kind, list(map(str, along)), "type along a route", "derive")
        _check_expression(expression, [*inputs, str(result), *alternative.derive], f"derive.{kind}")
