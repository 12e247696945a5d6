"""Salvaging a small file that has one table, in which each row stands alone."""

from contextlib import closing
from functools import partial
from pathlib import Path

from gateway.storage.errors import DamagedFile
from gateway.storage.files import check_every_page, check_format, log_size, open_file, salvage_folder
from gateway.storage.salvage.aside import Report, set_aside
from gateway.storage.salvage.pages import PageFile
from gateway.storage.salvage.tables import Table, columns_of, quoted
from gateway.storage.salvage.trees import Tree


def salvage_if_damaged(path: Path, schema: str) -> Report | None:
    """Raises DamagedFile, and moves nothing, if no row can be read."""
    try:
        if path.exists() or log_size(path) or salvage_folder(path).exists():
            check_format(path)
            check_every_page(path)
    except DamagedFile as damage:
        return set_aside(path, damage, partial(_rebuild, path, schema))
    return None


def _rebuild(path: Path, schema: str, draft: Path, report: Report) -> None:
    # An older page could bring back a token that was revoked.
    with PageFile(path, takes_older=False) as file, closing(open_file(draft, schema)) as new:
        file.check_is_ours()
        # The first table has the same root page in every file, so the schema's page is not needed.
        name, root = new.execute("SELECT name, rootpage FROM sqlite_master WHERE type = 'table'").fetchone()
        table = Table(name, Tree(file, root, has_rowids=True), columns_of(new, name), None)
        with new:
            new.execute("BEGIN")
            for statement in table.inserts(table.tree, table.columns):
                new.execute(*statement)
        if not new.execute(f"SELECT 1 FROM {quoted(name)}").fetchall():
            raise DamagedFile(path, f"{report.flaw}, and none of its {name} can be read")
        report.incomplete = [] if table.tree.is_whole and not file.lacks_unknown_pages else [name]
