from gateway.settings.bridges import BRIDGE_PORTS, BridgeSettings
from gateway.settings.loading import load_settings
from gateway.settings.mcp_servers import McpServerSettings
from gateway.settings.values import Settings, Tls

__all__ = ["BRIDGE_PORTS", "BridgeSettings", "McpServerSettings", "Settings", "Tls", "load_settings"]
