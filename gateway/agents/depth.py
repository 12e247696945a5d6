"""How deep stored JSON may be. Near Python's own limit, what was written could fail to be read back."""

from typing import Any

from gateway.errors import OverLimit

MAX_DEPTH = 100


def check_depth(value: Any, what: str) -> None:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        containers = [item for item in level if isinstance(item, dict | list)]
        if not containers:
            return
        level = [
            child for item in containers for child in (item.values() if isinstance(item, dict) else item)
        ]
    raise OverLimit(f"{what} is nested more than {MAX_DEPTH} deep")
