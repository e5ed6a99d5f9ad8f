"""What becomes of one job's allocs that a node was given in the history that was lost."""

from collections.abc import Iterator

from msgspec.structs import replace

from roust_protocol.model.job import JobKey
from roust_protocol.model.records import Alloc, Evaluation, JobHead, Node, Slot
from roust_protocol.model.stamps import Stamp
from roust_protocol.node_messages import Remembered, RememberedGroup
from roust_protocol.reasons import Adopted, Rechecked
from roust_protocol.waits import Divergence, Held
from roust_server.controllers.reported_versions import ReportedVersions
from roust_server.controllers.reports import with_progress
from roust_server.scheduler.demand import Demand
from roust_server.state.changes import Change
from roust_server.state.job_state import JobState
from roust_server.state.state import State


class Adoption:
    """It stops nothing: an alloc that loses its slot is left for the scheduler to dismiss."""

    def __init__(
        self, state: State, key: JobKey, node: Node, allocs: dict[str, Alloc], ids: Iterator[str], now: float
    ) -> None:
        """`allocs` holds those that this decision changes, and is added to."""
        self._state, self._allocs, self._ids, self._now = state, allocs, ids, now
        self._node, self._inventory = node.name, node.fingerprint.inventory
        # A job that we lack is as good as one that was stopped before its first version.
        self._job = state.jobs.get(key) or JobState(JobHead(key, version=-1, stopped=True))
        self._head = self._job.head
        self._versions = ReportedVersions(self._job, node.name, now)
        self._is_ruled_on = key in state.lineage.rulings
        self._newest: dict[tuple[str, Slot], str] = {}  # the ids of those that have taken a slot

    def consider(self, group: RememberedGroup, remembered: Remembered) -> None:
        if self._state.has_seen(remembered.assigned):  # so it is no news, even if we have since forgotten it
            return
        if remembered.id in self._state.allocs:
            self._consider_known(group, remembered)
        elif remembered.progress.succeeded or not (remembered.stopping or remembered.progress.exited):
            self._consider_new(group, remembered)
        else:
            self._consider_ended(group)

    def job_changes(self) -> Iterator[Change]:
        head = self._head
        if head.held:
            head = replace(head, version=max([head.version, *self._versions.changed]))
        if head != self._job.head:
            yield head
        yield from self._versions.changed.values()
        if head.held and not self._job.head.held:
            current = (self._job.versions | self._versions.changed)[head.version]
            evaluation = self._job.open_evaluation or Evaluation.of(
                current, next(self._ids), Rechecked(), self._now
            )
            yield replace(evaluation, status="waiting", waits=(head.held,), wake_at=None)

    def _consider_known(self, group: RememberedGroup, remembered: Remembered) -> None:
        """It may have been updated in place."""
        alloc = self._allocs.get(remembered.id)
        if not alloc or alloc.purged or alloc.node != self._node:
            return
        if (alloc.job, alloc.group) != (group.job.key, group.job.groups[0].name):
            return
        if alloc.stopped_because or self._head.stopped:
            self._consider_ended(group)
        elif not (group.version == alloc.version and self._versions.has(group)):
            self._allocs[alloc.id] = replace(alloc, version=self._version_for(group))

    def _consider_ended(self, group: RememberedGroup) -> None:
        """It is not worth having, but may show that we would bring an old version back."""
        if not self._head.stopped and group.version > self._head.version:
            self._hold("changed")

    def _consider_new(self, group: RememberedGroup, remembered: Remembered) -> None:
        if self._is_ruled_on and self._head.stopped:
            return
        version, spec = self._version_for(group), group.job.groups[0]
        alloc = Alloc(
            remembered.id,
            self._head.key,
            spec.name,
            remembered.index,
            version,
            self._node,
            Demand.of(spec).claim_on(self._inventory),
            evaluation="",
            placed_because=Adopted(self._node, remembered.assigned),
            created_at=self._now,
            grant=remembered.grant,
            per_node=group.job.per_node,
        )
        self._seat(with_progress(alloc, remembered.progress, self._now))

    def _version_for(self, group: RememberedGroup) -> int:
        """Whatever was assigned after our state was cut must be at its current version, or has diverged."""
        if self._head.stopped:
            self._hold("stopped" if self._job.versions else "unknown")
            self._head = replace(
                self._head, stopped=False, stopped_index=0, fresh_from=self._head.version + 1
            )
        elif not (group.version == self._head.version and self._versions.has(group)):
            self._hold("changed")
        return self._versions.number_of(group, self._head.fresh_from)

    def _hold(self, divergence: Divergence) -> None:
        if not (self._head.held or self._is_ruled_on):
            held = Held(self._head.key, self._node, divergence)
            self._head = replace(self._head, held=held, finished_at=None)

    def _seat(self, alloc: Alloc) -> None:
        holder = self._holder_of(alloc.group, alloc.slot)
        if holder and _is_worth_its_slot(holder) and self._rank(holder) >= self._rank(alloc):
            self._allocs[alloc.id] = replace(alloc, next=holder.id, dismissed=True)
            return
        if holder:
            self._allocs[holder.id] = replace(holder, next=alloc.id, dismissed=True)
        self._allocs[alloc.id] = alloc
        self._newest[alloc.group, alloc.slot] = alloc.id

    def _holder_of(self, group: str, slot: Slot) -> Alloc | None:
        if newest := self._newest.get((group, slot)):
            return self._allocs[newest]
        allocs = self._job.group(group)
        holder = allocs.filled.get(slot) or allocs.retired.get(slot)
        return holder and self._allocs.get(holder.id, holder)

    def _rank(self, alloc: Alloc) -> Stamp:
        """What an incarnation placed comes after all of earlier ones, and before what was lost of its own."""
        if isinstance(alloc.placed_because, Adopted):
            return alloc.placed_because.assigned
        return Stamp(self._state.cluster.id, alloc.incarnation)


def _is_worth_its_slot(alloc: Alloc) -> bool:
    return not alloc.dismissed and (alloc.progress.succeeded or (alloc.live and not alloc.stopped_because))
