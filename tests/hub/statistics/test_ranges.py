from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from gateway.errors import BadRequest
from gateway.hub.statistics.ranges import parse_range


def at(text, zone):
    return int(datetime.fromisoformat(text).replace(tzinfo=zone).timestamp()) * 1000


@pytest.mark.parametrize("zone", [ZoneInfo("Europe/Paris"), ZoneInfo("Asia/Kathmandu")], ids=str)
@pytest.mark.parametrize(
    ("words", "start", "end"),
    [
        ("today", "2026-03-30", "2026-03-31"),
        ("Yesterday", "2026-03-29", "2026-03-30"),  # of 23 hours, in Paris
        ("this week", "2026-03-30", "2026-04-06"),
        ("last  week", "2026-03-23", "2026-03-30"),
        ("last month", "2026-02-01", "2026-03-01"),
        ("last 3 months", "2025-12-01", "2026-03-01"),
        ("last 7 days", "2026-03-23", "2026-03-30"),
        ("last 2 hours", "2026-03-29T22:00", "2026-03-30"),
        ("last year", "2025-01-01", "2026-01-01"),
        ("March", "2026-03-01", "2026-04-01"),
        ("dec", "2025-12-01", "2026-01-01"),
        ("May 2024", "2024-05-01", "2024-06-01"),
        ("2024", "2024-01-01", "2025-01-01"),
        ("2024-02", "2024-02-01", "2024-03-01"),
        ("2024-02-29", "2024-02-29", "2024-03-01"),
    ],
)
def test_a_range_in_words(words, start, end, zone):
    assert parse_range(words, at("2026-03-30T00:10", zone), zone) == (at(start, zone), at(end, zone))


@pytest.mark.parametrize(
    "words", ["last moth", "2026-13", "this 3 days", "last 0 days", "last 9999 years", ""]
)
def test_other_words_get_examples(words):
    with pytest.raises(BadRequest, match="such as today"):
        parse_range(words, 1_800_000_000_000, ZoneInfo("UTC"))
