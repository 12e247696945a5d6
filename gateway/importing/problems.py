"""Saying what is wrong with a file, and where."""

from gateway.errors import BadRequest


class RowProblem(BadRequest):
    def __init__(self, place: str, cause: object) -> None:
        super().__init__(f"{place}: {cause}")


def quoted(cell: str) -> str:
    return repr(cell if len(cell) <= 60 else cell[:60] + "…")
