"""Keeping a server's membership in step with what the rest of its cluster knows."""

import asyncio
import contextlib

import msgspec
import structlog
from msgspec.structs import replace

from roust_protocol import subjects
from roust_protocol.bus import Envelope
from roust_protocol.connection import Connection
from roust_protocol.credentials import Credential
from roust_protocol.errors import RoustError
from roust_protocol.health import SILENCE
from roust_protocol.model.members import Server
from roust_protocol.views import Roster
from roust_server.supervisor.parts import Parts

log = structlog.get_logger()

_LOOK = 0.5


class Belonging:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._roster: Roster | None = None
        self._was_reminded = False

    @property
    def leader(self) -> str:
        return self._roster.cluster.leader if self._roster else ""

    def check(self) -> None:
        """Raises RoustError if this data folder must not serve."""
        known, path = self._parts.membership, self._parts.folder.path
        name, again = known.me.name, f"empty {path} and start it with --join"
        if known.removed:
            raise RoustError(f"{name} was removed from its cluster; to make it a server again, {again}")
        if known.outdated:
            raise RoustError(
                f"{path} is a copy from before the cluster grew, and the others have gone on without it;"
                f" run `roust cluster remove {name}`, {again}"
            )

    def follow(self) -> None:
        """Take in what has been heard. Raises RoustError, or its kind Unwritable."""
        known, roster = self._parts.membership, self._roster
        if self._was_reminded and known.is_alone:
            self._parts.remember(replace(known, outdated=True))
        elif roster and roster.index >= known.index:
            servers, mesh = tuple(roster.servers), known.mesh or roster.cluster.bus
            news = replace(known, servers=servers, mesh=mesh, removed=known.me not in servers)
            if news != known:
                self._parts.remember(replace(news, index=roster.index))
                log.info("the servers are", names=",".join(server.name for server in servers))
        self.check()

    async def listen(self) -> None:
        parts = self._parts
        await parts.front.subscribe(subjects.ROSTER, self._on_roster)
        await parts.front.subscribe(subjects.reminder(parts.me.bus_name), self._on_reminder)
        if parts.membership.is_waiting:
            await self._wait_for_growth()
        while True:
            await asyncio.sleep(_LOOK)
            first = parts.membership.servers[0]
            if parts.membership.mesh and first != parts.me and not parts.gossip.of(first).up:
                await self._remind(first)

    async def _wait_for_growth(self) -> None:
        """With no bus of our own, we listen on the others': for the first server's word, or any leader's."""
        parts, first = self._parts, self._parts.membership.servers[0]
        log.info(f"waiting for three servers to be up; until then {first.name} works alone")
        visits: dict[Server, Connection] = {}
        while parts.membership.is_waiting:
            for peer in [peer for peer in parts.membership.peers if peer not in visits]:
                visits[peer] = parts.connect(self._credential_for(peer))
                await visits[peer].subscribe(subjects.ROSTER, self._on_roster)
                await parts.gossip.join(visits[peer])
            await asyncio.sleep(_LOOK)
        for visit in visits.values():
            await visit.aclose()

    async def _remind(self, first: Server) -> None:
        """Put back from an old copy, it would lead a second log. A restored cluster's has another id."""
        with contextlib.suppress(RoustError):
            there = await Connection.open(self._credential_for(first), SILENCE)
            async with contextlib.aclosing(there):
                await there.publish(subjects.reminder(first.bus_name), b"")

    def _credential_for(self, server: Server) -> Credential:
        return self._parts.authority.for_front(self._parts.me.name, (server.address,))

    async def _on_roster(self, envelope: Envelope) -> None:
        with contextlib.suppress(msgspec.DecodeError):  # from a release that we do not understand
            self._roster = msgspec.msgpack.decode(envelope.data, type=Roster)

    async def _on_reminder(self, _: Envelope) -> None:
        self._was_reminded = True
