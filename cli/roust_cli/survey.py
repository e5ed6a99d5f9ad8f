"""How the servers stand. It is put together from whatever answers, as it matters most when little does."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Sequence
from typing import Literal, NamedTuple, TypeVar

from msgspec import Struct

from roust import Client
from roust_protocol.errors import Denied, Unreachable
from roust_protocol.health import FEWEST_COPIES, SILENCE, ServerHealth, copies_for
from roust_protocol.model.records import Cluster
from roust_protocol.views import Roster

T = TypeVar("T")

ServerState = Literal["current", "waiting", "starting", "lagging", "unconfirmed", "stopping", "down"]

_PATIENCE = 1.5  # for connecting and answering together
_LEAST_PATIENCE = 0.7  # for answering, when a server that is frozen or cut off has used up the rest
_PAUSE = 0.1


class Headcount(NamedTuple):
    """The fewest to wait for."""

    servers: int = 0
    nodes: int = 0


_ANY = Headcount()


class Quorum(Struct, frozen=True):
    voters: int
    in_touch: int

    @property
    def needed(self) -> int:
        return self.voters // 2 + 1

    @property
    def spare(self) -> int:
        """How many more can be lost. Below zero, too many have been."""
        return self.in_touch - self.needed


class Survey(Struct, frozen=True):
    cluster: Cluster | None  # None if no leader answered
    roster: Roster | None  # None too if the token may not read it
    servers: list[ServerHealth] | None  # None if no server answered; a dev cluster's report nothing
    ready_nodes: int = 0  # counted only if some are expected

    @property
    def leader(self) -> str | None:
        return self.cluster.leader if self.cluster else None

    @property
    def holders(self) -> list[ServerHealth]:
        return [server for server in self.servers or () if server.holds_log]

    @property
    def quorum(self) -> Quorum | None:
        """The tighter of two votes: that of the log's copies, and on a replicated bus that of all servers."""
        if not self.servers:
            return None
        copies = max(1, len(self.holders), *(server.copies for server in self.servers))
        votes = [Quorum(copies, _in_touch(self.holders))]
        if any(server.bus for server in self.servers):
            votes.append(Quorum(len(self.servers), _in_touch(self.servers)))
        return min(votes, key=lambda quorum: quorum.spare)

    def shortcomings(self, expected: Headcount = _ANY) -> list[str]:
        """What keeps the cluster from being settled, so that a server may be stopped."""
        found = [] if self.leader else ["no leader answers"]
        if self.ready_nodes < expected.nodes:
            found.append(f"{self.ready_nodes} of {expected.nodes} nodes are ready")
        if self.servers is None:
            return [*found, "no server reports its health"]
        states = {server.name: self.state_of(server) for server in self.servers}
        found += (
            f"{name} is {state}" for name, state in states.items() if state not in ("current", "waiting")
        )
        if len(self.servers) < expected.servers:
            found.append(f"it lists {len(self.servers)} of {expected.servers} servers")
        if len(self.holders) < (copies := copies_for(len(self.servers))) <= len(self.servers):
            found.append(f"the log has {len(self.holders)} of its {copies} copies")
        return found

    def state_of(self, server: ServerHealth) -> ServerState:
        if server.current:
            return "current"
        if not server.up:
            return "stopping" if server.stopping and (server.heard or 0) < SILENCE else "down"
        if server.bus_running and server.scheduler_running:
            return "unconfirmed" if server.lag is None else "lagging"
        needs_a_third = len(self.servers or ()) < FEWEST_COPIES and not (server.holds_log or server.bus)
        return "waiting" if needs_a_third else "starting"


async def _survey(client: Client, expected: Headcount, patience: float) -> Survey:
    cluster, roster, reports, nodes = await asyncio.gather(
        _answer(client.cluster(), patience),
        _answer(client.roster(), patience, Denied),
        _answer(client.health(), patience),
        _answer(_ready_nodes(client, expected), patience),
    )
    if roster and reports:  # the server that answered may not have heard yet who has joined or left
        known = {report.server: report for report in reports}
        reports = [known.get(server, ServerHealth(server)) for server in roster.servers]
    return Survey(cluster, roster, reports and sorted(reports, key=lambda report: report.name), nodes or 0)


async def survey_now(expected: Headcount = _ANY) -> Survey:
    deadline = time.monotonic() + _PATIENCE
    async with Client.connect() as client:
        return await _survey(client, expected, max(deadline - time.monotonic(), _LEAST_PATIENCE))


async def survey_once_settled(patience: float, expected: Headcount) -> Survey:
    """Or as things stand when the time has run out."""
    began = time.monotonic()
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(patience):
            while True:
                with contextlib.suppress(Unreachable):
                    return await _settled(began, expected)
                await asyncio.sleep(_PAUSE)
    return await survey_now(expected)


async def _settled(began: float, expected: Headcount) -> Survey:
    async with Client.connect() as client:
        while True:
            await client.cluster()  # returns as soon as there is a leader
            waited, found = time.monotonic() - began, await _survey(client, expected, _PATIENCE)
            # A server that was killed just before we began looks well until its last report is old.
            is_fresh = all((server.heard or 0) <= waited for server in found.servers or ())
            if is_fresh and not found.shortcomings(expected):
                return found
            await asyncio.sleep(_PAUSE)


async def _ready_nodes(client: Client, expected: Headcount) -> int:
    return sum(view.node.status == "ready" for view in await client.nodes()) if expected.nodes else 0


async def _answer(question: Awaitable[T], patience: float, *excuses: type[Exception]) -> T | None:
    with contextlib.suppress(TimeoutError, Unreachable, *excuses):
        return await asyncio.wait_for(question, patience)
    return None


def _in_touch(servers: Sequence[ServerHealth]) -> int:
    return sum(server.up and server.bus_running for server in servers)
