"""A data folder, seen from outside the gateway."""

import itertools
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from gateway.access import Grant, Role, Tokens
from gateway.storage import DataFolder

_names = (f"token-{n}" for n in itertools.count())


class DataFiles:
    def __init__(self, data: Path) -> None:
        self.data = data

    def token(
        self,
        role: str = "admin",
        *,
        hub: str | None = None,
        topics: Sequence[str] | None = None,
        name: str | None = None,
        replace: bool = False,
    ) -> str:
        topics = topics or (["#"] if role == "device" else [])
        with closing(Tokens(DataFolder(self.data))) as tokens:
            return tokens.create(
                Grant.checked(name or next(_names), Role(role), hub, topics), replace=replace
            )

    def file(self, hub: str = "default", agent: str = "sensor-hub") -> Path:
        return DataFolder(self.data).instance_file(agent, hub)

    def rows(
        self, query: str, *parameters: object, hub: str = "default", agent: str = "sensor-hub"
    ) -> list[Any]:
        """What is committed, as another program would see it."""
        with closing(sqlite3.connect(f"{self.file(hub, agent).as_uri()}?mode=ro", uri=True)) as file:
            return file.execute(query, parameters).fetchall()

    def readings(self, hub: str = "default") -> list[Any]:
        return self.rows("SELECT sensor_id, metric, value FROM readings ORDER BY ts, 1, 2", hub=hub)
