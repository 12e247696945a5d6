"""The series that a call asks for, by name or by tags."""

from collections.abc import Sequence

from msgspec import Struct

from gateway.errors import BadRequest, NotFound, OverLimit
from gateway.hub.history.reads.charts import SeriesName
from gateway.hub.series.catalog import Catalog, Series
from gateway.hub.series.tags import WantedTags, describe_tags

MAX_SERIES = 1_000
MAX_CHOICES_BY_TAGS = 50  # each may match every sensor


class SeriesChoice(Struct, rename="camel", forbid_unknown_fields=True):
    """A metric of one sensor, or of every sensor that has all these `tags`."""

    sensor_id: str | None = None
    metric: str = "value"
    tags: WantedTags | None = None


def select_series(catalog: Catalog, choices: Sequence[SeriesChoice | SeriesName]) -> list[Series]:
    """In the order asked for. Those of one choice by tags are in order of id."""
    found: list[Series] = []
    searches = 0
    for choice in choices:
        tags = choice.tags if isinstance(choice, SeriesChoice) else None
        if choice.sensor_id is not None and not tags:
            found.append(catalog.get_series(choice.sensor_id, choice.metric))
        elif choice.sensor_id is not None or not tags:
            raise BadRequest("A series has either a sensorId or tags")
        elif (searches := searches + 1) > MAX_CHOICES_BY_TAGS:
            raise OverLimit(f"One call selects by tags at most {MAX_CHOICES_BY_TAGS} times")
        else:
            found += _tagged(catalog, tags, choice.metric)
        if len(found) > MAX_SERIES:
            raise OverLimit(f"One call reads at most {MAX_SERIES} series, and these tags select more")
    return found


def _tagged(catalog: Catalog, tags: dict[str, str], metric: str) -> list[Series]:
    ids = [id for id in catalog.tagged.find(tags) if metric in catalog.sensors[id].series]
    if not ids:
        raise NotFound(f"No sensor with {describe_tags(tags)} has the metric {metric!r}")
    return [catalog.get_series(id, metric) for id in sorted(ids)[: MAX_SERIES + 1]]
