"""Deciding a log again."""

import asyncio

from roust_server.decide import decide
from roust_server.log.frames import FrameReader
from roust_server.log.snapshots import Cut, restore

_DECISIONS_BETWEEN_SNAPSHOTS = 60


def decide_again(seed, frames):
    """Each decision must come out as logged, also from a state that has been through a snapshot."""
    return asyncio.run(_decide_again(seed, frames))


async def _decide_again(seed, frames):
    state, position = await restore(seed)
    reader = FrameReader(position)
    for frame in frames:
        for logged in reader.take(frame):
            assert decide(state, logged.event, logged.moment) == logged
            state.apply(logged.moment.index, logged.changes)
            if state.index % _DECISIONS_BETWEEN_SNAPSHOTS == 0:
                state, _ = await restore(await Cut(state, reader.position).encode())
    return state
