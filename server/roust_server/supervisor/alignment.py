"""Bringing a replicated bus into line with the roster, a step at a time. The leader's supervisor does it."""

import structlog

from roust_protocol.health import copies_for
from roust_protocol.model.members import Server
from roust_server.bus.administration import Administration, Group, Peer
from roust_server.bus.copies import Copies, Stream

log = structlog.get_logger()


async def align(
    servers: tuple[Server, ...], up: int, members: Group, bus: Administration, copies: Copies
) -> None:
    """`up` is how many of the servers run the bus now."""
    if stray := _stray(members, {server.bus_name for server in servers}):
        if await bus.expel(stray):
            log.info("a removed server has left the bus", peer=stray.name)
        return
    for stream in await copies.streams() or ():
        if up == len(servers) and (count := _next_count(stream, up)) != stream.copies:
            log.info("changing the number of copies", stream=stream.name, copies=count)
            await copies.resize(stream, count)
            return


def _stray(members: Group, wanted: set[str]) -> Peer | None:
    """The bus can forget the name of a server that is down. A nameless one goes only if none is missing."""
    all_present = wanted <= set(members.names)
    strays = (peer for peer in members.replicas if not peer.in_touch and peer.name not in wanted)
    return next((peer for peer in strays if all_present or " " not in peer.name), None)


def _next_count(stream: Stream, servers: int) -> int:
    held = len(stream.cluster.names)
    if held < min(stream.copies, servers):
        return (
            held  # the bus has missed its chance to replace a copy; it gets another as the count goes back up
        )
    is_replacing_the_fifth = servers == 4 and stream.copies == 5
    return stream.copies if is_replacing_the_fifth else copies_for(servers)
