"""What is enough to call a clock wrong. Each report is (seconds from the start, its own time)."""

import random

import pytest

from gateway import Message
from gateway.hub.ingest import Ingest, Source
from gateway.hub.series.readings import Reading
from gateway.times import now_ms

HOUR, DAY = 3600, 86_400


def paced(error, count, pace=1, start=1):
    return [(start + n * pace, start + n * pace + error) for n in range(count)]


@pytest.fixture
async def play(gateway):
    """After one report that is on time. Gives the stored times, and which report is the latest."""
    hub, start = await gateway.agent(), now_ms() | 1

    def play(reports, by="mqtt"):
        stored = []
        for number, (arrived, *times) in enumerate([(0, 0), *reports]):
            message, now = Message("a", b"%d" % number), start + arrived * 1000
            if by == "bridge":
                message.sent_at_us, now = now * 1000, start + DAY * 1000
            readings = [Reading("a", "t", number, ts=start + ts * 1000) for ts in times]
            hub.get_feature(Ingest).take(readings, Source(message=None if by == "call" else message), now)
            stored += [(reading.ts - start) / 1000 for reading in readings]
        return stored[1:], hub.state["sensors"]["a"]["metrics"]["t"]["value"]

    return play


@pytest.mark.parametrize(
    ("reports", "by", "noticed_at"),
    [
        (paced(-HOUR, 8), "mqtt", 3),
        (paced(-400 * DAY, 8), "mqtt", 3),
        (paced(5 * HOUR, 8), "mqtt", 3),
        (paced(-HOUR, 4, pace=300), "mqtt", 2),
        (paced(-HOUR, 8), "bridge", 3),
        (paced(-HOUR, 8), "call", 6),
        ([(n * 2, -5000) for n in range(1, 6)], "mqtt", 3),
    ],
    ids=["set back", "by a year", "ahead", "seldom heard", "behind a bridge", "by call", "stopped"],
)
def test_a_wrong_clock_is_corrected(play, reports, by, noticed_at):
    as_sent, corrected = reports[: noticed_at - 1], reports[noticed_at - 1 :]
    expected = [ts for _, ts in as_sent] + [arrived for arrived, _ in corrected]
    assert play(reports, by) == (expected, len(reports))


def test_a_clock_that_is_set_back_a_little_is_followed_and_keeps_its_times(play):
    reports = paced(-20, 4)
    assert play(reports) == ([ts for _, ts in reports], 4)


@pytest.mark.parametrize(
    ("reports", "by", "latest"),
    [
        ([(2, -7000), (4, -6400), (6, -5000), (8, -4998), (10, -4996), (12, -4990)], "mqtt", 0),
        ([*paced(-3000, 2), (3, 3), *paced(-3000, 4, start=4), (8, 8), *paced(-3000, 4, start=9)], "mqtt", 8),
        ([(n, -100 * n) for n in range(1, 9)], "mqtt", 0),
        (paced(-30 * DAY, 20), "call", 0),
        ([(n * 2, -5000) for n in range(1, 9)], "call", 0),
        ([(n, n + HOUR, n + 2 * HOUR, n + 3 * HOUR) for n in range(1, 6)], "mqtt", 5),
    ],
    ids=["a log of events", "between live ones", "newest first", "a backfill", "corrections", "a forecast"],
)
def test_true_times_are_kept(play, reports, by, latest):
    assert play(reports, by) == ([ts for _, *times in reports for ts in times], latest)


@pytest.mark.parametrize("error", [-HOUR, HOUR])
def test_reports_from_before_it_was_noticed_keep_their_times_if_they_come_again(play, error):
    reports = paced(error, 4)
    stored, _ = play([*reports, (5, *(ts for _, ts in reports))])
    assert stored[4:] == stored[:4]


@pytest.mark.parametrize("seed", range(20))
async def test_no_setting_of_the_clock_makes_a_message_that_comes_twice_count_twice(gateway, seed):
    ingest, chance = (await gateway.agent()).get_feature(Ingest), random.Random(seed)
    now, error = now_ms() - 3_600_000, 0
    for number in range(500):
        now += chance.randrange(50, 300)
        if chance.random() < 0.04:
            error = chance.choice([0, -20, -HOUR, 2 * HOUR, -30 * HOUR]) * 1000
        ts = now + error - (chance.randrange(120_000, 1_800_000) if chance.random() < 0.15 else 0)
        for _ in range(chance.choice([1, 1, 2])):
            now += chance.choice([0, 1, 40])
            ingest.take([Reading("a", "t", number, ts=ts)], Source(message=Message("a", b"%d" % number)), now)
    await (await gateway.agent()).database.flush()
    assert gateway.rows("SELECT count(*), count(DISTINCT value) FROM readings") == [(500, 500)]


def test_a_backlog_between_live_reports_is_mistaken_only_once(play):
    later = [*paced(-3000, 4, start=6), (10, 10)]
    stored, _ = play([*paced(-3000, 4), (5, 5), *later])
    assert stored[5:] == [ts for _, ts in later]


def test_a_backlog_that_kept_pace_at_first_gets_no_time_in_the_future(play):
    stored, _ = play([*paced(-HOUR, 3), (4, 10 - HOUR), (5, 600 - HOUR)])
    assert stored[3:] == [10 - HOUR, 600 - HOUR]
