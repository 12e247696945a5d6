"""The agent core: one object, one SQLite file and one topic space for each name in a URL.

agent, features, methods     what an agent's author sees
registry, instance           which agents exist, and the life of one instance
hibernation, hooks           when it sleeps, and the running of its agent's code
dispatch                     the one path of every call, whatever carried it
tasks                        schedules and queues
state                        stored state and its broadcasts
connection, outbox           a client, and its output held back until a commit
web_connection, mqtt_*       the two protocols that a connection may speak
"""

from gateway.agents.agent import Agent
from gateway.agents.connection import Connection, ConnectionContext
from gateway.agents.context import get_current_agent
from gateway.agents.features import Feature
from gateway.agents.methods import Stream, rpc
from gateway.agents.tasks import Retry, Schedule
from gateway.mqtt import Message

__all__ = [
    "Agent",
    "Connection",
    "ConnectionContext",
    "Feature",
    "Message",
    "Retry",
    "Schedule",
    "Stream",
    "get_current_agent",
    "rpc",
]
