"""Telling PINs, passwords and keys from readings.

Most are known by name alone. A few names, such as `pin`, `code`, `key` and `pass`, are as often a
reading's. Those count only if the value has a secret's shape, and `code` only near a word such as `lock`.
A short number under such a name is doubtful: the hub stores it if the series holds ordinary numbers.
"""

import re
from enum import Enum, IntEnum, auto
from functools import lru_cache
from itertools import takewhile

from msgspec import Struct

from gateway.hub.decoders.names import is_filler, levels_of, words_of
from gateway.hub.series.readings import MAX_NAME_CHARACTERS

# Every name that can be a secret's has one of these in it, in lower case.
HINTS = (
    "pass|pw|psk|pin|puk|code|key|secret|token|jwt|credential|auth|otp|bearer|cookie|entry.?control|class_111"
)

_MAX_PATH_CHARACTERS = 2 * MAX_NAME_CHARACTERS + 1

_WHOSE = "user|admin|master|guest|installer|duress|access|security|unlock|disarm|keypad|pairing|setup"
_WHICH_KEY = (
    "api|app|application|app_?s|nwk|nwk_?s|nwk_?s_?(?:enc|int)|[fs]_?nwk_?s_?int|session|net|network|link"
    "|private|priv|secret|shared|access|auth|encryption|enc|decryption|aes|bind|local|master|root|signing"
    "|station|device|client|account|write|read|license|licence|ssh|tls|ssl|wifi|wi_fi|wlan|wpa|wep|ota"
)
_WHICH_PASS = "wifi|wi_fi|wlan|ap|sta|ssid|mqtt|broker|user|admin|web|http|ftp|smtp|db|ota|auth|login|apn"
_SECRET = (
    r"(?:pass_?(?:word|wd|wort|phrase|key|code)s?|(?:^|_)(?:"
    rf"pin_?codes?|(?:{_WHOSE}|action|arm|entry|secret|auth|install)_?codes?|(?:{_WHOSE}|sim)_?pins?"
    rf"|(?:{_WHICH_KEY})_?keys?|(?:{_WHICH_PASS})_?(?:pass|pwd?)|(?:access|auth|api|refresh)_?token"
    r"|(?:client|api|app)_?secret|(?:wifi|wpa)_?psk|credentials?))"
)
_ends_as_secret = re.compile(rf"{_SECRET}$").search
_has_secret = re.compile(
    rf"{_SECRET}_|(?:^|_)(?:secrets?|jwt|pwd|psk|puk|t?otp|bearer|authorization)$"
).search
_has_hint = re.compile(HINTS).search
_is_pin = re.compile(r"[*#]?[0-9]{4,10}[*#]?").fullmatch
_is_number = re.compile(r"-?[0-9]+(?:\.[0-9]+)?").fullmatch
_is_short_number = re.compile(r"[1-9][0-9]{3,4}").fullmatch
_is_key = re.compile(r"(?:Bearer |Basic )\S+|(?=.*[0-9])\S{16,}").fullmatch
_is_words = re.compile(r"(?:(?:[A-Za-z]++[0-9]{0,3}+|[0-9]{1,4}+)(?:[-_./:]|$))++").fullmatch
_is_password = re.compile(r".{8,}|(?=.*[a-z])(?=.*[^A-Za-z ]).{5,}|[0-9]{6,}", re.DOTALL).fullmatch

# First and last words of a name that tells something about a secret, and does not hold it.
_ABOUT_FIRST = {"has", "is", "use", "require", "requires", "need", "needs", "num", "number", "min", "max"}
_ABOUT_LAST = {
    *("status", "count", "counter", "length", "len", "size", "type", "mode", "id", "index", "slot", "name"),
    *("enabled", "disabled", "required", "set", "valid", "invalid", "ok", "accepted", "rejected", "used"),
    *("attempts", "tries", "retries", "errors", "error", "failures", "failed", "limit", "remaining", "total"),
    *("age", "expiry", "expires", "expired", "changed", "time", "timeout", "ttl", "days", "seconds"),
    *("battery", "voltage", "temperature", "linkquality", "rssi", "supported", "protected", "pressed"),
}
_ENCODINGS = {"hash", "hex", "base", "plain", "text", "string", "str"}
_OTHER_CODES = {
    *("error", "err", "fault", "status", "state", "result", "response", "reason", "return", "exit", "event"),
    *("alarm", "warning", "weather", "http", "product", "model", "country", "zip", "postal", "date"),
    *("condition", "diagnostic"),
}
_LOCKS = {"lock", "locks", "smartlock", "doorlock", "deadbolt", "keypad", "pinpad", "nuki", "alarmo"}
_ENTRANCES = {
    *("door", "frontdoor", "gate", "safe", "intercom", "entrance", "entry", "access", "security"),
    *("user", "users", "entered", "unlock", "disarm"),
}
_TYPED = {"keypad", "pinpad", "input", "entered", "entry", "data", "digits", "keys", "sequence"}
_LOGINS = {"login", "auth", "account", "user", "mqtt", "broker", "ftp", "smtp", "ap", "sta"}
_COUNTED_TOKENS = {"per", "first", "input", "output", "prompt", "completion", "total", "cached"}
_STATES = {
    *("pass", "passed", "fail", "failed", "good", "true", "false", "none", "open", "closed", "complete"),
    *("completed", "ascending", "descending", "restricted"),
}


class Secrecy(IntEnum):
    NONE = 0
    DOUBTFUL = 1  # a short number, which may as well be a measurement
    CERTAIN = 2


class _Kind(Enum):
    FILLER = auto()
    OTHER = auto()
    ABOUT = auto()  # `status`, `password_length`
    SECRET_TREE = auto()  # `password`: it, and whatever is beneath it
    SECRET = auto()  # `secret`: only its own value, since a room may be called that
    TOKEN = auto()
    PIN = auto()
    CODE = auto()
    KEY = auto()
    PASS = auto()
    TYPED = auto()  # what was typed, if this is a keypad


class _Level(Struct, frozen=True):
    kind: _Kind
    words: frozenset[str]


def has_hint(name: str) -> bool:
    """False for nearly all names, which then need no closer look."""
    return _has_hint(name.lower()) is not None


def may_lead_to_secret(path: str) -> bool:
    """Whether a topic or series can make a secret of a value, or of a key that is none elsewhere."""
    if not has_hint(path):
        return False
    return any(
        level.kind not in (_Kind.FILLER, _Kind.OTHER, _Kind.ABOUT)
        or not level.words.isdisjoint(("keypad", "pinpad", "entry"))
        for level in map(_level, levels_of(path[-_MAX_PATH_CHARACTERS:]))
    )


def may_name_secret(name: str) -> bool:
    """Whether some value under this key would be a secret, on some topic."""
    kinds = [_level(level).kind for level in levels_of(name)]
    last = next((kind for kind in reversed(kinds) if kind is not _Kind.FILLER), _Kind.OTHER)
    return last is not _Kind.ABOUT and (_Kind.SECRET_TREE in kinds or last not in (_Kind.OTHER, _Kind.TYPED))


def is_secret(sensor_id: str, metric: str, value: object = None) -> bool:
    """Whether this is a PIN, password or key. Give the value if there is one: it settles doubtful names."""
    return secrecy(sensor_id, metric, value) is not Secrecy.NONE


def secrecy(sensor_id: str, metric: str, value: object) -> Secrecy:
    path = f"{sensor_id}/{metric}"
    if not has_hint(path):
        return Secrecy.NONE
    kind, words, is_numbered = _classify(path[-_MAX_PATH_CHARACTERS:])
    if not _has_secret_shape(kind, words, is_numbered, value):
        return Secrecy.NONE
    if kind is _Kind.TOKEN and _is_number(str(value)):
        return Secrecy.DOUBTFUL
    is_sure = (
        kind in (_Kind.SECRET_TREE, _Kind.TYPED)
        or not words.isdisjoint(_LOCKS)
        or (kind is _Kind.PIN and not words.isdisjoint(_ENTRANCES))
    )
    return Secrecy.CERTAIN if is_sure or not _is_short_number(str(value)) else Secrecy.DOUBTFUL


def _has_secret_shape(kind: _Kind, words: frozenset[str], is_numbered: bool, value: object) -> bool:
    """Whether the value has the shape of what its name may stand for."""
    if kind is _Kind.SECRET_TREE or kind is _Kind.ABOUT:
        return kind is _Kind.SECRET_TREE
    text = str(value)
    if kind in (_Kind.SECRET, _Kind.TOKEN):  # a small number is a count, unless it is one of its bytes
        digits = 6 if kind is _Kind.TOKEN else 4
        return is_numbered or not _is_number(text) or (text.isdigit() and len(text) >= digits)
    if value is None:
        return kind in (_Kind.PIN, _Kind.CODE) and not words.isdisjoint(_LOCKS)
    if kind is _Kind.KEY:
        return isinstance(value, str) and bool(_is_key(text)) and not _is_words(text)
    if kind is _Kind.PASS:  # otherwise it is a verdict, a count, or a pulse width
        if not isinstance(value, str):
            return isinstance(value, int) and value >= 10**7
        is_login = len(text) > 3 and not words.isdisjoint(_LOGINS)
        return text.lower() not in _STATES and (is_login or bool(_is_password(text)))
    return bool(_is_pin(text)) and _holds_pins(kind, words, is_numbered, isinstance(value, str))


@lru_cache(maxsize=4096)
def _classify(path: str) -> tuple[_Kind, frozenset[str], bool]:
    """What the whole name says, its words, and whether it ends in a number."""
    names = levels_of(path)
    named = [level for level in map(_level, names) if level.kind is not _Kind.FILLER]
    if not named or (kind := named[-1].kind) is _Kind.ABOUT:
        return _Kind.ABOUT, frozenset(), False
    parent = named[-2].words if len(named) > 1 else frozenset()
    if any(level.kind is _Kind.SECRET_TREE for level in named):
        kind = _Kind.SECRET_TREE
    elif kind is _Kind.CODE and not parent.isdisjoint(_OTHER_CODES - {"alarm", "state", "status", "event"}):
        kind = _Kind.OTHER
    elif kind in (_Kind.KEY, _Kind.PASS) and not parent.isdisjoint(("wifi", "wlan", "api")):
        kind = _Kind.SECRET_TREE
    words = frozenset().union(*(level.words for level in named))
    return kind, words, any(map(str.isdigit, takewhile(_is_filler, reversed(names))))


def _is_filler(level: str) -> bool:
    return _level(level).kind is _Kind.FILLER


def _holds_pins(kind: _Kind, words: frozenset[str], is_numbered: bool, is_text: bool) -> bool:
    if words >= {"entry", "control"} or words >= {"unknown", "class", "keypad"}:  # Z-Wave's keypads
        return True
    if kind is _Kind.TYPED:
        return not words.isdisjoint(("keypad", "pinpad"))
    if kind not in (_Kind.PIN, _Kind.CODE) or not words.isdisjoint(("gpio", "adc", "analog")):
        return False
    if kind is _Kind.PIN and not is_numbered:
        return True
    # A machine's alarm has a code too, which is a number.
    return not words.isdisjoint(_LOCKS | _ENTRANCES) or ("alarm" in words and (is_text or "panel" in words))


@lru_cache(maxsize=4096)
def _level(level: str) -> _Level:
    words = words_of(level)
    return _Level(_kind(level, words), frozenset(words))


def _kind(level: str, words: list[str]) -> _Kind:
    if is_filler(words):
        return _Kind.FILLER
    if len(words) > 1 and words[-1] in _ENCODINGS:
        words = words[:-1]
    name, last = "_".join(words), words[-1]
    if last in _ABOUT_LAST or (len(words) > 1 and (words[0] in _ABOUT_FIRST or last == "state")):
        return _Kind.ABOUT
    if _ends_as_secret(name):
        return _Kind.SECRET_TREE
    if _has_secret(name):
        return _Kind.SECRET
    if last == "token":
        return _Kind.TOKEN if _COUNTED_TOKENS.isdisjoint(words[-2:]) else _Kind.OTHER
    if level in ("pin", "PIN") or name in ("pin_number", "new_pin", "old_pin", "garage_code"):
        return _Kind.PIN  # but `Pin` is often input power
    if last in ("pin", "pins", "code", "codes") or name in ("doorcode", "lockcode", "gatecode", "keycode"):
        return _Kind.CODE if _OTHER_CODES.isdisjoint(words[-2:]) else _Kind.OTHER
    if last in ("key", "auth", "cookie"):
        return _Kind.KEY
    if last in ("pass", "pw") and (len(words) == 1 or words[-2] not in ("low", "high", "band", "by", "next")):
        return _Kind.PASS
    return _Kind.TYPED if last in _TYPED else _Kind.OTHER
