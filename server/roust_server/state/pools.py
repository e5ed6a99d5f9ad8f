"""The node pools, and how work is placed in each."""

from roust_protocol.model.scheduling import EVERY_POOL, Algorithm, NodePool, Scheduling
from roust_server.state.changes import OfPools, RemoveNodePool

BUILT_IN = (
    NodePool(EVERY_POOL, "Every node in the cluster."),
    NodePool("default", "The nodes that name no other pool."),
)


class Pools:
    def __init__(self) -> None:
        self.scheduling = Scheduling()
        self.by_name = {pool.name: pool for pool in BUILT_IN}

    def algorithm_in(self, pool: str) -> Algorithm:
        known = self.by_name.get(pool)
        return (known and known.algorithm) or self.scheduling.algorithm

    def records(self) -> list[OfPools]:
        return [self.scheduling, *self.by_name.values()]

    def apply(self, change: OfPools | RemoveNodePool) -> None:
        match change:
            case Scheduling():
                self.scheduling = change
            case NodePool():
                self.by_name[change.name] = change
            case RemoveNodePool():
                del self.by_name[change.name]

    def include(self, name: str) -> None:
        """A node makes its pool exist."""
        if name not in self.by_name:
            self.by_name[name] = NodePool(name)
