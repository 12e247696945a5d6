"""PINs, passwords and keys reach no reading, and are masked in what is kept of a message."""

import pytest

from gateway.hub.decoders import Fact, Skipped, Unreadable, is_secret, parse_object, read_object, redact
from tests.hub.decoders.harness import Always, Hub
from tests.hub.decoders.secret_messages import KEY, PASSWORD, PIN, WITH_SECRETS, WITHOUT_SECRETS

SECRET_NAMES = """
    password Password2 wifiPassword WIFI_PASS wifipassword passwd pwd passphrase PASSKEY passcode psk wpa_psk
    pin_code users.1.pin_code pinCode action_code userCode.3 adminCode master_code access_code sim_pin
    api_key apiKey APIKEY x-api-key api_key_openweather token access_token refreshToken client_secret secret
    AppSKey nwk_s_key NwkSEncKey f_nwk_s_int_key session.app_s_key.key appKey network_key.0 bindkey local_key
    station_key wifi.key wifi.pass credentials.user password.new password_hash Authorization
    lock.pin keypad.code_0.code
"""
HONEST_NAMES = """
    error_code status_code weather_code code alarm_code pin pin.4 Pin bypass key keypad pass low_pass compass
    passengers monkey spin mapping tokens token_count ms_per_token has_password password_length public_key
    pin_code_enabled users.1.status user_code.endpoint_0.userIdStatus.3 lock.error.code lock.status_code
    lock.pin_state keypad.code_0.name keypad.battery secret.temperature barcode block_code authorizationId
"""


@pytest.mark.parametrize("metric", SECRET_NAMES.split())
def test_a_secret_is_known_by_its_name(metric):
    assert is_secret("house/node", metric)
    assert is_secret(f"house/node/{metric.replace('.', '/')}", "value")


@pytest.mark.parametrize("metric", HONEST_NAMES.split())
def test_a_name_that_resembles_one_is_none(metric):
    assert not is_secret("house/node", metric)
    assert not is_secret("house/node", metric, 17)


@pytest.mark.parametrize(
    ("sensor_id", "metric", "secret", "honest"),
    [
        ("node", "pin", 7391, 13),
        ("front door", "code", "7391", 200),
        ("lock", "pins.0", "7391", 4),
        ("home/alarm", "code", "7391", 1203),
        ("node", "key", "0A1B2C3D4E5F60718293A4B5C6D7E8F9", "KEY_BRIGHTNESS_10"),
        ("node", "pass", "hunter2", 1200),
        ("hall/keypad", "input", "7391#", "5"),
        ("zwave/hall/entry_control/endpoint_0/2/2", "value", "7391", 8),
    ],
)
def test_the_value_settles_a_doubtful_name(sensor_id, metric, secret, honest):
    assert is_secret(sensor_id, metric, secret) and not is_secret(sensor_id, metric, honest)


@pytest.mark.parametrize(
    ("sensor_id", "metric"),
    [("inverter", "Pin"), ("board/pin", "34"), ("door", "error_code"), ("weather", "code"), ("adc", "pin")],
)
def test_four_digits_alone_make_no_pin(sensor_id, metric):
    assert not is_secret(sensor_id, metric, 2048)


@pytest.mark.parametrize(
    ("payload", "expected"),
    [
        (b'{"t":1,"pin_code":"7391","b":', b'{"t":1,"pin_code":***,"b":'),
        (b'{"t":1, "WiFi Password" : "hunter 2', b'{"t":1, "WiFi Password" : ***'),
        (b'{"password":"a"b, c","t":1}', b'{"password":***,"t":1}'),
        (b'{"password":"a\\",x:2","t":1', b'{"password":***,"t":1'),
        (b"{'pin': 7391, 't': 1}", b"{'pin': ***, 't': 1}"),
        (b'{"codes":["7391",["}"],"1"],"t":1', b'{"codes":***,"t":1'),
        (b'{"a":"{\\"token\\":\\"abc\\",\\"t\\":1}"', b'{"a":"{\\"token\\":***,\\"t\\":1}"'),
        (b'[{"n":"t","v":1},{"vs":"7391","n":"pin_code"},', b'[{"n":"t","v":1},{***},'),
        (b"ID=K1&PASSWORD=a b,c&tempf=51", b"ID=K1&PASSWORD=***&tempf=51"),
        (b'm,token=abc t=1,psk="x y=z"', b"m,token=*** t=1,psk=***"),
        (b"ssid: home\npassword: hunter2\nt: 1", b"ssid: home\npassword: ***\nt: 1"),
        (b"<password>hunter2</password>", b"<password>***"),
        (b"user,password\nann,hunter2", b"user,password\n***"),
        (b"rtsp://ann:hunter2@camera/1", b"rtsp://ann:***@camera/1"),
        (b"\xa1\x68password\x67hunter2", b"***"),
        ('{"password":"hunter2"}'.encode("utf-16"), b"***"),
        (b'{"error_code":4012,"bypass":1,', b'{"error_code":4012,"bypass":1,'),
        (b"\xff\xd8\xff\xe0", b"\xff\xd8\xff\xe0"),
    ],
)
def test_what_is_masked(payload, expected):
    assert redact("a/b", payload) == expected


@pytest.mark.parametrize("topic", ["lock/userCode/3", "node/wifi/password", "door/code", "spBv1.0/g/NDATA/n"])
def test_all_is_masked_under_a_secrets_topic(topic):
    assert redact(topic, b'{"value":"7391') == b"***"


@pytest.mark.parametrize("part", [b"pin", b'"password":', b"pin=1&", b"://a:", b'"token":[', b"\\", b"key "])
def test_the_end_of_a_huge_payload_is_masked_too(part):
    assert b"hunter2" not in redact("a", part * (2**22 // len(part)) + b' "password":"hunter2"')


def test_no_format_gives_a_secret_and_each_gives_the_rest():
    hub = Hub()
    for topic, payload, values in WITH_SECRETS * 2:  # the second time, names are known
        shown = repr(hub.send(topic, payload))
        assert not any(secret in shown for secret in (PIN, PASSWORD, KEY)), topic
        assert [reading[2] for reading in hub.readings(topic, payload)] == values, topic


@pytest.mark.parametrize(("topic", "payload"), WITHOUT_SECRETS)
def test_real_measurements_stay(topic, payload):
    assert len(Hub().readings(topic, payload)) == (len(payload) if isinstance(payload, dict) else 1)


def test_a_series_of_numbers_is_no_way_in_for_a_pin():
    hub = Hub()
    for _ in range(3):
        assert hub.readings("a/pin", "4") and hub.readings("b", {"pin": 4})
    assert hub.readings("a/pin", PIN) == hub.readings("b", {"pin": int(PIN)}) == []


def test_a_map_cannot_rename_a_secret():
    by_key = {"topic": "a", "sensor": "s", "metric": "m", "key": "password"}
    hub = Hub(map=[by_key, {"topic": "a/password", "sensor": "s", "metric": "m"}])
    assert hub.readings("a", {"password": PASSWORD}) == hub.readings("a/password", PASSWORD) == []


def test_stations_that_differ_only_in_their_key_stay_apart():
    sensors = {Hub().readings("a", f"m,PASSKEY={key} t=1")[0][0] for key in (KEY, KEY[::-1])}
    assert len(sensors) == 2


def test_a_users_decoder_gives_none_either():
    def read(payload, context):
        document = parse_object(payload)
        return [read_object("a", document), Fact("mine", document), Skipped(f"saw {document['wifi']['psk']}")]

    hub = Hub(Always(read))
    assert PASSWORD not in repr(hub.send("a", {"t": 1, "wifi": {"psk": PASSWORD}}))
    assert (hub.latest, hub.facts) == ({("a", "t"): 1}, {"mine": {"t": 1, "wifi": {"psk": None}}})


def test_nor_does_its_failure():
    with pytest.raises(Unreadable, match="Always failed: ValueError") as failure:
        Hub(Always(lambda payload, context: int(parse_object(payload)["psk"]))).send("a", {"psk": PASSWORD})
    assert PASSWORD not in str(failure.value)
