"""A house with a garden and a workshop. Its devices share one sky, so their charts explain each other."""

import math

from gateway_devices.readings import Reading
from gateway_devices.simulation.moment import DAY, HOUR, MINUTE, Moment

_METER_FITTED = 1_704_067_200  # 2024-01-01
_RESET_EVERY = 25 * DAY  # a power cut sets the heat pump's meter back to zero


def _cloud(at: Moment) -> float:
    return 0.5 + 0.3 * at.wander("cloud", 9 * HOUR) + 0.2 * at.wander("cloud", 12 * MINUTE)


def _sun(at: Moment) -> float:
    """From 0 at night to 1 at a clear noon."""
    return max(0.0, at.daily(13) + 0.2) / 1.2 * (1 - 0.75 * _cloud(at))


def _outdoors(at: Moment) -> float:
    return 12 + 5 * at.daily(15) + 4 * at.wander("weather", 2 * DAY)


def _is_working_time(at: Moment) -> bool:
    return 8 <= at.hour < 18


def weather_station(at: Moment) -> list[Reading]:
    cloud = _cloud(at)
    sky = (
        "clear" if cloud < 0.35 else "partly cloudy" if cloud < 0.6 else "overcast" if cloud < 0.8 else "rain"
    )
    return [
        Reading("temperature", round(_outdoors(at) + 0.25 * at.jitter("outdoors"), 2), "°C"),
        Reading("humidity", round(58 - 14 * at.daily(15) + 25 * cloud + at.jitter("damp"), 1), "%"),
        Reading(
            "pressure", round(1013 + 13 * at.wander("front", 1.5 * DAY) + 0.1 * at.jitter("air"), 2), "hPa"
        ),
        Reading(
            "wind", round((4 + 3 * at.wander("wind", 5 * HOUR)) * (1 + 0.6 * at.jitter("gust")), 1), "m/s"
        ),
        Reading("sky", sky),
    ]


def greenhouse_climate(at: Moment) -> list[Reading]:
    temperature = _outdoors(at) + 4 + 12 * _sun(at)
    return [
        Reading("temperature", round(temperature + 0.3 * at.jitter("greenhouse"), 2), "°C"),
        Reading("humidity", round(86 - 32 * _sun(at) + 1.5 * at.jitter("mist"), 1), "%"),
        Reading("light", round(60_000 * _sun(at) * (1 + 0.03 * at.jitter("light"))), "lx"),
        Reading("vent_open", temperature > 25),
    ]


def greenhouse_soil(at: Moment) -> list[Reading]:
    """Watered for ten minutes in every twelve hours."""
    phase, watering = at.phase("watering", 12 * HOUR), 10 * MINUTE / (12 * HOUR)
    wetness = phase / watering if phase < watering else ((1 - phase) / (1 - watering)) ** 1.6
    return [
        Reading("moisture", round(27 + 16 * wetness + 0.3 * at.jitter("soil"), 2), "%"),
        Reading("temperature", round(16 + 2 * at.daily(18) + 0.1 * at.jitter("bed"), 2), "°C"),
        Reading("watering", phase < watering),
    ]


def living_room(at: Moment) -> list[Reading]:
    evening = max(0.0, at.daily(21)) ** 3
    drift = at.wander("living room", 6 * HOUR)
    return [
        Reading("temperature", round(20.4 + at.daily(19) + 0.5 * drift + 0.12 * at.jitter("sofa"), 2), "°C"),
        Reading("humidity", round(45 + 5 * evening - 4 * drift + 0.6 * at.jitter("breath"), 1), "%"),
        Reading("co2", round(500 + evening * (550 + 200 * drift) + 18 * at.jitter("co2")), "ppm"),
    ]


def bedroom(at: Moment) -> list[Reading]:
    drift = at.wander("bedroom", 8 * HOUR)
    return [
        Reading(
            "temperature",
            round(18.2 + 0.7 * at.daily(23) + 0.6 * drift + 0.1 * at.jitter("radiator"), 2),
            "°C",
        ),
        Reading("humidity", round(50 + 6 * at.daily(5) + 0.5 * at.jitter("sleep"), 1), "%"),
        Reading("battery", round(100 - 85 * at.phase("coin cell", 200 * DAY)), "%"),
    ]


def front_door(at: Moment) -> list[Reading]:
    is_open = at.chance("door", 12) < (0.15 if 7 <= at.hour < 23 else 0.01)
    return [
        Reading("open", is_open),
        Reading("motion", is_open or at.chance("porch", 8) < 0.15),
        Reading("link_quality", round(150 + 20 * at.jitter("radio"))),
    ]


def freezer(at: Moment) -> list[Reading]:
    """A thermostat's sawtooth: the compressor runs for a third of each cycle."""
    phase = at.phase("freezer", 24 * MINUTE)
    is_cooling = phase < 1 / 3
    warmth = 1 - 3 * phase if is_cooling else 1.5 * phase - 0.5
    return [
        Reading("temperature", round(-21 + 4 * warmth + 0.1 * at.jitter("ice"), 2), "°C"),
        Reading("power", round(84 + 5 * at.jitter("compressor"), 1) if is_cooling else 1.2, "W"),
        Reading("compressor", is_cooling),
    ]


def washing_machine(at: Moment) -> list[Reading]:
    minute = 300 * at.phase("laundry", 300 * MINUTE)
    programme = [(12, "heating", 1950), (55, "washing", 170), (75, "rinsing", 120), (85, "spinning", 480)]
    stage, watts = next(((stage, watts) for end, stage, watts in programme if minute < end), ("idle", 2))
    return [Reading("stage", stage), Reading("power", round(watts * (1 + 0.15 * at.jitter("drum")), 2), "W")]


def electricity_meter(at: Moment) -> list[Reading]:
    kettle = 2000 if at.hour >= 6 and at.chance("kettle", 3 * MINUTE) < 0.03 else 0
    busy_days = math.tau * at.time / (4.3 * DAY)
    watts = 520 + 300 * at.daily(19) + 100 * math.cos(busy_days) + 90 * at.jitter("mains") + kettle
    # The integral of the average load, so the counter never runs backwards.
    hours = (at.time - _METER_FITTED) / HOUR
    watt_hours = 565 * hours + 300 * 24 / math.tau * at.daily(19 + 6)
    watt_hours += 100 * 4.3 * 24 / math.tau * math.sin(busy_days)
    return [
        Reading("power", round(watts), "W"),
        Reading("voltage", round(232 - watts / 700 + 1.2 * at.jitter("grid"), 1), "V"),
        Reading("energy", round(watt_hours / 1000, 3), "kWh"),
    ]


def solar_inverter(at: Moment) -> list[Reading]:
    sun = _sun(at)
    return [
        Reading("power", round(4200 * sun * (1 + 0.04 * at.jitter("panels"))), "W"),
        Reading("temperature", round(_outdoors(at) + 6 + 28 * sun + 0.3 * at.jitter("heat sink"), 2), "°C"),
        Reading("status", "producing" if sun else "standby"),
    ]


def _heat_pump_load(time: float) -> tuple[float, float]:
    """Kilowatts, and their exact integral in kWh, so that the power and the meter agree."""
    kilowatts, energy = 0.6, 0.6 * time / HOUR
    for swing, period in ((0.08, 40 * MINUTE), (0.16, DAY), (0.14, 3.3 * DAY), (0.12, 8.7 * DAY)):
        angle = math.tau * time / period
        kilowatts += swing * math.cos(angle)
        energy += swing * math.sin(angle) * period / HOUR / math.tau
    return kilowatts, energy


def heat_pump(at: Moment) -> list[Reading]:
    flow = 42 - 0.7 * _outdoors(at) + 1.5 * at.wander("flow", 20 * MINUTE)  # warmer water on colder days
    kilowatts, energy = _heat_pump_load(at.time)
    _, at_reset = _heat_pump_load(at.time - at.phase("power cut", _RESET_EVERY) * _RESET_EVERY)
    return [
        Reading("energy", round(energy - at_reset, 3), "kWh"),
        Reading("power", round(1000 * kilowatts), "W"),
        Reading("flow_temperature", round(flow + 0.3 * at.jitter("flow"), 2), "°C"),
        Reading("return_temperature", round(flow - 5 + 0.3 * at.jitter("return"), 2), "°C"),
        Reading("mode", "hot water" if at.phase("cylinder", 6 * HOUR) < 0.1 else "heating"),
    ]


def air_compressor(at: Moment) -> list[Reading]:
    phase = at.phase("air", 4 * MINUTE if _is_working_time(at) else HOUR)
    is_running = phase < 0.2
    fill = phase / 0.2 if is_running else (1 - phase) / 0.8
    return [
        Reading("pressure", round(6 + 2 * fill + 0.04 * at.jitter("gauge"), 2), "bar"),
        Reading("vibration", round((4.2 if is_running else 0.2) * (1 + 0.3 * at.jitter("motor")), 2), "mm/s"),
        Reading("running", is_running),
    ]


def workshop_air(at: Moment) -> list[Reading]:
    sawing = max(0.0, at.wander("saw", 15 * MINUTE)) if _is_working_time(at) else 0
    return [
        Reading("pm2_5", round((6 + 70 * sawing) * (1 + 0.25 * at.jitter("dust")), 1), "µg/m³"),
        Reading("noise", round(36 + 48 * sawing + 4 * at.jitter("noise"), 1), "dB"),
    ]


def water_tank(at: Moment) -> list[Reading]:
    level = 62 + 30 * at.wander("rainfall", 3 * DAY) + 0.4 * at.jitter("ripple")
    return [Reading("level", round(level, 2), "%")]


def pond(at: Moment) -> list[Reading]:
    temperature = 12 + 1.2 * at.daily(18) + 2 * at.wander("weather", 2 * DAY) + 0.08 * at.jitter("pond")
    return [Reading("temperature", round(temperature, 2), "°C")]
