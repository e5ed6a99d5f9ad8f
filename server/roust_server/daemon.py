"""The scheduler process: `python -m roust_server.daemon CONFIG`."""

import asyncio
import gc
import os
import sys
from contextlib import aclosing
from functools import partial
from pathlib import Path

import structlog

from roust_protocol import subjects
from roust_protocol.bus import Bus
from roust_protocol.connection import Connection
from roust_protocol.daemon import run_daemon, steady_clock
from roust_protocol.files import read_json
from roust_protocol.health import SILENCE
from roust_protocol.model.members import Server
from roust_server.bus.administration import Administration
from roust_server.bus.authority import STREAM_ELECTED
from roust_server.election import serve
from roust_server.log.jetstream import STREAM, JetStreamStore
from roust_server.settings import SchedulerConfig
from roust_server.world import World

log = structlog.get_logger()


async def run_scheduler(config: SchedulerConfig) -> None:
    name, authority, bus, settings = config.name, config.authority, (config.bus,), config.settings
    # Separate connections, so that nothing said in answer to a node or client can reach the log.
    async with (
        aclosing(await Connection.open(authority.for_storage(name, bus))) as storage,
        aclosing(await Connection.open(authority.for_front(name, bus), warn=log.warning)) as front,
        aclosing(await Connection.open(authority.for_system(name, bus))) as system,
        asyncio.TaskGroup() as tasks,
    ):
        await storage.subscribe(STREAM_ELECTED, storage.abandon_requests)
        store = JetStreamStore(storage, settings.timings.bus_timeout)
        administration = Administration(system, settings.timings.bus_timeout)
        new_seed = partial(os.urandom, 16)
        ports = administration.update_account, partial(_log_ends, administration)
        tasks.create_task(_show_life(front, name), name="pulse")
        await serve(World(name, front, store, steady_clock(), new_seed, settings, authority, *ports))


async def _log_ends(administration: Administration, servers: list[Server]) -> list[int]:
    ends = await administration.copy_ends([server.bus_name for server in servers])
    return list(ends.get(STREAM, {}).values())


async def _show_life(bus: Bus, name: str) -> None:
    while True:
        await bus.publish(subjects.pulse(name), b"")
        await asyncio.sleep(SILENCE / 6)


if __name__ == "__main__":
    gc.set_threshold(50_000, 20, 100)  # the state is large and has no cycles
    scheduler = read_json(Path(sys.argv[1]), SchedulerConfig)
    run_daemon(scheduler.name, run_scheduler(scheduler))
