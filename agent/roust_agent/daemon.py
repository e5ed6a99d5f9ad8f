"""The agent process. The dev cluster starts it as `python -m roust_agent.daemon CONFIG`."""

import sys
import time
from asyncio import TaskGroup
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import structlog

from roust_agent.agent import Agent
from roust_agent.config import AgentConfig
from roust_agent.core.boot import Boot
from roust_agent.fingerprint import fingerprint
from roust_agent.host import LinuxHost
from roust_agent.journal import SqliteJournal
from roust_agent.keeper.processes import boot_id
from roust_agent.renewal import Renewal
from roust_agent.world import World
from roust_protocol.connection import PULSE, Connection
from roust_protocol.credentials import Credential
from roust_protocol.daemon import run_daemon, steady_clock
from roust_protocol.files import read_json

if TYPE_CHECKING:
    from roust_agent.desk.desk import Desk

log = structlog.get_logger()


async def run_agent(
    config: AgentConfig, credential: Credential, save: Callable[[Credential], None] | None = None
) -> None:
    """With somewhere to save it, the credential is kept renewed."""
    name, folder = credential.name, Path(config.data_dir)
    folder.mkdir(0o700, parents=True, exist_ok=True)
    journal = SqliteJournal(folder / "agent.db")
    node = fingerprint(journal.node_id, config)
    host = LinuxHost(folder, name, lambda: agent.fingerprint, journal.alloc_ids())
    log.info("starting", id=node.id, cpu=node.capacity.cpu, memory=node.capacity.memory)
    pulse = min(PULSE, config.timings.node_silence / 8)
    clock = steady_clock()
    boot = Boot(boot_id(), began_at=clock() - time.clock_gettime(time.CLOCK_BOOTTIME))
    # It does not wait for the bus: tasks need looking after whether or not the servers are there.
    async with (
        aclosing(Connection.in_background(credential, log.warning, pulse)) as bus,
        TaskGroup() as tasks,
    ):

        @cache
        def desk() -> "Desk":
            from roust_agent.desk.desk import Desk  # a node that nobody asks is smaller without it

            return Desk(world, agent, host, backlog=lambda: bus.client.pending_data_size)

        world = World(name, node, bus, journal, host, clock, boot, config.timings)
        world = replace(world, answer=lambda request, reply_to: desk().answer(request, reply_to))
        if save:
            renewal = Renewal(bus, save, config.timings)
            tasks.create_task(renewal.run(), name="renewal")
            world = replace(world, on_renewed=renewal.renewed)
        agent = Agent(world)
        await agent.run()


if __name__ == "__main__":
    its_config, its_credential = read_json(Path(sys.argv[1]), tuple[AgentConfig, Credential])
    run_daemon(its_credential.name, run_agent(its_config, its_credential))
