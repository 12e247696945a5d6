"""When a token ends, as people write it."""

import re
from datetime import UTC, datetime

from gateway.errors import BadRequest
from gateway.times import now_ms

_SECONDS = {"s": 1, "min": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400, "y": 365 * 86_400}
_SPAN = re.compile(rf"([0-9]{{1,9}}) ?({'|'.join(_SECONDS)})")
_LATEST_MS = datetime(3000, 1, 1, tzinfo=UTC).timestamp() * 1000
# A clock that shows a time before this program existed has not been set since the machine started.
_EARLIEST_MS = datetime(2026, 1, 1, tzinfo=UTC).timestamp() * 1000


def parse_expiry(text: str) -> int | None:
    """Unix milliseconds, from `30d`, `2031-06-30` or `2031-06-30T12:00Z`. None for `never`."""
    text, now = text.strip(), now_ms()
    if text.lower() == "never":
        return None
    if span := _SPAN.fullmatch(text.lower()):
        if now < _EARLIEST_MS:
            raise BadRequest("this machine's clock is not set: wait for it, or give the expiry as a date")
        expires_at = now + int(span[1]) * _SECONDS[span[2]] * 1000
    else:
        try:
            expires_at = round(datetime.fromisoformat(text).timestamp() * 1000)
        except (ValueError, OverflowError, OSError):
            raise BadRequest(
                f"{text[:40]!r} is no expiry: give a span in {', '.join(_SECONDS)} such as 30d, "
                "a date such as 2031-06-30, or never"
            ) from None
    if not now < expires_at < _LATEST_MS:
        raise BadRequest(f"the expiry {text!r} must be in the future, and before the year 3000")
    return expires_at
