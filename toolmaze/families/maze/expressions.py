"""Evaluates the corpus's expressions, which can reach nothing but their names and these functions."""

import ast
import math
import random
import re
from collections.abc import Callable
from datetime import date, timedelta
from functools import lru_cache
from typing import Any

from simpleeval import DEFAULT_OPERATORS, EvalWithCompoundTypes, InvalidExpression

from toolmaze.families.maze.definitions import Draw, Tables, draw
from toolmaze.records import Json

MAX_DIGITS = 100
MAX_LENGTH = 1_000  # of a text or a list, and so the most that a width may be
MAX_STEPS = 10_000
_LARGEST = 10**MAX_DIGITS
_TOO_LARGE = f"a number may have {MAX_DIGITS} digits, and a text or list a length of {MAX_LENGTH:,}"
_SIZED_BY_A_NUMBER = {"zfill", "ljust", "rjust", "center", "expandtabs", "to_bytes"}
_CHANGE_IN_PLACE = {"append", "extend", "insert", "update", "add", "setdefault"}
_PERCENT_LAYOUT = re.compile(r"%(?:%|(\()|([^a-zA-Z%]*))")


def _limit(within: bool) -> None:
    if not within:
        raise ValueError(_TOO_LARGE)


def _round(number: float, ndigits: int | None = None) -> float:
    _limit(abs(ndigits or 0) <= MAX_DIGITS)
    return round(number, ndigits)


def _power(base: float, exponent: float) -> Any:
    _limit(abs(base) <= 1 or exponent * math.log10(abs(base)) <= MAX_DIGITS)
    return base**exponent


def _limit_widths(layout: str) -> None:
    _limit(all(int(width) <= MAX_LENGTH for width in re.findall(r"\d+", layout)))


def _modulo(left: Any, right: Any) -> Any:
    if isinstance(left, str):
        for key, layout in _PERCENT_LAYOUT.findall(left):
            if key or "*" in layout:
                raise ValueError("a % format can hold no * and no key")
            _limit_widths(layout)
    return left % right


def _size(value: Any) -> int:
    """Nested lists count in full, as they would when printed or compared."""
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, list | tuple | set):
        return 1 + sum(map(_size, value))
    return len(value) or 1 if isinstance(value, str) else 1


class _Bounded(EvalWithCompoundTypes):  # type: ignore[misc]
    """Every value on the way is small, so every step is quick; and the steps are counted."""

    def __init__(self, functions: Json, names: Json) -> None:
        super().__init__(_OPERATORS, functions, names)
        self._steps = 0

    def _eval(self, node: ast.AST) -> Any:
        self._steps += 1
        if self._steps > MAX_STEPS:
            raise ValueError(f"it takes more than {MAX_STEPS:,} steps")
        value = super()._eval(node)
        if isinstance(value, bytes):
            raise TypeError("bytes are not allowed")
        if isinstance(value, int):
            _limit(abs(value) < _LARGEST)
        elif not isinstance(node, ast.Name) or not isinstance(value, str):
            _limit(_size(value) <= MAX_LENGTH)
        return value

    def _eval_attribute(self, node: ast.Attribute) -> Any:
        found = super()._eval_attribute(node)
        if node.attr in _CHANGE_IN_PLACE:
            raise ValueError(f"the method {node.attr} is not available")
        if node.attr not in _SIZED_BY_A_NUMBER:
            return found

        def padded(width: int, *rest: Any) -> Any:
            _limit(width <= MAX_LENGTH)
            return found(width, *rest)

        return padded

    def _eval_formattedvalue(self, node: ast.FormattedValue) -> Any:
        layout = self._eval(node.format_spec) if node.format_spec else ""
        _limit_widths(layout)
        return format(self._eval(node.value), layout)


_OPERATORS = DEFAULT_OPERATORS | {ast.Pow: _power, ast.Mod: _modulo}
_PURE: dict[str, Callable[..., Any]] = {
    "round": _round,
    "min": min,
    "max": max,
    "abs": abs,
    "int": int,
    "float": float,
    "str": str,
    "ceil": math.ceil,
    "floor": math.floor,
    "add_days": lambda day, count: (date.fromisoformat(day) + timedelta(days=count)).isoformat(),
    "days_between": lambda earlier, later: (date.fromisoformat(later) - date.fromisoformat(earlier)).days,
}
PURE_FUNCTIONS = {*_PURE, "lookup"}
RANDOM_FUNCTIONS = {"randint", "uniform", "pick"}


class ExpressionFailed(Exception):
    """The expression has no value for these names, as with a sum on a corrupted date."""


@lru_cache(maxsize=4096)
def _parsed(expression: str) -> ast.Expr:
    return ast.Expr(ast.parse(expression.strip(), mode="eval").body)


def names_in(expression: str) -> set[str]:
    """Raises `SyntaxError` for what is not an expression."""
    return {node.id for node in ast.walk(_parsed(expression)) if isinstance(node, ast.Name)}


def evaluate(expression: str, names: Json, tables: Tables, rng: random.Random | None = None) -> Any:
    functions = dict(_PURE)
    functions["lookup"] = lambda table, key: dict[str, Any](tables[table])[key]  # type: ignore[arg-type]
    if rng:
        functions |= {
            "randint": lambda low, high: rng.randint(int(low), int(high)),
            "uniform": rng.uniform,
            "pick": lambda table: rng.choice(list(tables[table])),
        }
    try:
        value = _Bounded(functions, names).eval(expression, _parsed(expression))
        if not isinstance(value, str) and not math.isfinite(value):
            raise ValueError("the result is not finite")
    except (InvalidExpression, ArithmeticError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise ExpressionFailed(f"{expression}: {error}") from None
    if isinstance(value, float):
        value = round(value, 6)  # 0.1 + 0.2 would show its binary tail
        return int(value) if value.is_integer() else value
    return value


def value_of(spec: Draw, names: Json, tables: Tables, rng: random.Random) -> Any:
    return evaluate(spec.compute, names, tables, rng) if spec.compute else draw(spec, tables, rng)
