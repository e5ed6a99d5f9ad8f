"""The nodes as columns, so that placement can judge them all in a few array operations."""

from array import array
from collections.abc import Iterable
from typing import NamedTuple

from roust_protocol.model.job import Amounts
from roust_protocol.model.records import Alloc, Node

_SPARE_KINDS = 16


class Kind(NamedTuple):
    """Nodes of one kind are alike in all but room, so a job is checked against each kind once."""

    bar: str  # why it takes no new work, if it takes none
    datacenter: str
    pool: str
    drivers: tuple[str, ...]

    @classmethod
    def of(cls, node: Node) -> "Kind":
        return cls(_bar(node), node.fingerprint.datacenter, node.fingerprint.pool, node.fingerprint.drivers)


def _bar(node: Node) -> str:
    if node.status != "ready":
        return node.status
    if not node.eligible:
        return "ineligible"
    return "still stopping old allocs" if node.leftovers else ""


class NodeColumns:
    """Rows are in the order in which nodes joined. Plain arrays are quick to update one cell at a time."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.rows: dict[str, int] = {}
        self.kinds: dict[Kind, int] = {}
        self.kind = array("q")
        self.capacity = (array("q"), array("q"), array("q"))  # cpu, memory, disk
        self.claimed = (array("q"), array("q"), array("q"))

    def put(self, node: Node, holders: Iterable[Alloc]) -> None:
        if node.name not in self.rows:
            self.rows[node.name] = len(self.names)
            self.names.append(node.name)
            for column in (self.kind, *self.capacity, *self.claimed):
                column.append(0)
            for alloc in holders:
                self.claim(alloc, 1)
        row, capacity = self.rows[node.name], node.fingerprint.capacity
        self.kind[row] = self.kinds.setdefault(Kind.of(node), len(self.kinds))
        for column, amount in zip(self.capacity, (capacity.cpu, capacity.memory, capacity.disk), strict=True):
            column[row] = amount
        if len(self.kinds) > 2 * len(self.names) + _SPARE_KINDS:
            self._forget_unused_kinds()

    def _forget_unused_kinds(self) -> None:
        by_number, self.kinds = list(self.kinds), {}
        self.kind = array("q", (self.kinds.setdefault(by_number[old], len(self.kinds)) for old in self.kind))

    def remove(self, name: str) -> None:
        row = self.rows.pop(name)
        for column in (self.names, self.kind, *self.capacity, *self.claimed):
            del column[row]
        self.rows.update(zip(self.names[row:], range(row, len(self.names)), strict=True))

    def claim(self, alloc: Alloc, times: int) -> None:
        if (row := self.rows.get(alloc.node)) is not None:
            cpu, memory, disk = self.claimed
            cpu[row] += times * alloc.claim.cpu
            memory[row] += times * alloc.claim.memory
            disk[row] += times * alloc.claim.disk

    def claimed_on(self, name: str) -> Amounts:
        row = self.rows[name]
        return Amounts(*(column[row] for column in self.claimed))

    def free_on(self, name: str) -> Amounts:
        row = self.rows[name]
        return Amounts(*(column[row] for column in self.capacity)) - self.claimed_on(name)
