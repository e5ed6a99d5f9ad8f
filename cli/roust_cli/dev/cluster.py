"""Bringing the dev cluster up and down, whole or one member at a time."""

import asyncio
import contextlib
import shutil
import socket
import time
from collections.abc import Awaitable, Iterable, Sequence
from pathlib import Path
from urllib.parse import urlsplit

from msgspec import Struct
from msgspec.structs import replace

from roust import Client
from roust_cli.dev.layout import LOOPBACK, Layout, Shape, lay_out, simulator
from roust_cli.dev.members import Member, Process
from roust_protocol.connection import Connection
from roust_protocol.credentials import Credential
from roust_protocol.errors import NotFound, RoustError, Unreachable, did_you_mean
from roust_protocol.files import context_path, read_json, write_json
from roust_protocol.keys import Key
from roust_protocol.model.members import KEYHOLDER, Token
from roust_protocol.model.rights import Rights
from roust_server.log.founding import new_cluster, plant, seed_of
from roust_server.log.jetstream import JetStreamStore
from roust_server.log.store import Unavailable
from roust_server.settings import Settings

_READY_PATIENCE = 90.0  # outlasts several elections of the bus
_FOUNDING_PATIENCE = 8.0
_FOUNDING_TRIES = 8
_FOUNDING_TIMEOUT = 1.0  # until there is a leader, requests go unanswered
_POLL = 0.02
_OPERATOR = "operator"


class MemberStatus(Struct, frozen=True):
    name: str
    role: str
    leader: bool
    http: str | None
    pids: list[int]


class DevCluster:
    def __init__(self, home: Path) -> None:
        self.folder = home / "dev"
        self.context = context_path(home)
        self._layout_file = self.folder / "layout.json"

    @property
    def exists(self) -> bool:
        return self._layout_file.exists()

    @property
    def layout(self) -> Layout:
        if not self.exists:
            raise NotFound(f"there is no dev cluster in {self.folder}; `roust dev up` starts one")
        return read_json(self._layout_file, Layout)

    def member(self, name: str) -> Member:
        members = {member.name: member for member in self.layout.members}
        if name not in members:
            cure = did_you_mean(name, members) or "`roust dev ps` lists them"
            raise NotFound(f'the dev cluster has no member "{name}"; {cure}')
        return members[name]

    def create(self, shape: Shape, settings: Settings | None = None) -> None:
        if self.context.exists():
            raise RoustError(
                f"{self.context} belongs to another cluster; set ROUST_HOME to a folder of its own"
            )
        layout = lay_out(self.folder, shape, settings or Settings())
        write_json(self._layout_file, layout)
        write_json(self.context, layout.authority.for_client(_OPERATOR, layout.servers))

    async def up(self) -> None:
        """Start whatever is not running, and return once there is a leader and every node is ready."""
        members = self.layout.members
        await self.found_bus()
        await self._launch(
            [process for member in members for process in member.processes], self._ready(members)
        )

    async def found_bus(self) -> None:
        """Start a new bus and its log, from nothing again for as long as it accepts no streams.

        In about one first election in twenty, nats-server 2.10.27 leaves a server out of the cluster.
        """
        buses = [member.processes[0] for member in self.layout.members if member.role == "server"]
        if self.layout.founded:
            return
        for _ in range(_FOUNDING_TRIES):
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._launch(buses, self._create_store()), _FOUNDING_PATIENCE)
                write_json(self._layout_file, replace(self.layout, founded=True))
                return
            for bus in buses:
                bus.kill()
                shutil.rmtree(bus.log.with_name("jetstream"), ignore_errors=True)
        raise RoustError(f"the dev cluster's servers did not form a cluster; their logs are in {self.folder}")

    async def start(self, name: str) -> bool:
        """Returns whether the cluster answers: it may lack other servers."""
        starting = self.member(name)
        await self.found_bus()
        servers = [member for member in self.layout.members if member.role == "server"]
        running = sum(member.name == name or bool(member.pids) for member in servers)
        has_quorum = running > len(servers) / 2
        await self._launch(starting.processes, self._ready([starting]) if has_quorum else asyncio.sleep(0))
        return has_quorum

    async def simulate(self, count: int, silent: bool) -> Member:
        async with Client.connect(self.context) as client:
            await client.cluster()
        layout = self.layout
        layout.members.append(member := simulator(layout, self.folder, count, silent))
        write_json(self._layout_file, layout)
        await self._launch(member.processes, self._ready([member]))
        return member

    def down(self, keep_data: bool = False) -> None:
        for member in self.layout.members:
            member.kill()
        if not keep_data:
            self.context.unlink(missing_ok=True)
            shutil.rmtree(self.folder)

    async def status(self) -> list[MemberStatus]:
        members, leader = [(member, member.pids) for member in self.layout.members], None
        if any(pids for member, pids in members if member.role == "server"):
            with contextlib.suppress(Unreachable):
                async with Client.connect(self.context, patience=1) as client:
                    leader = (await client.cluster()).leader
        return [
            MemberStatus(member.name, member.role, member.name == leader, member.http, pids)
            for member, pids in members
        ]

    async def _launch(self, processes: Iterable[Process], ready: Awaitable[None]) -> None:
        children = [(process, process.start()) for process in processes if process.pid is None]
        waiting = asyncio.ensure_future(ready)
        try:
            async with asyncio.timeout(_READY_PATIENCE):
                while not (await asyncio.wait([waiting], timeout=_POLL))[0]:
                    for process, child in children:
                        if child.poll() is not None:
                            raise process.failure()
            await waiting
        except TimeoutError:
            raise RoustError(
                f"the dev cluster was not ready in {_READY_PATIENCE:g}s; its logs are in {self.folder}"
            ) from None
        finally:
            waiting.cancel()

    async def _create_store(self) -> None:
        layout = self.layout
        credential = layout.authority.for_storage("founder", layout.servers)
        key = Key("user", Credential.load(self.context).seed).public
        operator = Token(_OPERATOR, _OPERATOR, key, Rights(("management",)), KEYHOLDER, time.time())
        seed = await seed_of(new_cluster([operator]))
        async with contextlib.aclosing(await Connection.open(credential)) as connection:
            store = JetStreamStore(connection, _FOUNDING_TIMEOUT)
            while True:
                with contextlib.suppress(Unavailable):
                    await store.create(layout.shape.servers)
                    return await plant(store, seed)
                await asyncio.sleep(_POLL)

    def _ready(self, members: Sequence[Member]) -> Awaitable[None]:
        """Call this before launching: an agent's node may still be `ready` from its last life."""
        now = time.time()
        restarted = [member for member in members if member.data_folder and member.processes[0].pid is None]
        not_before = {node: now if member in restarted else 0 for member in members for node in member.nodes}
        return self._until_ready(not_before, [member.http for member in members if member.http])

    async def _until_ready(self, started_after: dict[str, float], gateways: list[str]) -> None:
        await self._until_nodes_are_ready(started_after)
        for gateway in map(urlsplit, gateways):
            while not _is_listening(gateway.port):
                await asyncio.sleep(_POLL)

    async def _until_nodes_are_ready(self, started_after: dict[str, float]) -> None:
        while True:
            with contextlib.suppress(Unreachable):
                async with Client.connect(self.context) as client:
                    async for views in client.watch_nodes():
                        ready = (view.node for view in views if view.node.status == "ready")
                        started = {node.name: node.fingerprint.agent_started_at for node in ready}
                        if all(started.get(node, -1) >= at for node, at in started_after.items()):
                            return


def _is_listening(port: int | None) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0
