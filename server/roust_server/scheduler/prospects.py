"""The nodes on which evictions could make room, found in columns, so that few nodes' allocs need be read."""

from collections.abc import Iterable

import numpy as np
from msgspec.structs import astuple
from numpy.typing import NDArray

from roust_protocol.model.job import Amounts, GroupKey
from roust_protocol.model.records import Alloc
from roust_server.scheduler.demand import Demand
from roust_server.scheduler.grants import Grants
from roust_server.scheduler.vacancy import Vacancy
from roust_server.state.columns import Mask
from roust_server.state.evictable import ASPECTS, UNTOUCHABLE
from roust_server.state.group_state import STAYING, Standing
from roust_server.state.state import State

_WORTH_DISCOUNTING = 8  # nodes. The allocs of a group that is on fewer are as quickly read


class Prospects:
    """It may offer a node in vain, but passes over none that would do.

    They come by the lowest priority up to which allocs would have to go, then by how little is lacking.
    """

    def __init__(
        self, state: State, demand: Demand, free: NDArray[np.int64], ceiling: int, replacing: Iterable[Alloc]
    ) -> None:
        self._state, self._demand = state, demand
        self._port_holders: set[GroupKey] = set()
        self._slack = _slack(state, demand, free)
        for alloc in replacing:
            row = state.columns.rows[alloc.node]
            self._slack[:3, row] += astuple(alloc.claim)
            self._slack[3:, row] = 0
        ask = np.array([astuple(demand.amounts)]).T
        self._lack = (self._slack[:3].clip(max=0) / -ask.clip(1)).sum(axis=0)
        self._ranks = np.full(free.shape[1], UNTOUCHABLE)
        for rank, held in state.evictable.up_to(ceiling, state.columns.names):
            self._slack += held
            self._ranks[(self._ranks == UNTOUCHABLE) & (self._slack >= 0).all(axis=0)] = rank
        self._rows = (self._ranks < UNTOUCHABLE).nonzero()[0]

    def keep(self, among: Mask, merit: NDArray[np.float64]) -> None:
        """Only these, with the best last."""
        rows = self._rows[among[self._rows]]
        self._rows = rows[np.lexsort((-merit[rows], self._lack[rows], self._ranks[rows]))][::-1]

    @property
    def next_rank(self) -> int | None:
        """No node that is left could do with less urgent victims than this."""
        return int(self._ranks[self._rows[-1]]) if len(self._rows) else None

    def pop(self) -> str:
        row, self._rows = int(self._rows[-1]), self._rows[:-1]
        return self._state.columns.names[row]

    def discount(self, key: GroupKey) -> None:
        """The group's healthy allocs cannot go, so drop the nodes that depend on their room."""
        allocs, rows = self._state.jobs[key.job].group(key.name), self._state.columns.rows
        if len(allocs.copies) < _WORTH_DISCOUNTING:
            return
        healthy = np.zeros(len(rows), dtype=np.int64)
        healthy[list(map(rows.__getitem__, allocs.copies))] = list(allocs.copies.values())
        for alloc in (*allocs.allocs(*STAYING[1:]), *allocs.originals.values()):
            if alloc.live:
                healthy[rows[alloc.node]] -= 1
        job = self._state.jobs[key.job]
        specs = (
            job.versions[version].spec.group(key.name) for version, _ in allocs.cohorts(Standing.AVAILABLE)
        )
        if asks := [astuple(group.ask) for group in specs if group]:
            self._slack[:3] -= np.min(asks, axis=0)[:, None] * healthy
            self._rows = self._rows[(self._slack[:3, self._rows] >= 0).all(axis=0)]

    def avoid(self, holder: GroupKey) -> None:
        """The group holds a static port that is needed and cannot go, so drop all nodes where it does."""
        state, job = self._state, self._state.jobs.get(holder.job)
        if holder in self._port_holders or not job or len(job.group(holder.name).copies) < _WORTH_DISCOUNTING:
            return
        self._port_holders.add(holder)
        taken = [
            state.columns.rows[alloc.node]
            for alloc in job.group(holder.name).allocs(*STAYING)
            if Vacancy(Amounts(), state.holdings.of(alloc.node)).port_holders(self._demand, [alloc])
        ]
        self._rows = self._rows[~np.isin(self._rows, taken)]


def _slack(state: State, demand: Demand, free: NDArray[np.int64]) -> NDArray[np.int64]:
    """In the rows of the index. Where ports, cores or devices are lacking, at least one holder must go."""
    slack = np.zeros((3 + len(ASPECTS), free.shape[1]), dtype=np.int64)
    slack[:3] = free - np.array([astuple(demand.amounts)]).T
    for aspect in demand.aspects:
        spaces = Grants(state).spaces(Demand(demand.amounts)._replace(**{aspect: getattr(demand, aspect)}))
        slack[3 + ASPECTS.index(aspect)] -= spaces == 0
    return slack
