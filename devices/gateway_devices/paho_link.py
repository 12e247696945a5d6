"""One MQTT 5 connection on paho-mqtt, run in the caller's thread. Version 5 says why it refuses."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from paho.mqtt.client import Client, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from gateway_devices.endpoint import Endpoint
from gateway_devices.errors import Refused, TokenRefused

_TIMEOUT_SECONDS = 10
# Trying again would not help with these.
_FINAL_REASONS = ("Payload format invalid", "Quota exceeded", "Topic name invalid")


class PahoLink:
    """Connects at once. `will` is a topic and a payload, which are published however the connection ends."""

    def __init__(self, endpoint: Endpoint, token: str, will: tuple[str, str] | None = None) -> None:
        self._endpoint = endpoint
        self._answer: tuple[ReasonCode, Properties | None] | None = None
        self._client = client = Client(
            CallbackAPIVersion.VERSION2,
            protocol=MQTTv5,
            transport="tcp" if endpoint.is_tcp else "websockets",
            reconnect_on_failure=False,
        )
        client.on_connect = client.on_publish = self._on_answer
        client.username_pw_set("device", token)
        client.ws_set_options(endpoint.path)
        if endpoint.is_secure:
            client.tls_set()
        if will:
            client.will_set(*will, qos=1)
        with self._plain_errors():
            # paho waits for the TLS and WebSocket handshakes as long as the keep-alive.
            client.connect(endpoint.host, endpoint.port, keepalive=_TIMEOUT_SECONDS, clean_start=True)
            self._expect_success()

    def publish(self, topic: str, payload: str) -> None:
        """At QoS 1: when this returns, the gateway has it on disk."""
        with self._plain_errors():
            self._client.publish(topic, payload, qos=1)
            self._expect_success()

    def idle(self, until: float) -> None:
        """Keep the connection alive, up to this `time.monotonic()`."""
        with self._plain_errors():
            self._run(until, lambda: False)

    def close(self) -> None:
        with suppress(OSError):
            self._client.disconnect(ReasonCode(PacketTypes.DISCONNECT, "Disconnect with will message"))

    def _on_answer(
        self, _client: Client, _data: object, _id: object, reason: ReasonCode, properties: Properties | None
    ) -> None:
        self._answer = reason, properties

    def _expect_success(self) -> None:
        self._run(time.monotonic() + _TIMEOUT_SECONDS, lambda: self._answer is not None)
        if self._answer is None:
            raise TimeoutError
        (reason, properties), self._answer = self._answer, None
        detail = getattr(properties, "ReasonString", str(reason))
        if str(reason) == "Not authorized":
            raise TokenRefused(f"the gateway refused the token: {detail}")
        if str(reason) in _FINAL_REASONS:
            raise Refused(f"the gateway refused the readings: {detail}")
        if reason.is_failure:
            raise self._endpoint.unreachable(detail)

    def _run(self, until: float, is_done: Callable[[], bool]) -> None:
        while not is_done() and (left := until - time.monotonic()) > 0:
            if self._client.loop(min(left, 1)) != MQTTErrorCode.MQTT_ERR_SUCCESS and not is_done():
                raise ConnectionError

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self._endpoint.unreachable(error) from error
