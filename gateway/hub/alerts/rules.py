"""A rule, and what it says of a value."""

from decimal import Decimal
from functools import lru_cache
from typing import Annotated, Literal

from msgspec import Meta, Struct

from gateway.errors import BadRequest
from gateway.hub.alerts.actions import Action
from gateway.hub.decoders.values import parse_value
from gateway.hub.series.readings import MAX_TEXT_BYTES, Value
from gateway.limits import DAY
from gateway.mqtt import MqttError, check_filter, covers

RuleName = Annotated[str, Meta(min_length=1, max_length=100)]
# No colon or slash, so that a URL given in its place is refused, and never repeated in an error.
DestinationName = Annotated[str, Meta(pattern=r"^\w[\w .-]*$", max_length=100)]
Condition = Literal["above", "below", "equals", "silent"]
Threshold = bool | int | float | Annotated[str, Meta(max_length=MAX_TEXT_BYTES)]
Seconds = Annotated[float, Meta(ge=0, le=365 * DAY)]


class Rule(Struct, frozen=True, rename="camel"):
    name: str
    sensor: str
    condition: Condition
    threshold: Threshold | None
    metric: str | None  # None, in a silent rule, is any
    hold_seconds: float
    hysteresis: float
    notify: tuple[str, ...]
    on_fire: Action | None
    on_resolve: Action | None

    @property
    def actions(self) -> list[Action]:
        return [action for action in (self.on_fire, self.on_resolve) if action]

    @property
    def has_shared_switch(self) -> bool:
        """Whether all its sensors turn one thing on and off, which must then stay on while any needs it."""
        on, off = self.on_fire, self.on_resolve
        if not (on and off and on.topic) or on.payload is None or off.payload is None:
            return False
        return on.topic == off.topic and "{sensorId}" not in on.topic

    def check(self) -> None:
        if not self.name.isprintable():
            raise BadRequest("A rule's name cannot hold control characters")
        if self.condition == "silent":
            if self.threshold is not None or not self.hold_seconds:
                raise BadRequest(
                    "A silent rule takes no threshold, and needs holdSeconds: how long is silent"
                )
        elif self.threshold is None:
            raise BadRequest(f"The condition {self.condition!r} needs a threshold")
        elif self.condition != "equals" and isinstance(self.threshold, bool | str):
            raise BadRequest(f"The threshold for {self.condition!r} must be a number")
        if self.hysteresis and self.condition not in ("above", "below"):
            raise BadRequest("Hysteresis goes only with 'above' and 'below'")
        for action in self.actions:
            action.check()

    def covers(self, sensor_id: str) -> bool:
        """A sensor's id may hold + or #, so a pattern that is no MQTT filter is taken as it stands."""
        if sensor_id == self.sensor:
            return True
        # To `covers`, a level that is only # would be a wildcard in the id as well.
        return is_filter(self.sensor) and covers(self.sensor, sensor_id.replace("#", "\0"))

    def is_met_by(self, value: Value) -> bool:
        threshold = self.threshold
        if self.condition == "equals":
            # "ON" is stored as 1 when it comes over MQTT, and as text when it comes by a call.
            return value == threshold or (isinstance(threshold, str) and value == parse_value(threshold))
        if isinstance(value, str) or not isinstance(threshold, int | float):
            return False
        return value > threshold if self.condition == "above" else value < threshold

    def is_cleared_by(self, value: Value) -> bool:
        if self.condition == "equals":
            return not self.is_met_by(value)
        if isinstance(value, str):  # such as "error", which is no sign that all is well
            return False
        # In decimal, where 0.2 + 0.1 is not above 0.3.
        margin = self.hysteresis if self.condition == "above" else -self.hysteresis
        return not self.is_met_by(float(Decimal(str(value)) + Decimal(str(margin))) if margin else value)


@lru_cache(maxsize=256)  # asked for each sensor
def is_filter(pattern: str) -> bool:
    try:
        check_filter(pattern)
    except MqttError:
        return False
    return True
