"""Three servers and three nodes, set up with the commands that an operator would use."""

import asyncio
import contextlib
import json
import os
import secrets
import sys
from pathlib import Path

import docker
from testcontainers.core.network import Network

from roust import Client, RoustError
from tests.chaos.machine import Machine
from tests.chaos.timers import as_hcl
from tests.chaos.waiting import Stuck, until_none

CPU, MEMORY = 2000, 1000
_DISK_MB = {"server": 256, "node": 256}
_DATA = "/data/roust"
_APPENDS_IN_FLIGHT = 20


class Cluster:
    def __init__(self, folder, timings, fake_clocks):
        self.folder, self.timings = folder, timings
        self.servers = [Machine(f"server-{n}", "server", folder, fake_clocks) for n in (1, 2, 3)]
        self.nodes = [Machine(f"node-{n}", "node", folder, fake_clocks) for n in (1, 2, 3)]
        self.machines = self.servers + self.nodes
        self.client = None
        self._home = folder / "home"

    @classmethod
    @contextlib.asynccontextmanager
    async def running(cls, tarball, folder, timings, *, fake_clocks=False):
        self = cls(folder, timings, fake_clocks)
        async with contextlib.AsyncExitStack() as stack:
            image = stack.enter_context(_imported(tarball))
            network = stack.enter_context(Network(docker_network_kw={"internal": True}))
            for machine in self.machines:
                stack.push_async_callback(machine.remove)
                await machine.create(image, network, _DISK_MB[machine.role])
                stack.push_async_callback(machine.gather_logs)
            await self._found()
            self.client = await stack.enter_async_context(self.connect())
            await self.until_whole(120)
            yield self

    async def _found(self):
        first = self.servers[0]
        init = ["roust", "cluster", "init", "--address", first.address, "--name", first.name]
        code, out, err = await first.do(
            "run", [*init, "--data-dir", _DATA, "--json"], {"ROUST_HOME": "/home"}
        )
        if code:
            raise Stuck(f"cluster init failed: {err}")
        tokens = json.loads(out)
        self._home.mkdir(0o700)
        (self._home / "context.json").touch(0o600)
        (self._home / "context.json").write_text(
            (await first.do("run", ["cat", "/home/context.json"], {}))[1]
        )

        for machine in self.machines:
            (machine.folder / "roust.hcl").write_text(f'data_dir = "{_DATA}"\n{as_hcl(self.timings)}')
            if machine.role == "node":
                own = ["agent", "--raw-exec", "--cpu", str(CPU), "--memory", str(MEMORY)]
            else:
                own = ["server", "--address", machine.address]
            join = [] if machine is first else ["--join", tokens[f"{machine.role}_token"]]
            machine.command = ["roust", *own, "--config", "/shared/roust.hcl", "--name", machine.name, *join]
            await machine.start()

        async with self.connect(connecting=60) as self.client:
            await self.until_whole(120)
        await self.cli("cluster", "status", "--wait", "60s", check=True)

    @contextlib.asynccontextmanager
    async def connect(self, connecting=0):
        async with contextlib.AsyncExitStack() as stack:
            clients = []

            async def unreachable():
                try:
                    clients.append(
                        await stack.enter_async_context(Client.connect(self._home / "context.json"))
                    )
                except RoustError as error:
                    return [str(error)]

            await until_none(unreachable, connecting)
            yield clients[0]

    async def cli(self, *words, check=False):
        """Its exit code and its output."""
        env = {name: value for name, value in os.environ.items() if not name.startswith("ROUST_")}
        process = await asyncio.create_subprocess_exec(
            Path(sys.executable).with_name("roust"),
            *words,
            env=env | {"ROUST_HOME": str(self._home)},
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        output = (await process.communicate())[0].decode()
        if check and process.returncode:
            raise Stuck(f"roust {' '.join(words)} exited with {process.returncode}: {output}")
        return process.returncode, output

    def named(self, name):
        return next(machine for machine in self.machines if machine.name == name)

    async def leader(self):
        return self.named((await self.client.cluster()).leader)

    async def stream_leader(self):
        """None during an election."""
        return next((self.named(h.name) for h in await self.client.health() if h.leads_stream), None)

    async def copy_ends(self):
        """The last sequence in each server's own copy of the log."""
        command = ["python3", "/opt/chaos/log_end.py"]
        return {server.name: int((await server.do("run", command, {}))[1]) for server in self.servers}

    async def until_whole(self, within):
        await until_none(self._missing, within)

    async def _missing(self):
        try:
            nodes = {view.node.name: view.node.status for view in await self.client.nodes()}
            health = {server.name: server for server in await self.client.health()}
        except RoustError as error:
            return [str(error)]
        missing = [
            f"{m.name} is {nodes.get(m.name, 'unknown')}" for m in self.nodes if nodes.get(m.name) != "ready"
        ]
        return missing + [
            f"{m.name} is not up and current: {health.get(m.name)}"
            for m in self.servers
            if not _is_current(health.get(m.name))
        ]


def _is_current(server):
    if not (server and server.up and server.bus_running and server.scheduler_running):
        return False
    return server.copies == 3 and server.lag is not None and server.lag <= _APPENDS_IN_FLIGHT


@contextlib.contextmanager
def _imported(tarball):
    engine, name = docker.from_env(timeout=300), f"localhost/roust-chaos-{secrets.token_hex(6)}"
    with contextlib.closing(engine):
        engine.api.import_image_from_file(str(tarball), repository=name)
        image = engine.images.get(name)  # testcontainers would try to pull one that is missing
        try:
            yield name
        finally:
            image.remove(force=True)
