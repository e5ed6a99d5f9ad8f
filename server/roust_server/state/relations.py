"""How jobs stand to each other, and to the nodes."""

from collections.abc import Collection, Iterator
from typing import Literal, get_args

from roust_protocol.model.job import PERIODIC_CHILD, JobKey
from roust_protocol.model.records import Alloc
from roust_protocol.views import Children, JobStatus
from roust_server.state.forking import CopyOnWrite
from roust_server.state.job_state import JobState

# A job, which need not exist, and how those on the shelf stand to it.
_Shelf = tuple[JobKey, JobStatus | Literal["token", "stopping", "awaited"], str]


class Relations:
    def __init__(self) -> None:
        self.per_node: dict[JobKey, None] = {}  # system and sysbatch jobs that a node could get
        self._places: dict[JobKey, tuple[_Shelf, ...]] = {}  # the shelves that each job is on
        self._shelves = CopyOnWrite[_Shelf, set[str]]()  # of the ids of jobs, or of allocs that are stopping

    def children(self, parent: JobKey, status: JobStatus) -> Collection[str]:
        """Their ids, in no particular order."""
        return self._shelves.get((parent, status, ""), ())

    def child_counts(self, parent: JobKey) -> Children:
        return Children(**{status: len(self.children(parent, status)) for status in get_args(JobStatus)})

    def unfinished(self, parent: JobKey) -> int:
        return len(self.children(parent, "pending")) + len(self.children(parent, "running"))

    def child_with_token(self, parent: JobKey, token: str) -> str | None:
        return min(self._shelves.get((parent, "token", token), ()), default=None)

    def stragglers(self, parent: JobKey) -> Collection[str]:
        """The ids of its launches' allocs that are stopping, even if the launch is finished or purged."""
        return self._shelves.get((parent, "stopping", ""), ())

    def is_awaited(self, key: JobKey) -> bool:
        """Some job is still held for it by its `after`."""
        return (key, "awaited", "") in self._shelves

    def put(self, job: JobState) -> None:
        """Whenever its head, a version or an evaluation changes. Its current version may have yet to come."""
        if job.head.version not in job.versions:
            return
        key, spec = job.head.key, job.spec
        if spec.per_node and not (job.head.stopped or spec.is_parent or job.has_had_its_run):
            self.per_node[key] = None
        else:
            self.per_node.pop(key, None)
        if (shelves := tuple(_shelves_of(job))) != self._places.get(key, ()):
            self._unshelve(key)
            for shelf in shelves:
                self._places[key] = shelves
                self._shelves.edit(shelf, set).add(key.id)

    def put_stopped(self, alloc: Alloc, removed: bool = False) -> None:
        if parent := alloc.job.id.rpartition(PERIODIC_CHILD)[0]:
            shelf: _Shelf = (JobKey(alloc.job.namespace, parent), "stopping", "")
            self._shelves.edit(shelf, set).add(alloc.id)
            if removed or not alloc.live:
                self._take_off(shelf, alloc.id)

    def remove(self, job: JobState) -> None:
        self.per_node.pop(job.head.key, None)
        self._unshelve(job.head.key)

    def _unshelve(self, key: JobKey) -> None:
        for shelf in self._places.pop(key, ()):
            self._take_off(shelf, key.id)

    def _take_off(self, shelf: _Shelf, member: str) -> None:
        self._shelves.edit(shelf).remove(member)
        if not self._shelves[shelf]:
            del self._shelves[shelf]


def _shelves_of(job: JobState) -> Iterator[_Shelf]:
    spec = job.spec
    if parent := spec.parent_key:
        yield parent, _status_of(job), ""
        if spec.idempotency_token:
            yield parent, "token", spec.idempotency_token
    for other in () if job.head.stopped else job.head.awaited:
        yield JobKey(spec.namespace, other), "awaited", ""


def _status_of(job: JobState) -> JobStatus:
    if job.is_dead:
        return "dead"
    is_unplaced = job.open_evaluation and not (job.allocs or job.head.held or job.spec.is_parent)
    return "pending" if is_unplaced else "running"
