"""Asking a gateway for its status. Unlike the data commands, this never opens a folder that nobody serves."""

from typing import Any

import msgspec
from yarl import URL

from gateway.cli.target import Target
from gateway.client import HttpClient
from gateway.client.remote import http_endpoint
from gateway.errors import Unauthorized, Unavailable
from gateway.server.local import LocalAccess
from gateway.settings import load_settings
from gateway.storage import DataFolder

_PATIENCE_SECONDS = 10


class _StatusClient(HttpClient):
    async def status(self) -> dict[str, Any]:
        async with self._request("GET", URL(f"{self._remote.endpoint}/status")) as response:
            await self._field(response, "uptimeSeconds")  # or it is not a gateway that answers
            return msgspec.json.decode(await response.read(), type=dict[str, Any])

    async def acknowledge(self, ids: list[str]) -> None:
        url = URL(f"{self._remote.endpoint}/damage/acknowledge")
        async with self._request("POST", url, msgspec.json.encode({"ids": ids})) as response:
            await self._field(response, "acknowledged")


async def fetch_status(target: Target, *, acknowledge: bool = False) -> dict[str, Any]:
    """As it was before its damage was acknowledged."""
    if target.url:
        return await _ask(target.url, target.token, acknowledge)
    folder = DataFolder(load_settings(target.config, data=target.data).data)
    absent = f"no gateway is serving {folder.path}"
    try:
        offer = msgspec.json.decode(folder.local_access_file.read_bytes(), type=LocalAccess)
        return await _ask(offer.url, offer.token if acknowledge else offer.viewer_token, acknowledge)
    except (FileNotFoundError, ValueError, Unauthorized):  # the last: it crashed, and another has its port
        raise Unavailable(absent) from None
    except Unavailable as error:
        raise Unavailable(f"{absent}: {error}") from None


async def _ask(url: str, token: str, acknowledge: bool) -> dict[str, Any]:
    any_hub = http_endpoint(url)._replace(hub="default").url("http")
    client = _StatusClient(any_hub, token, timeout=_PATIENCE_SECONDS)
    async with client:
        found = await client.status()
        if acknowledge:
            await client.acknowledge([damage["id"] for damage in found.get("damage", [])])
    return found
