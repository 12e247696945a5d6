"""Setting the date of one process, with libfaketime."""

from pathlib import Path

from tests.support.programs import missing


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
