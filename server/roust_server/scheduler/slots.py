"""A group has `count` slots. This decides which of its allocs still hold one."""

from collections.abc import Iterator
from itertools import islice

from msgspec.structs import replace

from roust_protocol.model.job import Group
from roust_protocol.model.records import Alloc
from roust_protocol.reasons import Displaced, JobStopped, Scaled, Updating
from roust_server.scheduler.gate import dismiss
from roust_server.scheduler.plan import Plan
from roust_server.state.group_state import FILLING, GroupState, Standing, in_order


def drop_displaced(plan: Plan, group: Group, allocs: GroupState) -> None:
    """A recovery found two allocs in one slot."""
    dismiss(plan, (alloc for _, alloc in sorted(allocs.originals.items()) if alloc.dismissed), Displaced())


def start_afresh(plan: Plan, group: Group, allocs: GroupState) -> None:
    """Nothing from before the job was last stopped holds a slot, and nor does success at other work."""
    for version, cohort in allocs.cohorts(*FILLING):
        if version < plan.job.head.fresh_from:
            dismiss(plan, in_order(cohort), JobStopped())
    for version, cohort in allocs.cohorts(Standing.SUCCEEDED):
        if version >= plan.job.head.fresh_from and (changed := plan.outdated_by(group, version)):
            dismiss(plan, in_order(cohort), Updating(plan.version, changed))


def resize(plan: Plan, group: Group, allocs: GroupState) -> None:
    dismiss(plan, _surplus(plan, group, allocs), Scaled(group.name, group.count))
    for alloc in plan.sliced(_done_already(plan, group, allocs)):
        plan.put(replace(alloc, dismissed=False))


def _surplus(plan: Plan, group: Group, allocs: GroupState) -> Iterator[Alloc]:
    if plan.spec.type == "batch":  # its indexes are shares of the work, so the highest go
        if max(allocs.filled, default=-1) >= group.count:
            yield from (alloc for alloc in in_order(allocs.filled) if alloc.index >= group.count)
    elif (excess := len(allocs.filled) - group.count) > 0:
        yield from islice(_worst_first(allocs), excess)


def _worst_first(allocs: GroupState) -> Iterator[Alloc]:
    for standing in reversed(FILLING):
        indexes = (index for _, cohort in allocs.cohorts(standing) for index in cohort)
        yield from map(allocs.filled.__getitem__, sorted(indexes, reverse=True))


def _done_already(plan: Plan, group: Group, allocs: GroupState) -> Iterator[Alloc]:
    for version, cohort in allocs.cohorts(Standing.SHELVED):
        same_work = version >= plan.job.head.fresh_from and not plan.outdated_by(group, version)
        if same_work and min(cohort) < group.count:
            yield from (alloc for alloc in in_order(cohort) if alloc.index < group.count)
