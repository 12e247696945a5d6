"""A message may hold 50,000 readings, however many times and names go with them."""

import pytest

from gateway.hub.decoders import TooLarge
from tests.hub.decoders.backfills import BACKFILLS
from tests.hub.decoders.harness import Hub


@pytest.mark.parametrize("name", sorted(BACKFILLS.keys() - {"senml cbor"}))
def test_the_limit_is_in_readings(name):
    assert len(Hub().readings(*BACKFILLS[name](range(25_000)))) == 50_000
    with pytest.raises(TooLarge, match="more than 50000"):
        Hub().send(*BACKFILLS[name](range(25_001)))


def test_rows_of_text_that_resembles_a_secret_are_not_too_many():
    assert (
        len(Hub().readings("a", [{"ts": ts, "note": f"error code: {ts % 9}"} for ts in range(20_000)]))
        == 20_000
    )


def test_cbor_is_limited_by_its_size():
    with pytest.raises(TooLarge, match="bytes"):
        Hub().send(*BACKFILLS["senml cbor"](range(25_001)))
