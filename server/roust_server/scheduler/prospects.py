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
        self._rows: list[int] = []  # with the best last
        self._dropped: set[int] = set()

    def keep(self, among: Mask, merit: NDArray[np.float64]) -> None:
        """It offers only these."""
        rows = (among & (self._ranks < UNTOUCHABLE)).nonzero()[0]
        self._rows = rows[np.lexsort((-merit[rows], self._lack[rows], self._ranks[rows]))][::-1].tolist()

    def next_rank(self) -> int | None:
        """No node that is left could do with less urgent victims than this. Ask before each `pop`."""
        while self._rows and self._rows[-1] in self._dropped:
            self._rows.pop()
        return int(self._ranks[self._rows[-1]]) if self._rows else None

    def pop(self) -> str:
        return self._state.columns.names[self._rows.pop()]

    def discount(self, key: GroupKey) -> None:
        """The group's healthy allocs cannot go, so drop the nodes that depend on their room."""
        job, row_of = self._state.jobs[key.job], self._state.columns.rows
        if len((allocs := job.group(key.name)).copies) < _WORTH_DISCOUNTING:
            return
        for version, cohort in allocs.cohorts(Standing.AVAILABLE):
            rows = np.array([row_of[alloc.node] for alloc in cohort.values()])
            if group := job.versions[version].spec.group(key.name):
                for slack, ask in zip(self._slack, astuple(group.ask), strict=False):
                    np.subtract.at(slack, rows, ask)
                self._dropped.update(rows[(self._slack[:3, rows] < 0).any(axis=0)].tolist())

    def avoid(self, holder: GroupKey) -> None:
        """The group holds a static port that is needed and cannot go, so drop all nodes where it does."""
        state, job = self._state, self._state.jobs.get(holder.job)
        if holder in self._port_holders or not job or len(job.group(holder.name).copies) < _WORTH_DISCOUNTING:
            return
        self._port_holders.add(holder)
        self._dropped.update(
            state.columns.rows[alloc.node]
            for alloc in job.group(holder.name).allocs(*STAYING)
            if Vacancy(Amounts(), state.holdings.of(alloc.node)).port_holders(self._demand, [alloc])
        )


def _slack(state: State, demand: Demand, free: NDArray[np.int64]) -> NDArray[np.int64]:
    """In the rows of the index. Where ports, cores or devices are lacking, at least one holder must go."""
    slack = np.zeros((3 + len(ASPECTS), free.shape[1]), dtype=np.int64)
    slack[:3] = free - np.array([astuple(demand.amounts)]).T
    for aspect in demand.aspects:
        spaces = Grants(state).spaces(Demand(demand.amounts)._replace(**{aspect: getattr(demand, aspect)}))
        slack[3 + ASPECTS.index(aspect)] -= spaces == 0
    return slack
