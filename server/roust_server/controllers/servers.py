"""Which servers the cluster has. Their supervisors bring the bus into line with this."""

import re

from roust_protocol.commands import AddServer, RemoveServer
from roust_protocol.errors import Refused, quoted
from roust_protocol.model.members import Server
from roust_protocol.subjects import check_name
from roust_server.state.changes import Change, RemoveMember
from roust_server.state.lookup import find_server
from roust_server.state.state import State

MAX_SERVERS = 7

_HOST = re.compile(r"[A-Za-z0-9_]([A-Za-z0-9_.-]{0,252})|[0-9A-Fa-f:]*:[0-9A-Fa-f:.]+")


def check_server(server: Server) -> Server:
    check_name(server.name, "server")
    check_name(server.id, "server's data folder")
    if not _HOST.fullmatch(server.host) or server.host in ("0.0.0.0", "::") or server.host.count(":") == 1:
        cure = "give the IP address or host name at which the others reach it, with no port"
        raise Refused(f"{quoted(server.host)} cannot be a server's address; {cure}")
    if not 0 < server.port < 2**16 - 1:
        raise Refused(f"{server.port} cannot be a server's port; use 1 to 65534")
    return server


def add(state: State, command: AddServer) -> list[Change]:
    new, servers = check_server(command.server), state.members.servers
    if servers.get(new.name) == new:
        return []
    if not servers:
        raise Refused("a dev cluster takes no more servers; `roust cluster init` founds one that does")
    for other in servers.values():
        if other.name == new.name or (other.host == new.host and abs(other.port - new.port) <= 1):
            clash = f'the name "{new.name}"' if other.name == new.name else f"the address {other.address}"
            cure = f"if that one is gone for good, run `roust cluster remove {other.name}` first"
            raise Refused(f"another server has {clash}; {cure}")
    if len(servers) >= MAX_SERVERS:
        raise Refused(f"the cluster has its limit of {MAX_SERVERS} servers; remove one first")
    return [new]


def remove(state: State, command: RemoveServer) -> list[Change]:
    name, servers = find_server(state, command.name).name, state.members.servers
    if not state.cluster.bus and name == next(iter(servers)):
        raise Refused(
            f"{name} holds the only copy of the log; join servers until there are three, then remove it"
        )
    if state.cluster.bus and len(servers) <= 2:
        raise Refused(f"a replicated log needs two servers; join another before removing {name}")
    return [RemoveMember("servers", name)]
