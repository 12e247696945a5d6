import pytest

from gateway.errors import BadRequest
from gateway.hub.formulas.expressions import (
    FAILURES,
    after_conversion,
    compile_expression,
    describe_failure,
    operand,
    to_value,
)
from gateway.hub.series.calibration import Linear


def result(expression, a=3, b=2.0):
    return to_value(compile_expression(expression, ["a", "b"])(operand(a), operand(b)))


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (" a + b * 2 -\n -1", 8),
        ("a ** b + a // b + a % b", 11),
        ("max(a, b, 0) + min(a, b) + abs(-a) + clamp(a, 0, 1)", 9),
        ("round(a / 7, 2)", 0.43),
        ("log(e) + sqrt(4) + floor(pi) + log(8, b)", 9),
        ("a > b and not b > a", 1),
        ("1 < a < b", 0),
        ("'high' if a > b else 'low'", "high"),
    ],
)
def test_it_works_out(expression, expected):
    assert result(expression) == expected


def test_text_can_be_compared():
    assert [result("b if a == 'heat' else 0", mode) for mode in ("heat", "off", 1)] == [2, 0, 0]


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("a +", "cannot be read at its end"),
        ("a + * b", "at character 5"),
        ("aa + b", "no input 'aa'. Did you mean 'a'"),
        ("sqr(a)", "no function 'sqr'. Did you mean 'sqrt'"),
        ("sqrt(a, b)", "sqrt takes 1 argument, not 2"),
        ("a ^ 2", r"a \*\* 2"),
        ("a << 99", "cannot use that operator"),
        ("a.real", "cannot use a.real"),
        ("__import__('os')", "no function '__import__'"),
        ("[a for a in b]", "cannot use"),
        ("(lambda: 1)()", "cannot use"),
        ("max(*a, b)", "cannot use"),
        ("f'{a}'", "cannot use"),
        ("1j", "cannot use"),
        ("-" * 900 + "a", "100 operations deep"),
        ("(" * 400 + "a", "cannot be read"),
        ("a\0", "cannot be read"),
    ],
)
def test_a_mistake_is_named(expression, message):
    with pytest.raises(BadRequest, match=message):
        compile_expression(expression, ["a", "b"])


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("a / (b - 2)", "Division by zero"),
        ("9 ** 9 ** 9 ** 9", "too large"),
        ("1e308 * 10", "too large"),
        ("sqrt(-a)", "negative number"),
        ("(-a) ** 0.5", "negative number"),
        ("'x' * 999999999999", "Text is used as a number"),
        ("'%999999999999d' % a", "Text is used as a number"),
        ("1 if 'off' else 0", "Text is used as a number"),
    ],
)
def test_what_has_no_result_fails_at_once(expression, message):
    with pytest.raises(FAILURES) as failure:
        result(expression)
    assert message in describe_failure(failure.value)


def test_a_conversion_is_undone_in_the_expression_and_only_for_its_input():
    original, to_kilo = "a + ab if b == 'a' else max(a, 1e3)", Linear(0.001)
    converted = after_conversion(original, "a", to_kilo)
    assert converted == "(a * 1000) + ab if b == 'a' else max((a * 1000), 1e3)"
    assert after_conversion(converted, "a", to_kilo.inverse) == original
