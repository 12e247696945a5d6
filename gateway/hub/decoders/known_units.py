"""The units that may follow a number with no space. Other letters make it a code, as in `04AB` or `0H`."""

import re

# The case counts in these, or hexadecimal would pass for a unit.
_SYMBOLS = (
    r"[kKMGmuµμ]?(?:W|Wh|V|VA|VAh|Hz|J|Pa|Ω)|[kmuµμ]?(?:A|Ah|N|Nm|S|Sv|g|l|L|m|s)|[cdn]m|[cdh][lL]|ns|[kKMGT]i?B"
    r"|C|F|c|f|K|h|d|t|dB|db|cd|cc"
)
_WORDS = (
    r"[km]?(?:wh?|varh?|va|hz|v|ah|ohms?|bar|bps)|[hkm]?pa|ma|psi|atm|mmhg|inhg|torr|pp[mbt]|lux|lx|lm"
    r"|db[mi]|dba|rpm|bpm|cpm|mph|kph|kmh|kn|kts?|knots|deg[cf]?|cel|rad|secs?|mins?|hrs?|hours?|days?|kg|km|lbs?"
    r"|oz|in|ft|yd|mi|gal|[lg]p[mh]|cfm|btu|k?cal|ntu|ph|aqi|rh|pct|volts?|amps?|watts?|bytes|gbps|fps|wmin"
    r"|[kmgt]b|ltrs?|lit(?:re|er)s?|mtrs?|met(?:re|er)s?|kmph|mps|kgs|gm|grams?|ml|mol|mmol|klx|klux|hp|pcs|steps"
    r"|seconds?|minutes?|yrs?|wks?|degrees?|percent"
)
_UNIT = rf"(?:{_SYMBOLS}|(?i:{_WORDS}))[²³]?"
_is_unit = re.compile(rf"[%‰°º℃℉€$£]\S*|(?:{_UNIT})?(?:/{_UNIT})*").fullmatch


def is_known_unit(text: str) -> bool:
    return _is_unit(text) is not None
