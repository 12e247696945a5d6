"""Stopping on a signal: in good order if that can be done in time, and in time whatever happens."""

import asyncio
import os
import signal
import threading
from collections.abc import Callable

import structlog

DEADLINE_SECONDS = 4.5

log = structlog.get_logger()


def cancel_on_signals() -> None:
    """Cancel this task. The event loop's own handlers would wait for an agent that blocks the loop."""
    serving = asyncio.current_task()
    assert serving

    def stop(*_: object) -> None:
        _on_signals(lambda *_: None)  # a second one must not cut the last commit short
        threading.Thread(target=_exit_at_deadline, daemon=True).start()
        serving.get_loop().call_soon_threadsafe(serving.cancel)

    _on_signals(stop)


def _on_signals(handler: Callable[..., None]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handler)


def _exit_at_deadline() -> None:
    """As safe as a crash: whatever was acknowledged is on disk."""
    threading.Event().wait(DEADLINE_SECONDS)  # under libfaketime, `time.sleep` raises
    threading.Timer(0.1, os._exit, [1]).start()  # the log may be what is stuck
    log.error("stop_forced", reason="an agent's code, or the disk, did not finish in time")
