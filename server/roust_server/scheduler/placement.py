"""Choosing nodes: those with the fewest allocs of the group first, and among them the fullest."""

from collections import Counter
from collections.abc import Mapping, Sequence
from heapq import heapify, heappop, heappush, heapreplace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from roust_protocol.model.job import Amounts, Group, GroupKey, Job
from roust_protocol.model.records import Alloc
from roust_protocol.waits import NoRoom, Shortage
from roust_server.scheduler.feasibility import Needs
from roust_server.state.columns import NodeColumns

RESOURCES: tuple[Literal["cpu", "memory", "disk"], ...] = ("cpu", "memory", "disk")
_PER_COPY = 2.0  # more than any difference in fullness, which lies between 0 and 1


class Room:
    """The free room in the cluster, less what this evaluation has placed so far."""

    def __init__(self, columns: NodeColumns, job: Job) -> None:
        self._columns = columns
        self._job = job
        self._kind = columns.kinds.cells
        self._capacity = np.array(columns.capacity)
        self._free = self._capacity - np.array(columns.claimed)
        self._suitable_for: dict[str, NDArray[np.bool_]] = {}  # by group
        self._out_of_room: set[str] = set()

    def place(
        self, group: Group, occupied: Mapping[str, int], avoid: Sequence[str]
    ) -> list[tuple[str, float]]:
        """A node and its score for each entry of `avoid`, for as long as there is room.

        `occupied` counts the allocs that the group has already, by node. A node to avoid is a last resort.
        """
        ask = _column(group.ask)
        rows = self._with_room(group).nonzero()[0]
        # `take` keeps each resource contiguous. With `[:, rows]` the sums below take several times as long.
        free, capacity = self._free.take(rows, axis=1), self._capacity.take(rows, axis=1)
        fullness = 1 - ((free - ask) / capacity).sum(axis=0) / 3
        rank = -fullness
        if occupied:
            copies = np.zeros(len(self._kind))
            copies[list(map(self._columns.rows.__getitem__, occupied))] = list(occupied.values())
            rank += copies[rows] * _PER_COPY

        best = _lowest(rank, len(avoid) + 1)
        rows = rows[best]
        # Each further alloc on a node adds a copy and the same share of fullness, until it has no space.
        shares = (ask / capacity.take(best, axis=1)).sum(axis=0) / 3
        spaces = (free.take(best, axis=1) // ask).min(axis=0)
        columns = (rank[best], rows, fullness[best], shares, spaces)
        heap = list(zip(*(column.tolist() for column in columns), strict=True))
        heapify(heap)

        names, chosen, taken = self._columns.names, [], []
        for unwanted in avoid:
            if not heap:
                break
            passed_over = heappop(heap) if len(heap) > 1 and names[heap[0][1]] == unwanted else None
            order, row, score, share, space = heap[0]
            if space > 1:
                heapreplace(heap, (order + _PER_COPY - share, row, score + share, share, space - 1))
            else:
                heappop(heap)
            if passed_over:
                heappush(heap, passed_over)
            chosen.append((names[row], score))
            taken.append(row)
        self._free -= ask * np.bincount(np.array(taken, dtype=np.int64), minlength=len(self._kind))
        return chosen

    def spaces(self, group: Group, wanted: int) -> int:
        """How many of the wanted allocs would fit."""
        if np.count_nonzero(self._with_room(group)) >= wanted:
            return wanted
        each = (self._free // _column(group.ask)).min(axis=0)
        return min(wanted, int(each.sum(where=self._suitable(group) & (each > 0))))

    def reserve(self, group: Group, leaving: Alloc) -> bool:
        """Set room aside for the successor of an alloc: where that one is, if it fits there, or elsewhere."""
        row, growth = self._columns.rows[leaving.node], group.ask - leaving.claim
        if self._suitable(group)[row] and growth.fits_in(Amounts(*self._free[:, row].tolist())):
            self._free[:, row : row + 1] -= _column(growth).clip(0)
            return True
        if group.name not in self._out_of_room and not self.place(group, {}, [""]):
            self._out_of_room.add(group.name)
        return group.name not in self._out_of_room

    def explain(self, group: Group, missing: int, for_update: bool = False) -> NoRoom:
        needs, ruled_out = Needs.of(self._job, group), Counter[str]()
        sizes = np.bincount(self._kind, minlength=len(self._columns.kinds))
        for kind, number in self._columns.kinds.codes.items():
            if sizes[number] and (objection := needs.objection_to(kind)):
                ruled_out[objection] += int(sizes[number])
        shortages = []
        for resource, free in zip(RESOURCES, self._free[:, self._suitable(group)], strict=True):
            wanted = getattr(group.ask, resource)
            if len(short := free[free < wanted]):
                shortages.append(Shortage(resource, len(short), wanted, max(0, int(short.max()))))
        key = GroupKey(self._job.key, group.name)
        return NoRoom(
            key,
            missing,
            group.ask,
            len(self._kind),
            dict(sorted(ruled_out.items())),
            tuple(shortages),
            for_update,
        )

    def _with_room(self, group: Group) -> NDArray[np.bool_]:
        (cpu, memory, disk), ask = self._free, group.ask
        fits: NDArray[np.bool_] = (cpu >= ask.cpu) & (memory >= ask.memory) & (disk >= ask.disk)
        return fits & self._suitable(group)

    def _suitable(self, group: Group) -> NDArray[np.bool_]:
        if group.name not in self._suitable_for:
            needs = Needs.of(self._job, group)
            kinds = [not needs.objection_to(kind) for kind in self._columns.kinds.codes]
            self._suitable_for[group.name] = np.array(kinds, dtype=bool).take(self._kind)
        return self._suitable_for[group.name]


def _column(amounts: Amounts) -> NDArray[np.int64]:
    return np.array([[amounts.cpu], [amounts.memory], [amounts.disk]])


def _lowest(values: NDArray[np.float64], count: int) -> NDArray[np.intp]:
    """The positions of the lowest values, without a full sort. The earliest wins a tie, on any machine."""
    if len(values) <= count:
        return np.arange(len(values))
    cut = np.partition(values, count - 1)[count - 1]
    return np.concatenate([(values < cut).nonzero()[0], (values == cut).nonzero()[0]])[:count]
