"""From one server to three. A lone nats-server cannot take others in, so the log moves to a new bus.

The first server decides alone, and keeps its own log until the new bus has shown that it works.
"""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from secrets import token_hex

import structlog
from msgspec.structs import replace

from roust_protocol.files import Unwritable, write_private
from roust_protocol.health import FEWEST_COPIES
from roust_server.log.founding import seed_of
from roust_server.log.replica import Replica
from roust_server.log.store import Unavailable
from roust_server.supervisor.parts import Parts

log = structlog.get_logger()


_ELECTION_PATIENCE = 4.0  # after a split vote, a new try is quicker than a second ballot
_PATIENCE = 8.0
_POLL = 0.05


async def grow(parts: Parts, extra_patience: float) -> None:
    """If it fails, nothing has changed, but for the processes that it has stopped. Raises Unwritable."""
    mesh = parts.proposal = f"bus-{token_hex(4)}"
    try:
        await parts.gossip.tell()
        await _persist(lambda: _demand_followers(parts, mesh), _ELECTION_PATIENCE + extra_patience)
        await parts.scheduler.stop()
        replica = Replica(parts.store)
        await _persist(replica.catch_up, None)
        state = replica.state
        state.cluster = replace(state.cluster, bus=mesh, snapshots=())
        write_private(parts.folder.seed(mesh), await seed_of(state))
        await parts.bus.run(mesh, parts.membership.peers)
        await _persist(lambda: parts.store.create(FEWEST_COPIES), _PATIENCE)
        await _persist(lambda: _commit(parts, mesh), None)
    except TimeoutError:
        say = log.warning if extra_patience > _ELECTION_PATIENCE else log.info  # a miss or two is ordinary
        say(f"the servers did not form a replicated bus, and will try again; if this goes on, {_cure(parts)}")
    else:
        log.info("the log is now replicated", servers=len(parts.membership.servers))
    finally:
        parts.proposal = ""


async def _demand_followers(parts: Parts, mesh: str) -> None:
    """The others hold the first election, which can be slow, while the old bus still serves."""
    peers = map(parts.gossip.of, parts.membership.peers)
    if sum(peer.up and peer.bus == mesh and peer.bus_has_leader for peer in peers) < FEWEST_COPIES - 1:
        raise Unavailable


async def _commit(parts: Parts, mesh: str) -> None:
    """A write that failed may have landed, so from here there is no way back to the old log."""
    try:
        parts.remember(replace(parts.membership, mesh=mesh))
    except Unwritable as error:
        raise Unavailable from error


def _cure(parts: Parts) -> str:
    if absent := [server.name for server in parts.gossip.everyone() if not server.up]:
        return f"start {absent[0]}, or run `roust cluster remove {absent[0]}`"
    return "check that each can reach the others' second port"


async def _persist(attempt: Callable[[], Awaitable[None]], patience: float | None) -> None:
    async with asyncio.timeout(patience):
        while True:
            with contextlib.suppress(Unavailable):
                return await attempt()
            await asyncio.sleep(_POLL)
