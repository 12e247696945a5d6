from typing import Any

from gateway.hub.recorder import Recorder


class AlertMethods(Recorder):
    def live_state(self) -> dict[str, Any]:
        return super().live_state() | {"alerts": {}}
