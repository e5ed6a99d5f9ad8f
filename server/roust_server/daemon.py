"""The server process: `python -m roust_server.daemon CONFIG`."""

import asyncio
import gc
import os
import sys
from contextlib import aclosing
from pathlib import Path

import structlog

from roust_protocol.connection import Connection
from roust_protocol.daemon import run_daemon, steady_clock
from roust_protocol.files import read_json
from roust_server.config import ServerConfig
from roust_server.election import serve
from roust_server.log.jetstream import JetStreamStore
from roust_server.log.store import Unavailable
from roust_server.world import World

log = structlog.get_logger()


async def run_server(config: ServerConfig) -> None:
    timings = config.settings.timings
    # Two connections, so that nothing said in answer to a node or client can reach the log.
    async with (
        aclosing(await Connection.open(config.storage, warn=log.warning)) as storage,
        aclosing(await Connection.open(config.front, warn=log.warning)) as front,
    ):
        store = JetStreamStore(storage, timings.bus_timeout)
        while True:
            try:
                await store.create(config.replicas)
                break
            except Unavailable as error:
                log.info("waiting for the bus", cause=str(error))
                await asyncio.sleep(timings.ping)
        await serve(World(config.name, front, store, steady_clock(), lambda: os.urandom(16), config.settings))


if __name__ == "__main__":
    gc.set_threshold(50_000, 20, 100)  # the state is large and has no cycles
    server = read_json(Path(sys.argv[1]), ServerConfig)
    run_daemon(server.name, run_server(server))
