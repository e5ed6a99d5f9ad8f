"""Jumps of a machine's wall clock, through libfaketime. nats-server, being Go, keeps the true time."""

import asyncio

from tests.chaos.faults.kind import fault
from tests.chaos.harms import SILENCE

_HOUR = 3600
_JUMPS = [sign * hours * _HOUR for sign in (1, -1) for hours in (2, 9, 3 * 24, 40 * 24)]
_NOTICED_WITHIN = 1.0  # libfaketime keeps an offset this long


async def _jump(blow):
    offset = blow.rng.choice(_JUMPS)
    blow.detail = f"by {offset // _HOUR:+d}h"
    await blow.machine.do("set_clock", offset)


@fault("jump-node-clock", on="node", weight=2)
@fault("jump-server-clock", on="server", weight=2)
async def jump_clock(blow):
    await _jump(blow)
    await asyncio.sleep(_NOTICED_WITHIN)
    await blow.hold()
    await blow.machine.do("set_clock", 0)


@fault("jump-node-clock-and-restart", on="node", weight=2, harms=[SILENCE])
async def jump_and_restart_agent(blow):
    await _live_in_another_time(blow)


@fault("jump-server-clock-and-restart", on="servers", weight=1)
async def jump_and_restart_server(blow):
    await _live_in_another_time(blow, rivals=blow.machines[1:])


async def _live_in_another_time(blow, rivals=()):
    """A daemon reads the wall clock as it starts, so it takes a restart to get there, and one to get back."""
    await _jump(blow)
    await blow.machine.restart()
    await blow.cluster.until_whole(60)
    for rival in rivals:  # so that it leads
        await rival.do("freeze", "scheduler")
    await asyncio.sleep(blow.cluster.timings.leader_silence if rivals else 1)
    await blow.hold()
    for rival in rivals:
        await rival.do("thaw")
    await blow.machine.do("set_clock", 0)
    await blow.machine.restart()
