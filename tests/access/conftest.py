import asyncio
import socket

import pytest

from gateway.testing import MqttClient


@pytest.fixture
async def dial():
    """Opens a TCP connection from one of loopback's many addresses."""
    writers = []

    async def dial(port, source="127.0.0.1", **options):
        try:
            socket.create_server((source, 0)).close()
        except OSError:
            pytest.skip(f"this system has no {source}")
        link = await asyncio.open_connection("127.0.0.1", port, local_addr=(source, 0), **options)
        writers.append(link[1])
        return MqttClient(link, version=5)

    yield dial
    for writer in writers:
        writer.transport.abort()
