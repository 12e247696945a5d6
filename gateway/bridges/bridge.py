"""The life of a bridge: its session in the hub, and one connection after another.

Three rules prevent loops. Nothing that came in over a bridge goes out over one. The other broker is
asked not to echo what we send. And what we send carries the hub's loop tag, so that the hub recognises it
if it returns by some other way.
"""

import asyncio
import secrets
from contextlib import closing, suppress

import msgspec
import structlog

from gateway.access import Address
from gateway.agents.runtime.instance import Instance
from gateway.agents.runtime.registry import Registry
from gateway.bridges.inbound import Inbound
from gateway.bridges.outbound import Outbound
from gateway.bridges.upstream import Connected, Lost, Published, Subscribed, Upstream
from gateway.errors import GatewayError, Moved
from gateway.mqtt import BRIDGE_OWNER, Message, MqttError, Session, Subscription
from gateway.settings import BridgeSettings

RETRY_SECONDS = (0.5, 1, 2, 5, 10)

_SCHEMA = "CREATE TABLE IF NOT EXISTS bridges (name TEXT PRIMARY KEY, client_id TEXT, topics_in TEXT)"


class Bridge:
    def __init__(self, settings: BridgeSettings, registry: Registry) -> None:
        self._settings = settings
        self._registry = registry
        self._key = BRIDGE_OWNER, settings.name
        self._log = structlog.get_logger().bind(bridge=settings.name)
        self._failures = 0
        self._last_problem = ""
        self._task: asyncio.Task[None] | None = None

    async def start(self) -> None:
        """Call before any client can publish, so that no message to send out is missed."""
        with suppress(GatewayError, MqttError):  # `_run` meets it again, and reports it
            await self._prepare()
        self._task = asyncio.create_task(self._run())

    async def stop(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task], timeout=1.5)

    async def _run(self) -> None:
        while True:
            try:
                instance = await self._prepare()
                # As the hub's own task it acts for the server, and ends if the hub has to start again.
                task = instance.hooks.context.run(instance.hooks.spawn, self._connect_once(instance))
                problem = await task
            except asyncio.CancelledError:
                if self._task and self._task.cancelling():
                    raise
                problem = "the hub restarted"
            except Moved:  # the node that has the hub runs its bridge
                await asyncio.sleep(RETRY_SECONDS[1])
                continue
            except (GatewayError, MqttError) as error:
                problem = str(error)
            except Exception:
                self._log.exception("bridge_failed")
                problem = "an internal error"
            if problem != self._last_problem:
                self._log.warning("bridge_down", url=self._settings.url, reason=problem)
            self._last_problem = problem
            await asyncio.sleep(RETRY_SECONDS[min(self._failures, len(RETRY_SECONDS) - 1)])
            self._failures += 1

    async def _prepare(self) -> Instance:
        instance = await self._registry.get(Address.parse(self._settings.hub))
        wanted = {
            f: Subscription(f, 1, retain_as_published=True, upgrades=True) for f in self._settings.topics_out
        }
        session = instance.broker.keep_session(self._key, instance.limits.session_seconds)
        session.is_bridge = True
        for topic_filter in session.subscriptions.keys() - wanted.keys():
            instance.broker.unsubscribe(session, topic_filter)
        for topic_filter in wanted.keys() - session.subscriptions.keys():
            instance.broker.subscribe(session, wanted[topic_filter])
        return instance

    async def _connect_once(self, instance: Instance) -> str:
        """Gives the reason why the connection ended."""
        client_id, old_filters = await self._identity(instance)
        upstream = Upstream(self._settings, client_id, instance.limits)
        session: Session | None = None
        stable_timer: asyncio.Handle | None = None
        try:
            connack = await upstream.next_event()
            if not isinstance(connack, Connected):
                return connack.reason if isinstance(connack, Lost) else "the broker did not answer CONNECT"
            self._log.info("bridge_connected", url=self._settings.url)
            stable_timer = instance.clock.call_later(RETRY_SECONDS[-1], self._reset_backoff)

            outbound = Outbound(instance, upstream, connack)
            expiry = instance.limits.session_seconds
            session, _ = instance.broker.connect(
                self._key, outbound, clean_start=False, expiry=expiry, will=None
            )
            outbound.session = session
            self._drop_old_filters(instance, upstream, old_filters)
            session.pump()
            with closing(Inbound(self._settings, instance, session, upstream)) as inbound:
                return await _relay(instance, upstream, inbound, outbound)
        finally:
            if stable_timer:
                stable_timer.cancel()
            if session:
                instance.broker.disconnect(session, publish_will=False)
                with suppress(GatewayError, TimeoutError):  # so that what was stored is not sent to us again
                    await asyncio.wait_for(instance.database.flush(), 0.5)
            await upstream.close()

    def _reset_backoff(self) -> None:
        self._failures, self._last_problem = 0, ""

    async def _identity(self, instance: Instance) -> tuple[str, list[str]]:
        """The other broker holds our messages under a client id, so that must last and be ours alone."""
        database, name = instance.database, self._settings.name
        await database.pause()
        database.sql(_SCHEMA)
        database.sql(
            "INSERT OR IGNORE INTO bridges VALUES (?, ?, '[]')", (name, f"sensorhub{secrets.token_hex(6)}")
        )
        (row,) = database.sql("SELECT * FROM bridges WHERE name = ?", (name,))
        await database.flush()
        return self._settings.client_id or row["client_id"], msgspec.json.decode(row["topics_in"])

    def _drop_old_filters(self, instance: Instance, upstream: Upstream, old: list[str]) -> None:
        """Our session there outlives a change of settings here."""
        wanted = list(self._settings.topics_in)
        if removed := [topic_filter for topic_filter in old if topic_filter not in wanted]:
            upstream.unsubscribe(removed)
        if old != wanted:
            row = (msgspec.json.encode(wanted).decode(), self._settings.name)
            instance.database.write("UPDATE bridges SET topics_in = ? WHERE name = ?", row)


async def _relay(instance: Instance, upstream: Upstream, inbound: Inbound, outbound: Outbound) -> str:
    while True:
        match await upstream.next_event():
            case Message() as packet:
                await instance.database.pause(through_failure=True)
                inbound.receive(packet)
            case Published() as answer:
                outbound.published(answer)
            case Subscribed(refused):
                inbound.subscribed(refused)
            case Lost(reason):
                return reason
