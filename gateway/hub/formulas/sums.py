"""Which formulas only add, subtract and scale their inputs.

If those are counters, the results do not tell a reset or a glitch of one from growth of the others. So the
statistics take each counter's growth on its own, and add that up.
"""

import ast
import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cache, lru_cache

from gateway.hub.formulas.formula import Formula
from gateway.hub.series.catalog import NO_SERIES, Series

_CONSTANT = ""  # no input has this name
_Weights = dict[str, float]


class _NotASumError(Exception):
    pass


def terms(formula: Formula, is_opaque: Callable[[Series], bool]) -> dict[Series, float]:
    """Each series' weight in the sum, or none if it is no sum. A sum that it uses is taken apart too."""

    @cache
    def of(formula: Formula) -> dict[Series, float]:
        weights = _weights(formula.definition.expression, tuple(formula.definition.inputs))
        found: defaultdict[Series, float] = defaultdict(float)
        for each in formula.inputs:
            if each.series is NO_SERIES:
                return {}
            if weight := weights.get(each.name):
                inner = of(each.source) if each.source and not is_opaque(each.series) else {}
                by = each.series.calibration.transform if inner else None
                for series, share in (inner or {each.series: 1}).items():
                    found[series] += weight * share * (by.scale if by else 1)
        return dict(found) if all(map(math.isfinite, found.values())) else {}

    return of(formula)


@lru_cache(maxsize=1_000)
def _weights(expression: str, names: tuple[str, ...]) -> Mapping[str, float]:
    try:
        return _weigh(ast.parse(" ".join(expression.splitlines()).strip(), mode="eval").body, names)
    except (_NotASumError, ArithmeticError):
        return {}


def _weigh(node: ast.expr, names: tuple[str, ...]) -> _Weights:
    match node:
        case ast.Name(name) if name in names:
            return {name: 1}
        case ast.Constant(int() | float() as number):
            return {_CONSTANT: float(number)}
        case ast.UnaryOp(ast.UAdd() | ast.USub() as sign, operand):
            return _times(_weigh(operand, names), -1 if isinstance(sign, ast.USub) else 1)
        case ast.Call(ast.Name("round"), [number, ast.Constant(int(digits))]) if digits > 0:
            return _weigh(number, names)
        case ast.BinOp(left, operator, right):
            return _combine(_weigh(left, names), operator, _weigh(right, names))
    raise _NotASumError


def _combine(left: _Weights, operator: ast.operator, right: _Weights) -> _Weights:
    match operator:
        case ast.Add():
            return {name: left.get(name, 0) + right.get(name, 0) for name in left | right}
        case ast.Sub():
            return _combine(left, ast.Add(), _times(right, -1))
        case ast.Mult() if set(left) == {_CONSTANT}:
            return _times(right, left[_CONSTANT])
        case ast.Mult() if set(right) == {_CONSTANT}:
            return _times(left, right[_CONSTANT])
        case ast.Div() if set(right) == {_CONSTANT}:
            return _times(left, 1 / right[_CONSTANT])
    raise _NotASumError


def _times(weights: _Weights, factor: float) -> _Weights:
    return {name: weight * factor for name, weight in weights.items()}
