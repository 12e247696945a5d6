"""Applying a `state_patch`."""

from typing import Any


def patched(state: Any, changes: list[dict[str, Any]]) -> Any:
    """A new state. The old one stays as it was, and shares the parts that did not change."""
    copies: dict[int, object] = {}  # each branch is copied once, however many changes lie under it

    def own(node: Any) -> Any:
        if id(node) not in copies:
            node = dict(node) if isinstance(node, dict) else {}
            copies[id(node)] = node
        return node

    for change in changes:
        *parents, key = change["path"]
        branch = state = own(state)
        for parent in parents:
            child = branch[parent] = own(branch.get(parent))
            branch = child
        if "value" in change:
            branch[key] = change["value"]
        else:
            branch.pop(key, None)
    return state
