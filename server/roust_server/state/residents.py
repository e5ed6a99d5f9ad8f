"""Which allocs are on each node."""

from collections.abc import Collection, Iterable

from roust_protocol.model.records import Alloc
from roust_server.state.forking import CopyOnWrite


class Residents:
    def __init__(self) -> None:
        self._by_node: CopyOnWrite[str, dict[str, Alloc]] = CopyOnWrite()

    def nodes(self) -> Iterable[str]:
        return self._by_node

    def on(self, node: str) -> Collection[Alloc]:
        allocs = self._by_node.get(node)
        return allocs.values() if allocs else ()

    def put(self, alloc: Alloc) -> None:
        self._by_node.edit(alloc.node, dict)[alloc.id] = alloc

    def remove(self, alloc: Alloc) -> bool:
        """Returns whether it was there."""
        if alloc.id not in self._by_node.get(alloc.node, ()):
            return False
        allocs = self._by_node.edit(alloc.node)
        del allocs[alloc.id]
        if not allocs:
            del self._by_node[alloc.node]
        return True
