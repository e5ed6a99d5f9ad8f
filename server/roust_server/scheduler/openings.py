"""Filling a group's open slots: those never filled, and those whose alloc has ended."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from roust_protocol.model.job import Group, GroupKey
from roust_protocol.model.records import Alloc
from roust_protocol.reasons import (
    AwaitingSelfStop,
    BelowCount,
    Migrating,
    NodeLost,
    NotRescheduled,
    Reason,
    Replaces,
    Rescheduled,
    RescheduleDelay,
    SelfStopped,
    Updating,
)
from roust_server.scheduler.disconnect import self_stopped_at
from roust_server.scheduler.plan import Plan
from roust_server.scheduler.reschedule import counted_reschedules, reschedule_time
from roust_server.scheduler.slots import Slots


class Opening(NamedTuple):
    slot: int
    because: Reason
    previous: Alloc | None = None


def fill_openings(plan: Plan, group: Group, slots: Slots) -> int:
    """Returns how many slots have never had an alloc, and cannot get one for lack of room."""
    finder = _Finder(plan, group, slots)
    openings = list(finder.openings())
    finder.note_waits()
    had_more = plan.has_more
    batch = openings[: plan.allow(len(openings))]
    if not batch:
        return 0
    occupied = (alloc.node for alloc in slots.filled if alloc.live and not alloc.stopped_because)
    nodes = plan.room.place(group, occupied, [_node_to_avoid(opening) for opening in batch])
    _create(plan, group, slots, zip(batch, nodes, strict=False))
    if len(nodes) == len(batch):
        return 0
    plan.has_more = had_more  # the openings past this slice would not fit either
    plan.wait(plan.room.explain(group, len(openings) - len(nodes)))
    return sum(opening.previous is None for opening in openings[len(nodes) :])


class _Finder:
    def __init__(self, plan: Plan, group: Group, slots: Slots) -> None:
        self._plan, self._group, self._slots = plan, group, slots
        self._reschedule_times: list[float] = []
        self._self_stop_times: list[float] = []

    def openings(self) -> Iterator[Opening]:
        """Replacements come first: they restore what the group had."""
        group, slots = self._group, self._slots
        free = slots.free_indexes(group.count)
        for alloc in slots.filled:
            if alloc.live and not alloc.stopped_because:
                continue
            if (because := self._why_replace(alloc)) and self._is_gone(alloc):
                # A high index that a scale-down kept moves down, unless an original could return to it.
                stays = (
                    alloc.index < group.count or alloc.status == "unknown" or alloc.index in slots.originals
                )
                index = alloc.index if stays else next(free)
                if self._is_clear(index):
                    yield Opening(index, Replaces(because), alloc)
        below_count = BelowCount(group.count)
        for index in islice(free, group.count - len(slots.filled)):
            if index not in slots.retired or self._is_clear(index):
                yield Opening(index, below_count)

    def note_waits(self) -> None:
        key = GroupKey(self._plan.spec.key, self._group.name)
        if times := self._reschedule_times:
            self._plan.wait(RescheduleDelay(key, len(times), min(times)), min(times))
        if times := self._self_stop_times:
            self._plan.wait(AwaitingSelfStop(key, len(times), min(times)), min(times))

    def _why_replace(self, alloc: Alloc) -> Reason | None:
        plan = self._plan
        outdated_by = plan.outdated_by(alloc)
        if alloc.progress.succeeded and not outdated_by:
            return None
        if alloc.stopped_because:
            return alloc.stopped_because
        if alloc.status == "unknown":
            return NodeLost(alloc.node) if self._group.disconnect.replace else None
        if outdated_by:
            return Updating(plan.job.head.version, outdated_by)
        if alloc.status != "failed":
            return SelfStopped(alloc.node)
        policy = plan.spec.reschedule_of(self._group)
        if (due := reschedule_time(policy, alloc)) is None:
            if not alloc.given_up_because:
                plan.put(replace(alloc, given_up_because=NotRescheduled(policy.attempts)))
            return None
        if plan.now < due:
            self._reschedule_times.append(due)
            return None
        return Rescheduled()

    def _is_clear(self, index: int) -> bool:
        return index not in self._slots.retired or self._is_gone(self._slots.retired[index])

    def _is_gone(self, alloc: Alloc) -> bool:
        """A replacement starts only after its predecessor has exited, or is out of reach."""
        if alloc.cut_off_at is not None and self._plan.now < (due := self_stopped_at(self._plan, alloc)):
            self._self_stop_times.append(due)
            return False
        return not alloc.live


def _node_to_avoid(opening: Opening) -> str:
    """Whatever ended the previous alloc may have been its node's doing, unless it was an update."""
    previous, because = opening.previous, opening.because
    updated = isinstance(because, Replaces) and isinstance(because.because, Updating)
    return previous.node if previous and not updated else ""


def _create(
    plan: Plan, group: Group, slots: Slots, placements: Iterable[tuple[Opening, tuple[str, float]]]
) -> None:
    key, version, ask = plan.job.head.key, plan.job.head.version, group.ask
    for (index, because, previous), (node, score) in placements:
        alloc = Alloc(
            next(plan.ids),
            key,
            group.name,
            index,
            version,
            node,
            ask,
            plan.evaluation,
            because,
            plan.now,
            score,
        )
        if index in slots.retired:
            plan.put(replace(plan.latest(slots.retired[index]), next=alloc.id))
        if previous and isinstance(because, Replaces):
            alloc = _succeed(plan, group, previous, alloc, because.because)
        plan.put(alloc)
        plan.placed += 1


def _succeed(plan: Plan, group: Group, previous: Alloc, alloc: Alloc, because: Reason) -> Alloc:
    previous = plan.put(replace(previous, next=alloc.id, given_up_because=None))
    if not previous.stopped_because and previous.status != "unknown":
        plan.record_stop(previous, because)
    if isinstance(because, Rescheduled):
        reschedules = (*counted_reschedules(plan.spec.reschedule_of(group), previous), plan.now)
    else:
        reschedules = previous.reschedules if isinstance(because, NodeLost | Migrating) else ()
    return replace(alloc, previous=previous.id, reschedules=reschedules)
