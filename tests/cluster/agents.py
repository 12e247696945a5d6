"""Agents for the nodes to serve."""

import os
from typing import ClassVar

from aiohttp import web

from gateway import Agent, Stream, get_current_agent, rpc


class Diary(Agent):
    initial_state: ClassVar = {"count": 0}

    def on_start(self):
        self.keep("closes", list)

    def on_connect(self, connection, ctx):
        connection.set_state({"query": ctx.query.get("colour"), "hasRequest": ctx.request is not None})

    def on_message(self, connection, message):
        connection.close(4001, "as asked") if message == "close" else connection.send(message)

    def on_close(self, connection, code, reason, was_clean):
        self.keep("closes", list).append([code, reason])

    async def on_request(self, request):
        echo = {"path": request.raw_path, "body": await request.text(), "tag": request.headers.get("X-Tag")}
        return web.json_response(echo, status=201, headers={"X-Answer": "42"})

    @rpc
    def pid(self) -> int:
        return os.getpid()

    @rpc
    def closes(self) -> list:
        return self.keep("closes", list)

    @rpc(access="report")
    def about_me(self) -> dict:
        me = get_current_agent().connection
        return {"token": me.grant.name, "peer": me.peer, "protocol": me.protocol, **me.state}

    @rpc
    def run_sql(self, statement: str) -> list:
        return self.sql(statement)

    @rpc
    def count_in(self, seconds: float) -> None:
        self.schedule(seconds, self.count)

    def count(self):
        self.set_state({"count": self.state["count"] + 1})

    @rpc(streaming=True)
    def count_to(self, stream: Stream, last: int) -> None:
        for number in range(last):
            stream.send(number)
        stream.end()

    @rpc
    def erase(self) -> None:
        self.destroy()
