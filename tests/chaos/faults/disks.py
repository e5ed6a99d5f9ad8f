"""Filling the tmpfs that holds a machine's data folder, to the last block."""

import asyncio

from tests.chaos.faults.kind import fault
from tests.chaos.harms import FULL_DISK, SILENCE

_START = 1.5  # seconds, in which a daemon gets as far as its first write


@fault("fill-node-disk", on="node", weight=3, harms=[FULL_DISK, SILENCE])
@fault("fill-server-disk", on="server", weight=2, harms=[FULL_DISK])
@fault("fill-all-server-disks", on="servers", weight=2, harms=[FULL_DISK])
async def fill_disks(blow):
    await _fill(blow, blow.machines)


@fault("fill-two-server-disks", on="servers", weight=1, harms=[FULL_DISK])
async def fill_a_majority(blow):
    await _fill(blow, blow.machines[:2])


async def _fill(blow, machines):
    await asyncio.gather(*(machine.do("fill_disk") for machine in machines))
    await blow.hold()
    if blow.rng.random() < 0.4:
        power_cut = blow.machine.role == "server" and blow.rng.random() < 0.6
        blow.detail = f"with {'a power cut' if power_cut else 'SIGKILL'} and a start while full"
        for machine in machines:
            await (machine.do("cut_power") if power_cut else machine.do("stop", "SIGKILL"))
        await asyncio.gather(*(machine.start() for machine in machines))
        await asyncio.sleep(_START)
    await asyncio.gather(*(machine.do("free_disk") for machine in machines))
