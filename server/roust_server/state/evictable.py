"""How much room is held on each node at each priority, so that preemption can rule nodes out in columns."""

from array import array

import numpy as np
from numpy.typing import NDArray

from roust_protocol.model.job import JobKey
from roust_protocol.model.records import Alloc
from roust_protocol.reasons import Updating
from roust_server.state.job_state import JobState

# An alloc's rank is its job's priority, unless it is one of these.
ON_ITS_WAY = 0  # it has been stopped, and no successor counts on its room
UNTOUCHABLE = 1000


class Evictable:
    def __init__(self) -> None:
        self._ranks: dict[JobKey, int] = {}
        self._places: dict[str, int] = {}  # by node. They depend on history, and only serve to look up
        self._held: dict[int, array[int]] = {}  # by rank: the CPU, memory and disk at each place in turn
        self._allocs: dict[int, int] = {}  # how many have each rank

    def rank_of(self, alloc: Alloc) -> int:
        if alloc.stopped_because and (alloc.purged or not isinstance(alloc.stopped_because, Updating)):
            return ON_ITS_WAY
        return self._ranks.get(alloc.job, UNTOUCHABLE)

    def rank_of_job(self, job: JobKey) -> int:
        return self._ranks.get(job, UNTOUCHABLE)

    def ranks_up_to(self, highest: int) -> list[int]:
        """Those that some alloc has, from the lowest."""
        return sorted(rank for rank in self._held if rank <= highest)

    def held(self, ranks: list[int], nodes: list[str]) -> NDArray[np.int64]:
        """By rank, then by resource, then by node."""
        width = len(self._places)
        places = np.array([self._places.get(node, width) for node in nodes], dtype=np.intp)
        table = np.zeros((len(ranks), 3 * (width + 1)), dtype=np.int64)
        for row, rank in zip(table, ranks, strict=True):
            row[: len(self._held[rank])] = self._held[rank]
        return table.reshape(len(ranks), width + 1, 3).take(places, axis=1).transpose(0, 2, 1)

    def put_alloc(self, old: Alloc | None, new: Alloc | None) -> None:
        before = self.rank_of(old) if old and old.exited_at is None else UNTOUCHABLE
        after = self.rank_of(new) if new and new.exited_at is None else UNTOUCHABLE
        if before != after:
            if old:
                self._count(old, before, -1)
            if new:
                self._count(new, after, 1)

    def put_job(self, job: JobState) -> None:
        """Whenever the job's head or a version changes. Its current version may have yet to come."""
        if job.head.version not in job.versions:
            return
        rank = UNTOUCHABLE if job.head.held else job.spec.priority
        if rank == self.rank_of_job(job.head.key):
            return
        for alloc in job.allocs.values():
            self.put_alloc(alloc, None)
        self._ranks[job.head.key] = rank
        for alloc in job.allocs.values():
            self.put_alloc(None, alloc)

    def remove_job(self, job: JobKey) -> None:
        self._ranks.pop(job, None)

    def _count(self, alloc: Alloc, rank: int, times: int) -> None:
        if rank == UNTOUCHABLE:
            return
        if (held := self._held.get(rank)) is None:
            held = self._held[rank] = array("q")
        at, claim = 3 * self._places.setdefault(alloc.node, len(self._places)), alloc.claim
        if at >= len(held):
            held.extend([0] * (at + 3 - len(held)))
        held[at] += times * claim.cpu
        held[at + 1] += times * claim.memory
        held[at + 2] += times * claim.disk
        if count := self._allocs.get(rank, 0) + times:
            self._allocs[rank] = count
        else:
            del self._allocs[rank], self._held[rank]
