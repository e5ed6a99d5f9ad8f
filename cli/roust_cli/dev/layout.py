"""Laying a new dev cluster out on disk: keys, ports, and a config file for each process."""

import contextlib
import random
import socket
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from roust_agent.addresses import DEFAULT
from roust_agent.config import AgentConfig, HostNetwork
from roust_agent.fingerprint import fingerprint
from roust_agent.simulated import Simulation
from roust_cli.dev.members import Member, Process
from roust_protocol.errors import RoustError
from roust_protocol.files import write_json, write_private
from roust_protocol.gateway_config import GatewayConfig
from roust_protocol.lean import command_for
from roust_protocol.model.members import Server
from roust_server.bus.authority import Authority
from roust_server.bus.nats_server import (
    OLDEST,
    SAFE_TO_REPLICATE,
    BusPlan,
    NatsServer,
    configuration,
    find_nats_server,
)
from roust_server.settings import SchedulerConfig, Settings

LOOPBACK = "127.0.0.1"
_OWN_SETTINGS = ("name", "data_dir", "join", "servers", "network_interface", "timings")
_PORTS_EACH = 3  # for the bus, the servers' mesh and HTTP
_PORTS = range(10_000, 19_998, _PORTS_EACH)  # below tasks' and the kernel's, so a stopped server keeps them


class Shape(Struct, frozen=True):
    nodes: int = 3
    servers: int = 1
    node_cpu: int | None = None
    node_memory: int | None = None
    node_config: AgentConfig | None = None


class Layout(Struct):
    shape: Shape
    settings: Settings
    authority: Authority
    servers: tuple[str, ...]
    members: list[Member]
    founded: bool = False  # the bus has formed, and may hold data


def lay_out(folder: Path, shape: Shape, settings: Settings) -> Layout:
    program = find_nats_server(OLDEST if shape.servers == 1 else SAFE_TO_REPLICATE)
    nodes = [_node_config(shape, settings, folder, number) for number in range(1, shape.nodes + 1)]
    ports = enumerate(free_ports(shape.servers), 1)
    servers = [Server(f"server-{number}", "dev", LOOPBACK, port) for number, port in ports]
    layout = Layout(shape, settings, Authority.generate(), tuple(server.address for server in servers), [])
    folder.mkdir(0o700, parents=True, exist_ok=True)
    layout.members += (_server(layout, folder / me.name, program, me, servers) for me in servers)
    layout.members += (_node(layout, config) for config in nodes)
    return layout


def simulator(layout: Layout, folder: Path, count: int, silent: bool) -> Member:
    first = sum(len(member.nodes) for member in layout.members if not member.data_folder)
    credential = layout.authority.for_simulated_nodes(layout.servers)
    simulation = Simulation(credential, first, count, silent, layout.settings.timings)
    name = f"sim-{first}-to-{first + count - 1}"
    process = _python("roust_agent.simulated", folder / name / "simulator.json", simulation)
    return Member(name, "node", (process,), tuple(simulation.names))


def _server(layout: Layout, folder: Path, program: NatsServer, me: Server, everyone: list[Server]) -> Member:
    config = SchedulerConfig(me.name, me.address, layout.authority, layout.settings)
    scheduler = _python("roust_server.daemon", folder / "server.json", config)
    peers = tuple(server for server in everyone if server != me)
    plan = BusPlan(me, LOOPBACK, folder, "dev" if peers else "", peers)
    write_private(folder / "nats.conf", configuration(program, plan, layout.authority))
    bus = Process((program.path, "--config"), str(folder / "nats.conf"))
    http = GatewayConfig(me, peers, me.address, LOOPBACK, me.port + 2)
    gateway = _python("roust_gateway.daemon", folder / "gateway.json", http)
    return Member(me.name, "server", (bus, scheduler, gateway), http=http.url)


def _node_config(shape: Shape, settings: Settings, folder: Path, number: int) -> AgentConfig:
    """Nodes share the machine, so each has an address and a part of the dynamic ports to itself."""
    base = shape.node_config or AgentConfig()
    for name in _OWN_SETTINGS:
        if getattr(base, name) != getattr(AgentConfig(), name):
            raise RoustError(f"the dev cluster sets each node's {name} itself; remove it from the config")
    if not all(network.cidr.startswith("127.") for network in base.host_networks):
        raise RoustError(
            'the dev cluster is on loopback only; give each host_network a cidr in "127.0.0.0/8"'
        )
    share = (base.max_dynamic_port - base.min_dynamic_port + 1) // shape.nodes
    if share < 1:
        raise RoustError("there are fewer dynamic ports than nodes; raise max_dynamic_port")
    first = base.min_dynamic_port + (number - 1) * share
    config = replace(
        base,
        data_dir=str(folder / f"node-{number}" / "data"),
        cpu=shape.node_cpu or base.cpu,
        memory=shape.node_memory or base.memory,
        raw_exec=True,
        min_dynamic_port=first,
        max_dynamic_port=first + share - 1,
        host_networks=(HostNetwork(name=DEFAULT, cidr=f"127.0.1.{number}"), *base.host_networks),
        timings=settings.timings,
    )
    fingerprint("", config)  # to refuse it before anything is started
    return config


def _node(layout: Layout, config: AgentConfig) -> Member:
    folder = Path(config.data_dir).parent
    credential = layout.authority.for_node(folder.name, layout.servers)
    agent = _python("roust_agent.daemon", folder / "agent.json", (config, credential))
    return Member(folder.name, "node", (agent,), (folder.name,), config.data_dir)


def _python(module: str, path: Path, config: object) -> Process:
    path.parent.mkdir(exist_ok=True)
    write_json(path, config)
    return Process(tuple(command_for(module)), str(path))


def free_ports(count: int) -> list[int]:
    """The two ports after each are free too."""
    found: set[int] = set()
    while len(found) < count:
        port = random.choice(_PORTS)
        with contextlib.ExitStack() as held, contextlib.suppress(OSError):
            for offset in range(_PORTS_EACH):
                held.enter_context(socket.socket()).bind((LOOPBACK, port + offset))
            found.add(port)
    return list(found)
