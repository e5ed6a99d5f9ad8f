"""Bringing the dev cluster up and down, whole or one member at a time."""

import asyncio
import contextlib
import shutil
from collections.abc import Awaitable, Sequence
from pathlib import Path

from msgspec import Struct

from roust import Client
from roust_cli.dev.layout import Layout, Shape, lay_out, simulator
from roust_cli.dev.members import Member
from roust_protocol.errors import NotFound, RoustError, Unreachable, did_you_mean
from roust_protocol.files import context_path, read_json, write_json
from roust_server.settings import Settings

_READY_PATIENCE = 90.0  # a new bus cluster can take half a minute to accept streams
_POLL = 0.02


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
        write_json(self.context, layout.authority.for_client("operator", layout.servers))

    async def up(self) -> None:
        """Start whatever is not running, and return once there is a leader and every node is ready."""
        members = self.layout.members
        await self._launch(members, self._ready(members))

    async def start(self, name: str) -> bool:
        """Returns whether the cluster answers: it may lack other servers."""
        members = [self.member(name)]
        servers = [member for member in self.layout.members if member.role == "server"]
        running = sum(member.name == name or bool(member.pids) for member in servers)
        has_quorum = running > len(servers) / 2
        await self._launch(members, self._ready(members) if has_quorum else asyncio.sleep(0))
        return has_quorum

    async def simulate(self, count: int, silent: bool) -> Member:
        async with Client.connect(self.context) as client:
            await client.cluster()
        layout = self.layout
        layout.members.append(member := simulator(layout, self.folder, count, silent))
        write_json(self._layout_file, layout)
        await self._launch([member], self._ready([member]))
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
            MemberStatus(member.name, member.role, member.name == leader, None, pids)
            for member, pids in members
        ]

    async def _launch(self, members: Sequence[Member], ready: Awaitable[None]) -> None:
        children = [child for member in members for child in member.start()]
        waiting = asyncio.ensure_future(ready)
        while not (await asyncio.wait([waiting], timeout=_POLL))[0]:
            for process, child in children:
                if child.poll() is not None:
                    waiting.cancel()
                    raise process.failure()
        await waiting

    async def _ready(self, members: Sequence[Member]) -> None:
        missing = {node for member in members for node in member.nodes}
        try:
            async with asyncio.timeout(_READY_PATIENCE):
                while True:
                    with contextlib.suppress(Unreachable):
                        async with Client.connect(self.context) as client:
                            async for nodes in client.watch_nodes():
                                missing -= {view.node.name for view in nodes if view.node.status == "ready"}
                                if not missing:
                                    return
        except TimeoutError:
            raise RoustError(
                f"the dev cluster was not ready in {_READY_PATIENCE:g}s; its logs are in {self.folder}"
            ) from None
