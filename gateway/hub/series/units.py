"""Converting between units of one quantity, when a device or its owner changes from one to another."""

import math
import re
from collections.abc import Callable
from functools import cache, lru_cache
from itertools import product, starmap
from typing import TYPE_CHECKING, Any

from gateway.hub.series.calibration import DIGITS, UNCHANGED, Linear

if TYPE_CHECKING:
    import pint

Conversion = Callable[[float], int | float]

COMMON_UNITS = (
    *("°C", "°F", "K", "mW", "W", "kW", "MW", "Wh", "kWh", "MWh", "MJ", "GJ", "mV", "V", "kV", "mA", "A"),
    *("Pa", "hPa", "kPa", "mbar", "bar", "psi", "inHg", "mmHg", "mm", "cm", "m", "km", "in", "ft", "mi"),
    *("m/s", "km/h", "mph", "kn", "mm/h", "in/h", "mL", "L", "m³", "gal", "ft³", "L/min", "L/h", "m³/h"),
    *("g", "kg", "oz", "lb", "ms", "s", "min", "h", "d", "ppm", "ppb", "µg/m³", "mg/m³", "kB", "MB", "GB"),
)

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
_FAR = 1e9  # from zero, so that an offset costs the scale no digits


def conversion(source: str | None, target: str | None) -> Conversion | None:
    """As `linear_conversion`, but another spelling of the same unit leaves a number just as it is."""
    linear = linear_conversion(source, target) if source and target else None
    return _unchanged if linear == UNCHANGED else linear


@lru_cache(maxsize=1024)
def linear_conversion(source: str, target: str) -> Linear | None:
    """None if they measure different things, or if nothing is known of them."""
    pairs = product(_meanings(source), _meanings(target))
    otherwise = UNCHANGED if source.casefold() == target.casefold() else None
    return next(filter(None, starmap(_conversion, pairs)), otherwise)


def unit_of_integral(unit: str | None) -> str | None:
    """Of a gauge, over hours: Wh for W, and L for L/h."""
    return unit and (unit.removesuffix("/h") if "/h" in unit else f"{unit}h")


def _meanings(unit: str) -> list[str]:
    unit = unit.translate(_LOOKALIKES)
    return [
        unit,
        *(known for known, others in _SPELLINGS.items() if unit.lower() in (known.lower(), *others)),
    ]


def _conversion(source: str, target: str) -> Linear | None:
    if source == target:
        return UNCHANGED
    try:
        zero, one, far = _convert(source, target, 0.0, 1.0, _FAR)
    except Exception:  # Pint raises errors of many kinds for text that is no unit
        return None
    scale = (far - zero) / _FAR
    if not (math.isfinite(scale) and math.isclose(scale, one - zero)):  # dBm and mW
        return None
    return Linear(float(f"{scale:.{DIGITS + 3}g}"), float(f"{zero:.{DIGITS + 2}g}"))


def _unchanged(value: float) -> float:
    return value


def _convert(source: str, target: str, *numbers: float) -> list[float]:
    if not (_PLAIN_UNIT.fullmatch(source) and _PLAIN_UNIT.fullmatch(target)):
        raise ValueError("not a plain unit")
    import numpy as np  # which Pint uses for decibels

    registry = _registry()
    if registry.Unit(source).dimensionless and not any({source, target} <= kind for kind in _PLAIN_NUMBERS):
        raise ValueError("not a quantity")
    # Pint would take a turn for 2π, and so 1 Hz for 9.5 rpm.
    if registry.get_root_units(source)[1] != registry.get_root_units(target)[1]:
        raise ValueError("not the same quantity")
    with np.errstate(all="ignore"):
        return [float(registry.convert(number, source, target)) for number in numbers]


@cache
def _registry() -> "pint.UnitRegistry[Any]":
    import pint  # a quarter of a second, which most gateways never need to spend

    registry: pint.UnitRegistry[Any] = pint.UnitRegistry()
    registry.define("Wmin = watt * minute")
    registry.define("ppb = 1e-9")
    return registry
