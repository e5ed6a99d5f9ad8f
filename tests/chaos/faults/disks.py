"""Filling the tmpfs that holds a machine's data folder, to the last block."""

from tests.chaos.faults.kind import fault
from tests.chaos.harms import FULL_DISK, SILENCE


@fault("fill-node-disk", on="node", weight=3, harms=[FULL_DISK, SILENCE])
@fault("fill-server-disk", on="server", weight=2, harms=[FULL_DISK])
@fault("fill-all-server-disks", on="servers", weight=1, harms=[FULL_DISK])
async def fill_disks(blow):
    await blow.on_all("fill_disk")
    if blow.rng.random() < 0.3:
        blow.detail = f"and {blow.machine.name}'s daemon killed"
        await blow.machine.restart("SIGKILL")
    await blow.hold()
    await blow.on_all("free_disk")
