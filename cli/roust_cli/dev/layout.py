"""Laying a new dev cluster out on disk: keys, ports, and a config file for each process."""

import contextlib
import random
import socket
import sys
from pathlib import Path

from msgspec import Struct

from roust_agent.config import AgentConfig
from roust_agent.simulated import Simulation
from roust_cli.dev.members import Member, Process
from roust_protocol.files import write_json, write_private
from roust_protocol.gateway_config import GatewayConfig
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
_PORTS_EACH = 3  # for the bus, the servers' mesh and HTTP
_PORTS = range(10_000, 32_000, _PORTS_EACH)  # below the kernel's own, so a stopped server keeps its ports


class Shape(Struct, frozen=True):
    nodes: int = 3
    servers: int = 1
    node_cpu: int | None = None
    node_memory: int | None = None


class Layout(Struct):
    shape: Shape
    settings: Settings
    authority: Authority
    servers: tuple[str, ...]
    members: list[Member]
    founded: bool = False  # the bus has formed, and may hold data


def lay_out(folder: Path, shape: Shape, settings: Settings) -> Layout:
    program = find_nats_server(OLDEST if shape.servers == 1 else SAFE_TO_REPLICATE)
    ports = enumerate(free_ports(shape.servers), 1)
    servers = [Server(f"server-{number}", "dev", LOOPBACK, port) for number, port in ports]
    layout = Layout(shape, settings, Authority.generate(), tuple(server.address for server in servers), [])
    folder.mkdir(0o700, parents=True, exist_ok=True)
    layout.members += (_server(layout, folder / me.name, program, me, servers) for me in servers)
    layout.members += (_node(layout, folder / f"node-{n}") for n in range(1, shape.nodes + 1))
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


def _node(layout: Layout, folder: Path) -> Member:
    config = AgentConfig(
        data_dir=str(folder / "data"),
        cpu=layout.shape.node_cpu,
        memory=layout.shape.node_memory,
        raw_exec=True,
        timings=layout.settings.timings,
    )
    credential = layout.authority.for_node(folder.name, layout.servers)
    agent = _python("roust_agent.daemon", folder / "agent.json", (config, credential))
    return Member(folder.name, "node", (agent,), (folder.name,), config.data_dir)


def _python(module: str, path: Path, config: object) -> Process:
    path.parent.mkdir(exist_ok=True)
    write_json(path, config)
    return Process((sys.executable, "-m", module), str(path))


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
