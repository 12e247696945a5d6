"""`gateway restore`"""


def restore() -> None:
    """Make a new data folder from a backup."""
    raise NotImplementedError
