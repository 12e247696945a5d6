"""When each sensor was said to be offline. Silence is not noted, since the readings show it."""

import sqlite3

from gateway.hub.history.layout import END_OF_TIME
from gateway.storage import Database, Migrations

_TABLE = """
CREATE TABLE gateway_outages (
    sensor_id TEXT, metric TEXT,  -- '' for all
    end INTEGER, start INTEGER, PRIMARY KEY (sensor_id, metric, end)
) WITHOUT ROWID
"""
SCHEMA = Migrations("outages", (_TABLE,))

_OPEN = f"sensor_id = :sensor AND metric = :metric AND end = {END_OF_TIME}"


class Outages:
    def __init__(self, database: Database) -> None:
        self._database = database

    def begin(self, sensor_id: str, now: int, metric: str = "") -> None:
        """One that has begun goes on."""
        statement = f"INSERT OR IGNORE INTO gateway_outages VALUES (?, ?, {END_OF_TIME}, ?)"
        self._database.write(statement, (sensor_id, metric, now))

    def end(self, sensor_id: str, now: int, metric: str = "") -> None:
        where = {"sensor": sensor_id, "metric": metric, "now": now}
        self._database.write(
            f"UPDATE OR IGNORE gateway_outages SET end = :now WHERE {_OPEN} AND start < :now", where
        )
        self._database.write(f"DELETE FROM gateway_outages WHERE {_OPEN}", where)

    def copy(self, source: tuple[str, str], target: tuple[str, str], until: int | None = None) -> None:
        """Each is a sensor id and a metric. By default one that goes on lasts until the next reading."""
        statement = """INSERT OR IGNORE INTO gateway_outages SELECT ?3, ?4, min(end, ?5), start
            FROM gateway_outages WHERE sensor_id = ?1 AND metric = ?2 AND start < ?5"""
        self._database.write(statement, (*source, *target, until or END_OF_TIME - 1))

    def rename(self, sensor_id: str, new_id: str) -> None:
        statement = "UPDATE OR REPLACE gateway_outages SET sensor_id = ? WHERE sensor_id = ?"
        self._database.write(statement, (new_id, sensor_id))

    def forget(self, sensor_id: str, metric: str | None = None) -> None:
        """With no metric, all of the sensor's."""
        statement = "DELETE FROM gateway_outages WHERE sensor_id = ? AND metric = ifnull(?, metric)"
        self._database.write(statement, (sensor_id, metric))


def read(
    file: sqlite3.Connection, sensor_id: str, metric: str, start: int, end: int
) -> list[tuple[int, int]]:
    query = """SELECT start, end FROM gateway_outages
        WHERE sensor_id = ? AND metric IN ('', ?) AND end > ? AND start < ?"""
    return file.execute(query, (sensor_id, metric, start, end)).fetchall()
