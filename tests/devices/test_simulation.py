"""The models, with no network."""

from itertools import pairwise
from statistics import mean

import pytest

from gateway_devices.simulation import models
from gateway_devices.simulation.moment import DAY, HOUR, MINUTE, Moment
from gateway_devices.simulation.roster import FLEET
from tests.hub.decoders.harness import Hub

MIDNIGHT = 1_767_225_600  # UTC
WEEK = [Moment(MIDNIGHT + second) for second in range(0, 7 * DAY, 17 * MINUTE)]
PLAUSIBLE = {"%": (0, 100), "°C": (-25, 60), "hPa": (980, 1040), "V": (220, 240), "W": (0, 5000)}

each_device = pytest.mark.parametrize("device", FLEET, ids=lambda device: device.sensor_id)


def value(model, metric, at):
    return next(reading.value for reading in model(at) if reading.metric == metric)


@each_device
def test_readings_depend_only_on_the_time_and_the_seed(device):
    forwards = [device.measure(at) for at in WEEK[:20]]
    assert [device.measure(at) for at in reversed(WEEK[:20])] == forwards[::-1]
    assert [device.measure(at._replace(seed=1)) for at in WEEK[:20]] != forwards


@each_device
def test_a_week_of_readings_is_plausible(device):
    for at in WEEK:
        for reading in device.measure(at):
            if reading.unit:
                low, high = PLAUSIBLE.get(reading.unit, (0, 100_000))
                assert low <= reading.value <= high, (at, reading)


@each_device
@pytest.mark.parametrize("hour", [3, 13])
def test_something_moves_in_most_reports_by_day_and_by_night(device, hour):
    reports = [device.measure(Moment(MIDNIGHT + hour * HOUR + 2 * n)) for n in range(200)]
    assert mean(before != after for before, after in pairwise(reports)) > 0.5


def test_the_day_follows_the_local_clock():
    def at(hour, day):
        return Moment(MIDNIGHT + day * DAY + (hour - 9) * HOUR, utc_offset=9 * HOUR)

    for day in range(7):
        assert value(models.solar_inverter, "power", at(1, day)) == 0
        assert value(models.solar_inverter, "power", at(13, day)) > 500
        night, afternoon = (value(models.weather_station, "temperature", at(hour, day)) for hour in (3, 15))
        assert afternoon > night + 4


def test_the_energy_counter_climbs_by_about_the_power_used():
    energy = [value(models.electricity_meter, "energy", at) for at in WEEK]
    kilowatts = mean(value(models.electricity_meter, "power", at) for at in WEEK) / 1000
    assert energy == sorted(energy)
    assert energy[-1] - energy[0] == pytest.approx(kilowatts * 7 * 24, rel=0.1)


@each_device
def test_a_device_is_away_for_its_share_of_the_time(device):
    assert mean(map(device.is_away, WEEK)) == pytest.approx(device.time_away, rel=0.6)


@pytest.mark.parametrize("device", [d for d in FLEET if d.dialect], ids=lambda d: d.sensor_id)
def test_the_hub_reads_back_what_was_measured(device):
    hub, sensor_id, dialect = Hub(), device.sensor_id, device.dialect
    for message in dialect.introduction(sensor_id, device.measure(WEEK[0])).items():
        assert hub.readings(*message) == []
    for at in WEEK[::10]:
        measured = device.measure(at)
        decoded = [
            r for message in dialect.messages(sensor_id, measured).items() for r in hub.readings(*message)
        ]
        assert decoded == [(sensor_id, r.metric, r.value, *filter(None, [r.unit])) for r in measured]
    topic, online, offline = dialect.presence(sensor_id)
    assert [hub.presence(topic, word) for word in (online, offline)] == [
        {sensor_id: True},
        {sensor_id: False},
    ]
