"""The one path, spelt out once: hear, decide, append, and only then send."""

import asyncio
from contextlib import AsyncExitStack

from roust_protocol import subjects
from roust_server.controllers.drains import lock_holders
from roust_server.leader.calls import Call
from roust_server.leader.doorman import Doorman
from roust_server.leader.inbox import Heard, Inbox
from roust_server.leader.news import log_news
from roust_server.leader.outgoing import Outgoing
from roust_server.leader.rounds import Rounds
from roust_server.leader.sender import Sender
from roust_server.log.compactor import Compactor
from roust_server.log.lock import DrainLock
from roust_server.log.writer import LogWriter
from roust_server.queries.answers import roster
from roust_server.queries.feed import Feed
from roust_server.state.state import State
from roust_server.world import World


async def lead(world: World, state: State, feed: Feed, writer: LogWriter) -> None:
    """Ends only by raising Deposed, after which the state is ahead of the log and must be discarded."""
    bus, clock, timings = world.bus, world.clock, world.settings.timings
    inbox, sender = Inbox(bus, clock), Sender(bus)
    rounds = Rounds(state, feed, world)
    lock = DrainLock(world.store, state.cluster.epoch, timings.bus_retry)
    compactor = Compactor(world.store, writer, state, world.settings.snapshot_after)
    doorman = Doorman(world, state)

    async with AsyncExitStack() as subscriptions, asyncio.TaskGroup() as tasks:
        subscriptions.push_async_callback(await bus.subscribe(subjects.from_node("*"), inbox.from_node))
        subscriptions.push_async_callback(await bus.subscribe(subjects.from_client("*"), inbox.from_client))
        tasks.create_task(lock.run(inbox.put), name="drain lock")
        tasks.create_task(compactor.run(inbox.put), name="compactor")
        tasks.create_task(doorman.run(), name="doorman")
        tasks.create_task(sender.send_aside(), name="long answers")
        await bus.publish(subjects.NEW_LEADER, b"")
        mishaps, next_roll_call = 0, 0.0
        while True:
            arrived = await inbox.take(min(rounds.next_time(), rounds.now + timings.idle_append) - clock())
            last_round, rounds.now = rounds.now, clock()
            earlier_mishaps, mishaps = mishaps, bus.interruptions + writer.failures
            stalled = rounds.now - last_round > timings.idle_append + timings.stall
            if stalled or mishaps != earlier_mishaps or not bus.connected:
                rounds.liveness.start_over(rounds.now)

            for item in arrived:
                if isinstance(item, Heard):
                    rounds.backlog.add(*item)
                elif isinstance(item, Call):
                    rounds.clients.hear(item, rounds.now)
                else:
                    rounds.submit(item)
            batch = rounds.finish()
            await writer.append(batch, rounds.now)

            await sender.send(rounds.outgoing())
            if state.members.servers and rounds.now >= next_roll_call:
                next_roll_call = rounds.now + timings.idle_append / 2
                await sender.send([Outgoing(subjects.ROSTER, roster(state, clock()))])
            if not state.cluster.recovering:
                lock.want(lock_holders(state))
            compactor.consider()
            doorman.consider()
            log_news(batch)
            await asyncio.sleep(0)  # or what was sent would leave only once the next round has decided
