"""Reporting real readings so that an outage leaves no gap.

They are published to `$rpc/reportReadings`, because that carries both a unit and a time. A bare value
has no time, so it would be stored as of its arrival, and a JSON object has no units. With its own
time, a report that is sent twice is also stored only once.
"""

import json
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing
from typing import NoReturn

import structlog

from gateway_devices.endpoint import Endpoint
from gateway_devices.errors import Unreachable
from gateway_devices.paho_link import PahoLink
from gateway_devices.readings import Reading

MAX_BACKLOG = 8640  # reports: a day of them, at one every ten seconds

_TOPIC = "$rpc/reportReadings"
_RETRY_SECONDS = 2

log = structlog.get_logger()


class Reporter:
    def __init__(
        self,
        endpoint: Endpoint,
        token: str,
        sensor_id: str,
        measure: Callable[[], list[Reading]],
        max_backlog: int = MAX_BACKLOG,
    ) -> None:
        self._endpoint = endpoint
        self._token = token
        self._sensor_id = sensor_id
        self._measure = measure
        self._backlog: deque[str] = deque(maxlen=max_backlog)  # when it is full, the oldest goes
        self._dropped = 0
        self._is_away = False
        self._link: PahoLink | None = None

    def report_once(self) -> list[Reading]:
        """Leaves no will, so that a sensor run from cron is not shown as offline between its runs."""
        readings = self._measure()
        with closing(PahoLink(self._endpoint, self._token)) as link:
            link.publish(_TOPIC, self._encode(readings))
        return readings

    def start(self) -> list[Reading]:
        """Connect and make the first report, or raise."""
        readings = self._measure()
        self._connected().publish(_TOPIC, self._encode(readings))
        return readings

    def keep_reporting(self, interval: float) -> NoReturn:
        """Measures whether or not the gateway is there. Raises only if it refuses."""
        while True:
            due = time.monotonic() + interval
            while time.monotonic() < due:
                try:
                    self._send(until=due)
                except Unreachable as error:
                    self._lose_gateway(error)
                    time.sleep(max(0, min(_RETRY_SECONDS, due - time.monotonic())))
            if len(self._backlog) == self._backlog.maxlen:
                self._dropped += 1
            self._backlog.append(self._encode(self._measure()))

    def close(self) -> None:
        if self._link:
            self._link.close()
            self._link = None

    def _send(self, until: float) -> None:
        link = self._connected()
        if not self._backlog:
            link.idle(until)
            return
        link.publish(_TOPIC, self._backlog[0])
        self._backlog.popleft()
        if self._is_away:
            log.info("gateway_back", reports_waiting=len(self._backlog), reports_dropped=self._dropped)
            self._is_away, self._dropped = False, 0

    def _connected(self) -> PahoLink:
        will = (f"{self._sensor_id}/availability", "offline")
        self._link = self._link or PahoLink(self._endpoint, self._token, will)
        return self._link

    def _lose_gateway(self, error: Unreachable) -> None:
        if not self._is_away:
            log.warning("gateway_away", reason=str(error))
        self._is_away = True
        self.close()

    def _encode(self, readings: list[Reading]) -> str:
        now = time.time()
        return json.dumps([[reading.as_report(self._sensor_id, now) for reading in readings]])
