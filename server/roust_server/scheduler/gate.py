"""The one gate that every voluntary stop, restart and signal passes, whatever its cause."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Literal, NamedTuple

from msgspec.structs import replace

from roust_protocol.model.job import Group, GroupKey, Job
from roust_protocol.model.records import Alloc
from roust_protocol.reasons import Migrating, Paced, Reason, Requested, Updating
from roust_server.scheduler.plan import Plan


class Disruption(NamedTuple):
    alloc: Alloc
    cause: Reason


class Pace(NamedTuple):
    block: Literal["update", "migrate"]
    limit: int


def pass_gate(plan: Plan, group: Group, wanted: Sequence[Disruption], unavailable: int) -> None:
    """Carry out what the group can bear, given how many of its allocs are out of service already.

    All causes share that number, and each has its own limit for it.
    """
    held: Counter[Pace] = Counter()
    successors = cache(lambda: _Successors(plan, group))
    homeless = 0
    # An alloc that must go need not first prove its health. That excuses others like it, but no healthy one.
    unproven = sum(alloc.serving and not alloc.available for alloc, _ in wanted)
    queue = [
        (alloc, cause, _pace(plan.spec, group, cause) if alloc.serving else None) for alloc, cause in wanted
    ]
    # What goes regardless is counted first. Of the rest, allocs not yet proven healthy cost least.
    queue.sort(key=lambda entry: (entry[2] is not None, entry[0].available, entry[0].index))
    for alloc, cause, pace in queue:
        if pace and unavailable - (0 if alloc.available else unproven) >= pace.limit:
            held[pace] += 1
        elif not plan.allow(1):
            break
        elif isinstance(cause, Updating) and alloc.serving and not successors().reserve(alloc):
            homeless += 1
        else:
            after = _carry_out(plan, alloc, cause)
            unavailable += alloc.available and not after.available
            unproven -= alloc.serving and not alloc.available and not after.serving
    for pace, count in held.items():
        plan.wait(Paced(GroupKey(plan.spec.key, group.name), count, pace.block, pace.limit, unavailable))
    if homeless:
        plan.wait(plan.room.explain(group, homeless))


def dismiss(plan: Plan, allocs: Sequence[Alloc], cause: Reason) -> None:
    """Allocs that the job no longer wants are no part of its availability, so they pass freely."""
    staying = [alloc for alloc in allocs if not alloc.stopped_because]
    for alloc in staying[: plan.allow(len(staying))]:
        plan.record_stop(alloc, cause)


def _pace(job: Job, group: Group, cause: Reason) -> Pace | None:
    match cause:
        case Migrating(forced=False):
            return Pace("migrate", job.migrate_of(group).max_parallel)
        case Updating() if job.type == "service" and job.update_of(group).max_parallel:
            return Pace("update", job.update_of(group).max_parallel)
    return None


class _Successors:
    """An update never stops a working alloc that it would have no room to replace."""

    def __init__(self, plan: Plan, group: Group) -> None:
        self._room, self._group = plan.room, group
        self._spaces = plan.room.spaces(group)
        for alloc in plan.unreplaced(group.name):
            if alloc.live and isinstance(alloc.stopped_because, Updating):
                self.reserve(alloc)

    def reserve(self, alloc: Alloc) -> bool:
        if self._room.swap(self._group, alloc.node, alloc.claim):
            return True
        self._spaces -= 1
        return self._spaces >= 0


def _carry_out(plan: Plan, alloc: Alloc, cause: Reason) -> Alloc:
    if not isinstance(cause, Requested) or cause.action == "stop":
        plan.has_more |= not alloc.live  # no exit will come to prompt its replacement
        return plan.record_stop(alloc, cause)
    plan.has_more = True  # the request may have hidden another cause
    last = alloc.actions[-1].serial if alloc.actions else alloc.progress.obeyed
    numbered = (replace(action, serial=last + n) for n, action in enumerate(alloc.asked, 1))
    return plan.put(replace(alloc, asked=(), actions=(*alloc.actions, *numbered)))
