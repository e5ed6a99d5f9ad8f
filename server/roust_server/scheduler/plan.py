"""The workings of one look at a job: what it has decided so far, and what it must wait for."""

from collections.abc import Iterable
from functools import cached_property
from itertools import islice
from typing import TypeVar

from msgspec.structs import replace

from roust_protocol.model.compare import changes_forcing_replacement
from roust_protocol.model.inventory import Grant
from roust_protocol.model.job import Group, GroupKey
from roust_protocol.model.records import Alloc
from roust_protocol.reasons import Reason, Updating
from roust_protocol.waits import Wait
from roust_server.events import Moment
from roust_server.scheduler.allowance import Allowances
from roust_server.scheduler.room import Room
from roust_server.state.group_state import Standing
from roust_server.state.job_state import JobState
from roust_server.state.state import State

T = TypeVar("T")


class Plan:
    """The state does not show what a plan has decided. Work that would need to see it sets `has_more`."""

    def __init__(self, state: State, job: JobState, moment: Moment, slice_size: int) -> None:
        self.state = state
        self.job = job
        self.spec = job.spec
        self.version = job.head.version
        self.now = moment.now
        self.paced = moment.paced
        self.ids = moment.ids()
        self.evaluation = job.open_evaluation.id if job.open_evaluation else next(self.ids)
        self.allocs: dict[str, Alloc] = {}
        self.waits: list[Wait] = []
        self.wake_at: float | None = None
        self.placed = 0
        self.stopped = 0
        self.has_more = False  # another look should follow at once
        self.is_full = False  # some work did not fit in this slice
        self.allowances = Allowances.of(state) if moment.paced else Allowances.unlimited()
        self.doomed: set[str] = set()  # the allocs whose room it counts on, though they still run
        self.booked_grants: dict[str, list[Grant | None]] = {}  # by node: what it counts on of that room
        self._slice_size = slice_size
        self._forcing: dict[tuple[int, str], tuple[str, ...]] = {}

    @cached_property
    def closed(self) -> frozenset[str]:
        """The nodes that are being cleared for other jobs."""
        return self.state.clearances.closed_to(self.job.head.key, self.spec.priority)

    @cached_property
    def room(self) -> Room:
        return Room(self.state, self.spec, self.closed)

    @cached_property
    def unpromised_room(self) -> Room:
        """The room, less what allocs that are leaving for an update will need."""
        for group in self.spec.groups:
            for alloc in self.job.group(group.name).allocs(Standing.LEAVING):
                if isinstance(alloc.stopped_because, Updating):
                    self.room.reserve(group, alloc)
        return self.room

    @cached_property
    def on_draining_nodes(self) -> dict[str, list[Alloc]]:
        """The job's allocs that a drain is waiting to see stopped, by group."""
        found: dict[str, list[Alloc]] = {}
        for drain in self.state.drains.values():
            for alloc in self.state.on_node(drain.node) if drain.evicts(self.spec) else ():
                if not alloc.stopped_because and alloc.job == self.job.head.key:
                    found.setdefault(alloc.group, []).append(alloc)
        return found

    @property
    def earlier_waits(self) -> tuple[Wait, ...]:
        return self.job.open_evaluation.waits if self.job.open_evaluation else ()

    def key(self, group: Group) -> GroupKey:
        return GroupKey(self.job.head.key, group.name)

    @property
    def space_left(self) -> int:
        """How many more allocs this slice may change."""
        return max(0, self._slice_size - len(self.allocs))

    def sliced(self, work: Iterable[T]) -> list[T]:
        """As much of the work as this slice has room for."""
        allowed = self.space_left
        taken = list(islice(work, allowed + 1))
        if len(taken) > allowed:
            self.is_full = self.has_more = True
        return taken[:allowed]

    def has_space(self) -> bool:
        """For one more change in this slice."""
        return bool(self.sliced([None]))

    def put(self, alloc: Alloc) -> Alloc:
        self.allocs[alloc.id] = alloc
        return alloc

    def record_stop(self, alloc: Alloc, because: Reason) -> Alloc:
        """For what has ended or is out of reach. Stopping anything else is the gate's business."""
        if not alloc.stopped_because:
            self.stopped += 1
            status = "lost" if alloc.status == "unknown" else alloc.status
            alloc = replace(alloc, stopped_because=because, status=status, asked=())
        return self.put(alloc)

    def wait(self, wait: Wait, until: float | None = None) -> None:
        self.waits.append(wait)
        if until is not None and (self.wake_at is None or until < self.wake_at):
            self.wake_at = until

    def outdated_by(self, group: Group, version: int) -> tuple[str, ...]:
        """The changes since that version which the group's allocs cannot take in place."""
        if version == self.version:
            return ()
        if (key := (version, group.name)) not in self._forcing:
            self._forcing[key] = changes_forcing_replacement(
                self.job.versions[version].spec, self.spec, group.name
            )
        return self._forcing[key]
