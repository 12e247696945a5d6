"""Readings in and out in bulk.

feature           what a hub offers
cells, formats    a reading in a file
download          the export over HTTP
"""

from gateway.hub.transfer.feature import Transfer

__all__ = ["Transfer"]
