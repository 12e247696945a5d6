"""Text in a CSV cell, such that no spreadsheet runs it and the import gets it back exactly.

Plain text stands as it is. Any other gets an apostrophe in front, which is how spreadsheets say "this
is text", and the import takes one off.

A spreadsheet that expects another separator ignores our quotes, and starts a new cell after each
semicolon, tab or line break. So a formula that follows one of those gets an apostrophe too.
"""

import re

SWITCH_WORDS = {"true": 1, "on": 1, "false": 0, "off": 0}
MISSING_WORDS = {
    *("", "-", "--", "---", "\N{EN DASH}", "\N{EM DASH}", "?", "n/a", "na", "n.a.", "null", "none"),
    *("nan", "-nan", "inf", "-inf", "infinity", "-infinity", "ovf", "unknown", "unavailable"),
    *("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),
}

_INNER_FORMULA = r"""(?=[ "]*[=+\-@'\uff1d\uff0b\uff0d\uff20])"""  # the last four are the full-width forms
_TO_GUARD = re.compile(rf"(?<=[;\t\r\n]){_INNER_FORMULA}")
_GUARD = re.compile(r"(?<=[;\t\r\n])'")


def escape_name(text: str) -> str:
    """A sensor id or a metric."""
    return _escape(text, is_plain=text[:1].isalnum())


def escape_unit(text: str) -> str:
    return _escape(text, is_plain=text[:1].isalpha() or text.startswith(tuple("°%€$£¥")))


def escape_value(text: str) -> str:
    """Also keeps text from being read as a number, a switch or a gap."""
    word = text.lower()
    return _escape(text, is_plain=text[:1].isalpha() and not (word in SWITCH_WORDS or word in MISSING_WORDS))


def is_escaped(cell: str) -> bool:
    return cell.startswith("'")


def unescape(cell: str) -> str:
    return _GUARD.sub("", cell[1:]) if is_escaped(cell) else cell.strip()


def _escape(text: str, *, is_plain: bool) -> str:
    guarded = _TO_GUARD.sub("'", text)
    return text if is_plain and guarded == text == text.strip() else f"'{guarded}"
