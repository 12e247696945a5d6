"""An async client for any agent instance. See docs/guides/python-client.md."""

from gateway.client.client import Client
from gateway.client.http import HttpClient

__all__ = ["Client", "HttpClient"]
