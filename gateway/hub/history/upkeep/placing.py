"""Where the readings of a round go.

A long tail becomes full chunks. A short one stays *loose*: as a chunk that is marked so, or as `points` if it
is very short or came late. The same commit adds the readings to the rollups, and marks their rows in the
journal as dead.
"""

import sqlite3
from itertools import chain

import msgspec

from gateway.hub.history.arrays import Array, Runs, np
from gateway.hub.history.columns import Columns
from gateway.hub.history.intake.journal import Tails
from gateway.hub.history.layout import DAY, HOUR
from gateway.hub.history.tables.rewriting import insert_chunks
from gateway.hub.history.tables.rollups import add_to, summarise
from gateway.hub.history.tables.scans import LOOSE_CHUNKS
from gateway.hub.history.tables.schema import FIRST_JOURNAL_ID, MAX_SERIAL
from gateway.hub.history.tables.views import chunks_between
from gateway.storage import Statement
from gateway.storage.statements import NULL, as_json, with_cells

LEAST_FOR_A_CHUNK = 4
LEAST_FOR_A_FULL_CHUNK = 120
LOOSE_TO_JOIN = 200

_ID, _FIRST, _LAST = (f"(tail.value ->> {index})" for index in range(3))
_NEWEST_POINT = f"(SELECT max(ts) FROM points WHERE series = {_ID} AND ts BETWEEN {_FIRST} AND {_LAST})"
# Of each tail: from when it overlaps nothing, its first `tie`, how much of its series is loose, and whether
# that awaits its upgrade. In one row, since each row would cost the thread a wait for the GIL.
_STORED = f"""
    SELECT json_group_array(json_array(
        max(
            ifnull({_NEWEST_POINT} + 1, {_FIRST}),
            ifnull((
                SELECT max(last_ts) FROM chunks c
                WHERE series = {_ID} AND {chunks_between(_ID, _FIRST, f"{_LAST} + 1")}
            ), {_FIRST})
        ),
        iif({_NEWEST_POINT} IS NULL, 0, max(ifnull(packed_to, 0), {FIRST_JOURNAL_ID})),
        (SELECT count(*) FROM (SELECT 1 FROM points WHERE series = {_ID} LIMIT ?2))
            + (SELECT ifnull(sum(count), 0) FROM {LOOSE_CHUNKS} AND series = {_ID}),
        EXISTS (SELECT 1 FROM gateway_series_to_upgrade WHERE id = {_ID})
    )) FROM json_each(?1) tail LEFT JOIN series s ON s.id = {_ID}
"""
_INSERT_POINTS = """
    INSERT OR IGNORE INTO points (series, ts, serial, stored, unit, tie, converted, in_thousandths)
    SELECT *, 0 FROM (VALUES {rows})
"""
_MARK_PACKED = "UPDATE series SET packed_to = ? WHERE id IN (SELECT value FROM json_each(?))"


class ChosenTails:
    """The tails that one commit packs."""

    def __init__(self, frozen: Tails, ids: list[int]) -> None:
        self._ids = ids
        self._last_id = frozen.last_id
        self._readings = Columns.in_order(Columns.of_tails([frozen.by_series[series] for series in ids], ids))
        self._tails, ts = Runs.of_equal(self._readings.group), self._readings.ts
        # To the end of its last hour, which has to be summed again if something in it is later.
        firsts, lasts = ts[self._tails.starts], ts[self._tails.ends - 1] // HOUR * HOUR + HOUR - 1
        self._spans = as_json(list(zip(ids, firsts.tolist(), lasts.tolist(), strict=True)))

    def look_up(self, file: sqlite3.Connection) -> str:
        """What `place` has to know of the readings that are stored already."""
        stored: str = file.execute(_STORED, (self._spans, LOOSE_TO_JOIN)).fetchone()[0]
        return stored

    def place(self, stored: str, *, only_points: bool) -> tuple[list[Statement], list[int]]:
        """Gives the statements, and the series that then have enough loose readings to be joined."""
        readings, tails = self._readings, self._tails
        free_from, first_tie, loose, awaits_upgrade = np.array(msgspec.json.decode(stored)).T
        may_pack = (awaits_upgrade == 0) & (not only_points)

        is_free = readings.ts >= tails.spread(free_from)
        packable = tails.spread(may_pack * tails.sum(is_free)) * is_free  # the length of each one's run
        is_point = packable < LEAST_FOR_A_CHUNK
        is_full = ~is_point & (packable >= LEAST_FOR_A_FULL_CHUNK)
        ties = Runs.of_equal(readings.group, readings.ts).positions + tails.spread(first_tie)
        statements = [
            *insert_chunks(readings[is_full]),
            *insert_chunks(readings[~is_full & ~is_point], is_loose=True),
            *insert_points(readings[is_point], ties[is_point]),
            *add_to([HOUR, DAY], summarise(readings, HOUR)),
            (_MARK_PACKED, (self._last_id, as_json(self._ids))),
        ]
        has_many = may_pack & (loose + tails.sum(~is_full) >= LOOSE_TO_JOIN)
        return statements, np.array(self._ids)[has_many].tolist()


def insert_points(readings: Columns, ties: Array) -> list[Statement]:
    # `serial` is part of the key and `tie` is not, so equal readings need different serials.
    serials = np.where(readings.serial, readings.serial, np.where(ties, MAX_SERIAL + ties, 0))
    units = [NULL if unit is None else unit for unit in readings.unit]
    numbers = (array.tolist() for array in (readings.group, readings.ts, serials))
    columns = (*numbers, readings.stored_values(), units, ties.tolist(), readings.converted.tolist())
    return list(with_cells(_INSERT_POINTS, list(chain.from_iterable(zip(*columns, strict=True))), 7))
