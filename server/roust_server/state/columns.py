"""The nodes as columns, so that placement can judge them all in a few array operations."""

from array import array
from collections.abc import Callable, Hashable, Iterable
from functools import partial
from typing import Any, Generic, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from roust_protocol.model.job import Amounts
from roust_protocol.model.node_variables import reader_of
from roust_protocol.model.records import Alloc, Node
from roust_server.state.forking import fork_attributes

Key = TypeVar("Key")
Value = TypeVar("Value")
Mask = NDArray[np.bool_]  # by row
Values = tuple[str | None, ...]  # of some of a node's variables

_SPARE_VALUES = 16
# Above what one job may use, so that it never pushes out its own.
_MOST_COLUMNS = 96
_MOST_REMEMBERED = 128
_MOST_TESTS = 512  # of one column


class Kind(NamedTuple):
    """What every job asks about a node."""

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


class Column(Generic[Value]):
    """A code for each node's value, so that a test is made once for each value.

    The codes depend on history, so no decision may go by their order.
    """

    def __init__(self, read: Callable[[Node], Value], nodes: Iterable[Node]) -> None:
        self._read = read
        self._encode(map(read, nodes))

    def __len__(self) -> int:
        return len(self.codes)

    def fork(self) -> Self:
        return fork_attributes(self, _read=self._read, codes=self.codes.copy())

    @property
    def cells(self) -> NDArray[np.int64]:
        return np.array(self._cells)

    def where(self, key: Hashable, test: Callable[[Value], bool]) -> Mask:
        """Equal keys must mean the same test."""
        verdicts = _remembered(self._verdicts, key, bytearray, _MOST_TESTS)
        if len(verdicts) < len(self.codes):
            verdicts.extend(map(test, list(self.codes)[len(verdicts) :]))
        return np.array(verdicts, dtype=bool).take(self._cells)

    def judge_some(
        self, key: Hashable, test: Callable[[Value], bool], cost: Callable[[Value], float]
    ) -> bool:
        """For a later `where`, until the costs add up to 1. Returns whether all values are judged."""
        verdicts, spent = _remembered(self._verdicts, key, bytearray, _MOST_TESTS), 0.0
        for value in list(self.codes)[len(verdicts) :] if len(verdicts) < len(self.codes) else ():
            if spent >= 1:
                return False
            verdicts.append(test(value))
            spent += cost(value)
        return True

    def census(self, among: Mask) -> dict[Value, int]:
        values, sizes = list(self.codes), np.bincount(self.cells[among])
        return {values[code]: int(sizes[code]) for code in sizes.nonzero()[0].tolist()}

    def put(self, row: int, node: Node) -> None:
        self._cells[row : row + 1] = array("q", [self.codes.setdefault(self._read(node), len(self.codes))])
        if len(self.codes) > 2 * len(self._cells) + _SPARE_VALUES:
            self._encode(map(list(self.codes).__getitem__, self._cells))

    def remove(self, row: int) -> None:
        del self._cells[row]

    def _encode(self, values: Iterable[Value]) -> None:
        self.codes: dict[Value, int] = {}
        self._cells = array("q", (self.codes.setdefault(value, len(self.codes)) for value in values))
        self._verdicts: dict[Hashable, bytearray] = {}


class NodeColumns:
    """Rows are in the order in which nodes joined. Plain arrays are quick to update one cell at a time."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.rows: dict[str, int] = {}
        self.kinds = Column(Kind.of, ())
        self.capacity = (array("q"), array("q"), array("q"))  # cpu, memory, disk
        self.claimed = (array("q"), array("q"), array("q"))
        self._nodes: list[Node] = []
        self._variables: dict[tuple[str, ...], Column[Values]] = {}
        self._derived: dict[Hashable, NDArray[Any]] = {}

    def fork(self) -> Self:
        return fork_attributes(
            self,
            names=self.names.copy(),
            rows=self.rows.copy(),
            _nodes=self._nodes.copy(),
            _derived=self._derived.copy(),
        )

    def of(self, *operands: str) -> Column[Values]:
        """For operands such as "${meta.rack}". It is built when first asked for, and then kept in step."""

        def build() -> Column[Values]:
            return Column(partial(_values_of, tuple(map(reader_of, operands))), self._nodes)

        return _remembered(self._variables, operands, build, _MOST_COLUMNS)

    def derived(self, key: Hashable, derive: Callable[[], NDArray[Any]]) -> NDArray[Any]:
        """Something that follows from the nodes' records alone. It is kept, read-only, until one changes."""
        result = _remembered(self._derived, key, derive, _MOST_REMEMBERED)
        result.flags.writeable = False
        return result

    def put(self, node: Node, holders: Iterable[Alloc]) -> None:
        if is_new := node.name not in self.rows:
            self.rows[node.name] = len(self.names)
            self.names.append(node.name)
            self._nodes.append(node)
            for column in (*self.capacity, *self.claimed):
                column.append(0)
            for alloc in holders:
                self.claim(alloc, 1)
        row, capacity = self.rows[node.name], node.fingerprint.capacity
        self.kinds.put(row, node)
        if is_new or node.fingerprint != self._nodes[row].fingerprint:
            for variables in self._variables.values():
                variables.put(row, node)
        for column, amount in zip(self.capacity, (capacity.cpu, capacity.memory, capacity.disk), strict=True):
            column[row] = amount
        self._nodes[row] = node
        self._derived.clear()

    def remove(self, name: str) -> None:
        row = self.rows.pop(name)
        for column in (self.names, self._nodes, *self.capacity, *self.claimed):
            del column[row]
        self.kinds.remove(row)
        for variables in self._variables.values():
            variables.remove(row)
        self.rows.update(zip(self.names[row:], range(row, len(self.names)), strict=True))
        self._derived.clear()

    def claim(self, alloc: Alloc, times: int) -> None:
        if (row := self.rows.get(alloc.node)) is not None:
            cpu, memory, disk = self.claimed
            cpu[row] += times * alloc.claim.cpu
            memory[row] += times * alloc.claim.memory
            disk[row] += times * alloc.claim.disk

    def free(self) -> NDArray[np.int64]:
        """CPU, memory and disk, by row."""
        free = np.empty((3, len(self.names)), dtype=np.int64)
        for capacity, claimed, into in zip(self.capacity, self.claimed, free, strict=True):
            np.subtract(capacity, claimed, out=into)
        return free

    def per_unit(self) -> NDArray[np.float64]:
        """Likewise: what one MHz or MB adds to a node's fullness, in which the three weigh the same."""
        return self.derived("per unit", lambda: 1 / (3 * np.array(self.capacity).clip(1)))

    def claimed_on(self, name: str) -> Amounts:
        row = self.rows[name]
        return Amounts(*(column[row] for column in self.claimed))

    def free_on(self, name: str) -> Amounts:
        row = self.rows[name]
        return Amounts(*(column[row] for column in self.capacity)) - self.claimed_on(name)


def _values_of(readers: tuple[Callable[..., str | None], ...], node: Node) -> Values:
    return tuple([read(node.name, node.fingerprint) for read in readers])


def _remembered(cache: dict[Key, Value], key: Key, make: Callable[[], Value], most: int) -> Value:
    """Forgets what has gone longest unused."""
    if (value := cache.pop(key, None)) is None:
        value = make()
    if len(cache) >= most:
        del cache[next(iter(cache))]
    cache[key] = value
    return value
