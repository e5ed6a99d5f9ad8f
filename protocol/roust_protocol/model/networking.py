"""A group's ports, the services behind them, and their checks."""

from typing import Annotated, Any, Literal

from roust_protocol.model.declaration import Block, Duration, Field

_NEEDS_CONSUL = "remove it, as there is no Consul to read it"
_HOST_MODE = 'use "host", and have each task listen on its NOMAD_PORT_<label>'

OnUpdate = Literal["require_healthy", "ignore_warnings", "ignore"]


class Port(Block, frozen=True, kw_only=True):
    unset = "zero"

    label: Annotated[str, Field(label=True)]
    static: Annotated[int, Field(json="Value", maximum=65535)] = 0
    to: Annotated[int, Field(minimum=-1, maximum=65535)] = 0
    host_network: str = "default"
    ignore_collision: bool = False


class Dns(Block, frozen=True, kw_only=True):
    servers: tuple[str, ...] = ()
    searches: tuple[str, ...] = ()
    options: tuple[str, ...] = ()


class Network(Block, frozen=True, kw_only=True):
    mode: Annotated[Literal["host", "bridge"], Field(unset="zero", only=("bridge",), later=_HOST_MODE)] = (
        "host"
    )
    hostname: Annotated[str, Field(unset="zero", later="remove it, as tasks have the host's name")] = ""
    dynamic_ports: Annotated[tuple[Port, ...], Field(hcl="port")] = ()
    static_ports: Annotated[tuple[Port, ...], Field(hcl="static port", json="ReservedPorts")] = ()
    dns: Annotated[Dns | None, Field(json="DNS", later="remove it, as tasks use the host's resolver")] = None
    mbits: Annotated[int, Field(json="MBits", deprecated="it has no effect; remove it")] = 0
    cni: Annotated[Any, Field(json="CNI", never="use the host's network")] = None


class CheckRestart(Block, frozen=True, kw_only=True):
    unset = "zero"

    limit: int = 0
    grace: Annotated[float, Field(duration=True, unset="null")] = 1.0
    ignore_warnings: bool = False


class Check(Block, frozen=True, kw_only=True):
    unset = "zero"

    name: str = ""
    type: Literal["http", "tcp", "script"]
    interval: Duration = 0.0
    timeout: Duration = 0.0
    port: Annotated[str, Field(json="PortLabel")] = ""
    address_mode: str = ""
    protocol: str = ""
    method: str = ""
    path: str = ""
    header: dict[str, tuple[str, ...]] = {}
    body: str = ""
    tls_server_name: Annotated[str, Field(json="TLSServerName")] = ""
    tls_skip_verify: Annotated[bool, Field(json="TLSSkipVerify")] = False
    command: str = ""
    args: tuple[str, ...] = ()
    task: Annotated[str, Field(json="TaskName")] = ""
    initial_status: str = ""
    success_before_passing: int = 0
    failures_before_warning: int = 0
    failures_before_critical: int = 0
    on_update: OnUpdate = "require_healthy"
    check_restart: CheckRestart | None = None
    notes: str = ""
    advertise: Annotated[str, Field(never=_NEEDS_CONSUL)] = ""
    expose: Annotated[bool, Field(never=_NEEDS_CONSUL)] = False
    grpc_service: Annotated[str, Field(json="GRPCService", never="use a tcp check")] = ""
    grpc_use_tls: Annotated[bool, Field(json="GRPCUseTLS", never="use a tcp check")] = False


class Service(Block, frozen=True, kw_only=True):
    unset = "zero"

    name: str = ""
    provider: Literal["consul", "nomad"] = "consul"
    port: Annotated[str, Field(json="PortLabel")] = ""
    address: str = ""
    address_mode: str = "auto"
    task: Annotated[str, Field(json="TaskName")] = ""
    tags: tuple[str, ...] = ()
    canary_tags: tuple[str, ...] = ()
    meta: dict[str, str] = {}
    canary_meta: dict[str, str] = {}
    on_update: OnUpdate = "require_healthy"
    checks: Annotated[tuple[Check, ...], Field(hcl="check")] = ()
    check_restart: CheckRestart | None = None
    connect: Annotated[Any, Field(never="have the tasks reach each other directly, over TLS")] = None
    cluster: Annotated[str, Field(never=_NEEDS_CONSUL)] = "default"
    enable_tag_override: Annotated[bool, Field(never=_NEEDS_CONSUL)] = False
    identity: Annotated[Any, Field(never=_NEEDS_CONSUL)] = None
    kind: Annotated[str, Field(never=_NEEDS_CONSUL)] = ""
    tagged_addresses: Annotated[dict[str, str], Field(never=_NEEDS_CONSUL)] = {}
    weights: Annotated[Any, Field(never=_NEEDS_CONSUL)] = None


Networks = Annotated[tuple[Network, ...], Field(hcl="network")]
Services = Annotated[
    tuple[Service, ...], Field(hcl="service", in_place=True, later="give its clients the address in env")
]
