"""From MQTT messages to the recorder: decoding, device clocks, presence, and what could not be read."""

from collections.abc import Callable, Sequence
from typing import Annotated, ClassVar

from msgspec import Meta

from gateway.access import Grant, Role
from gateway.agents import Message, get_current_agent, rpc
from gateway.errors import NotStored, OverLimit
from gateway.hub import clocks, facts, unreadable
from gateway.hub.clocks import DeviceClocks
from gateway.hub.decoders import Decoder, Decoders
from gateway.hub.decoders.results import Availability, Fact, Result, Sample, Skipped, TooLarge, Unreadable
from gateway.hub.facts import Facts
from gateway.hub.ingest.admission import Refusal
from gateway.hub.readings import MAX_NAME_CHARACTERS, Reading
from gateway.hub.recorder import Recorder
from gateway.hub.unreadable import UnreadableMessage, keep_unreadable, read_payload, read_unreadable
from gateway.logs import Throttle
from gateway.storage import Schema
from gateway.times import now_ms

_NAMED_REFUSALS = 5


class MessageIntake(Recorder):
    decoders: ClassVar[Sequence[Decoder]] = ()  # a subclass's own, tried before the built-in ones
    schema: ClassVar[Schema] = (clocks.SCHEMA, facts.SCHEMA, unreadable.SCHEMA)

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
            if (  # the usual message, which the other stages would leave as it is
                len(results) == 1
                and type(only := results[0]) is Sample
                and not (only.time is not None or message.replayed or message.sent_at_us)
                and 0 < len(only.readings) <= self._most_readings
                and self._ownership.is_own_topic(only.sensor_id, message.topic, only.readings)
                and self._store.fits(only.readings)
            ):
                self._record(only.readings, now)
            else:
                self._apply(results, message, now)
        except NotStored:
            raise
        except (TooLarge, OverLimit) as error:
            self._keep_unreadable(message, str(error), now, whole=message.qos > 0)
            raise NotStored(str(error)) from None
        except Unreadable as error:
            self._keep_unreadable(message, str(error), now)
        finally:
            for observe in self._message_observers:
                observe(message)

    @rpc(access="read")
    async def list_unreadable(self) -> list[UnreadableMessage]:
        """The newest messages that could not be read or stored, or not all of, each with the reason."""
        await self._catch_up()
        return await self.database.read(read_unreadable)

    @rpc(access="read")
    async def get_unreadable_payload(self, id: Annotated[int, Meta(ge=0, le=2**62)]) -> str:
        """All that is kept of one. Of a message that was too large to store, that is all of it."""
        return await self.database.read(lambda file: read_payload(file, id))

    def _apply(self, results: list[Result], message: Message, now: int) -> None:
        if taught := [result for result in results if isinstance(result, Fact)]:
            self._facts.learn(taught)
        grant = self._grant_of(message)
        stored, refused = 0, list[Refusal]()
        if not message.replayed and (samples := [r for r in results if isinstance(r, Sample) and r.readings]):
            stored, refused = self._record_samples(samples, message, grant, now)
        for result in results:
            if isinstance(result, Availability):
                self._announce(result, grant, now)

        reasons = [result.reason for result in results if isinstance(result, Skipped)]
        if refused:
            first = refused[0].reading
            pattern = self._runaways.pattern_of(first.sensor_id, first.metric)
            reason = "; ".join([_describe(refused), *reasons])
            self._keep_unreadable(message, reason, now, source=f"{pattern.sensor} {pattern.metric}")
            if not stored:
                raise NotStored(refused[0].reason)
        elif reasons:
            self._keep_unreadable(message, "; ".join(reasons), now)

    def _record_samples(
        self, samples: list[Sample], message: Message, grant: Grant | None, now: int
    ) -> tuple[int, list[Refusal]]:
        if sum(len(sample.readings) for sample in samples) > self._most_readings:
            raise TooLarge(f"the message holds more than {self._most_readings} readings")
        readings: list[Reading] = []
        far_off: dict[str, bool] = {}
        for sample in samples:
            self._assign_sensor(sample, message.topic, grant)
            ts = None
            if sample.time is not None:
                ts, far_off[sample.sensor_id] = self._clocks.read(sample.sensor_id, sample.time, now)
            for reading in sample.readings:
                reading.ts = ts
            readings += sample.readings
        if message.sent_at_us:
            clocks.stamp_as_first_received(readings, message.sent_at_us, now)

        outcome = self._ingest(readings, now, message)
        for sensor_id in {sample.sensor_id for sample in samples}:
            if sensor_id in self._sensors.by_id:
                self._ownership.claim(sensor_id, message.topic, grant)
        for sensor_id, is_far_off in far_off.items():
            self._sensors.set_clock_off(sensor_id, is_far_off or self._offsets.is_off(sensor_id))
        return outcome

    def _assign_sensor(self, sample: Sample, topic: str, grant: Grant | None) -> None:
        if self._ownership.is_own_topic(sample.sensor_id, topic, sample.readings):
            return
        sensor_id = self._ownership.sensor_for(sample.sensor_id, grant)
        if sensor_id is None:
            raise Unreadable(
                f"the sensor {sample.sensor_id!r} belongs to topics that this token does not cover"
            )
        if len(sensor_id) > MAX_NAME_CHARACTERS:
            raise Unreadable(f"the sensor's id would have more than {MAX_NAME_CHARACTERS} characters")
        if sensor_id != sample.sensor_id and sensor_id not in self._sensors.by_id:
            self.log.warning("sensor_id_taken", sensor=sample.sensor_id, stored_as=sensor_id)
        sample.sensor_id = sensor_id
        for reading in sample.readings:
            reading.sensor_id = sensor_id

    def _announce(self, availability: Availability, grant: Grant | None, now: int) -> None:
        if sensor_id := self._ownership.sensor_for(availability.sensor_id, grant):
            self._sensors.announce(sensor_id, "online" if availability.online else "offline", now)
        if availability.with_children:
            prefix = f"{availability.sensor_id}/"
            for child in [sensor_id for sensor_id in self._sensors.by_id if sensor_id.startswith(prefix)]:
                if self._ownership.may_write(child, grant):
                    self._sensors.announce(child, "online" if availability.online else "cut off", now)

    def _grant_of(self, message: Message) -> Grant | None:
        if not message.is_will:
            return get_current_agent().grant
        if not message.owner:
            return None
        return self.tokens.find_by_name(message.owner) or Grant(
            message.owner, Role.DEVICE, None, (message.topic,)
        )

    def _keep_unreadable(
        self, message: Message, reason: str, now: int, *, source: str | None = None, whole: bool = False
    ) -> None:
        # A user's decoder may quote half a surrogate pair, which would fail the commit.
        reason = reason.encode(errors="backslashreplace").decode()
        if not message.replayed:
            hidden = self._decoders.carries_secret(message.topic)
            keep_unreadable(
                self.database, message, reason, now, source or message.topic, whole=whole, hidden=hidden
            )
        if self._throttle.allows(source or message.topic):
            self.log.warning("message_unreadable", topic=message.topic, reason=reason)

    def _latest_value(self, sensor_id: str, metric: str) -> object:
        latest = self._sensors.latest_of(sensor_id, metric)
        return latest["value"] if latest else None


def _describe(refused: list[Refusal]) -> str:
    named = ", ".join(f"{r.metric} = {r.value!r}" for r, _ in refused[:_NAMED_REFUSALS])
    more = f" and {len(refused) - _NAMED_REFUSALS} more" if len(refused) > _NAMED_REFUSALS else ""
    return f"{refused[0].reason}, so there was no room for {named}{more}"


def _is_covered_by_token(topic_or_sensor_id: str) -> bool:
    grant = get_current_agent().grant
    return grant is None or grant.covers(topic_or_sensor_id)
