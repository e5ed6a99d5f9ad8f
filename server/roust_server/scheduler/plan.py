"""The workings of one evaluation: what it has decided so far, and what it must wait for."""

from functools import cached_property

from msgspec.structs import replace

from roust_protocol.model.compare import changes_forcing_replacement
from roust_protocol.model.records import Alloc
from roust_protocol.reasons import Reason, Wait
from roust_server.events import Moment
from roust_server.scheduler.placement import Room
from roust_server.state.job_state import JobState
from roust_server.state.state import State


class Plan:
    def __init__(self, state: State, job: JobState, moment: Moment, slice_size: int) -> None:
        self.state = state
        self.job = job
        self.spec = job.spec
        self.now = moment.now
        self.ids = moment.ids()
        self.evaluation = job.open_evaluation.id if job.open_evaluation else next(self.ids)
        self.allocs: dict[str, Alloc] = {}
        self.waits: list[Wait] = []
        self.wake_at: float | None = None
        self.placed = 0
        self.stopped = 0
        self.has_more = False  # there is work that could be done at once, in a further decision
        self._slice_size = slice_size
        self._forcing: dict[tuple[int, str], tuple[str, ...]] = {}

    @cached_property
    def room(self) -> Room:
        return Room(self.state.columns, self.spec)

    def allow(self, wanted: int) -> int:
        """How many of the wanted changes fit in this slice."""
        allowed = max(0, min(wanted, self._slice_size - len(self.allocs)))
        self.has_more |= allowed < wanted
        return allowed

    def unreplaced(self, group: str) -> list[Alloc]:
        """The group's allocs that still matter, oldest first, as this plan has left them."""
        allocs = self.job.unreplaced.get(group, {})
        if not self.allocs:
            return list(allocs.values())
        return [
            a for a in map(self.allocs.get, allocs, allocs.values()) if not (a.next and a.stopped_because)
        ]

    def latest(self, alloc: Alloc) -> Alloc:
        return self.allocs.get(alloc.id, alloc)

    def put(self, alloc: Alloc) -> Alloc:
        self.allocs[alloc.id] = alloc
        return alloc

    def record_stop(self, alloc: Alloc, because: Reason) -> Alloc:
        """For what has ended or is out of reach. Stopping anything else is the gate's business."""
        self.stopped += 1
        status = "lost" if alloc.status == "unknown" else alloc.status
        return self.put(replace(alloc, stopped_because=because, status=status, asked=()))

    def wait(self, wait: Wait, until: float | None = None) -> None:
        self.waits.append(wait)
        if until is not None and (self.wake_at is None or until < self.wake_at):
            self.wake_at = until

    def outdated_by(self, alloc: Alloc) -> tuple[str, ...]:
        """The changes since the alloc's version that it cannot take in place."""
        if alloc.version == self.job.head.version:
            return ()
        key = (alloc.version, alloc.group)
        if key not in self._forcing:
            old = self.job.versions[alloc.version].spec
            self._forcing[key] = changes_forcing_replacement(old, self.spec, alloc.group)
        return self._forcing[key]
