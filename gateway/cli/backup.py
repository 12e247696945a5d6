"""`gateway backup`"""


def backup() -> None:
    """Copy everything in the data folder into one file."""
    raise NotImplementedError
