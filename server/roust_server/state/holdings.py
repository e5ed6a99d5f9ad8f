"""Which ports, cores and devices are held on each node."""

from roust_protocol.model.records import Alloc, Node


class Holdings:
    def put_node(self, node: Node) -> None:
        pass

    def remove_node(self, name: str) -> None:
        pass

    def claim(self, alloc: Alloc, times: int) -> None:
        """Only for an alloc with a grant. `times` is 1, or -1 once it has exited."""
