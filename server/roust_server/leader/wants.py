"""What a blocked group lacks, and whether the nodes that have just changed could give it that."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from roust_protocol.model.job import Amounts, Group, GroupKey, Job
from roust_protocol.model.records import Alloc
from roust_server.scheduler.demand import Demand
from roust_server.scheduler.distinct import Distinct, limits_of
from roust_server.scheduler.feasibility import Needs
from roust_server.scheduler.preemption import ceiling_of
from roust_server.scheduler.vacancy import Vacancy
from roust_server.state.columns import Kind, Mask
from roust_server.state.state import State


class Want(NamedTuple):
    """Groups with equal wants are helped by the same changes."""

    priority: int
    demand: Demand
    needs: Needs
    ceiling: int | None  # the highest rank that it may evict
    spared: frozenset[GroupKey]  # it knows that these cannot lose an alloc, and is told when they can
    only: GroupKey | None  # the group, if it matters where that already is

    @classmethod
    def of(
        cls, state: State, job: Job, group: Group, spared: frozenset[GroupKey], *, for_update: bool
    ) -> "Want":
        limits = limits_of(job, group)
        if for_update and any(limit.attribute for limit in limits):
            limits = ()  # a successor may take the place that its predecessor has under them
        only = GroupKey(job.key, group.name) if job.per_node or limits else None
        return cls(job.priority, Demand.of(group), Needs.of(job, group), ceiling_of(state, job), spared, only)


def as_bits(mask: Mask) -> int:
    """A set of rows that is small to keep, and quick to intersect."""
    return int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little")


class Gains:
    """Nodes that may have gained room. Cheap tests come first, and none misses a node that would do."""

    def __init__(self, state: State, nodes: Iterable[str]) -> None:
        self._state = state
        self._names = [node for node in nodes if node in state.nodes and not Kind.of(state.nodes[node]).bar]
        self._rows = np.array([state.columns.rows[node] for node in self._names], dtype=np.intp)
        among = np.zeros(len(state.columns.names), dtype=bool)
        among[self._rows] = True
        self.bits = as_bits(among)
        self._bounds: dict[int | None, tuple[NDArray[np.int64], Amounts]] = {}

    def __bool__(self) -> bool:
        return bool(self._names)

    def may_hold(self, want: Want) -> bool:
        return want.demand.amounts.fits_in(self._bound(want.ceiling)[1])

    def likely(self, want: Want, suited: int) -> Iterator[str]:
        """Those with a bit in `suited` that have, or could be given, the CPU, memory and disk."""
        size = len(self._state.columns.names) // 8 + 1
        suits = np.unpackbits(np.frombuffer(suited.to_bytes(size, "little"), np.uint8), bitorder="little")
        (cpu, memory, disk), ask = self._bound(want.ceiling)[0], want.demand.amounts
        fits = suits[self._rows] & (cpu >= ask.cpu) & (memory >= ask.memory) & (disk >= ask.disk)
        nodes = map(self._names.__getitem__, fits.nonzero()[0].tolist())
        return self._usable(want.only, nodes) if want.only else nodes

    def _usable(self, key: GroupKey, nodes: Iterator[str]) -> Iterator[str]:
        job = self._state.jobs.get(key.job)
        if job is None or (group := job.spec.group(key.name)) is None:
            return
        allocs, distinct = job.group(key.name), Distinct(self._state, job.spec)
        one_each = any(limit.attribute is None for limit in limits_of(job.spec, group))
        for node in nodes:
            if job.spec.per_node and not allocs.lacks(node):
                continue
            if not (one_each and node in allocs.copies) and distinct.allows(group, node):
                yield node

    def _bound(self, ceiling: int | None) -> tuple[NDArray[np.int64], Amounts]:
        """The most room that each node could have, and the most that any could."""
        if ceiling not in self._bounds:
            room = self._state.columns.free().take(self._rows, axis=1)
            for _, held in () if ceiling is None else self._state.evictable.up_to(ceiling, self._names):
                room += held[:3]
            self._bounds[ceiling] = room, Amounts(*room.max(axis=1).tolist())
        return self._bounds[ceiling]


def has_room(state: State, want: Want, node: str, lent: Iterable[Alloc] = ()) -> bool:
    """As things stand now. An update is `lent` the room of the allocs that it would replace."""
    if state.clearances.is_closed(node, want.priority):
        return False
    vacancy = Vacancy.on(state, node).without(lent)
    if vacancy.fits(want.demand):
        return True
    if want.ceiling is None:
        return False
    within_reach = (alloc for alloc in state.on_node(node) if state.evictable.rank_of(alloc) <= want.ceiling)
    evictable = (alloc for alloc in within_reach if not (alloc.available and alloc.group_key in want.spared))
    return vacancy.without(evictable).fits(want.demand)


def has_room_to_update(state: State, key: GroupKey, want: Want, nodes: Mapping[str, None]) -> bool:
    """On one of the nodes, for an alloc that is there already."""
    for node in state.jobs[key.job].group(key.name).copies.keys() & nodes.keys():
        own = (alloc for alloc in state.on_node(node) if alloc.job == key.job and alloc.group == key.name)
        if not want.needs.objection_to(state.nodes[node]) and any(
            has_room(state, want, node, [a]) for a in own
        ):
            return True
    return False
