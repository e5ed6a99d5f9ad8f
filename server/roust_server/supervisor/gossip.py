"""Servers tell each other how they are, and any of them tells a client that asks."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Iterable

import msgspec
from msgspec.structs import replace

from roust_protocol import subjects
from roust_protocol.bus import Bus, Envelope
from roust_protocol.health import ServerHealth
from roust_protocol.model.members import Server

_INTERVAL = 0.5

_decode = msgspec.msgpack.Decoder(tuple[ServerHealth, float]).decode


class Gossip:
    def __init__(
        self, own_health: Callable[[], ServerHealth], servers: Callable[[], Iterable[Server]]
    ) -> None:
        self._own_health = own_health
        self._servers = servers
        self._buses: list[Bus] = []
        self._heard: dict[Server, tuple[ServerHealth, float]] = {}

    def of(self, server: Server) -> ServerHealth:
        if server not in self._heard:
            return ServerHealth(server)
        health, at = self._heard[server]
        return replace(health, heard=time.monotonic() - at)

    def everyone(self) -> list[ServerHealth]:
        own = replace(self._own_health(), heard=0.0)
        return [own if server == own.server else self.of(server) for server in self._servers()]

    async def spread(self) -> None:
        while True:
            await self.tell()
            await asyncio.sleep(_INTERVAL)

    async def join(self, bus: Bus) -> None:
        await bus.subscribe(subjects.GOSSIP, self._hear)
        self._buses.append(bus)

    async def tell(self) -> None:
        for bus in self._buses:
            await bus.publish(subjects.GOSSIP, msgspec.msgpack.encode((self._own_health(), time.time())))

    async def answer(self, bus: Bus, request: Envelope) -> None:
        if subjects.is_in_inbox(request.reply, "client", subjects.name_in(request.subject)):
            await bus.publish(request.reply, msgspec.msgpack.encode(self.everyone()))

    async def _hear(self, envelope: Envelope) -> None:
        with contextlib.suppress(msgspec.DecodeError):  # from a release that we do not understand
            health, its_time = _decode(envelope.data)
            self._heard[health.server] = (
                replace(health, clock_offset=its_time - time.time()),
                time.monotonic(),
            )
