"""What an alert says to people."""

import re

from gateway.hub.series.readings import Reading, Value

# What chat services turn into a mention or a link, even in plain text: @all, <!here>, [a](b), http://c.
_TRIGGER = re.compile(r"@|<(?=\S)|\](?=\()|:(?=//)")
_ZERO_WIDTH_SPACE = "\u200b"


def of_reading(reading: Reading, condition: str = "equals", threshold: Value | None = None) -> str:
    text = f"{reading.metric} is {_quantity(reading.value, reading.unit)}"
    if condition == "equals" or threshold is None:
        return text
    return f"{text}, {condition} {_quantity(threshold, reading.unit)}"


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


def _quantity(value: Value, unit: str | None) -> str:
    number = f"{value:.10g}" if isinstance(value, float) else str(value)
    return f"{number} {unit}" if unit else number


def _duration(seconds: float) -> str:
    for unit, size in (("h", 3_600), ("min", 60)):
        if seconds % size == 0:
            return f"{seconds / size:.10g} {unit}"
    return f"{seconds:.10g} s"
