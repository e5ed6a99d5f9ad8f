"""Watching this server's nats-server, and restarting it in the states that it never leaves by itself."""

import asyncio
import contextlib
import signal
import time

import structlog

from roust_protocol.files import Unwritable
from roust_server.bus.administration import Group
from roust_server.bus.copies import Standing, standing_of
from roust_server.supervisor.copy_mender import CopyMender
from roust_server.supervisor.parts import Parts

log = structlog.get_logger()

_LEFT_OUT = 4.0
_OUT_OF_TOUCH = 15.0


class BusWatch:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._well_at = time.monotonic()
        self._mender = CopyMender(parts)
        self._restarts = 0  # since it last followed the log; a long catch-up must get its time

    async def look(self) -> Group | None:
        """Brings the server's standing up to date, and returns the members of its replicated bus."""
        parts, mesh = self._parts, self._parts.bus.mesh
        streams, members = await asyncio.gather(parts.copies.streams(), self._members())
        unknown = Standing(parts.standing.holds_log, parts.standing.copies)
        standing = standing_of(parts.me.bus_name, streams) if streams else unknown
        if streams and mesh and standing.lag is not None and await self._mender.mend(streams):
            parts.standing = unknown
            return members
        parts.standing = standing
        parts.bus_with_leader = mesh if members else None
        if parts.standing.lag is not None:
            self._restarts = 0
        ailment = await self._ailment(members, is_answered=bool(streams))
        if ailment and parts.bus.has_room:
            log.warning(f"restarting nats-server, which {ailment}")
            parts.bus.process.send(signal.SIGINT)
            parts.scheduler.send(signal.SIGTERM)  # a stuck append must not land on a copy that is short
            self._well_at, self._restarts = time.monotonic(), self._restarts + 1
        await self._copy_metadata()
        return members

    async def _copy_metadata(self) -> None:
        parts, metadata = self._parts, self._parts.bus.metadata
        files = metadata and metadata.read_if_changed()
        if metadata and files and await parts.administration.is_storing(parts.me.bus_name):
            with contextlib.suppress(Unwritable):  # the last copy stays
                metadata.keep(files)

    async def _members(self) -> Group | None:
        return await self._parts.administration.members() if self._parts.bus.mesh else None

    async def _ailment(self, members: Group | None, is_answered: bool) -> str:
        """If a leader answers us, yet does not hear our nats-server, the network is not to blame."""
        parts, name, now = self._parts, self._parts.me.bus_name, time.monotonic()
        if members and name not in members.names:  # 2.10.27 can lose one of two that join at once
            return "was left out of the bus" if now - self._well_at > _LEFT_OUT else ""
        if parts.standing.lag is None and await parts.administration.is_storing(name) is False:
            return "stopped storing after a failed write"
        if parts.standing.lag is None and is_answered:
            return (
                "has stopped following the log"
                if now - self._well_at > _OUT_OF_TOUCH * 2**self._restarts
                else ""
            )
        self._well_at = now
        return ""
