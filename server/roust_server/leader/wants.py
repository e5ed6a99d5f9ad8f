"""What a blocked group lacks, and whether the nodes that have just changed could give it that."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
from msgspec.structs import astuple
from numpy.typing import NDArray

from roust_protocol.model.job import Amounts, Group, GroupKey, Job
from roust_server.scheduler.demand import Demand
from roust_server.scheduler.distinct import Distinct, limits_of
from roust_server.scheduler.feasibility import Needs
from roust_server.scheduler.preemption import ceiling_of
from roust_server.scheduler.vacancy import Vacancy, can_grant
from roust_server.state.columns import Kind, Mask
from roust_server.state.state import State


class Reach(NamedTuple):
    """Whose room a job could have by preemption."""

    ceiling: int | None  # the highest rank that it may evict
    spared: frozenset[GroupKey]  # it knows that these cannot lose an alloc, and is told when they can

    def vacancy_on(self, state: State, node: str) -> Vacancy:
        if self.ceiling is None:
            return Vacancy.on(state, node)
        lesser = (alloc for alloc in state.on_node(node) if state.evictable.rank_of(alloc) <= self.ceiling)
        return Vacancy.on(state, node).without(
            a for a in lesser if not (a.available and a.group_key in self.spared)
        )


class Want(NamedTuple):
    """Groups with equal wants are helped by the same changes."""

    priority: int
    demand: Demand
    needs: Needs
    reach: Reach
    only: GroupKey | None  # the group, if it matters where that already is

    @classmethod
    def of(
        cls, state: State, job: Job, group: Group, spared: frozenset[GroupKey], *, for_update: bool
    ) -> "Want":
        limits = limits_of(job, group)
        if for_update and any(limit.attribute for limit in limits):
            limits = ()  # a successor may take the place that its predecessor has under them
        only = GroupKey(job.key, group.name) if job.per_node or limits else None
        return cls(
            job.priority, Demand.of(group), Needs.of(job, group), Reach(ceiling_of(state, job), spared), only
        )


def as_bits(mask: Mask) -> int:
    """A set of rows that is small to keep, and quick to intersect."""
    return int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little")


class Gains:
    """Nodes that may have gained room. While it is in use they only lose room, so no failure is repeated."""

    def __init__(self, state: State, nodes: Iterable[str]) -> None:
        self._state = state
        self._names = [node for node in nodes if node in state.nodes and not Kind.of(state.nodes[node]).bar]
        self._rows = np.array([state.columns.rows[node] for node in self._names], dtype=np.intp)
        among = np.zeros(len(state.columns.names), dtype=bool)
        among[self._rows] = True
        self.bits = as_bits(among)
        self._bounds: dict[Reach, NDArray[np.int64]] = {}  # the most room that each node could have
        self._peaks: dict[Reach, Amounts] = {}  # and that any could
        self._grantable: dict[tuple[Reach, Demand], Mask] = {}  # False once a node is known not to be

    def __bool__(self) -> bool:
        return bool(self._names)

    def may_hold(self, want: Want) -> bool:
        if want.reach not in self._peaks:
            self._peaks[want.reach] = Amounts(*self._bound(want.reach).max(axis=1).tolist())
        return want.demand.amounts.fits_in(self._peaks[want.reach])

    def openings(self, want: Want, suited: int) -> Iterator[str]:
        """Each node with a bit in `suited`, again and again for as long as it has room."""
        state, demand, bound = self._state, want.demand, self._bound(want.reach)
        named = (want.reach, demand._replace(amounts=Amounts()))
        grantable = self._grantable.setdefault(named, np.ones(len(self._names), dtype=bool))
        packed = np.frombuffer(suited.to_bytes(len(state.columns.names) // 8 + 1, "little"), np.uint8)
        likely = np.unpackbits(packed, bitorder="little")[self._rows] & grantable
        for room, ask in zip(bound, astuple(demand.amounts), strict=True):
            likely &= room >= ask
        places = likely.nonzero()[0].tolist()
        for place in self._usable(want.only, places) if want.only and places else places:
            node = self._names[place]
            while not state.clearances.is_closed(node, want.priority):
                if not (vacancy := want.reach.vacancy_on(state, node)).fits(demand):
                    bound[:, place], grantable[place] = (
                        astuple(vacancy.free),
                        can_grant(vacancy.stock, demand),
                    )
                    break
                yield node

    def _usable(self, key: GroupKey, places: list[int]) -> Iterator[int]:
        job = self._state.jobs[key.job]
        if (group := job.spec.group(key.name)) is None:
            return
        allocs, distinct = job.group(key.name), Distinct(self._state, job.spec)
        if job.spec.per_node:
            places = [place for place in places if allocs.lacks(self._names[place])]
        elif any(limit.attribute is None for limit in limits_of(job.spec, group)):
            places = [place for place in places if self._names[place] not in allocs.copies]
        allowed = np.array(places, dtype=np.intp)
        for quota in distinct.quotas(group) if places else ():
            allowed = allowed[quota.allowing[self._rows[allowed]]]
        yield from allowed.tolist()

    def _bound(self, reach: Reach) -> NDArray[np.int64]:
        if reach not in self._bounds:
            room = self._bounds[reach] = self._state.columns.free().take(self._rows, axis=1)
            for _, held in (
                () if reach.ceiling is None else self._state.evictable.up_to(reach.ceiling, self._names)
            ):
                room += held[:3]
        return self._bounds[reach]


def has_room_to_update(state: State, key: GroupKey, want: Want, nodes: Mapping[str, None]) -> bool:
    """On one of the nodes, for an alloc that is there already and lends its room."""
    for node in state.jobs[key.job].group(key.name).copies.keys() & nodes.keys():
        if want.needs.objection_to(state.nodes[node]) or state.clearances.is_closed(node, want.priority):
            continue
        vacancy = want.reach.vacancy_on(state, node)
        own = (alloc for alloc in state.on_node(node) if alloc.job == key.job and alloc.group == key.name)
        if any(vacancy.without([alloc]).fits(want.demand) for alloc in own):
            return True
    return False
