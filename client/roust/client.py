"""The cluster's commands and queries, as async methods."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Literal

from roust.administrator import Administrator
from roust.allocs import Allocs
from roust.caller import LONG_POLL
from roust.context import connected
from roust.jobs import Jobs
from roust.nodes import Nodes
from roust.transport import PATIENCE, Transport
from roust_protocol import requests
from roust_protocol.errors import Unreachable
from roust_protocol.views import LogChunk


class Client(Jobs, Allocs, Nodes, Administrator):
    """Methods raise NotFound, Refused (or its kind Denied) or Unreachable.

    Allocs go by id, the start of an id, `job[index]` or `job.group[index]`. A `watch_` method yields the
    present answer, and then a new one whenever it may have changed.
    """

    @classmethod
    @asynccontextmanager
    async def connect(
        cls,
        context: Path | None = None,
        *,
        token: str | None = None,
        namespace: str | None = None,
        patience: float = PATIENCE,
    ) -> AsyncIterator["Client"]:
        """By default with $ROUST_TOKEN, else the context in $ROUST_HOME, and in $ROUST_NAMESPACE.

        A call waits `patience` seconds for a leader.
        """
        async with connected(context, token) as bus:
            namespace = namespace or os.environ.get("ROUST_NAMESPACE") or "default"
            yield cls(Transport(bus, patience), namespace)

    def in_namespace(self, namespace: str) -> "Client":
        """It shares this client's connection. `*` is for listing the jobs of all."""
        return Client(self._transport, namespace)

    async def logs(
        self,
        alloc: str,
        *,
        task: str = "",
        stream: Literal["stdout", "stderr"] = "stdout",
        offset: int = 0,
        follow: bool = False,
    ) -> AsyncIterator[bytes]:
        """A task's output from the offset on (from the end, if negative). Following ends with the task."""
        while True:
            read = requests.ReadLog(self.namespace, alloc, task, stream, offset)
            try:
                chunk, _ = await self._transport.call(read, LogChunk, wait=LONG_POLL if follow else 0)
            except Unreachable as error:
                raise Unreachable(f"{error}, and that the agent of the alloc's node is") from None
            if chunk.data:
                yield chunk.data
            if chunk.ended or (chunk.caught_up and not follow):
                return
            alloc, offset = chunk.alloc, chunk.offset  # a name such as web[0] could come to mean another
