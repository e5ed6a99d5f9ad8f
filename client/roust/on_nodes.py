"""The client's methods that a node answers: logs, files, commands, usage and its own meta."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import TypeVar

from msgspec.structs import replace

from roust.caller import LONG_POLL, Caller
from roust.exec_session import ExecResult, ExecSession
from roust_protocol import node_requests as asks
from roust_protocol.errors import Unreachable
from roust_protocol.node_requests import (
    MAX_CHUNK,
    AllocUsage,
    Chunk,
    FileInfo,
    NodeMeta,
    NodeUsage,
    Stream,
    Terminal,
    as_text,
)
from roust_protocol.queries import GetNode
from roust_protocol.views import NodeView

T = TypeVar("T")


class OnNodes(Caller):
    async def logs(
        self, alloc: str, *, task: str = "", stream: Stream = "stdout", offset: int = 0, follow: bool = False
    ) -> AsyncIterator[bytes]:
        """A task's output from the offset on (from the end, if negative). Following ends with the task."""
        async for chunk in self.chunks(
            asks.ReadLog(self.namespace, alloc, task, stream, offset), follow=follow
        ):
            if chunk.data:
                yield chunk.data

    async def list_files(self, alloc: str, path: str = "/") -> list[FileInfo]:
        """Paths start from the alloc's folder, and cannot leave it or enter a task's secrets."""
        files: list[FileInfo] = []
        while True:
            request = asks.ListFiles(self.namespace, alloc, as_text(path), files[-1].name if files else "")
            page = await self._ask_node(request, asks.FilePage)
            files += page.files
            if not page.more:
                return files
            alloc = page.alloc

    async def stat_file(self, alloc: str, path: str) -> FileInfo:
        """Of a link, it describes what that leads to."""
        return await self._ask_node(asks.StatFile(self.namespace, alloc, as_text(path)), FileInfo)

    async def read_file(
        self, alloc: str, path: str, *, offset: int = 0, limit: int | None = None, follow: bool = False
    ) -> AsyncIterator[bytes]:
        """From the offset on (from the end, if negative). Following ends with the alloc."""
        request = asks.ReadFile(self.namespace, alloc, as_text(path), offset)
        async for chunk in self.chunks(request, limit=limit, follow=follow):
            if chunk.data:
                yield chunk.data

    async def chunks(
        self, request: asks.ReadLog | asks.ReadFile, *, limit: int | None = None, follow: bool = False
    ) -> AsyncIterator[Chunk]:
        """What `logs` and `read_file` yield, with its place. The first comes at once, even if empty."""
        wait = 0.0
        while True:
            if limit is not None and isinstance(request, asks.ReadFile):
                request = replace(request, limit=min(limit, MAX_CHUNK))
            yield (chunk := await self._ask_node(request, Chunk, wait))
            limit = limit and limit - len(chunk.data)
            if chunk.ended or limit == 0 or (chunk.caught_up and not follow):
                return
            # A name such as web[0] could come to mean another alloc.
            request, wait = replace(request, alloc=chunk.alloc, offset=chunk.offset), follow * LONG_POLL

    async def exec(
        self, alloc: str, command: Sequence[str], *, task: str = "", stdin: bytes = b""
    ) -> ExecResult:
        """Run a command in a running task, and collect its output."""
        output = {"stdout": bytearray(), "stderr": bytearray()}
        async with self.open_exec(alloc, command, task=task) as session:
            session.close_stdin(stdin)
            async for stream, data in session.output():
                output[stream] += data
            return ExecResult(await session.wait(), bytes(output["stdout"]), bytes(output["stderr"]))

    @asynccontextmanager
    async def open_exec(
        self, alloc: str, command: Sequence[str], *, task: str = "", terminal: Terminal | None = None
    ) -> AsyncIterator[ExecSession]:
        """Start a command in a running task. Leaving the block kills it, and all that it has started."""
        if isinstance(command, str):
            raise TypeError('a command is a list of arguments, such as ["sh", "-c", "ls | wc"]')
        request = asks.OpenExec(self.namespace, alloc, tuple(command), task, terminal)
        session = ExecSession(self._ask_node, self.namespace, await self._ask_node(request, asks.ExecOpened))
        async with session.running():
            yield session

    async def alloc_usage(self, alloc: str) -> AllocUsage:
        return await self._ask_node(asks.GetAllocUsage(self.namespace, alloc), AllocUsage)

    async def node_usage(self, node: str) -> NodeUsage:
        return await self._ask_node(asks.GetNodeUsage(node), NodeUsage)

    async def node_meta(self, node: str) -> NodeMeta:
        return await self._ask_node(asks.GetNodeMeta(node), NodeMeta)

    async def apply_node_meta(self, node: str, changes: Mapping[str, str | None]) -> NodeMeta:
        """None unsets a key. It returns once the node has stored the change and the leader knows of it."""
        meta = await self._ask_node(asks.ApplyNodeMeta(node, dict(changes)), NodeMeta)
        try:
            async with asyncio.timeout(self._transport.patience):
                views = self._watch(GetNode(meta.node), NodeView)
                while (await anext(views)).node.fingerprint.revision < meta.revision:
                    pass
        except TimeoutError:
            raise Unreachable(
                f"{meta.node} has stored the change, but the leader has yet to hear of it;"
                f" `roust node status {meta.node}` shows how the node stands"
            ) from None
        return meta

    async def _ask_node(self, request: asks.NodeRequest, kind: type[T], wait: float = 0.0) -> T:
        try:
            return (await self.call(request, kind, wait=wait))[0]
        except Unreachable as error:
            raise Unreachable(f"{error}. The node's agent must be running too") from None
