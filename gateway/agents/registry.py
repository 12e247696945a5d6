"""The agent classes that are served, and their instances, opened on first use."""

import asyncio
import contextvars
import sqlite3
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from functools import cache, partial
from typing import TYPE_CHECKING

import structlog

from gateway.access import ANONYMOUS, Address, Grant, Role, Tokens
from gateway.agents.agent import Agent
from gateway.agents.connection import Close
from gateway.agents.incidents import Incidents
from gateway.agents.instance import AgentFailed, Instance, schema_of
from gateway.agents.methods import find_methods
from gateway.agents.mqtt_scope import MqttScope
from gateway.agents.shared import Shared
from gateway.errors import BadRequest, GatewayError, NotFound, Unavailable
from gateway.logs import Throttle
from gateway.storage import Database, DataFolder, StorageError

if TYPE_CHECKING:
    from gateway.settings import Settings

_SHAKEN_SECONDS = 60  # how long health shows that a hub had to start again

log = structlog.get_logger()


class Registry:
    def __init__(
        self,
        classes: Mapping[str, type[Agent]],
        folder: DataFolder,
        tokens: Tokens,
        settings: "Settings",
        *,
        dormant: bool = False,
    ) -> None:
        self._classes = classes
        self._methods = {name: find_methods(cls) for name, cls in classes.items()}
        self._folder = folder
        self.shared = Shared(settings, tokens, Incidents(), dormant)
        self._limits = settings.limits
        self._instances: dict[Address, Instance] = {}
        self._changing: dict[Address, asyncio.Task[None]] = {}  # being opened or closed
        self._unopenable: set[Address] = set()
        self._throttle = Throttle()
        self._shaken_until = 0.0
        self._closed = False

    @property
    def instances(self) -> Collection[Instance]:
        return self._instances.values()

    @property
    def problems(self) -> list[str]:
        """Why some instance cannot store anything. Names no instance, because anyone may ask."""
        failing = {
            f"cannot write to disk: {i.database.failure}" for i in self.instances if i.database.failure
        }
        if time.monotonic() < self._shaken_until:
            failing.add("a hub could not store a change, and had to start again: see the log")
        return sorted(failing) + ["a hub cannot start: see the log"] * bool(self._unopenable)

    def check_serves(self, agent: str) -> None:
        if agent not in self._classes:
            raise BadRequest("Invalid request")  # the protocol's own words

    async def get_for(self, grant: Grant, address: Address) -> Instance:
        """First use makes an instance, but a viewer's typing must not use up the room for real ones."""
        grant.check_reaches(address)
        is_crowded = len(self._instances) + len(self._changing) > self._limits.instances // 10
        is_browsing = grant.role == Role.VIEWER and grant.hub is None and address not in self._instances
        if is_crowded and is_browsing and not self._folder.instance_file(*address).exists():
            raise NotFound(f"There is no hub {address}")
        return await self.get(address)

    async def get(self, address: Address) -> Instance:
        while address not in self._instances:
            if address not in self._changing:
                self._check_may_open(address)
                self._change(address, asyncio.create_task(self._open(address), context=contextvars.Context()))
            await asyncio.shield(self._changing[address])
        return self._instances[address]

    def review_access(self, instances: Iterable[Instance]) -> None:
        """MQTT sessions and wills outlive connections, so they must follow their tokens by themselves."""
        grant_of = cache(self.shared.tokens.find_by_name)
        for instance in instances:
            instance.broker.review(partial(_scope_of, grant_of, instance.address))

    async def open_stored(self) -> None:
        """Schedules, alerts and wills must go on after a restart, though no client comes."""
        for agent in self._classes:
            for name in self._folder.instances(agent):
                with suppress(GatewayError):  # it has been logged, and the others still work
                    await self.get(Address(agent, name))

    async def close(self) -> None:
        self._closed = True
        if self._changing:
            _, stuck = await asyncio.wait(self._changing.values(), timeout=1)
            for task in stuck:
                task.cancel()
        await asyncio.gather(*(instance.stop() for instance in self.instances))
        self._instances.clear()

    def _check_may_open(self, address: Address) -> None:
        self.check_serves(address.agent)
        if self._closed:
            raise Unavailable("The gateway is stopping")
        if len(self._instances) + len(self._changing) >= self._limits.instances:
            raise Unavailable(f"The limit of {self._limits.instances} open hubs has been reached")

    def _change(self, address: Address, task: asyncio.Task[None]) -> None:
        self._changing[address] = task
        task.add_done_callback(lambda _: self._changing.pop(address))

    async def _open(self, address: Address) -> None:
        try:
            self._instances[address] = await self._start(address)
        except (StorageError, sqlite3.Error) as error:
            self._unopenable.add(address)
            if self._throttle.allows(address):
                log.error("hub_cannot_open", hub=str(address), error=str(error))
            raise StorageError(str(error)) from error
        except AgentFailed:
            self._unopenable.add(address)
            raise
        self._unopenable.discard(address)

    async def _start(self, address: Address) -> Instance:
        agent_class = self._classes[address.agent]
        path = self._folder.instance_file(*address)
        database = await Database.open(path, schema_of(agent_class), self._limits.uncommitted_bytes)
        instance = Instance(address, self._methods[address.agent], database, self.shared)
        try:
            await instance.start(agent_class)
        except BaseException:
            await instance.stop()
            raise
        self.review_access([instance])
        database.on_broken = lambda: self._reset(instance)
        return instance

    def _reset(self, instance: Instance) -> None:
        """Memory holds changes that the file will never take. The next client starts from the file."""
        self._shaken_until = time.monotonic() + _SHAKEN_SECONDS
        if self._instances.pop(instance.address, None):
            stopping = instance.stop(Close.INTERNAL_ERROR, "The hub could not store a change")
            self._change(instance.address, asyncio.create_task(stopping))


def _scope_of(grant_of: Callable[[str], Grant | None], address: Address, owner: str) -> MqttScope | None:
    if not owner or owner.startswith("$"):  # anonymous, or a part of the gateway: neither has a token
        return MqttScope(ANONYMOUS)
    grant = grant_of(owner)
    return MqttScope(grant) if grant and grant.reaches(address) else None
