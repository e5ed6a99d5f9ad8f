"""The client's methods for node pools, and for the cluster's way of scheduling."""

from collections.abc import Mapping

from roust.caller import Caller
from roust_protocol import commands, queries
from roust_protocol.model.job import JobType
from roust_protocol.model.receipts import Outcome
from roust_protocol.model.scheduling import Algorithm, NodePool, Scheduling


class Pools(Caller):
    async def node_pools(self) -> list[NodePool]:
        """By name."""
        return await self._call(queries.ListNodePools(), list[NodePool])

    async def node_pool(self, name: str) -> NodePool:
        return await self._call(queries.GetNodePool(name), NodePool)

    async def apply_node_pool(
        self,
        name: str,
        *,
        description: str = "",
        meta: Mapping[str, str] | None = None,
        algorithm: Algorithm | None = None,
    ) -> Outcome:
        """Create it, or replace all of its settings. With no `algorithm`, it follows the cluster's."""
        apply = commands.ApplyNodePool(name, description, dict(meta or {}), algorithm)
        return await self._call(apply, Outcome)

    async def delete_node_pool(self, name: str) -> Outcome:
        """It must have no nodes, and only dead jobs."""
        return await self._call(commands.DeleteNodePool(name), Outcome)

    async def scheduling(self) -> Scheduling:
        return await self._call(queries.GetScheduling(), Scheduling)

    async def configure_scheduling(
        self,
        *,
        algorithm: Algorithm | None = None,
        preempts: Mapping[JobType, bool] | None = None,
        check_index: int | None = None,
    ) -> Outcome:
        """Change what is given. `preempts` says, by type of job, whether it may evict less urgent work.

        Raises Refused unless the configuration's `modified_index` is `check_index`.
        """
        configure = commands.ConfigureScheduling(algorithm, dict(preempts or {}), check_index)
        return await self._call(configure, Outcome)
