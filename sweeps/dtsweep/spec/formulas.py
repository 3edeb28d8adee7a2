"""Arithmetic over a run's settings, which simpleeval works out without running any code."""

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
"""About as many as a float can have. Python would work for hours on a much longer whole number."""


def _power(base: Any, exponent: Any) -> Any:
    if abs(base) > 1 and exponent * math.log10(abs(base)) > MOST_DIGITS:
        raise OverflowError("a power is too large")
    return base**exponent


def _round(number: Any, digits: int | None = None) -> Any:
    return round(number, None if digits is None else max(-MOST_DIGITS, digits))


def _of_numbers(operation: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """Python would repeat or pad a text or a list, to any length."""

    def checked(one: Any, other: Any) -> Any:
        if not (isinstance(one, int | float) and isinstance(other, int | float)):
            raise TypeError("it does arithmetic on what is not a number")
        return operation(one, other)

    return checked


OPERATORS = DEFAULT_OPERATORS | {
    ast.Pow: _of_numbers(_power),
    ast.Mult: _of_numbers(operator.mul),
    ast.Mod: _of_numbers(operator.mod),
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{"min": min, "max": max, "abs": abs, "round": _round},
    **{each: getattr(math, each) for each in ("floor", "ceil", "sqrt", "log", "log2")},
}
WORDS = {"true": True, "false": False, "null": None}
ALLOWED = (
    *(ast.Constant, ast.Name, ast.Call, ast.IfExp, ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare),
    *(ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow),
    *(ast.unaryop, ast.boolop, ast.cmpop, ast.expr_context),
)
OMEGACONF = "That is OmegaConf's way. Here, write a formula in quotes, as in '= 2 * width'."
LONGEST = 500


class Formula(str):
    """As it was written, with or without `=`. `read` checks what it comes to for a setting."""

    read: Callable[[Any], Any]

    @property
    def terms(self) -> list[ast.expr]:
        """Several, if it is a list."""
        tree = _parsed(self.removeprefix("=").strip())
        return tree.elts if isinstance(tree, ast.List) else [tree]

    @property
    def names(self) -> set[str]:
        nodes = (node for term in self.terms for node in ast.walk(term))
        return {n.id for n in nodes if isinstance(n, ast.Name)} - {*FUNCTIONS, *WORDS}

    def results(self, values: Mapping[str, Any]) -> list[Any]:
        """Raises `ValueError`, with a sentence that goes on from its key."""
        known = {name: values.get(name) for name in self.names}
        calculator = SimpleEval(names=known | WORDS, functions=FUNCTIONS, operators=OPERATORS)
        try:
            return [calculator.eval(self, term) for term in self.terms]
        except (InvalidExpression, ArithmeticError, TypeError, ValueError) as error:
            given = ", ".join(f"{name} is {show(value)}" for name, value in sorted(known.items()))
            raise ValueError(f"fails{f' where {given}' * bool(given)}: {error}.") from None

    def value(self, values: Mapping[str, Any]) -> Any:
        """To 12 digits, so that `= 3 * 0.1` is the same run as 0.3."""
        results = self.results(values)
        if any(isinstance(each, int) and abs(each) > 2**62 for each in results):
            raise ValueError("comes to a number that is too large.")
        texts = [f"{each:.12g}" if isinstance(each, float) else show(each) for each in results]
        try:
            return self.read(texts[0] if len(texts) == 1 else texts)
        except ValueError as error:
            hint = " round() gives one." * ("whole number" in str(error) and "." in "".join(texts))
            raise ValueError(f"is worked out, and then {error}{hint}") from None


def formula(text: Any, settings: Collection[str]) -> Formula:
    if not isinstance(text, str) or len(text) > LONGEST:
        raise ValueError("is no formula. Write a short one in quotes, as in 'width <= 64'.")
    if "${" in text:
        raise ValueError(f'is "{text}". {OMEGACONF}')
    try:
        nodes = [node for term in Formula(text).terms for node in ast.walk(term)]
    except (SyntaxError, RecursionError, MemoryError):
        raise ValueError(f'is "{text}", which is not arithmetic. Check its brackets.') from None
    for node in nodes:
        if isinstance(node, ast.BitXor):
            raise ValueError(f'is "{text}". Write a power with **, and not with ^.')
        called = getattr(node.func, "id", "") if isinstance(node, ast.Call) else "min"
        if not isinstance(node, ALLOWED) or called not in FUNCTIONS:
            allowed = f"Use arithmetic, comparisons, if and else, and {', '.join(FUNCTIONS)}."
            raise ValueError(f'is "{text}", which a formula cannot do. {allowed}')
    for name in sorted(Formula(text).names - {*settings}):
        raise ValueError(f"has {name}, which is not a setting. {suggest(name, settings)}")
    return Formula(text)


def or_a_formula(read: Callable[[Any], Any], settings: Collection[str]) -> Callable[[Any], Any]:
    """A reader that also takes a text which starts with `=`, or a list that has any."""

    def either(value: Any) -> Any:
        items = value if isinstance(value, list) else [value]
        if not any(isinstance(each, str) and each.lstrip().startswith("=") for each in items):
            return read(value)
        listed = ", ".join(str(each).strip().removeprefix("=") for each in items)
        found = formula(f"= [{listed}]" if items is value else value.strip(), settings)
        found.read = read
        return found

    return either


@lru_cache(maxsize=1024)
def _parsed(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body
