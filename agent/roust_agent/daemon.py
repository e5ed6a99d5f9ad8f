"""The agent process: `python -m roust_agent.daemon CONFIG`."""

import sys
from contextlib import aclosing
from pathlib import Path

import structlog

from roust_agent.agent import Agent
from roust_agent.config import AgentConfig
from roust_agent.environment import node_variables
from roust_agent.fingerprint import fingerprint
from roust_agent.host import LinuxHost
from roust_agent.journal import SqliteJournal
from roust_agent.world import World
from roust_protocol.connection import Connection
from roust_protocol.daemon import run_daemon, steady_clock
from roust_protocol.files import read_json

log = structlog.get_logger()


async def run_agent(config: AgentConfig) -> None:
    name, folder = config.credential.name, Path(config.data_folder)
    folder.mkdir(0o700, parents=True, exist_ok=True)
    journal = SqliteJournal(folder / "agent.db")
    node = fingerprint(journal.node_id, config)
    host = LinuxHost(folder, node_variables(name, node), journal.alloc_ids())
    log.info("starting", id=node.id, cpu=node.capacity.cpu, memory=node.capacity.memory)
    # It does not wait for the bus: tasks need looking after whether or not the servers are there.
    async with aclosing(Connection.in_background(config.credential, log.warning)) as bus:
        await Agent(World(name, node, bus, journal, host, steady_clock(), config.timings)).run()


if __name__ == "__main__":
    agent = read_json(Path(sys.argv[1]), AgentConfig)
    run_daemon(agent.credential.name, run_agent(agent))
