"""Starting a server."""

import socket
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

from roust_cli.configuration import host_name
from roust_cli.daemons.joining import join
from roust_protocol.credentials import PORT, Credential
from roust_protocol.daemon import run_daemon
from roust_protocol.errors import RoustError
from roust_protocol.files import write_json
from roust_protocol.model.members import Server
from roust_server.bus.authority import Authority
from roust_server.bus.nats_server import NatsServer, find_nats_server
from roust_server.config import ServerConfig
from roust_server.controllers.servers import check_server
from roust_server.supervisor.folder import Membership, ServerFolder
from roust_server.supervisor.local_bus import listening_host
from roust_server.supervisor.supervisor import supervise


def run_server(config: ServerConfig) -> None:
    """All that can be refused is checked before the cluster hears of this server."""
    config.timings.check()
    program, folder = find_nats_server(), ServerFolder(Path(config.data_dir))
    me = _as_it_joined(config, folder) if folder.has_joined else _as_it_will_join(config, folder)
    folder.lock()
    listening_host(config, me)
    run_daemon(me.name, _run(config, folder, me, program))


async def _run(config: ServerConfig, folder: ServerFolder, me: Server, program: NatsServer) -> None:
    if not folder.has_joined:
        me = msgspec.structs.replace(me, id=folder.own_id())
        admission = await join(config.join, lambda client: client.add_server(me))
        cluster, servers = admission.roster.cluster, tuple(admission.roster.servers)
        write_json(folder.keys, msgspec.json.decode(admission.keys, type=Authority))
        folder.save(Membership(me, cluster.id, servers, cluster.bus, admission.roster.index))
    await supervise(config, folder, program)


def _as_it_joined(config: ServerConfig, folder: ServerFolder) -> Server:
    me = folder.membership().me
    for setting, was in (("name", me.name), ("address", me.host), ("port", me.port)):
        if (given := getattr(config, setting)) and given != was:
            raise RoustError(
                f"the server in {folder.path} has the {setting} {was}, not {given}; to change that,"
                " remove it from the cluster and join it again with an empty data folder"
            )
    if config.join and Credential.from_token(config.join).ca != folder.authority().ca:
        raise RoustError(f"{folder.path} belongs to another cluster than the token; give an empty --data-dir")
    return me


def _as_it_will_join(config: ServerConfig, folder: ServerFolder) -> Server:
    if not config.join:
        raise RoustError(
            f"{folder.path} belongs to no cluster; found one with `roust cluster init`, or give --join a"
            " token from `roust token create --join server`"
        )
    token = Credential.from_token(config.join)
    folder.check_unused(token.ca)
    host = config.address or _own_address_towards(token.servers[0])
    return check_server(Server(config.name or host_name(), "new", host, config.port or PORT))


def _own_address_towards(server: str) -> str:
    """The kernel picks the route; nothing is sent."""
    place = urlsplit(f"//{server}")
    try:
        family, kind, _, _, target = socket.getaddrinfo(place.hostname, place.port, type=socket.SOCK_DGRAM)[0]
        with socket.socket(family, kind) as probe:
            probe.connect(target)
            return str(probe.getsockname()[0])
    except OSError as error:
        raise RoustError(f"there is no route to {server} ({error.strerror}); check the network") from None
