"""Bridges: a hub as the client of another broker, to bring topics in and to send topics out."""

from gateway.bridges.bridge import Bridge

__all__ = ["Bridge"]
