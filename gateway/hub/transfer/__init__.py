"""Readings in and out in bulk.

methods                    what a hub offers
records, cells, formats    a reading in a file
download, pages            the export
sifting                    what of an import is new
"""

from gateway.hub.transfer.methods import TransferMethods

__all__ = ["TransferMethods"]
