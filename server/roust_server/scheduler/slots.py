"""A group has `count` slots. This decides which of its allocs hold one, and which should give way."""

from collections.abc import Iterable, Iterator
from itertools import islice
from operator import attrgetter
from typing import cast

from msgspec.structs import replace

from roust_protocol.model.job import Group
from roust_protocol.model.records import Alloc
from roust_protocol.reasons import Displaced, JobStopped, Scaled, Updating
from roust_server.scheduler.disconnect import expire_unknown, reunite
from roust_server.scheduler.disruptions import disruptions
from roust_server.scheduler.gate import Gate, dismiss
from roust_server.scheduler.openings import fill_openings
from roust_server.scheduler.plan import Plan
from roust_server.scheduler.thinning import worst_first
from roust_server.state.group_state import FILLING, Standing, in_order


class Slots:
    """One group's, during one look."""

    def __init__(self, plan: Plan, group: Group) -> None:
        self.plan, self.group, self.allocs = plan, group, plan.job.group(group.name)
        self._never_filled = 0

    def settle(self) -> bool:
        """Each step may change which alloc holds which slot, and all that follows must see that."""
        plan, changes_before = self.plan, len(self.plan.allocs)
        steps = (
            self._drop_displaced,
            self._start_afresh,
            self._reunite,
            self._expire,
            self.shed,
            self._unshelve,
        )
        for step in steps if self.allocs else ():
            step()
            if plan.is_full or len(plan.allocs) > changes_before:
                plan.has_more = True
                return False
        return True

    def shed(self) -> None:
        """Give up the slots that the group no longer wants."""
        dismiss(self.plan, self._surplus(), Scaled(self.group.name, self.group.count))

    def fill(self) -> None:
        self._never_filled = fill_openings(self.plan, self.group, self.allocs)

    def disrupt(self) -> None:
        if wanted := list(disruptions(self.plan, self.group, self.allocs)):
            # New allocs are not paced, but they count as unavailable when the gate weighs the old ones.
            unavailable = self.group.count - self._never_filled - self.allocs.count(Standing.AVAILABLE)
            Gate(self.plan, self.group, max(0, unavailable)).admit(wanted)

    def _drop_displaced(self) -> None:
        """A recovery found two allocs in one slot."""
        originals = (alloc for _, alloc in sorted(self.allocs.originals.items()))
        dismiss(self.plan, (alloc for alloc in originals if alloc.dismissed), Displaced())

    def _start_afresh(self) -> None:
        """Nothing from before the job was last stopped holds a slot, and nor does success at other work."""
        plan = self.plan
        for version, cohort in self.allocs.cohorts(*FILLING):
            if version < plan.job.head.fresh_from:
                dismiss(plan, in_order(cohort), JobStopped())
            elif (
                plan.job.versions[version].spec.per_node != plan.spec.per_node
            ):  # a held job changed its type
                dismiss(plan, in_order(cohort), Updating(plan.version, ("job.type",)))
        for version, cohort in self.allocs.cohorts(Standing.SUCCEEDED):
            if version >= plan.job.head.fresh_from and (changed := plan.outdated_by(self.group, version)):
                dismiss(
                    plan,
                    (a for a in in_order(cohort) if a.id not in plan.allocs),
                    Updating(plan.version, changed),
                )

    def _reunite(self) -> None:
        reunite(self.plan, self.group, self.allocs)

    def _expire(self) -> None:
        expire_unknown(self.plan, self.group, self.allocs)

    def _unshelve(self) -> None:
        for alloc in self.plan.sliced(self._done_already()):
            self.plan.put(replace(alloc, dismissed=False))

    def _surplus(self) -> Iterator[Alloc]:
        filled, count = self.allocs.filled, self.group.count
        if self.plan.spec.is_batch:  # its indexes are shares of the work, so the highest go
            if max(cast(Iterable[int], filled), default=-1) >= count:
                yield from (alloc for alloc in in_order(filled) if alloc.index >= count)
        elif (excess := len(filled) - count) > 0:
            yield from islice(worst_first(self.plan, self.group, self.allocs), excess)

    def _done_already(self) -> Iterator[Alloc]:
        plan = self.plan
        for version, cohort in self.allocs.cohorts(Standing.SHELVED):
            if version >= plan.job.head.fresh_from and not plan.outdated_by(self.group, version):
                wanted = (alloc for alloc in cohort.values() if alloc.index < self.group.count)
                yield from sorted(wanted, key=attrgetter("slot"))
