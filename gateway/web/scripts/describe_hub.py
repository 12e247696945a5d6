"""Prints the OpenAPI description of SensorHub, as an admin gets it from `/openapi.json`."""

import json

from gateway.access import HUB_AGENT, Grant, Role
from gateway.agents.methods import find_methods
from gateway.hub import SensorHub
from gateway.server.endpoints.openapi import describe_api

print(json.dumps(describe_api({HUB_AGENT: find_methods(SensorHub)}, Grant("", Role.ADMIN))))
