"""A server's life: follow the log, and take over when the leader is gone.

The leader is whoever last opened an epoch in the log. Pings only decide when it is worth trying.
"""

import asyncio
import contextlib

import structlog

from roust_protocol import subjects
from roust_protocol.bus import Envelope, NoAnswer, NoResponders
from roust_server.decide import decide
from roust_server.events import Moment, TookOver
from roust_server.leader.lead import lead
from roust_server.log.replica import Replica
from roust_server.log.store import Deposed, Unavailable
from roust_server.log.writer import LogWriter
from roust_server.world import World

log = structlog.get_logger()


async def serve(world: World) -> None:
    replica = Replica(world.store)
    while True:
        await _follow(world, replica)
        epoch = replica.state.cluster.epoch + 1
        try:
            await _take_over(world, replica)
        except* Deposed:
            if replica.state.cluster.epoch == epoch:
                log.warning("deposed", epoch=epoch)
                replica = Replica(world.store)


async def _follow(world: World, replica: Replica) -> None:
    """Returns with the log read to its end, once nobody seems to lead."""
    timings = world.settings.timings
    last_sign, epoch = world.clock(), None
    while True:
        missing, overdue = False, world.clock() - last_sign > timings.leader_silence
        try:
            await world.bus.request(
                subjects.PING, b"", timings.bus_retry if overdue else timings.bus_timeout / 2
            )
            last_sign = world.clock()
        except NoResponders:
            missing = True
        except NoAnswer:
            if not world.bus.connected:
                last_sign = world.clock()
        with contextlib.suppress(Unavailable):
            await replica.catch_up()
            if epoch != replica.state.cluster.epoch:  # whoever opened it gets a ping of its own
                last_sign, epoch = world.clock(), replica.state.cluster.epoch
                continue
            if missing or world.clock() - last_sign > timings.leader_silence:
                return
        await asyncio.sleep(timings.ping)


async def _take_over(world: World, replica: Replica) -> None:
    state = replica.state
    writer = LogWriter(world.store, replica.reader.position, state.cluster.epoch + 1, world.settings)

    async def answer_ping(ping: Envelope) -> None:
        if not writer.stuck:  # otherwise a server that can write should take over
            await world.bus.publish(ping.reply, b"")

    # Answering first keeps a slower candidate from deposing us the moment we have won.
    stop_answering = await world.bus.subscribe(subjects.PING, answer_ping)
    try:
        opening = decide(
            state, TookOver(world.name), Moment(state.index + 1, world.clock(), world.new_seed())
        )
        await writer.append([opening])
        state.apply(opening.moment.index, opening.changes)
        log.info("leading", epoch=state.cluster.epoch, index=state.index)
        await lead(world, state, writer)
    finally:
        await stop_answering()
