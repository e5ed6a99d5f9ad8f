"""The supervisor's loop. It is level-triggered: each pass does whatever is missing."""

import asyncio
import contextlib
import signal
from functools import partial

import structlog

from roust_protocol import subjects
from roust_protocol.files import Unwritable
from roust_protocol.health import FEWEST_COPIES
from roust_server.bus.copies import standing_of
from roust_server.bus.nats_server import NatsServer
from roust_server.config import ServerConfig
from roust_server.log.founding import plant
from roust_server.log.store import Unavailable
from roust_server.supervisor.alignment import align
from roust_server.supervisor.belonging import Belonging
from roust_server.supervisor.bus_watch import BusWatch
from roust_server.supervisor.folder import ServerFolder
from roust_server.supervisor.growth import grow
from roust_server.supervisor.parts import Parts

log = structlog.get_logger()

_PASS = 0.1
_LOOK = 0.5
_HAND_OVER = 3.0
_LONGEST_BETWEEN_GROWTHS = 300.0


async def supervise(config: ServerConfig, folder: ServerFolder, program: NatsServer) -> None:
    """Cancelling it hands over whatever this server leads, and then stops its processes."""
    async with contextlib.AsyncExitStack() as stack:
        await _Supervisor(Parts(config, folder, program, stack)).run()


class _Supervisor:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._belonging = Belonging(parts)
        self._clock = asyncio.get_running_loop().time
        self._next_growth, self._growth_pause = 0.0, 0.0
        self._complaint = ""

    async def run(self) -> None:
        parts = self._parts
        self._belonging.check()
        log.info("starting", address=parts.me.address, cluster=parts.membership.cluster)
        await parts.front.subscribe(subjects.health("*"), partial(parts.gossip.answer, parts.front))
        await parts.front.subscribe(subjects.pulse(parts.me.name), parts.on_pulse)
        await parts.gossip.join(parts.front)
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(parts.gossip.spread(), name="gossip")
                tasks.create_task(self._watch_bus(), name="bus")
                tasks.create_task(self._belonging.listen(), name="belonging")
                while True:
                    await self._pass()
                    await asyncio.sleep(_PASS)
        finally:
            await self._hand_over()

    async def _pass(self) -> None:
        try:
            self._belonging.follow()
            await self._run_processes()
            await self._plant_seed()
            await self._consider_growing()
        except Unwritable as error:
            if self._complaint != str(error):
                log.error(str(error))
            self._complaint = str(error)
        else:
            self._complaint = ""

    async def _run_processes(self) -> None:
        parts, membership = self._parts, self._parts.membership
        mesh = parts.gossip.of(membership.servers[0]).bus if membership.is_waiting else membership.mesh
        if membership.is_waiting and not mesh:
            await parts.gateway.stop()
            await parts.scheduler.stop()
            await parts.bus.stop()
            return
        is_new = parts.bus.plan is None or parts.bus.mesh != mesh
        await parts.bus.run(mesh, membership.peers)
        parts.scheduler.start()
        parts.start_gateway()
        if is_new:
            parts.folder.discard_attempts(but=mesh)

    async def _plant_seed(self) -> None:
        parts, mesh = self._parts, self._parts.membership.mesh
        if (seed := parts.folder.seed(mesh)).exists() and not parts.membership.is_waiting:
            with contextlib.suppress(Unavailable):
                await parts.store.create(FEWEST_COPIES if mesh else 1)
                await plant(parts.store, seed.read_bytes())
                parts.folder.retire_seed(mesh)

    async def _consider_growing(self) -> None:
        parts = self._parts
        is_due = parts.membership.is_alone and self._clock() >= self._next_growth
        if is_due and sum(server.up for server in parts.gossip.everyone()) >= FEWEST_COPIES:
            pause = self._growth_pause  # a try may hold up commands for some seconds
            self._growth_pause = min(2 * pause + 1, _LONGEST_BETWEEN_GROWTHS)
            try:
                await grow(parts, extra_patience=pause)
            finally:
                self._next_growth = self._clock() + pause

    async def _watch_bus(self) -> None:
        parts, watch = self._parts, BusWatch(self._parts)
        while True:
            await asyncio.sleep(_LOOK)
            members = await watch.look()
            if members and self._belonging.leader == parts.me.name:
                up = sum(server.up and server.bus_running for server in parts.gossip.everyone())
                await align(parts.membership.servers, up, members, parts.administration, parts.copies)

    async def _hand_over(self) -> None:
        """A standby takes over while the bus is still whole. Then the bus moves its streams."""
        parts = self._parts
        parts.stopping = True
        await parts.gossip.tell()
        await parts.gateway.stop()
        await parts.scheduler.stop()
        if parts.membership.mesh and parts.bus.process.has_settled:
            parts.bus.process.send(signal.SIGUSR2)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_HAND_OVER):
                    await self._until_others_lead()
        await parts.bus.stop()
        log.info("stopped")

    async def _until_others_lead(self) -> None:
        parts = self._parts
        while (
            not (streams := await parts.copies.streams()) or standing_of(parts.me.bus_name, streams).leads_any
        ):
            await asyncio.sleep(_PASS)
