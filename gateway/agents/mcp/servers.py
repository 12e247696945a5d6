"""The MCP servers of one instance: those that were added to it, and those of the settings file.

This outlives the agent's sleep. So only `load`, `add` and `remove` may touch the database.
"""

from __future__ import annotations

import hashlib
import secrets
from typing import TYPE_CHECKING

import msgspec

from gateway.access import Address
from gateway.agents.connections.web import WebConnection
from gateway.agents.mcp.offer import KINDS
from gateway.agents.mcp.server import Link
from gateway.agents.mcp.target import NAME, Target
from gateway.errors import BadRequest, NotFound, OverLimit

if TYPE_CHECKING:
    from gateway.agents.runtime.instance import Instance

SCHEMA = """
CREATE TABLE IF NOT EXISTS mcp_servers (name TEXT PRIMARY KEY, id TEXT NOT NULL, json TEXT NOT NULL)
"""


class McpServers:
    def __init__(self, instance: Instance) -> None:
        self._instance = instance
        self._links: dict[str, Link] = {}  # by name
        self._configured = {
            server.name: server.checked()
            for server in instance.shared.settings.mcp_servers
            if Address.parse(server.hub) == instance.address
        }
        self._may_connect = not instance.shared.is_dormant
        self._frame: bytes | None = None

    async def load(self) -> None:
        """Read the stored servers, and start to connect to them."""
        query = "SELECT name, id, json FROM mcp_servers ORDER BY rowid"
        stored = await self._instance.database.read(lambda file: file.execute(query).fetchall())
        for name, target in self._configured.items():
            self._link(hashlib.sha256(name.encode()).hexdigest()[:8], target)
        for name, server_id, json in stored:
            if name not in self._configured:
                self._link(server_id, msgspec.json.decode(json, type=Target))

    def stop(self) -> None:
        self._may_connect = False
        for link in self._links.values():
            link.stop()

    def frame(self) -> bytes:
        if self._frame is None:
            links = self._links.values()
            lists = {kind: [item for link in links for item in link.offer.lists[kind]] for kind in KINDS}
            mcp = {"servers": {link.id: link.describe() for link in links}, **lists}
            self._frame = msgspec.json.encode({"type": "cf_agent_mcp_servers", "mcp": mcp})
        return self._frame

    def find(self, server: str) -> Link | None:
        """By its name or its id."""
        return self._links.get(server) or next((x for x in self._links.values() if x.id == server), None)

    def get(self, server: str) -> Link:
        if link := self.find(server):
            return link
        raise NotFound(f"There is no MCP server {repr(server) if NAME.fullmatch(server) else 'of that name'}")

    async def add(self, target: Target) -> Link:
        self._check_not_configured(target.name)
        link, limit = self._links.get(target.name), self._instance.limits.mcp_servers
        if link is None and len(self._links) >= limit:
            raise OverLimit(f"An instance has at most {limit} MCP servers")
        database = self._instance.database
        if link is None or link.target != target or link.state == "failed":
            server_id = link.id if link and link.target.url == target.url else secrets.token_urlsafe(6)
            json = msgspec.json.encode(target).decode()
            database.write("REPLACE INTO mcp_servers VALUES (?, ?, ?)", (target.name, server_id, json))
            if link:
                link.stop()
            link = self._link(server_id, target)
        await database.flush()
        if self._may_connect:
            await link.ready()
        return link

    async def remove(self, server: str) -> bool:
        if (link := self.find(server)) is None:
            return False
        name, database = link.target.name, self._instance.database
        self._check_not_configured(name)
        database.write("DELETE FROM mcp_servers WHERE name = ?", (name,))
        self._links.pop(name).stop()
        self._changed()
        await database.flush()
        return True

    def _check_not_configured(self, name: str) -> None:
        if name in self._configured:
            raise BadRequest(f"The MCP server {name!r} comes from the settings file: change it there")

    def _link(self, server_id: str, target: Target) -> Link:
        instance = self._instance
        link = Link(server_id, target, instance.limits, instance.log, self._changed, self._offered_bytes)
        self._links[target.name] = link
        if self._may_connect:
            link.start()
        self._changed()
        return link

    def _offered_bytes(self) -> int:
        return sum(link.offer.size for link in self._links.values())

    def _changed(self) -> None:
        self._frame = None
        for connection in list(self._instance.connections):
            if isinstance(connection, WebConnection):
                connection.send_mcp_servers()
