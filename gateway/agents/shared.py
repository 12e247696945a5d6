"""What all the instances of a gateway have in common."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from gateway.access import Tokens
    from gateway.agents.clock.steady_date import StoredDate
    from gateway.agents.incidents import Incidents
    from gateway.agents.runtime.hibernation import Roster
    from gateway.settings import Settings


class Shared(NamedTuple):
    settings: Settings
    tokens: Tokens
    incidents: Incidents
    roster: Roster
    # Opened only to be read or imported into: nothing happens by itself, such as a will or an alert.
    is_dormant: bool
    dates: list[StoredDate]  # of the first instance to load: a new one takes over what it knows of leaps
