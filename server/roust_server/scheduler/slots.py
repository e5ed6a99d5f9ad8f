"""A group has `count` slots. This sorts its allocs into those that fill one and those that do not."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from roust_protocol.model.job import Group
from roust_protocol.model.records import Alloc
from roust_protocol.reasons import GroupRemoved, JobStopped, Scaled
from roust_server.scheduler.plan import Plan


@dataclass
class Slots:
    # The newest alloc of each slot that has had one, whether it runs, has ended or is leaving.
    filled: list[Alloc] = field(default_factory=list)
    # The newest alloc of each index that the group gave up. It only keeps that index until it has exited.
    retired: dict[int, Alloc] = field(default_factory=dict)
    # Allocs that were replaced while cut off, and may yet come back, by index.
    originals: dict[int, list[Alloc]] = field(default_factory=dict)
    # What the count leaves no slot for.
    surplus: list[Alloc] = field(default_factory=list)

    def free_indexes(self, count: int) -> Iterator[int]:
        taken = {alloc.index for alloc in self.filled}
        return (index for index in range(count) if index not in taken)


def sort_into_slots(plan: Plan, group: Group) -> Slots:
    slots, fresh_from = Slots(), plan.job.head.fresh_from
    for alloc in plan.unreplaced(group.name):
        if alloc.next:
            slots.originals.setdefault(alloc.index, []).append(alloc)
        elif alloc.version < fresh_from or (alloc.stopped_because and _was_dismissed(alloc)):
            slots.retired[alloc.index] = alloc
        else:
            slots.filled.append(alloc)

    if plan.spec.type == "batch":  # its indexes are shares of the work, so the highest go
        dropped = [alloc for alloc in slots.filled if alloc.index >= group.count]
    elif len(slots.filled) > group.count:
        dropped = sorted(slots.filled, key=_least_worth_keeping_last)[group.count :]
    else:
        dropped = []
    if dropped:
        slots.retired |= {alloc.index: alloc for alloc in dropped}
        slots.filled = [alloc for alloc in slots.filled if alloc.index not in slots.retired]
        slots.surplus = [a for alloc in dropped for a in (*slots.originals.pop(alloc.index, ()), alloc)]
    return slots


def _was_dismissed(alloc: Alloc) -> bool:
    dismissed = isinstance(alloc.stopped_because, JobStopped | Scaled | GroupRemoved)
    return dismissed and not alloc.progress.succeeded


def _least_worth_keeping_last(alloc: Alloc) -> tuple[bool, bool, bool, bool, int]:
    return not alloc.available, not alloc.serving, bool(alloc.stopped_because), not alloc.live, alloc.index
