from gateway.settings.bridges import BRIDGE_PORTS, BridgeSettings
from gateway.settings.loading import load_settings
from gateway.settings.values import McpServerSettings, Settings, Tls

__all__ = ["BRIDGE_PORTS", "BridgeSettings", "McpServerSettings", "Settings", "Tls", "load_settings"]
