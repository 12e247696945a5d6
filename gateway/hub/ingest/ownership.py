"""Which publishers may write which sensor.

Decoders bring many topics to one sensor id, and a token covers only some of them. So a sensor belongs to
the topic on which it was first heard, and whoever does not cover that topic gets a sensor of their own.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from gateway.access import Grant
from gateway.storage import Database, Migrations

_TABLE = """
CREATE TABLE IF NOT EXISTS gateway_sensor_topics (
    sensor_id TEXT PRIMARY KEY, topic TEXT NOT NULL, id_is_topic INTEGER NOT NULL
) WITHOUT ROWID
"""
SCHEMA = Migrations("ownership", (_TABLE,))


class _Claim(NamedTuple):
    topic: str
    id_is_topic: bool  # it also belongs to its id, taken as a topic: `house/attic`, but not `chirpstack/…`


class Ownership:
    """A grant of None is the gateway itself, or a bridge."""

    def __init__(self, database: Database, renamed: Mapping[str, str]) -> None:
        self._database = database
        self._renamed = renamed
        rows = database.sql("SELECT * FROM gateway_sensor_topics")
        self._claims = {row["sensor_id"]: _Claim(row["topic"], bool(row["id_is_topic"])) for row in rows}

    def is_sensors_topic(self, sensor_id: str, topic: str) -> bool:
        """Whether anyone who may publish on the topic may write the whole sensor."""
        claim = self._claims.get(sensor_id)
        return claim is not None and claim.topic == topic

    def is_metrics_topic(self, sensor_id: str, metric: str, topic: str) -> bool:
        """`house/attic/humidity` may have a token of its own, beside that of `house/attic/temperature`."""
        claim = self._claims.get(sensor_id)
        return claim is not None and claim.id_is_topic and topic == f"{sensor_id}/{metric}"

    def may_write(self, sensor_id: str, grant: Grant | None) -> bool:
        if grant is None:
            return True
        if (claim := self._claims.get(sensor_id)) is None:  # a former id must not be a way around a claim
            return sensor_id not in self._renamed or self.may_write(self._renamed[sensor_id], grant)
        return grant.covers(claim.topic) or (claim.id_is_topic and grant.covers(sensor_id))

    def sensor_for(self, sensor_id: str, grant: Grant | None) -> str | None:
        """Where a publisher's readings for this id go. None if another has even the id made for it."""
        if grant is None or self.may_write(sensor_id, grant):
            return sensor_id
        own = f"{sensor_id}@{grant.name}"
        return own if self.may_write(own, grant) else None

    def claim(self, sensor_id: str, topic: str, grant: Grant | None) -> None:
        """Call once the sensor is stored. The first claim stands."""
        if sensor_id not in self._claims:
            shorter, longer = sorted((f"{sensor_id}/", f"{topic}/"), key=len)
            was_granted = grant is not None and "#" not in grant.topics and grant.covers(sensor_id)
            self._save(sensor_id, _Claim(topic, was_granted or longer.startswith(shorter)))
            if sensor_id in self._renamed:
                self.rename(sensor_id, self._renamed[sensor_id], keeps_claim=True)

    def rename(self, old_id: str, new_id: str, *, keeps_claim: bool) -> None:
        """The old id keeps its claim, which judges whoever still uses it. The new id gives nobody a right."""
        if not keeps_claim:
            self.forget(new_id)
        if (claim := self._claims.get(old_id)) and new_id not in self._claims:
            self._save(new_id, _Claim(claim.topic, id_is_topic=False))

    @contextmanager
    def keeping(self, sensor_id: str) -> Iterator[None]:
        claim = self._claims.get(sensor_id)
        yield
        if claim and sensor_id not in self._claims:
            self._save(sensor_id, claim)

    def topic_of(self, sensor_id: str) -> str | None:
        return claim.topic if (claim := self._claims.get(sensor_id)) else None

    def forget(self, sensor_id: str) -> None:
        if self._claims.pop(sensor_id, None):
            self._database.write("DELETE FROM gateway_sensor_topics WHERE sensor_id = ?", (sensor_id,))

    def _save(self, sensor_id: str, claim: _Claim) -> None:
        self._claims[sensor_id] = claim
        row = sensor_id, *claim
        self._database.write("REPLACE INTO gateway_sensor_topics VALUES (?, ?, ?)", row, len(claim.topic))
