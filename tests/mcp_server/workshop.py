"""A user's agent, with hints that are hard to describe."""

import math
import socket
from enum import Enum

from msgspec import Struct

from gateway import Agent, get_current_agent, rpc


class Part(Struct):
    name: str
    parts: list["Part"] = []


class Saw(Struct, tag=True):
    default: int = 1
    discriminator: str = "named like a keyword"


class Drill(Struct, tag=True):
    bit: tuple[int, str] = (3, "mm")


class Speed(Enum):
    SLOW = "slow"


class Lost(Struct):
    where: "Nowhere"  # noqa: F821


UNSET = object()


class Workshop(Agent):
    schema = "CREATE TABLE IF NOT EXISTS jobs (name TEXT)"

    @rpc(tool=True)
    def add_job(self, job_name: str, echo: int = 0) -> str:
        """Put a job on the list."""
        self.sql("INSERT INTO jobs VALUES (?)", job_name)
        return get_current_agent().grant.name + "." * echo

    @rpc(access="read", tool=True)
    def count_parts(self, part: Part, machine: Saw | Drill | None = None, speed: Speed = Speed.SLOW) -> int:
        return 1 + sum(map(self.count_parts, part.parts))

    @rpc(access="read", tool=True)
    def odd(self, name: str, link: socket.socket | None = None, mark=UNSET) -> socket.socket | Lost:
        return object()

    @rpc(access="read", tool=True)
    def loose(self, anything, count: int = None, most: float = math.inf):  # noqa: RUF013
        return anything

    @rpc(tool=True)
    async def fail(self) -> None:
        raise RuntimeError("the belt snapped")

    @rpc(streaming=True)
    def count(self, stream, to: int) -> None:
        stream.send(1)
        stream.end(to) if to else stream.error("nothing to count")
