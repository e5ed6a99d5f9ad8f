"""Killing, freezing and restarting processes and whole machines."""

import asyncio
from functools import partial

from tests.chaos.faults.kind import fault
from tests.chaos.faults.network import cut, mend
from tests.chaos.harms import KILLS_TASKS, SILENCE
from tests.chaos.waiting import until_none


async def _hit(blow, command, part):
    """A fault that found nothing to hit would be counted for nothing."""

    async def absent():
        return [] if await blow.machine.do(command, part) else [f"{blow.machine.name} runs no {part}"]

    await until_none(absent, 30)


async def _freeze(part, blow):
    await _hit(blow, "freeze", part)
    await blow.hold()
    await blow.machine.do("thaw")


async def _stop_daemon(signal, blow):
    await blow.machine.do("stop", signal)
    await blow.hold()
    await blow.machine.start()


async def _cut_power(blow):
    # A kernel resets the connections of processes that die, but a machine that has lost power says nothing.
    silent = blow.machines if blow.rng.random() < 0.5 else []
    blow.detail = "silently" if silent else "with resets"
    await asyncio.gather(*map(cut, silent))
    await asyncio.gather(*(machine.do("cut_power") for machine in blow.machines))
    await blow.hold()
    await asyncio.gather(*map(mend, silent))
    await asyncio.gather(*(machine.start() for machine in blow.machines))


fault("kill-agent", on="node", weight=4, harms=[SILENCE])(partial(_stop_daemon, "SIGKILL"))
fault("restart-agent", on="node", weight=3, harms=[SILENCE])(partial(_stop_daemon, "SIGTERM"))
fault("freeze-agent", on="node", weight=3, harms=[SILENCE])(partial(_freeze, "daemon"))
fault("freeze-keeper", on="node", weight=3)(partial(_freeze, "keeper"))
fault("freeze-node", on="node", weight=3, harms=[SILENCE])(partial(_freeze, "machine"))
fault("kill-node", on="node", weight=4, harms=[SILENCE, KILLS_TASKS])(_cut_power)

fault("kill-supervisor", on="server", weight=1)(partial(_stop_daemon, "SIGKILL"))
fault("restart-server", on="server", weight=3)(partial(_stop_daemon, "SIGTERM"))
fault("freeze-scheduler", on="server", weight=4)(partial(_freeze, "scheduler"))
fault("freeze-bus", on="server", weight=3)(partial(_freeze, "bus"))
fault("freeze-server", on="server", weight=2)(partial(_freeze, "machine"))
fault("kill-server", on="server", weight=3)(_cut_power)

fault("kill-all-servers", on="servers", weight=1)(_cut_power)
fault("kill-everything", on="everything", weight=1, harms=[SILENCE, KILLS_TASKS])(_cut_power)


@fault("kill-keeper", on="node", weight=4, harms=[KILLS_TASKS])
async def kill_keeper(blow):
    await _hit(blow, "kill", "keeper")


@fault("kill-scheduler", on="server", weight=6)
async def kill_scheduler(blow):
    await _hit(blow, "kill", "scheduler")


@fault("kill-bus", on="server", weight=3)
async def kill_bus(blow):
    await _hit(blow, "kill", "bus")


@fault("restart-everything", on="everything", weight=1, harms=[SILENCE])
async def restart_everything(blow):
    await asyncio.gather(*(machine.restart() for machine in blow.machines))
