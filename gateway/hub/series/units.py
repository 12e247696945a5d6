"""Converting between units of one quantity, for a device that changes from one to another."""

import math
import re
from collections.abc import Callable
from functools import cache, lru_cache
from itertools import product, starmap
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pint

Conversion = Callable[[float], int | float]

# Pint evaluates what it parses, so it is given nothing that could be arithmetic.
_PLAIN_UNIT = re.compile(r"%|°?[A-Za-zµμΩ]+[²³]?(/[A-Za-z]+[²³]?)?")
# Units that are also written in any letter case, and in these ways. The other unit decides what `mb` means.
_SPELLINGS = {
    **dict.fromkeys(("W", "kW", "Wh", "kWh", "V", "A", "Hz", "Pa", "hPa", "kPa", "kB", "MB", "GB"), ()),
    "°C": ("c", "degc", "celsius"),
    "°F": ("f", "degf", "fahrenheit"),
    "%": ("%rh", "rh%", "% rh", "percent", "pct"),
    "L": ("ltr", "litres", "liters"),
    "km/h": ("kph", "kmh"),
    "lx": ("lux",),
    "mbar": ("mb",),
    "m³": ("m3",),
    "m³/h": ("m3/h",),
    "µg/m³": ("ug/m3", "µg/m3"),
}
_LOOKALIKES = str.maketrans({"º": "°", "˚": "°", "℃": "°C", "℉": "°F"})
# To Pint, an angle and a decibel are plain numbers too.
_PLAIN_NUMBERS = [{"%", "ppm", "ppb"}, {"B", "kB", "MB", "GB", "TB", "KiB", "MiB", "GiB", "TiB"}]
_DIGITS = 12  # so that 1.1 kW is 1100 W, and not 1100.0000000000002


@lru_cache(maxsize=1024)
def conversion(source: str, target: str) -> Conversion | None:
    """None if they measure different things, or if nothing is known of them."""
    pairs = product(_meanings(source), _meanings(target))
    otherwise = _unchanged if source.casefold() == target.casefold() else None
    return next(filter(None, starmap(_conversion, pairs)), otherwise)


def _meanings(unit: str) -> list[str]:
    unit = unit.translate(_LOOKALIKES)
    return [
        unit,
        *(known for known, others in _SPELLINGS.items() if unit.lower() in (known.lower(), *others)),
    ]


def _conversion(source: str, target: str) -> Conversion | None:
    if source == target:
        return _unchanged
    try:
        zero, first, second = _convert_0_1_2(source, target)
    except Exception:  # Pint raises errors of many kinds for text that is no unit
        return None
    if not math.isclose(second - first, first - zero):  # dBm and mW
        return None
    return lambda value: float(f"{value * (first - zero) + zero:.{_DIGITS}g}")


def _unchanged(value: float) -> float:
    return value


def _convert_0_1_2(source: str, target: str) -> list[float]:
    if not (_PLAIN_UNIT.fullmatch(source) and _PLAIN_UNIT.fullmatch(target)):
        raise ValueError("not a plain unit")
    registry = _registry()
    if registry.Unit(source).dimensionless and not any({source, target} <= kind for kind in _PLAIN_NUMBERS):
        raise ValueError("not a quantity")
    return [float(registry.convert(number, source, target)) for number in (0.0, 1.0, 2.0)]


@cache
def _registry() -> "pint.UnitRegistry[Any]":
    import pint  # a quarter of a second, which most gateways never need to spend

    registry: pint.UnitRegistry[Any] = pint.UnitRegistry()
    registry.define("Wmin = watt * minute")
    registry.define("ppb = 1e-9")
    return registry
