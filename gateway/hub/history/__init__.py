"""Readings on disk: storing them, reading them back, and letting them go."""
