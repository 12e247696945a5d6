"""What an alert says to people."""

import math
import re

from gateway.hub.alerts.rules import CHANGES, TOTALS, Rule
from gateway.hub.series.readings import Reading, Value

# What chat services turn into a mention or a link, even in plain text: @all, <!here>, [a](b), http://c.
_TRIGGER = re.compile(r"@|<(?=\S)|\](?=\()|:(?=//)")
_ZERO_WIDTH_SPACE = "\u200b"


def of_reading(reading: Reading, rule: Rule, *, has_fired: bool) -> str:
    """For a rule on a total or a change, the reading's value is that amount."""
    if rule.condition in CHANGES + TOTALS:
        text = _of_amount(reading, rule)
        return f"{text}, more than {_amount(rule.limit, reading.unit, rule)}" if has_fired else text
    text = f"{reading.metric} is {_quantity(reading.value, reading.unit)}"
    if rule.condition == "equals" or rule.threshold is None or not has_fired:
        return text
    return f"{text}, {rule.condition} {_quantity(rule.threshold, reading.unit)}"


def metric_in(message: str) -> str:
    """The metric in a message from `of_reading`."""
    return message.partition(" is ")[0]


def with_value(message: str, value: str) -> str:
    """The same message, or a notification of it, up to its value, which is replaced."""
    return f"{metric_in(message)} is {value}" if " is " in message else message


def of_silence(metric: str | None, seconds: float) -> str:
    return f"no {metric or 'reading'} for {_duration(seconds)}"


def safe_for_chat(text: str) -> str:
    """Text from a device as one line that mentions nobody and links nowhere. Apprise escapes the rest."""
    line = "".join(character if character.isprintable() else " " for character in text)
    return _TRIGGER.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", line)


def _of_amount(reading: Reading, rule: Rule) -> str:
    metric, amount = reading.metric, _amount(float(reading.value), reading.unit, rule)
    if rule.within_seconds:
        verb = "risen" if rule.condition == "rises" else "fallen"
        return f"{metric} has {verb} by {amount} within {_duration(rule.within_seconds)}"
    when = "today" if rule.period == "day" else f"this {rule.period}"
    if rule.condition == "duration":
        state = "on" if rule.state == 1 else "off" if rule.state == 0 else rule.state
        return f"{metric} has been {state} for {amount} {when}"
    return f"{metric} {'has cost' if rule.condition == 'cost' else 'totals'} {amount} {when}"


def _amount(amount: float, unit: str | None, rule: Rule) -> str:
    """As short as it can be, without seeming to be the threshold when it is not."""
    if rule.condition == "duration":
        minutes, seconds = divmod(math.ceil(amount), 60)
        parts = zip((*divmod(minutes, 60), seconds), ("h", "min", "s"), strict=True)
        return " ".join(f"{count} {name}" for count, name in parts if count) or "0 s"
    for digits in range(2, 10):
        short = round(amount, digits)
        if short == amount or (short and (short - rule.limit) * (amount - rule.limit) > 0):
            break
    if rule.condition == "cost":
        return _quantity(f"{short:.{digits}f}", unit)
    return _quantity(short, unit)


def _quantity(value: Value, unit: str | None) -> str:
    number = f"{value:.10g}" if isinstance(value, float) else str(value)
    return f"{number} {unit}" if unit else number


def _duration(seconds: float) -> str:
    for unit, size in (("h", 3_600), ("min", 60)):
        if seconds % size == 0:
            return f"{seconds / size:.10g} {unit}"
    return f"{seconds:.10g} s"
