"""The clients that watch an instance's state, and how news of it reaches them.

A client gets the whole state on every change, as the protocol has it. One that connects with
`?patches=true` gets it whole once, and from then on only the parts that changed.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import msgspec

if TYPE_CHECKING:
    from gateway.agents.clock import WakingClock
    from gateway.agents.web_connection import WebConnection

Path = tuple[str, ...]

# Live values are broadcast at most this often, and less often once a frame is over 1 MB.
COALESCE_SECONDS = 0.1
LIVE_BYTES_PER_SECOND = 10_000_000


class _Feed:
    """Some clients, and the pace at which they are sent live values."""

    def __init__(self, clock: WakingClock, make_frame: Callable[[], bytes]) -> None:
        self.clients: dict[WebConnection, None] = {}
        self._clock = clock
        self._make_frame = make_frame
        self.is_due = False
        self._not_before = 0.0

    def send(self, frame: bytes, without: object = None) -> None:
        for client in list(self.clients):
            if client is not without:
                client.send_state(frame)

    def send_soon(self) -> None:
        self.is_due = True
        self._clock.call_later(max(self._not_before - self._clock.monotonic(), 0), self._send_live)

    def _send_live(self) -> None:
        self.is_due = False
        frame = self._make_frame()
        self._not_before = self._clock.monotonic() + max(COALESCE_SECONDS, len(frame) / LIVE_BYTES_PER_SECOND)
        self.send(frame)


class Audience:
    def __init__(
        self,
        clock: WakingClock,
        whole_frame: Callable[[], bytes],
        live_state: Callable[[], Mapping[str, Any]],
    ) -> None:
        self._whole_frame = whole_frame
        self._live_state = live_state
        self._whole = _Feed(clock, whole_frame)
        self._patched = _Feed(clock, self._take_live_patch)
        self._changed: set[Path] = set()

    def add(self, client: WebConnection, *, wants_patches: bool) -> None:
        (self._patched if wants_patches else self._whole).clients[client] = None

    def remove(self, client: WebConnection) -> None:
        self._whole.clients.pop(client, None)
        self._patched.clients.pop(client, None)

    def stored_changed(self, old_json: bytes | None, new: Any, source: object) -> None:
        if self._whole.clients:
            self._whole.send(self._whole_frame(), without=source)
        if not self._patched.clients:
            return
        old = msgspec.json.decode(old_json) if old_json else None
        if isinstance(old, dict) and isinstance(new, dict):
            encode = msgspec.json.encode  # to Python, 1 and True are equal
            keys = [k for k in old | new if (k in old) != (k in new) or encode(old[k]) != encode(new[k])]
            self._patched.send(_patch(new, [(key,) for key in keys]), without=source)
        else:
            self._patched.send(self._whole_frame(), without=source)

    def live_changed(self, *path: str) -> None:
        if self._whole.clients and not self._whole.is_due:
            self._whole.send_soon()
        if self._patched.clients:
            self._changed.add(path)
            if not self._patched.is_due:
                self._patched.send_soon()

    def _take_live_patch(self) -> bytes:
        changed, self._changed = self._changed, set()
        live = self._live_state()
        return _patch(live, [(key,) for key in live] if () in changed else sorted(changed))


def _patch(state: Mapping[str, Any], paths: Iterable[Path]) -> bytes:
    return msgspec.json.encode({"type": "state_patch", "changes": [_change(state, path) for path in paths]})


def _change(value: Any, path: Path) -> dict[str, Any]:
    for depth, key in enumerate(path, 1):
        if key not in value:
            return {"path": path[:depth]}
        value = value[key]
    return {"path": path, "value": value}
