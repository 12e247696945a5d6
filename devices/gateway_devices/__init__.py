"""Devices to point at a gateway. They are ordinary clients, and import none of its code."""
