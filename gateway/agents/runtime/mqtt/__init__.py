"""An instance's MQTT broker, joined to the rest of the gateway.

broker    to its agent, its date and the tokens
scope     which topics a token may use
store     writing its sessions and messages to the instance's file
reads     reading them back
schema    their tables
"""
