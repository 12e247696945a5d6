"""From MQTT messages to the recorder: decoding, device clocks, presence, and what could not be read."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from gateway.agents import Message, get_current_agent, rpc
from gateway.errors import OverLimit
from gateway.hub import clocks, facts, unreadable
from gateway.hub.clocks import DeviceClocks
from gateway.hub.decoders import Decoder, Decoders
from gateway.hub.decoders.results import Availability, Fact, Result, Sample, Skipped, Unreadable
from gateway.hub.facts import Facts
from gateway.hub.readings import MAX_NAME_CHARACTERS, Reading
from gateway.hub.recorder import Recorder
from gateway.hub.unreadable import UnreadableMessage, keep_unreadable, read_unreadable
from gateway.logs import Throttle
from gateway.times import now_ms


class MessageIntake(Recorder):
    decoders: ClassVar[Sequence[Decoder]] = ()  # a subclass's own, tried before the built-in ones
    schema = f"{clocks.SCHEMA}; {facts.SCHEMA}; {unreadable.SCHEMA}"

    def on_start(self) -> None:
        super().on_start()
        self._clocks = DeviceClocks(self.database)
        self._facts = Facts(self.database, self.limits.discovery_bytes)
        rules = self.settings.topics.for_hub(self.name)
        self._decoders = Decoders(self.decoders, rules, self._facts.known, self._latest_value)
        self._throttle = Throttle()
        self._message_observers: list[Callable[[Message], None]] = []

    def on_publish(self, message: Message) -> None:
        now = now_ms()
        # A will may be published long after its token was last seen, so it speaks only for its topic.
        scope = message.topic.__eq__ if message.is_will else _is_covered_by_token
        try:
            results = self._decoders.decode(message.topic, message.payload, message.client_id, scope, now)
            if len(results) != 1 or type(only := results[0]) is not Sample or message.replayed:
                self._apply(results, message.replayed, now)
            elif only.time is None and 0 < len(only.readings) <= self._most_readings:  # the usual message
                self._record(only.readings, now)
            else:
                self._record_samples([only], now)
        except (Unreadable, OverLimit) as error:
            # A user's decoder may quote half a surrogate pair, which would fail the commit.
            reason = str(error).encode(errors="backslashreplace").decode()
            if not message.replayed:
                keep_unreadable(self.database, message, reason, now)
            if self._throttle.allows(message.topic):
                self.log.warning("message_unreadable", topic=message.topic, reason=reason)
            if isinstance(error, OverLimit):  # it held readings, so it must not be acknowledged
                raise
        for observe in self._message_observers:
            observe(message)

    @rpc(access="read")
    async def list_unreadable(self) -> list[UnreadableMessage]:
        """The newest messages that could not be read or stored, each with the reason."""
        await self._catch_up()
        return await self.database.read(read_unreadable)

    def _latest_value(self, sensor_id: str, metric: str) -> object:
        sensor = self._sensors.by_id.get(sensor_id)
        latest = sensor["metrics"].get(metric) if sensor else None
        return latest["value"] if latest else None

    def _apply(self, results: list[Result], replayed: bool, now: int) -> None:
        if taught := [result for result in results if isinstance(result, Fact)]:
            self._facts.learn(taught)
        if not replayed:
            self._record_samples([result for result in results if isinstance(result, Sample)], now)
        for result in results:
            if isinstance(result, Availability):
                self._announce(result, now)
            elif isinstance(result, Skipped):  # there is at most one, and it comes last
                raise Unreadable(result.reason)

    def _record_samples(self, samples: list[Sample], now: int) -> None:
        readings: list[Reading] = []
        clocks_off: dict[str, bool] = {}
        for sample in samples:
            if len(sample.sensor_id) > MAX_NAME_CHARACTERS:
                raise Unreadable(f"the sensor's id would have more than {MAX_NAME_CHARACTERS} characters")
            if sample.time is not None and sample.readings:
                ts, clocks_off[sample.sensor_id] = self._clocks.read(sample.sensor_id, sample.time, now)
                for reading in sample.readings:
                    reading.ts = ts
            readings += sample.readings
        if len(readings) > self._most_readings:
            raise Unreadable(f"the message holds more than {self._most_readings} readings")
        if readings:
            self._record(readings, now)
        for sensor_id, is_off in clocks_off.items():
            self._sensors.set_clock_off(sensor_id, is_off)

    def _announce(self, availability: Availability, now: int) -> None:
        self._sensors.announce(availability.sensor_id, "online" if availability.online else "offline", now)
        if availability.with_children:
            prefix = f"{availability.sensor_id}/"
            for child in [sensor_id for sensor_id in self._sensors.by_id if sensor_id.startswith(prefix)]:
                self._sensors.announce(child, "online" if availability.online else "cut off", now)


def _is_covered_by_token(topic_or_sensor_id: str) -> bool:
    grant = get_current_agent().grant
    return grant is None or grant.covers(topic_or_sensor_id)
