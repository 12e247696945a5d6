"""Every setting, with its default. config/gateway.toml explains each."""

from pathlib import Path
from typing import Annotated, Literal

import platformdirs
from msgspec import Meta, Struct

from gateway.hub.decoders.rules import TopicSettings
from gateway.hub.settings import Retention
from gateway.limits import Limits
from gateway.settings.bridges import BridgeSettings, check_together
from gateway.settings.mcp_servers import McpServerSettings, check_mcp_servers
from gateway.settings.network import check_nats_urls, parse_network, parse_origin

Port = Annotated[int, Meta(ge=0, le=65535)]  # 0 lets the system choose


class Tls(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    certificate: Path | None = None
    key: Path | None = None
    port: Port = 8443
    mqtt_port: Port = 8883
    keep_plain: bool = False
    client_ca: Path | None = None
    client_ca_on_https: bool = False

    def __post_init__(self) -> None:
        if self.key and not self.certificate:
            raise ValueError("a key needs a certificate")
        if self.client_ca and not self.certificate:
            raise ValueError("client_ca needs a certificate for the gateway too")
        if self.client_ca_on_https and not self.client_ca:
            raise ValueError("client_ca_on_https needs client_ca")


class Settings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    data: Path = platformdirs.user_data_path("sensorhub-gateway", appauthor=False)
    host: Annotated[str, Meta(min_length=1)] = "127.0.0.1"
    port: Port = 8080
    mqtt_port: Port = 1883
    demo: bool = False
    allow_anonymous: bool = False
    trusted_proxies: tuple[str, ...] = ()
    allowed_origins: tuple[str, ...] = ()
    agents: str | None = None
    cluster: str | None = None
    cluster_address: Annotated[str, Meta(pattern=r"^.+:\d{1,5}$")] | None = None
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    retention: Retention = Retention()
    topics: TopicSettings = TopicSettings()
    tls: Tls = Tls()
    limits: Limits = Limits()
    bridges: tuple[BridgeSettings, ...] = ()
    mcp_servers: tuple[McpServerSettings, ...] = ()

    def __post_init__(self) -> None:
        check_together(self.bridges)
        if self.cluster:
            check_nats_urls(self.cluster)
        if self.cluster and self.demo:
            raise ValueError("--demo is for a single node: point `gateway simulate` at a cluster")
        for network in self.trusted_proxies:
            parse_network(network)
        for origin in self.allowed_origins:
            parse_origin(origin)
        check_mcp_servers(self.mcp_servers, self.limits.mcp_servers)
