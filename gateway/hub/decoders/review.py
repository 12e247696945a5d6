"""For results with a name or text that is new to their route: secrets go, and omissions are named."""

import re

from gateway.hub.decoders.interface import Context
from gateway.hub.decoders.numerals import Numeral
from gateway.hub.decoders.objects import NEVER_METRICS
from gateway.hub.decoders.redaction import count_suspects, redact_text
from gateway.hub.decoders.results import Result, Sample, Skipped, TooLarge
from gateway.hub.decoders.secret_names import Secrecy, has_hint, may_lead_to_secret, secrecy
from gateway.hub.decoders.values import opens_with
from gateway.hub.series.readings import MAX_NAME_CHARACTERS, MAX_TEXT_BYTES, Reading

MAX_SUSPECTS = 10_000  # different names in one message that hint at a secret, since each takes time

_MAX_REASONS = 5  # that are spelt out for one message
_NAMING_KEYS = {"name", "n", "key", "property", "propertyname", "param", "parameter", "setting", "variable"}
_VALUE_KEYS = {"value", "val", "v", "vs", "newvalue", "prevvalue", "data"}
_LOGIN_KEYS = {"user", "username", "login", "ssid"}
_is_lock_action = re.compile(r"(?:(?:dis)?arm|(?:un)?lock)(?:ed)?(?:_|$)", re.IGNORECASE).match


def is_withheld(path: str, name: str, reading: Reading, context: Context) -> bool:
    """Whether a reading is left out as a secret, judged by a name that need not be its own."""
    found = secrecy(path, name, reading.text if isinstance(reading, Numeral) else reading.value)
    return bool(found) and context.withholds(reading.sensor_id, reading.metric, found)


class Review:
    def __init__(self, topic: str, payload: bytes, context: Context) -> None:
        self.learnt: set[str] = set()  # the names and words that it has found ordinary
        self._context = context
        self._topic, self._payload = topic[-MAX_NAME_CHARACTERS:], payload
        self._reasons: list[str] = []
        self._suspects: set[tuple[str, str]] = set()
        self._judged: set[str] = set()
        self._suspects_in_text = 0
        self._texts: dict[tuple[str, str], str] = {}  # redacted already, since a backfill repeats them

    def apply(self, results: list[Result]) -> list[Result]:
        """There is at most one `Skipped` in the answer, and it comes last."""
        is_doubtful = not self._is_ordinary(self._topic)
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

    def _is_ordinary(self, name: str) -> bool:
        if name in self._context.ordinary_names or name in self.learnt:
            return True
        if has_hint(name) or "://" in name:
            return False
        self._learn(name)
        return True

    def _learn(self, name: str) -> None:
        if 0 < len(name.encode()) <= MAX_TEXT_BYTES and name.lower() not in NEVER_METRICS:
            self.learnt.add(name)

    def _drop_by_topic(self, sample: Sample, is_bare: bool) -> None:
        """The decoder may have given the value a name that says less than its topic."""
        sample.readings = [
            reading
            for reading in sample.readings
            if not self._is_secret(self._topic, reading.metric, reading)
            and not (is_bare and is_withheld(self._topic, "", reading, self._context))
        ]

    def _review(self, sample: Sample) -> None:
        is_doubtful = not self._is_ordinary(sample.sensor_id)
        path = ""
        kept: list[Reading] = []
        named: dict[str, str] = {}  # by object, the name that it gives its value: {"name": "pin", "value": …}
        for reading in sample.readings:
            metric, value = reading.metric, reading.value
            may_be_secret = is_doubtful or not self._is_ordinary(metric)
            if may_be_secret and self._is_secret(path := path or _path_with_hints(sample), metric, reading):
                continue
            if isinstance(value, str):
                if len(value) <= MAX_TEXT_BYTES and not self._is_ordinary(value):
                    parent, _, key = metric.rpartition(".")
                    if key.lower() in _NAMING_KEYS:
                        named[parent] = value
                    masked = self._redacted(f"{sample.sensor_id}/{metric}", value)
                    if masked != value and self._context.withholds(sample.sensor_id, metric, Secrecy.CERTAIN):
                        reading.value = value = masked
                if len(value.encode()) > MAX_TEXT_BYTES:
                    reason = f"{metric!r} was left out: it is text of over {MAX_TEXT_BYTES} bytes"
                    self._reasons.append(reason)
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
        if (sensor_id, metric) not in self._suspects:
            self._suspects.add((sensor_id, metric))
            self._check_count()
            for name in {self._topic, reading.sensor_id, metric} - self._judged:
                self._judged.add(name)
                if not may_lead_to_secret(name) and not count_suspects(name):
                    self._learn(name)  # such as `error_code`, which only hints at one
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


def _path_with_hints(sample: Sample) -> str:
    """A `code` beside `"action": "disarm"` is a lock's, and a `pass` beside a `user` is a login's."""
    is_lock = any(isinstance(r.value, str) and _is_lock_action(r.value) for r in sample.readings)
    is_login = any(r.metric.rpartition(".")[2].lower() in _LOGIN_KEYS for r in sample.readings)
    return "lock/" * is_lock + "login/" * is_login + sample.sensor_id
