import cbor2

from tests.hub.decoders.harness import INT, NAME, TIME, sparkplug


def _thingsboard(times):
    return [{"ts": ts * 1000, "values": {"a": 1, "b": 2}} for ts in times]


# By format, the topic and payload of two readings for each of some times, in seconds.
BACKFILLS = {
    "json": lambda times: ("json", [{"ts": ts, "device_id": "d", "a": 1, "b": "2.50"} for ts in times]),
    "lines": lambda times: ("lines", "\n".join(f"m,site=x,room=y a=1,b=2 {ts}" for ts in times)),
    "senml": lambda times: ("senml", [{"n": n, "u": "V", "t": ts, "v": 1} for ts in times for n in "ab"]),
    "senml cbor": lambda times: ("cbor", cbor2.dumps([{0: n, 6: ts, 2: 1.5} for ts in times for n in "ab"])),
    "thingsboard": lambda times: ("v2/t", _thingsboard(times)),
    "thingsboard gateway": lambda times: ("v1/gateway/telemetry", {"d": _thingsboard(times)}),
    "sparkplug": lambda times: (
        "spBv1.0/g/NDATA/n",
        sparkplug(*({NAME: name, TIME: ts * 1000, INT: 1} for ts in times for name in "ab")),
    ),
}
