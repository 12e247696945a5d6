"""The last step for every decoder's results: secrets go, numerals are settled, and omissions are named."""

import re

from gateway.hub.decoders.interface import Context
from gateway.hub.decoders.numerals import Numeral, settle
from gateway.hub.decoders.redaction import count_suspects, redact_text
from gateway.hub.decoders.results import Result, Sample, Skipped, TooLarge
from gateway.hub.decoders.secret_names import Secrecy, has_hint, may_lead_to_secret, secrecy
from gateway.hub.decoders.values import opens_with
from gateway.hub.series.readings import MAX_NAME_CHARACTERS, MAX_TEXT_BYTES, Reading

MAX_SUSPECTS = 10_000  # different names in one message that hint at a secret, since each takes time

_MAX_ORDINARY_NAMES = 100_000
_MAX_ORDINARY_BYTES = 100
_MAX_REASONS = 5  # that are spelt out for one message
_NAMING_KEYS = {"name", "n", "key", "property", "propertyname", "param", "parameter", "setting", "variable"}
_VALUE_KEYS = {"value", "val", "v", "vs", "newvalue", "prevvalue", "data"}
_LOGIN_KEYS = {"user", "username", "login", "ssid"}
_is_lock_action = re.compile(r"(?:(?:dis)?arm|(?:un)?lock)(?:ed)?(?:_|$)", re.IGNORECASE).match

_ordinary: set[str] = set()  # names and words that are known to have nothing to do with a secret


class PlainNumbers(list[Result]):
    """The usual results, which need no review: numbers, under names that are no secret's."""

    __slots__ = ()


def review(topic: str, payload: bytes, results: list[Result], context: Context) -> list[Result]:
    """There is at most one `Skipped` in the answer, and it comes last."""
    is_plain, has_numerals = topic in _ordinary or _is_ordinary(topic), False
    for result in results:
        if type(result) is not Sample:
            is_plain = is_plain and type(result) is not Skipped
            continue
        if result.sensor_id not in _ordinary:
            is_plain = False
        for reading in result.readings:
            if type(reading) is Numeral:
                has_numerals = True
            elif type(reading.value) is str and reading.value not in _ordinary:
                is_plain = False
            if reading.metric not in _ordinary:
                is_plain = False
    if not is_plain:
        results = _Review(topic, payload, context).of(results)
    if has_numerals:
        settle(results, context.latest)
    return results


def is_withheld(place: str, name: str, reading: Reading, context: Context) -> bool:
    """Whether a reading is left out as a secret, judged by a name that need not be its own."""
    found = secrecy(place, name, reading.text if isinstance(reading, Numeral) else reading.value)
    return bool(found) and context.withholds(reading.sensor_id, reading.metric, found)


def _is_ordinary(name: str) -> bool:
    if name in _ordinary:
        return True
    if has_hint(name) or "://" in name:
        return False
    _note_ordinary(name)
    return True


def _note_ordinary(name: str) -> None:
    if len(_ordinary) >= _MAX_ORDINARY_NAMES:
        _ordinary.clear()
    if len(name.encode()) <= _MAX_ORDINARY_BYTES:
        _ordinary.add(name)


class _Review:
    """The closer look, for a message with a name or text that is not known to be ordinary."""

    def __init__(self, topic: str, payload: bytes, context: Context) -> None:
        self._context = context
        self._topic, self._payload = topic[-MAX_NAME_CHARACTERS:], payload
        self._reasons: list[str] = []
        self._suspects: set[tuple[str, str]] = set()
        self._suspects_in_text = 0
        self._texts: dict[tuple[str, str], str] = {}  # redacted already, since a backfill repeats them

    def of(self, results: list[Result]) -> list[Result]:
        is_doubtful = not _is_ordinary(self._topic)
        is_bare = is_doubtful and not opens_with(self._payload, "{")
        reviewed: list[Result] = []
        for result in results:
            if isinstance(result, Skipped):
                self._reasons.append(result.reason)
                continue
            if isinstance(result, Sample):
                if is_doubtful and result.sensor_id != self._topic:
                    self._drop_by_topic(result, is_bare)
                self._review(result)
            reviewed.append(result)
        if reasons := list(dict.fromkeys(self._reasons)):
            more = [f"and {len(reasons) - _MAX_REASONS} more"] if len(reasons) > _MAX_REASONS else []
            reviewed.append(Skipped("; ".join(reasons[:_MAX_REASONS] + more)))
        return reviewed

    def _drop_by_topic(self, sample: Sample, is_bare: bool) -> None:
        """The decoder may have given the value a name that says less than its topic."""
        sample.readings = [
            reading
            for reading in sample.readings
            if not self._is_secret(self._topic, reading.metric, reading)
            and not (is_bare and is_withheld(self._topic, "", reading, self._context))
        ]

    def _review(self, sample: Sample) -> None:
        is_doubtful = not _is_ordinary(sample.sensor_id)
        place = ""
        kept: list[Reading] = []
        named: dict[str, str] = {}  # by object, the name that it gives its value: {"name": "pin", "value": …}
        for reading in sample.readings:
            metric, value = reading.metric, reading.value
            needs_a_look = is_doubtful or not _is_ordinary(metric)
            if needs_a_look and self._is_secret(place := place or _place(sample), metric, reading):
                continue
            if isinstance(value, str):
                if len(value) <= MAX_TEXT_BYTES and not _is_ordinary(value):
                    parent, _, key = metric.rpartition(".")
                    if key.lower() in _NAMING_KEYS:
                        named[parent] = value
                    masked = self._redacted(f"{sample.sensor_id}/{metric}", value)
                    if masked != value and self._context.withholds(sample.sensor_id, metric, Secrecy.CERTAIN):
                        reading.value = value = masked
                if len(value.encode()) > MAX_TEXT_BYTES:
                    self._reasons.append(
                        f"{metric!r} was left out: it is text of over {MAX_TEXT_BYTES} bytes"
                    )
                    continue
            kept.append(reading)
        if named:
            kept = [reading for reading in kept if not self._is_named_as_secret(reading, named)]
        sample.readings = kept

    def _is_named_as_secret(self, reading: Reading, named: dict[str, str]) -> bool:
        parent, _, key = reading.metric.rpartition(".")
        is_named = parent in named and key.lower() in _VALUE_KEYS
        return is_named and self._is_secret(reading.sensor_id, named[parent], reading)

    def _is_secret(self, sensor_id: str, metric: str, reading: Reading) -> bool:
        self._suspects.add((sensor_id, metric))
        self._check_count()
        if (
            len(metric) <= _MAX_ORDINARY_BYTES
            and not may_lead_to_secret(metric)
            and not count_suspects(metric)
        ):
            _note_ordinary(metric)  # such as `error_code`
        return is_withheld(sensor_id, metric, reading, self._context)

    def _redacted(self, path: str, text: str) -> str:
        if (path, text) not in self._texts:
            self._suspects_in_text += (count := count_suspects(text))
            self._check_count()
            self._texts[path, text] = redact_text(path, text) if count else text
        return self._texts[path, text]

    def _check_count(self) -> None:
        if len(self._suspects) + self._suspects_in_text > MAX_SUSPECTS:
            raise TooLarge(f"the message holds more than {MAX_SUSPECTS} names that may be a secret's")


def _place(sample: Sample) -> str:
    """A `code` beside `"action": "disarm"` is a lock's, and a `pass` beside a `user` is a login's."""
    is_lock = any(isinstance(r.value, str) and _is_lock_action(r.value) for r in sample.readings)
    is_login = any(r.metric.rpartition(".")[2].lower() in _LOGIN_KEYS for r in sample.readings)
    return "lock/" * is_lock + "login/" * is_login + sample.sensor_id
