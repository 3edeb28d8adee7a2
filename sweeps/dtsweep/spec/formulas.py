"""Formulas such as `= 2 * width`, which simpleeval evaluates without running arbitrary code."""

import ast
import math
import operator
from collections.abc import Callable, Collection, Mapping
from functools import lru_cache
from typing import Any

from simpleeval import DEFAULT_OPERATORS, InvalidExpression, SimpleEval

from dtsweep.text.errors import suggest
from dtsweep.text.words import show

MOST_DIGITS = 300
"""About the digits of the largest float. Python would take hours over a far longer integer."""


def _power(base: Any, exponent: Any) -> Any:
    if abs(base) > 1 and exponent * math.log10(abs(base)) > MOST_DIGITS:
        raise OverflowError("a power is too large")
    return base**exponent


def _round(number: Any, digits: int | None = None) -> Any:
    return round(number, None if digits is None else max(-MOST_DIGITS, digits))


def _numbers_only(operation: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """Refuse strings and lists, which `*` and `%` could repeat or pad to any length."""

    def checked(one: Any, other: Any) -> Any:
        if not (isinstance(one, int | float) and isinstance(other, int | float)):
            raise TypeError("it does arithmetic on what is not a number")
        return operation(one, other)

    return checked


OPERATORS = DEFAULT_OPERATORS | {
    ast.Pow: _numbers_only(_power),
    ast.Mult: _numbers_only(operator.mul),
    ast.Mod: _numbers_only(operator.mod),
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{"min": min, "max": max, "abs": abs, "round": _round},
    **{name: getattr(math, name) for name in ("floor", "ceil", "sqrt", "log", "log2")},
}
CONSTANTS = {"true": True, "false": False, "null": None}
ALLOWED_NODES = (
    *(ast.Constant, ast.Name, ast.Call, ast.IfExp, ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare),
    *(ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow),
    *(ast.unaryop, ast.boolop, ast.cmpop, ast.expr_context),
)
OMEGACONF = "That is OmegaConf's syntax. Here, write a formula in quotes, as in '= 2 * width'."
MAX_LENGTH = 500


class Formula(str):
    """A formula's text, with or without `=`. `read` checks its result as a setting's value."""

    read: Callable[[Any], Any]

    @property
    def terms(self) -> list[ast.expr]:
        """The formula's expression, or each of its items if it is a list."""
        tree = _parsed(self.removeprefix("=").strip())
        return tree.elts if isinstance(tree, ast.List) else [tree]

    @property
    def names(self) -> set[str]:
        nodes = (node for term in self.terms for node in ast.walk(term))
        return {n.id for n in nodes if isinstance(n, ast.Name)} - {*FUNCTIONS, *CONSTANTS}

    def results(self, values: Mapping[str, Any]) -> list[Any]:
        """Evaluate each term, or raise `ValueError` with a sentence that continues from the key."""
        known = {name: values.get(name) for name in self.names}
        calculator = SimpleEval(names=known | CONSTANTS, functions=FUNCTIONS, operators=OPERATORS)
        try:
            return [calculator.eval(self, term) for term in self.terms]
        except (InvalidExpression, ArithmeticError, TypeError, ValueError) as error:
            given = ", ".join(f"{name} is {show(value)}" for name, value in sorted(known.items()))
            failure = f"fails where {given}" if given else "fails"
            raise ValueError(f"{failure}: {error}.") from None

    def value(self, values: Mapping[str, Any]) -> Any:
        """Return the result to 12 digits, so that `= 3 * 0.1` is the same run as 0.3."""
        results = self.results(values)
        if any(isinstance(result, int) and abs(result) > 2**62 for result in results):
            raise ValueError("comes to a number that is too large.")
        texts = [f"{item:.12g}" if isinstance(item, float) else show(item) for item in results]
        try:
            return self.read(texts[0] if len(texts) == 1 else texts)
        except ValueError as error:
            needs_rounding = "whole number" in str(error) and "." in "".join(texts)
            hint = " round() gives one." if needs_rounding else ""
            raise ValueError(f"is a formula whose result {error}{hint}") from None


def formula(text: Any, settings: Collection[str]) -> Formula:
    if not isinstance(text, str) or len(text) > MAX_LENGTH:
        raise ValueError("is not a formula. Write a short one in quotes, as in 'width <= 64'.")
    if "${" in text:
        raise ValueError(f'is "{text}". {OMEGACONF}')
    try:
        nodes = [node for term in Formula(text).terms for node in ast.walk(term)]
    except (SyntaxError, RecursionError, MemoryError):
        raise ValueError(f'is "{text}", which is not arithmetic. Check its brackets.') from None
    for node in nodes:
        if isinstance(node, ast.BitXor):
            raise ValueError(f'is "{text}". Write a power with **, and not with ^.')
        calls_unknown = isinstance(node, ast.Call) and getattr(node.func, "id", "") not in FUNCTIONS
        if not isinstance(node, ALLOWED_NODES) or calls_unknown:
            allowed = f"Use arithmetic, comparisons, if and else, and {', '.join(FUNCTIONS)}."
            raise ValueError(f'is "{text}", which a formula cannot do. {allowed}')
    for name in sorted(Formula(text).names - {*settings}):
        raise ValueError(
            f"has {name}, which is not a setting or a variable. {suggest(name, settings)}"
        )
    return Formula(text)


def or_a_formula(read: Callable[[Any], Any], settings: Collection[str]) -> Callable[[Any], Any]:
    """Extend a reader to take a text that starts with `=`, or a list with such texts."""

    def either(value: Any) -> Any:
        items = value if isinstance(value, list) else [value]
        if not any(isinstance(item, str) and item.lstrip().startswith("=") for item in items):
            return read(value)
        terms = ", ".join(str(item).strip().removeprefix("=") for item in items)
        parsed = formula(f"= [{terms}]" if isinstance(value, list) else value.strip(), settings)
        parsed.read = read
        return parsed

    return either


@lru_cache(maxsize=1024)
def _parsed(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body
