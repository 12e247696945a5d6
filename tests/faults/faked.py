"""Setting the date of one process, with libfaketime."""

from pathlib import Path

from gateway.testing import eventually, wait_until
from tests.support.programs import missing

HOUR, DAY, YEAR = 3600, 86_400, 365 * 86_400
KEEP_30_DAYS = {"GATEWAY_RETENTION_RAW_DAYS": "30", "GATEWAY_RETENTION_ROLLUP_DAYS": "30"}


class FakedDate:
    """A process started with `env` follows it. Its monotonic clock is left alone, as by a real jump."""

    def __init__(self, folder):
        libraries = [*Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")]
        if not libraries:
            missing("libfaketime is not installed")
        self._file = folder / "faketime"
        self.env = {
            "LD_PRELOAD": str(libraries[0]),
            "FAKETIME_TIMESTAMP_FILE": str(self._file),
            "FAKETIME_NO_CACHE": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            "FAKETIME_FORCE_MONOTONIC_FIX": "0",
            "NO_FAKE_STAT": "1",
        }
        self.set_ahead(0)

    def set_ahead(self, seconds):
        """Of the true date."""
        draft = self._file.with_suffix(".new")
        draft.write_text(f"{seconds:+.0f}\n")
        draft.replace(self._file)


def restart(server, date, ahead):
    """After a power cut."""
    server.kill()
    date.set_ahead(ahead)
    return server.start()


async def jump(server, date, ahead):
    seen = len(server.events("clock_jumped"))
    date.set_ahead(ahead)
    await eventually(lambda: len(server.events("clock_jumped")) > seen)


def notes(server, token):
    return server.http("/agents/timekeeper/one/rpc/notes", token, [])[1]["result"]


def tidy(server, token, hub="default"):
    """Deleting a sensor starts a round of retention. Rounds take turns, so a second shows the first's end."""
    for _ in range(2):
        server.call(token, "reportReading", "doomed", 0, hub=hub)
        server.call(token, "deleteSensor", "doomed", hub=hub)
        wait_until(lambda: not server.rows("SELECT * FROM deleted_series", hub=hub))
