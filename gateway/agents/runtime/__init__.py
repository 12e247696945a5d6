"""Which instances exist, and the life of each.

registry       the agent classes that are served, and their instances
instance       one instance: its parts, its start and its stop
hibernation    when an instance sleeps, and what wakes it
damage         what happens to an instance whose file is damaged
loading        finding the agent classes in a user's module
broker         its MQTT broker, joined to its other parts
mqtt_store     the broker's sessions and messages, in the instance's file
mqtt_scope     which topics a token may use
about          the gateway's version and uptime
"""
