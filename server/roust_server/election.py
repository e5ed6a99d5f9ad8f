"""A server's life: follow the log, and take over when the leader is gone.

The leader is whoever last opened an epoch in the log. Pings only decide when it is worth trying.
"""

import asyncio
import contextlib
from dataclasses import replace

import msgspec
import structlog

from roust_protocol import subjects
from roust_protocol.bus import Envelope, NoAnswer, NoResponders
from roust_server.decide import decide
from roust_server.events import Moment, TookOver
from roust_server.leader.lead import lead
from roust_server.log.replica import Replica
from roust_server.log.store import Deposed, Unavailable
from roust_server.log.writer import LogWriter
from roust_server.timekeeper import Timekeeper
from roust_server.world import World

log = structlog.get_logger()


async def serve(world: World) -> None:
    replica, timekeeper = Replica(world.store), Timekeeper(world.clock)
    while True:
        await _follow(world, replica, timekeeper)
        epoch = replica.state.cluster.epoch + 1
        try:
            await _take_over(replace(world, clock=timekeeper.clock_to_lead_by()), replica)
        except* Deposed:
            if replica.state.cluster.epoch == epoch:
                log.warning("deposed", epoch=epoch)
                replica.discard()


async def _follow(world: World, replica: Replica, timekeeper: Timekeeper) -> None:
    """Returns with the log read to its end, once nobody seems to lead."""
    timings = world.settings.timings
    last_sign, epoch, deferring_since = world.clock(), None, None
    while True:
        asked_at = world.clock()
        missing, overdue = False, asked_at - last_sign > timings.leader_silence
        try:
            answer = await world.bus.request(
                subjects.PING, b"", timings.bus_retry if overdue else timings.bus_timeout / 2
            )
            last_sign, deferring_since = world.clock(), None
            if answer and last_sign - asked_at <= timings.bus_timeout:  # or we were frozen while it came
                timekeeper.hear(msgspec.msgpack.decode(answer, type=float))
        except NoResponders:
            missing = True
        except NoAnswer:
            if not world.bus.connected:
                last_sign = world.clock()
        with contextlib.suppress(Unavailable):
            began_reading = world.clock()
            await replica.catch_up()
            last_sign += world.clock() - began_reading  # that can take seconds, in which nobody was asked
            if epoch != replica.state.cluster.epoch:  # whoever opened it gets a ping of its own
                last_sign, epoch = world.clock(), replica.state.cluster.epoch
                continue
            if missing or world.clock() - last_sign > timings.leader_silence:
                deferring_since = deferring_since or world.clock()
                has_deferred = world.clock() - deferring_since > timings.leader_silence
                may_lead = has_deferred or not _should_defer(replica, timekeeper)
                if may_lead and await _has_read_every_copy(world, replica):
                    return
        await asyncio.sleep(timings.ping)


async def _has_read_every_copy(world: World, replica: Replica) -> bool:
    """A full disk can leave a copy short, yet fit to be elected. To lead on it would fork the log."""
    if not replica.state.cluster.bus:
        return True
    ends = await world.log_ends(list(replica.state.members.servers.values()))
    return len(ends) > 1 and max(ends) <= replica.reader.position.sequence


def _should_defer(replica: Replica, timekeeper: Timekeeper) -> bool:
    """Another server may have watched the last leader, and so know the time."""
    return bool(replica.state.cluster.bus) and timekeeper.is_in_doubt(replica.reader.position.written_at)


async def _take_over(world: World, replica: Replica) -> None:
    state = replica.state
    epoch = state.cluster.epoch + 1
    writer = LogWriter(world.store, replica.reader.position, epoch, world.settings)

    async def answer_ping(ping: Envelope) -> None:
        if not writer.stuck:  # otherwise a server that can write should take over
            has_won = state.cluster.epoch == epoch  # until then, our time is not the cluster's
            await world.bus.publish(ping.reply, msgspec.msgpack.encode(world.clock()) if has_won else b"")

    # Answering first keeps a slower candidate from deposing us the moment we have won.
    stop_answering = await world.bus.subscribe(subjects.PING, answer_ping)
    try:
        opening = decide(
            state, TookOver(world.name), Moment(state.index + 1, world.clock(), world.new_seed())
        )
        await writer.append([opening], opening.moment.now)
        state.apply(opening.moment.index, opening.changes)
        log.info("leading", epoch=state.cluster.epoch, index=state.index)
        await lead(world, state, replica.feed, writer)
    finally:
        await stop_answering()
