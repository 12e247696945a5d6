"""How readings are made consistent again, after rows were lost from a damaged file."""

from gateway.hub.history.tables.schema import FILL_POSITIONS, MOVE_RECENT_POINTS, RECENT_POINTS
from gateway.storage import Bulk, Repair

# The file may be of format 1. A reading says whether its unit has been converted. A sealed bucket does not,
# so it is left alone.
_SUM_AGAIN = """
    INSERT INTO gateway_series_to_upgrade SELECT id, NULL, 0 FROM series WHERE id BETWEEN :first AND :last
    ON CONFLICT DO UPDATE SET done_to = NULL, sealed_too = sealed_too AND done_to IS NULL
"""

SALVAGING = (
    Bulk(
        owners="series",
        column="series",
        tables=("buckets", "chunks", "points", "sealed_chunks"),
        rebuild=(_SUM_AGAIN,),
    ),
    # Their rows are not copied, and their ids may be given out again.
    Repair("DELETE FROM deleted_series"),
    Repair(f"{FILL_POSITIONS}; {RECENT_POINTS}; {MOVE_RECENT_POINTS}"),
)
