"""MQTT messages to readings. Everything here is pure: no clock, no storage."""
