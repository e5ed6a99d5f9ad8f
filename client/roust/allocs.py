"""The client's methods for allocs, as the leader knows them."""

from collections.abc import AsyncIterator

from roust.caller import Caller
from roust_protocol import commands, queries
from roust_protocol.model.receipts import Outcome
from roust_protocol.model.records import Alloc
from roust_protocol.views import AllocPage


class Allocs(Caller):
    async def allocs(self, *, prefix: str = "", node: str = "", limit: int | None = None) -> list[Alloc]:
        """Newest first, or by falling id if there is a prefix."""
        query = queries.PageAllocs(self.namespace, node=node, prefix=prefix, reverse=True)
        return await self._list(query, AllocPage, limit)

    async def alloc(self, alloc: str) -> Alloc:
        return await self._call(queries.GetAlloc(self.namespace, alloc), Alloc)

    def watch_alloc(self, alloc: str) -> AsyncIterator[Alloc]:
        return self._watch(queries.GetAlloc(self.namespace, alloc), Alloc)

    async def stop_alloc(self, alloc: str) -> Outcome:
        """Stop it and replace it, on another node if one has room."""
        return await self._call(commands.ActOnAlloc(self.namespace, alloc, "stop"), Outcome)

    async def restart_alloc(self, alloc: str, *, task: str = "") -> Outcome:
        return await self._call(commands.ActOnAlloc(self.namespace, alloc, "restart", task), Outcome)

    async def signal_alloc(self, alloc: str, signal: str, *, task: str = "") -> Outcome:
        return await self._call(commands.ActOnAlloc(self.namespace, alloc, "signal", task, signal), Outcome)
