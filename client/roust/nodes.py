"""The client's methods for nodes and their drains."""

from collections.abc import AsyncIterator

from roust.caller import Caller
from roust_protocol import commands, queries
from roust_protocol.model.receipts import Outcome
from roust_protocol.model.records import Alloc, Drain
from roust_protocol.views import NodeView


class Nodes(Caller):
    async def nodes(self) -> list[NodeView]:
        return await self._call(queries.ListNodes(), list[NodeView])

    async def node(self, node: str) -> NodeView:
        return await self._call(queries.GetNode(node), NodeView)

    async def node_allocs(self, node: str) -> list[Alloc]:
        """Those that have not exited."""
        return await self._call(queries.ListNodeAllocs(node), list[Alloc])

    def watch_nodes(self) -> AsyncIterator[list[NodeView]]:
        return self._watch(queries.ListNodes(), list[NodeView])

    def watch_node(self, node: str) -> AsyncIterator[NodeView]:
        return self._watch(queries.GetNode(node), NodeView)

    async def drains(self) -> list[Drain]:
        """The holders of the drain lock and its queue, in order."""
        return await self._call(queries.ListDrains(), list[Drain])

    async def drain_node(
        self, node: str, *, deadline: float | None = None, force: bool = False, ignore_system: bool = False
    ) -> Outcome:
        """Queue for a turn. After `deadline` seconds, or if forced, the drain stops everything at once.

        The allocs of system jobs are stopped last, or with `ignore_system` not at all.
        """
        drain = commands.DrainNode(node, deadline, force, ignore_system=ignore_system)
        return await self._call(drain, Outcome)

    async def cancel_drain(self, node: str, *, keep_ineligible: bool = False) -> Outcome:
        return await self._call(commands.CancelDrain(node, keep_ineligible), Outcome)

    async def set_eligibility(self, node: str, eligible: bool) -> Outcome:
        return await self._call(commands.SetEligibility(node, eligible), Outcome)

    async def purge_node(self, node: str) -> Outcome:
        return await self._call(commands.PurgeNode(node), Outcome)
