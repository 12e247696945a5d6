"""Python names as they are spelt on the wire."""

import re


def camel_case(name: str) -> str:
    """`report_reading` gives `reportReading`."""
    return re.sub(r"(?<=[^_])_([a-z0-9])", lambda match: match[1].upper(), name)


def kebab_case(name: str) -> str:
    """`SensorHub` gives `sensor-hub`. Clients apply this very rule, odd cases included."""
    if name.isupper():
        return name.lower().replace("_", "-")
    dashed = re.sub(r"[A-Z]", lambda match: f"-{match[0].lower()}", name)
    return dashed.removeprefix("-").replace("_", "-").removesuffix("-")
