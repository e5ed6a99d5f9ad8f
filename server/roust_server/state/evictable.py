"""How much room is held on each node at each priority, so that preemption can rule nodes out in columns."""

from array import array
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from roust_protocol.model.job import JobKey
from roust_protocol.model.records import Alloc
from roust_protocol.reasons import Updating
from roust_server.state.holdings import Aspect
from roust_server.state.job_state import JobState

# An alloc's rank is its job's priority, unless it is one of these.
ON_ITS_WAY = 0  # it has been stopped, and no successor counts on its room
UNTOUCHABLE = 1000

ASPECTS: tuple[Aspect, ...] = ("ports", "cores", "devices")
_WIDTH = 3 + len(ASPECTS)


class Evictable:
    def __init__(self) -> None:
        self._ranks: dict[JobKey, int] = {}
        self._places: dict[str, int] = {}  # by node. They depend on history, and only serve to look up
        self._held: dict[int, array[int]] = {}  # by rank: the column of each place in turn
        self._allocs: dict[int, int] = {}  # how many have each rank

    def rank_of(self, alloc: Alloc) -> int:
        if alloc.stopped_because and (alloc.purged or not isinstance(alloc.stopped_because, Updating)):
            return ON_ITS_WAY
        return self._ranks.get(alloc.job, UNTOUCHABLE)

    def rank_of_job(self, job: JobKey) -> int:
        return self._ranks.get(job, UNTOUCHABLE)

    def has_any_up_to(self, ceiling: int) -> bool:
        return any(rank <= ceiling for rank in self._held)

    def up_to(self, ceiling: int, nodes: Sequence[str]) -> Iterator[tuple[int, NDArray[np.int64]]]:
        """Each rank from the lowest, and a column for each node: CPU, memory, disk and holders of ASPECTS."""
        nowhere = len(self._places)
        places = np.array([self._places.get(node, nowhere) for node in nodes], dtype=np.intp)
        for rank in sorted(rank for rank in self._held if rank <= ceiling):
            yield rank, _columns_at(self._held[rank], places)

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
        at, claim = _WIDTH * self._places.setdefault(alloc.node, len(self._places)), alloc.claim
        if at >= len(held):
            held.extend([0] * (at + _WIDTH - len(held)))
        held[at] += times * claim.cpu
        held[at + 1] += times * claim.memory
        held[at + 2] += times * claim.disk
        if alloc.grant:
            for cell, aspect in enumerate(ASPECTS, at + 3):
                held[cell] += times * bool(getattr(alloc.grant, aspect))
        if count := self._allocs.get(rank, 0) + times:
            self._allocs[rank] = count
        else:
            del self._allocs[rank], self._held[rank]


def _columns_at(held: "array[int]", places: NDArray[np.intp]) -> NDArray[np.int64]:
    """Zeros for places past its end. The view must not outlive this call, or the array could not grow."""
    table = np.frombuffer(held, dtype=np.int64).reshape(-1, _WIDTH)
    return table.take(places, axis=0, mode="clip").T * (places < len(table))
