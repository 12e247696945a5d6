"""The clients that watch an instance's state, and how its changes reach them.

A client gets the whole state on every change, as the protocol has it. One that connects with
`?patches=true` gets it whole once, and from then on only the parts that changed.

A writer shows its write at once, and a frame that was already on its way can then replace it. So that
every client ends with the stored state:

- A client that takes patches gets the patch of its own write too. That covers each key in which the
  write differs from the state before it, which is all that an earlier frame can have changed.
- The protocol has no echo for other clients, and one would undo a quick writer's next write. So one
  that has been sent a change is sent the whole state once it has stopped writing.
- So is any client whose write was refused.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Protocol

import msgspec

from gateway.agents.clock.timers import WakingClock

Path = tuple[str, ...]

# Live values are broadcast at most this often, and less often once a frame is over 1 MB.
COALESCE_SECONDS = 0.1
LIVE_BYTES_PER_SECOND = 10_000_000
# A writer that needs the state again gets it after one to two such pauses in its writing.
RESYNC_SECONDS = 0.2


class Watcher(Protocol):
    def send_state(self, frame: bytes, *, is_whole: bool) -> None: ...


class _Feed:
    """Some clients, and the pace at which they are sent live values."""

    def __init__(self, clock: WakingClock, make_frame: Callable[[], bytes], *, is_whole: bool) -> None:
        self.clients: dict[Watcher, None] = {}
        self._clock = clock
        self._make_frame = make_frame
        self._is_whole = is_whole
        self.is_due = False
        self._not_before = 0.0

    def send(self, frame: bytes, *, is_whole: bool, without: object = None) -> None:
        for client in list(self.clients):
            if client is not without:
                client.send_state(frame, is_whole=is_whole)

    def send_soon(self) -> None:
        self.is_due = True
        self._clock.call_later(max(self._not_before - self._clock.monotonic(), 0), self._send_live)

    def _send_live(self) -> None:
        self.is_due = False
        frame = self._make_frame()
        self._not_before = self._clock.monotonic() + max(COALESCE_SECONDS, len(frame) / LIVE_BYTES_PER_SECOND)
        self.send(frame, is_whole=self._is_whole)


class _Resyncs:
    """Writers that wait for the whole state. They share a frame, so many cost little more than one."""

    def __init__(self, clock: WakingClock, whole_frame: Callable[[], bytes]) -> None:
        self.has_paused: dict[Watcher, bool] = {}
        self._clock = clock
        self._whole_frame = whole_frame
        self._is_due = False

    def add(self, client: Watcher) -> None:
        self.has_paused[client] = False
        if not self._is_due:
            self._is_due = True
            self._clock.call_later(RESYNC_SECONDS, self._send)

    def _send(self) -> None:
        due = [client for client, has_paused in self.has_paused.items() if has_paused]
        self.has_paused = {client: True for client, has_paused in self.has_paused.items() if not has_paused}
        self._is_due = False
        frame = self._whole_frame() if due else b""
        for client in due:
            client.send_state(frame, is_whole=True)
        if self.has_paused:
            self._is_due = True
            self._clock.call_later(max(RESYNC_SECONDS, len(frame) / LIVE_BYTES_PER_SECOND), self._send)


class StateBroadcaster:
    def __init__(
        self,
        clock: WakingClock,
        whole_frame: Callable[[], bytes],
        live_state: Callable[[], Mapping[str, Any]],
    ) -> None:
        self._whole_frame = whole_frame
        self._live_state = live_state
        self._whole = _Feed(clock, whole_frame, is_whole=True)
        self._patched = _Feed(clock, self._take_live_patch, is_whole=False)
        self._resyncs = _Resyncs(clock, whole_frame)
        self._changed: set[Path] = set()

    def add(self, client: Watcher, *, wants_patches: bool) -> None:
        (self._patched if wants_patches else self._whole).clients[client] = None

    def remove(self, client: Watcher) -> None:
        self._whole.clients.pop(client, None)
        self._patched.clients.pop(client, None)
        self.cancel_resync(client)

    def resync(self, writer: Watcher) -> None:
        if writer in self._whole.clients or writer in self._patched.clients:
            self._resyncs.add(writer)

    def cancel_resync(self, client: Watcher) -> None:
        self._resyncs.has_paused.pop(client, None)

    def stored_changed(self, old_json: bytes | None, new: Any, source: object) -> None:
        if self._whole.clients:
            self._whole.send(self._whole_frame(), is_whole=True, without=source)
        if not self._patched.clients:
            return
        old = msgspec.json.decode(old_json) if old_json else None
        if isinstance(old, dict) and isinstance(new, dict):
            encode = msgspec.json.encode  # to Python, 1 and True are equal
            keys = [k for k in old | new if (k in old) != (k in new) or encode(old[k]) != encode(new[k])]
            self._patched.send(_patch(new, [(key,) for key in keys]), is_whole=False)
        else:
            self._patched.send(self._whole_frame(), is_whole=True)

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
