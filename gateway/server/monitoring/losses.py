"""What a salvaged file has lost, in an owner's words."""

from gateway.storage.salvage import UNKNOWN_TABLES

# By how a table's name starts. The first that fits is taken.
_CONTENTS = {
    "recent readings": ("recent_points",),
    "older readings": ("points",),
    "rollups": ("buckets",),
    "sensors": ("series",),
    "sensors' settings": ("sensor_", "gateway_sensor_", "gateway_ignored_", "gateway_allowed_", "decoder_"),
    "unreadable messages": ("unreadable", "gateway_unreadable_"),
    "alert rules": ("alert_rules",),
    "alert destinations": ("alert_destinations",),
    "alert history": ("alert_events",),
    "notifications": ("alert_deliveries",),
    "current alerts and mutes": ("alert",),
    "retained messages": ("mqtt_retained",),
    "MQTT sessions and their queued messages": ("mqtt_",),
    "boards and other state": ("agent_state",),
    "schedules": ("agent_tasks",),
    "MCP servers": ("mcp_servers",),
    "tokens": ("token",),
    "the gateway's own records": (
        *("agent_date", "bridges", "cluster_", "deleted_series", "gateway_"),
        *("sqlite_", "uptime_clocks"),
    ),
    "the last changes before the gateway stopped": (UNKNOWN_TABLES,),
}


def in_plain_words(tables: list[str]) -> list[str]:
    """The tables of a user's own agent keep their names."""
    named = {next((words for words, starts in _CONTENTS.items() if t.startswith(starts)), t) for t in tables}
    return [words for words in _CONTENTS if words in named] + sorted(named - _CONTENTS.keys())
