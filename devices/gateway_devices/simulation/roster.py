"""The devices of the fleet: what each measures, how it talks, and how good its radio is."""

from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

from gateway_devices.readings import Reading
from gateway_devices.simulation import models
from gateway_devices.simulation.moment import Moment

DROP_OUT_SECONDS = 25


class Dialect(Enum):
    SCALARS = auto()  # MQTT: a topic for each metric, with the unit after the number
    JSON = auto()  # MQTT: one object, which has no place for units
    RPC = auto()  # JSON over WebSocket: `reportReading` or `reportReadings`


class Device(NamedTuple):
    sensor_id: str
    measure: Callable[[Moment], list[Reading]]
    dialect: Dialect = Dialect.SCALARS
    time_away: float = 0  # the share of its time that it is out of reach

    def is_away(self, at: Moment) -> bool:
        return at.chance(f"{self.sensor_id} away", DROP_OUT_SECONDS) < self.time_away


FLEET = (
    Device("garden/weather", models.weather_station),
    Device("garden/pond", models.pond, Dialect.RPC),
    Device("garden/water-tank", models.water_tank, time_away=0.12),
    Device("greenhouse/climate", models.greenhouse_climate),
    Device("greenhouse/soil", models.greenhouse_soil, time_away=0.08),
    Device("house/living-room", models.living_room),
    Device("house/bedroom", models.bedroom, time_away=0.03),
    Device("house/front-door", models.front_door, Dialect.JSON),
    Device("house/freezer", models.freezer),
    Device("house/washing-machine", models.washing_machine),
    Device("energy/meter", models.electricity_meter),
    Device("energy/solar", models.solar_inverter),
    Device("energy/heat-pump", models.heat_pump, Dialect.RPC),
    Device("workshop/compressor", models.air_compressor, Dialect.RPC),
    Device("workshop/air", models.workshop_air),
)
