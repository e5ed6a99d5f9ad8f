"""The cluster's commands and queries, as async methods."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from roust.administrator import Administrator
from roust.allocs import Allocs
from roust.context import connected, usual_namespace
from roust.events import Events
from roust.namespaces import Namespaces
from roust.nodes import Nodes
from roust.on_nodes import OnNodes
from roust.plans import Plans
from roust.pools import Pools
from roust.transport import PATIENCE, Transport
from roust.waiting import Waiter

__all__ = ["Client"]


class Client(Waiter, Plans, Allocs, Nodes, Pools, OnNodes, Namespaces, Events, Administrator):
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
            yield cls(Transport(bus, patience), namespace or usual_namespace())

    def in_namespace(self, namespace: str) -> "Client":
        """It shares this client's connection. `*` is for listing the jobs of all."""
        return Client(self._transport, namespace)
