"""Three MQTT libraries behind one blocking interface, so that each scenario is written once.

Every method returns when the gateway has answered. Versions are protocol levels: 3 is MQTT 3.1, 4 is 3.1.1.
"""

import asyncio
import itertools
import json
import socket
import subprocess
import threading
from concurrent.futures import Future
from queue import Queue
from typing import NamedTuple
from urllib.parse import urlsplit

import paho.mqtt.client as paho
from amqtt.client import MQTTClient
from amqtt.contexts import ClientConfig, WillConfig
from amqtt.errors import ConnectError
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from gateway.testing.waiting import PATIENCE


class Received(NamedTuple):
    topic: str
    payload: bytes
    qos: int
    retain: bool = False
    correlation: bytes | None = None


class Login(NamedTuple):
    url: str
    version: int
    token: str
    ca_file: str
    client_id: str
    persistent: bool = False
    will_topic: str | None = None  # the will says "offline", at QoS 1


class NotAuthorized(Exception):
    pass


class PahoPeer:
    def __init__(self, login):
        url = urlsplit(login.url)
        self._messages, self._answers = Queue(), Queue()
        self._client = client = paho.Client(
            paho.CallbackAPIVersion.VERSION2,
            login.client_id,
            clean_session=None if login.version == 5 else not login.persistent,
            protocol=login.version,
            transport="websockets" if url.path else "tcp",
            reconnect_on_failure=False,
        )
        client.on_connect = client.on_subscribe = client.on_publish = lambda *a: self._answers.put(a[3])
        client.on_message = lambda *a: self._messages.put(a[2])
        client.username_pw_set("anyone", login.token)
        if url.scheme in ("mqtts", "wss"):
            client.tls_set(login.ca_file)
        if login.will_topic:
            client.will_set(login.will_topic, "offline", qos=1)
        session = {}
        if login.version == 5 and login.persistent:
            properties = _paho_properties(PacketTypes.CONNECT, SessionExpiryInterval=600)
            session = {"clean_start": False, "properties": properties}
        client.connect(url.hostname, url.port, **session)
        client.loop_start()
        if (reason := self._answers.get(timeout=PATIENCE)) == "Not authorized":
            self.disconnect()
            raise NotAuthorized
        assert reason == "Success"

    def subscribe(self, topic_filter, qos):
        self._client.subscribe(topic_filter, qos)
        return self._answers.get(timeout=PATIENCE)[0].value

    def publish(self, topic, payload, qos, retain=False, reply_to=None, correlation=None):
        properties = reply_to and _paho_properties(
            PacketTypes.PUBLISH, ResponseTopic=reply_to, CorrelationData=correlation
        )
        self._client.publish(topic, payload, qos, retain, properties)
        assert not self._answers.get(timeout=PATIENCE).is_failure

    def receive(self):
        message = self._messages.get(timeout=PATIENCE)
        correlation = getattr(message.properties, "CorrelationData", None)
        return Received(message.topic, message.payload, message.qos, message.retain, correlation)

    def drop(self):
        link = self._client.socket()
        with socket.fromfd(link.fileno(), socket.AF_INET, socket.SOCK_STREAM) as raw:
            raw.shutdown(socket.SHUT_RDWR)
        self._client.loop_stop()

    def disconnect(self):
        self._client.disconnect()
        self._client.loop_stop()


def _paho_properties(packet_type, **values):
    properties = Properties(packet_type)
    for name, value in values.items():
        setattr(properties, name, value)
    return properties


class AmqttPeer:
    """Its event loop runs only while a method waits, which is enough for these scenarios."""

    def __init__(self, login):
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._client = None
        try:
            self._run(self._connect(login))
        except ConnectError as error:
            self.drop()
            if error.return_code == 5:
                raise NotAuthorized from None
            raise

    async def _connect(self, login):
        config = ClientConfig(auto_reconnect=False, keep_alive=60, cleansession=not login.persistent)
        if login.will_topic:
            config.will = WillConfig(login.will_topic, "offline", qos=1)
        self._client = MQTTClient(login.client_id, config)
        await self._client.connect(login.url.replace("://", f"://anyone:{login.token}@"))

    def subscribe(self, topic_filter, qos):
        return self._run(self._client.subscribe([(topic_filter, qos)]))[0]

    def publish(self, topic, payload, qos, retain=False):
        self._run(self._client.publish(topic, payload, qos, retain))

    def receive(self):
        message = self._run(self._client.deliver_message())
        return Received(message.topic, bytes(message.data), message.qos, message.retain)

    def drop(self):
        self._end(self._client._handler.stop())  # it has no public way to leave without a DISCONNECT

    def disconnect(self):
        if self._client:
            self._end(self._client.disconnect())

    def _end(self, closing):
        with self._runner:
            self._run(closing)
        self._client = None

    def _run(self, coroutine):
        return self._runner.run(asyncio.wait_for(coroutine, PATIENCE))


class MqttJsProcess:
    """`mqttjs_driver.js`, which holds every MQTT.js client so that Node starts only once."""

    def __init__(self, command):
        self.messages = {}
        self.numbers = itertools.count()
        self._answers = {}
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def ask(self, **request):
        number = next(self.numbers)
        self._answers[number] = answer = Future()
        print(json.dumps({"id": number, **request}), file=self._process.stdin, flush=True)
        return answer.result(PATIENCE)

    def close(self):
        with self._process:
            self._process.kill()
            self._reader.join()

    def _read(self):
        for line in map(json.loads, self._process.stdout):
            if "message" in line:
                self.messages[line["peer"]].put(line["message"])
            else:
                self._answers.pop(line["id"]).set_result(line)


class MqttJsPeer:
    def __init__(self, process, login):
        self._process, self._number = process, next(process.numbers)
        process.messages[self._number] = Queue()  # now, or the reading thread might make another
        self._do("connect", **login._asdict())

    def subscribe(self, topic_filter, qos):
        return self._do("subscribe", filter=topic_filter, qos=qos)

    def publish(self, topic, payload, qos, retain=False, reply_to=None, correlation=b""):
        reply = {"reply_to": reply_to, "correlation": correlation.hex()}
        self._do("publish", topic=topic, payload=payload.hex(), qos=qos, retain=retain, **reply)

    def receive(self):
        topic, payload, qos, retain, correlation = self._process.messages[self._number].get(timeout=PATIENCE)
        return Received(
            topic, bytes.fromhex(payload), qos, retain, correlation and bytes.fromhex(correlation)
        )

    def drop(self):
        self._do("drop")

    def disconnect(self):
        self._do("disconnect")

    def _do(self, action, **arguments):
        answer = self._process.ask(peer=self._number, action=action, **arguments)
        if answer.get("code") in (5, 0x87):
            raise NotAuthorized
        assert "error" not in answer, answer
        return answer.get("result")
