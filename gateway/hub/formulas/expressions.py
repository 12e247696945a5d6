"""An expression is checked node by node, and then compiled to a Python function of its inputs.

Its time is bounded by its length. It has no loops, its powers are those of floats, and its text is wrapped,
so that it cannot be repeated or formatted.
"""

import ast
import keyword
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches
from typing import Any, NoReturn

from msgspec import Struct

from gateway.errors import BadRequest
from gateway.hub.series.calibration import Linear
from gateway.hub.series.readings import MAX_TEXT_BYTES, Value

MAX_CHARACTERS = 1_000
_MAX_DEPTH = 100
_TEXT = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""

FAILURES = (ArithmeticError, ValueError, TypeError)  # that some inputs may cause


class Text(Struct, frozen=True):
    text: str

    def __bool__(self) -> bool:
        raise TypeError


def _round(number: float, digits: float = 0) -> float:
    return round(float(number), int(digits))


# With the least and the most arguments that each takes.
_FUNCTIONS: dict[str, tuple[Callable[..., Any], int, int]] = {
    "abs": (abs, 1, 1),
    "min": (min, 2, MAX_CHARACTERS),
    "max": (max, 2, MAX_CHARACTERS),
    "clamp": (lambda number, low, high: min(max(number, low), high), 3, 3),
    "round": (_round, 1, 2),
    "log": (math.log, 1, 2),
    "ln": (math.log, 1, 1),
    **{name: (getattr(math, name), 2, 2) for name in ("pow", "atan2", "hypot")},
    **{
        name: (getattr(math, name), 1, 1)
        for name in (
            *("floor", "ceil", "sqrt", "exp", "log2", "log10"),
            *("sin", "cos", "tan", "asin", "acos", "atan", "degrees", "radians"),
        )
    },
}
_CONSTANTS = {"pi": math.pi, "e": math.e, "true": True, "false": False}
_PLAIN_NODES = (
    *(ast.BoolOp, ast.And, ast.Or, ast.IfExp, ast.UnaryOp, ast.Not, ast.UAdd, ast.USub),
    *(ast.BinOp, ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod),
    *(ast.Compare, ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE),
)


def compile_expression(expression: str, names: Sequence[str]) -> Callable[..., Any]:
    """The function takes an `operand` for each name. Give what it returns to `to_value`."""
    for name in names:
        if not name.isidentifier() or keyword.iskeyword(name) or name != unicodedata.normalize("NFKC", name):
            raise BadRequest(f"{name!r} cannot name an input: use letters, digits and _, as in plug_1")
    source = " ".join(expression.splitlines()).strip()
    try:
        tree = ast.parse(source, mode="eval")
    except SyntaxError as error:
        place = f"at character {error.offset}" if error.offset else "at its end"
        raise BadRequest(f"The expression cannot be read {place}: {error.msg}") from None
    except (ValueError, RecursionError, MemoryError):
        raise BadRequest("The expression cannot be read") from None
    checker = _Checker(names)
    arguments = ast.arguments([], [ast.arg(f"_{n}") for n in range(len(names))], None, [], [], None, [])
    function = ast.Expression(ast.Lambda(arguments, checker.visit(tree.body)))
    compiled: Callable[..., Any] = eval(
        compile(ast.fix_missing_locations(function), "<formula>", "eval"), checker.globals
    )
    return compiled


def after_conversion(expression: str, name: str, conversion: Linear) -> str:
    """One that gives the same results once an input's values have been converted."""

    def converted(by: Linear) -> str:
        offset = f" {'+' if by.offset > 0 else '-'} {abs(by.offset):.12g}" if by.offset else ""
        return f"({name} * {by.scale:.12g}{offset})"

    def change(match: re.Match[str]) -> str:
        if match["undone"]:
            return name
        return converted(conversion.inverse) if match["name"] else match[0]

    undone = rf"(?<!\w)(?<!\w\s)(?P<undone>{re.escape(converted(conversion))})"
    plain = rf"(?P<name>(?<![\w.]){name}\b(?!\s*\())"
    return re.sub(rf"{_TEXT}|{undone}|{plain}", change, expression)


def operand(value: Value) -> float | Text:
    return Text(value) if isinstance(value, str) else value


def to_value(result: object) -> Value:
    if isinstance(result, Text):
        return result.text
    if isinstance(result, bool):
        return int(result)
    if isinstance(result, int | float) and math.isfinite(result):
        return float(result)
    raise OverflowError


def describe_failure(error: Exception) -> str:
    if isinstance(error, ZeroDivisionError):
        return "Division by zero"
    if isinstance(error, OverflowError):
        return "The result is too large"
    if isinstance(error, TypeError):
        return "Text is used as a number. It can only be compared, as in mode == 'heat'"
    return "A function has no result for its argument, such as the root or logarithm of a negative number"


class _Checker(ast.NodeTransformer):
    """Refuses whatever it does not know. No name that the owner wrote is left in what it gives."""

    def __init__(self, names: Sequence[str]) -> None:
        self.globals: dict[str, Any] = {"__builtins__": {}}
        self._names = names
        self._depth = 0

    def visit(self, node: ast.AST) -> Any:
        self._depth += 1
        if self._depth > _MAX_DEPTH:
            raise BadRequest(f"An expression is at most {_MAX_DEPTH} operations deep")
        checked = super().visit(node)
        self._depth -= 1
        return checked

    def generic_visit(self, node: ast.AST) -> ast.AST:
        if not isinstance(node, _PLAIN_NODES):
            raise BadRequest(
                f"A formula cannot use {ast.unparse(node) or 'that operator'}. "
                "It has + - * / // % **, comparisons, and, or, not, if … else, and functions"
            )
        return super().generic_visit(node)

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        if isinstance(node.value, str):
            if len(node.value.encode(errors="replace")) > MAX_TEXT_BYTES or not node.value.isprintable():
                raise BadRequest(f"A text is printable, and has at most {MAX_TEXT_BYTES} bytes")
            return self._refer_to(Text(node.value))
        return node if isinstance(node.value, int | float) else self.generic_visit(node)

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if node.id in self._names:
            return ast.Name(f"_{self._names.index(node.id)}", ast.Load())
        if node.id not in _CONSTANTS:
            _refuse_unknown("input", node.id, self._names)
        return ast.Constant(_CONSTANTS[node.id])

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        if isinstance(node.op, ast.BitXor):
            raise BadRequest("Write a power as a ** 2, not a ^ 2")
        if isinstance(node.op, ast.Pow):
            return ast.Call(self._refer_to(math.pow), [self.visit(node.left), self.visit(node.right)], [])
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if not isinstance(node.func, ast.Name) or node.keywords:
            return self.generic_visit(node)
        if (name := node.func.id) not in _FUNCTIONS:
            _refuse_unknown("function", name, _FUNCTIONS)
        function, least, most = _FUNCTIONS[name]
        if not least <= len(node.args) <= most:
            count = least if least == most else f"{least} or {most if most == least + 1 else 'more'}"
            raise BadRequest(f"{name} takes {count} argument{'s' * (most > 1)}, not {len(node.args)}")
        return ast.Call(self._refer_to(function), list(map(self.visit, node.args)), [])

    def _refer_to(self, value: object) -> ast.Name:
        self.globals[name := f"global_{len(self.globals)}"] = value
        return ast.Name(name, ast.Load())


def _refuse_unknown(what: str, name: str, known: Iterable[str]) -> NoReturn:
    close = get_close_matches(name, known, 1)
    hint = f"Did you mean {close[0]!r}?" if close else f"The {what}s are {', '.join(known)}"
    raise BadRequest(f"There is no {what} {name!r}. {hint}")
