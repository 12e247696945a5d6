"""An instance's state: one JSON value, stored whole."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import UNSET, Raw

from gateway.agents.audience import Audience
from gateway.agents.depth import check_depth
from gateway.errors import BadRequest, OverLimit

if TYPE_CHECKING:
    from gateway.agents.agent import Source
    from gateway.agents.runtime.instance import Instance

SCHEMA = "CREATE TABLE IF NOT EXISTS agent_state (id INTEGER PRIMARY KEY CHECK (id = 1), json TEXT NOT NULL)"

_split_object = msgspec.json.Decoder(dict[str, Raw]).decode


class State:
    def __init__(self, instance: Instance, stored_json: str | None) -> None:
        self.audience = Audience(instance.waking_clock, self.frame, lambda: instance.agent.live_state())
        self._instance = instance
        # Kept encoded, so that an agent that changes what it has read changes nothing until it sets it.
        self._json = stored_json and stored_json.encode()
        self._ticket = 0

    @property
    def exists(self) -> bool:
        """Reading the state for the first time stores the initial one."""
        initial = self._instance.agent.initial_state
        if not self._json and initial is not UNSET:
            self._json = msgspec.json.encode(initial)  # so that the validator can read the state it replaces
            self.set(initial, "server")
        return bool(self._json)

    @property
    def value(self) -> Any:
        stored = msgspec.json.decode(self._json) if self.exists and self._json else None
        live = self._instance.agent.live_state()
        return {**(stored or {}), **live} if live else stored

    @property
    def is_on_disk(self) -> bool:
        return self._instance.database.committed >= self._ticket

    def frame(self) -> bytes:
        return msgspec.json.encode({"type": "cf_agent_state", "state": self.value})

    def set_from_json(self, json: Raw, source: Source) -> None:
        """A client sends the live keys back. They can be many megabytes, so they are never decoded."""
        stored: Raw | bytes = json
        if (live := self._instance.agent.live_state()) and memoryview(json)[0] == ord("{"):
            stored = msgspec.json.encode({k: v for k, v in _split_object(json).items() if k not in live})
        if len(stored) > self._instance.limits.packet_bytes:
            raise OverLimit(f"The state is over the limit of {self._instance.limits.packet_bytes} bytes")
        self.set(msgspec.json.decode(stored), source)

    def set(self, state: Any, source: Source) -> None:
        instance, agent = self._instance, self._instance.agent
        instance.database.check_writable()
        if live := agent.live_state():
            if not isinstance(state, dict):
                raise BadRequest("The state must be an object")
            state = {key: value for key, value in state.items() if key not in live}
        json = msgspec.json.encode(state)
        if len(json) > instance.limits.state_bytes:
            raise OverLimit(f"The state is over the limit of {instance.limits.state_bytes} bytes")
        stored = msgspec.json.decode(json)  # as it will read back
        check_depth(stored, "The state")
        agent.validate_state_change({**stored, **live} if live else stored, source)

        old_json, self._json = self._json or None, json
        instance.database.write("REPLACE INTO agent_state VALUES (1, ?)", (json.decode(),), len(json))
        self._ticket = instance.database.ticket
        instance.database.after_commit(lambda: None)  # the sender gets no reply that would hurry it
        self.audience.stored_changed(old_json, stored, source)
        instance.start_hook(agent.on_state_changed, self.value, source)
