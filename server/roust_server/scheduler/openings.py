"""Filling a group's open slots: those whose alloc has ended, and those that have none."""

from collections.abc import Iterator
from itertools import chain, filterfalse, islice
from math import ceil
from typing import NamedTuple

from msgspec.structs import astuple, replace

from roust_protocol.model.job import Group
from roust_protocol.model.records import Alloc, Slot
from roust_protocol.reasons import (
    BelowCount,
    Migrating,
    NodeLost,
    NotRescheduled,
    Preempted,
    Reason,
    Replaces,
    Rescheduled,
    SelfStopped,
    Updating,
)
from roust_protocol.waits import AwaitingSelfStop, RescheduleDelay
from roust_server.scheduler.disconnect import self_stopped_at
from roust_server.scheduler.gate import make_room
from roust_server.scheduler.plan import Plan
from roust_server.scheduler.reschedule import counted_reschedules, reschedule_time
from roust_server.scheduler.room import Placed, nodes_to_avoid
from roust_server.state.group_state import STAYING, GroupState, Standing, in_order

_FEW = 100  # to try to place so many costs less than to ask first whether there is room


class Opening(NamedTuple):
    slot: Slot
    because: Reason  # why the previous alloc ended, if there was one
    previous: Alloc | None = None


def fill_openings(plan: Plan, group: Group, allocs: GroupState) -> int:
    """Returns how many slots have never had an alloc, and cannot get one for lack of room."""
    finder = _Finder(plan, group, allocs)
    replacements = list(finder.replacements())  # they come first: they restore what the group had
    finder.endings.note_waits()
    if not (missing := len(replacements) + finder.empty_slots):
        return 0
    if missing <= _FEW or plan.room.has_room(group):
        most = min(plan.space_left, plan.room.most_at_once(group))
        batch = list(islice(chain(replacements, finder.newcomers()), most))
        placed = plan.room.place(group, [_to_avoid(plan, opening) for opening in batch])
        create(plan, group, allocs, batch[: len(placed)], placed)
        if not (missing := missing - len(placed)):
            return 0
        if len(placed) == len(batch):
            plan.is_full = plan.has_more = True
            return 0
    never_filled = min(finder.empty_slots, missing)
    pressing = missing - min(never_filled, _spaces_from_shrinking(plan, group, allocs))
    if homeless := missing - len(make_room(plan, group, pressing)):
        plan.wait(plan.room.explain(group, homeless))
    return never_filled


def _spaces_from_shrinking(plan: Plan, group: Group, allocs: GroupState) -> int:
    """The most allocs that an update to smaller ones may yet make room for. Nothing is evicted for those."""
    spaces = 0.0
    for version, cohort in allocs.cohorts(*STAYING, Standing.LEAVING):
        if version != plan.version and (old := plan.job.versions[version].spec.group(group.name)):
            sizes = zip(astuple(old.ask), astuple(group.ask), strict=True)
            spaces += len(cohort) * max((was / now - 1 for was, now in sizes if was > now > 0), default=0)
    return ceil(spaces)


def _to_avoid(plan: Plan, opening: Opening) -> tuple[str, ...]:
    _, because, previous = opening
    return () if isinstance(because, Preempted) else nodes_to_avoid(plan.state, previous, because)


class _Finder:
    def __init__(self, plan: Plan, group: Group, allocs: GroupState) -> None:
        self._group, self._allocs = group, allocs
        self.endings = Endings(plan, group, allocs)
        retiring = (alloc for alloc in allocs.allocs(Standing.RETIRING) if alloc.index < group.count)
        busy = {alloc.index for alloc in retiring if not self.endings.is_gone(alloc)}
        unfilled = filterfalse(allocs.filled.__contains__, range(group.count))
        self._free_indexes = filterfalse(busy.__contains__, unfilled)
        self.empty_slots = max(0, group.count - len(allocs.filled) - len(busy))

    def replacements(self) -> Iterator[Opening]:
        expected_back = {original.index for original in self._allocs.originals.values()}
        for alloc, because in self.endings.due():
            # A high index that a scale-down kept moves down, unless an original could return to it.
            stays = (
                alloc.index < self._group.count or alloc.status == "unknown" or alloc.index in expected_back
            )
            if (index := alloc.index if stays else next(self._free_indexes, None)) is not None:
                yield Opening(index, because, alloc)

    def newcomers(self) -> Iterator[Opening]:
        because = BelowCount(self._group.count)
        return (Opening(index, because) for index in islice(self._free_indexes, self.empty_slots))


class Endings:
    """Judges the allocs that have ended, or are out of reach."""

    def __init__(self, plan: Plan, group: Group, allocs: GroupState) -> None:
        self._plan, self._group, self._allocs = plan, group, allocs
        self._reschedule_times: list[float] = []
        self._self_stop_times: list[float] = []

    def due(self) -> Iterator[tuple[Alloc, Reason]]:
        """Those to replace now, and why."""
        for alloc in self._ended():
            if (because := self._why_replace(alloc)) and self.is_gone(alloc):
                yield alloc, because

    def note_waits(self) -> None:
        key = self._plan.key(self._group)
        if times := self._reschedule_times:
            self._plan.wait(RescheduleDelay(key, len(times), min(times)), min(times))
        if times := self._self_stop_times:
            self._plan.wait(AwaitingSelfStop(key, len(times), min(times)), min(times))

    def _ended(self) -> Iterator[Alloc]:
        yield from self._allocs.allocs(Standing.VACATED, Standing.ENDED, Standing.UNKNOWN)
        for version, cohort in self._allocs.cohorts(Standing.GIVEN_UP):
            if version != self._plan.version:  # a new version may give it another chance
                yield from in_order(cohort)

    def _why_replace(self, alloc: Alloc) -> Reason | None:
        plan = self._plan
        if alloc.stopped_because:
            return alloc.stopped_because
        if alloc.status == "unknown":
            return NodeLost(alloc.node) if self._group.disconnect.replace else None
        if changed := plan.outdated_by(self._group, alloc.version):
            return Updating(plan.version, changed)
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

    def is_gone(self, alloc: Alloc) -> bool:
        """A replacement starts only after its predecessor has exited, or is out of reach."""
        if alloc.cut_off_at is not None and self._plan.now < (due := self_stopped_at(self._plan, alloc)):
            self._self_stop_times.append(due)
            return False
        return not alloc.live


def create(
    plan: Plan, group: Group, allocs: GroupState, openings: list[Opening], places: list[Placed]
) -> None:
    key, name, version = plan.job.head.key, group.name, plan.version
    incarnation = plan.state.cluster.incarnation
    for (slot, because, previous), place in zip(openings, places, strict=True):
        new = next(plan.ids)
        alloc = Alloc(
            new,
            key,
            name,
            slot if isinstance(slot, int) else 0,
            version,
            place.node,
            place.claim,
            plan.evaluation,
            because,
            plan.now,
            place.score,
            incarnation=incarnation,
            scores=place.scores,
            grant=place.grant,
            per_node=isinstance(slot, str),
        )
        if slot in allocs.retired:
            plan.put(replace(allocs.retired[slot], next=new))
        plan.put(_succeed(plan, group, previous, alloc) if previous else alloc)
    plan.placed += len(places)


def _succeed(plan: Plan, group: Group, previous: Alloc, alloc: Alloc) -> Alloc:
    because = alloc.placed_because
    previous = plan.put(replace(previous, next=alloc.id, given_up_because=None))
    if previous.status != "unknown":  # which may yet come back
        plan.record_stop(previous, because)
    if isinstance(because, Rescheduled):
        reschedules = (*counted_reschedules(plan.spec.reschedule_of(group), previous), plan.now)
    else:
        reschedules = previous.reschedules if isinstance(because, NodeLost | Migrating | Preempted) else ()
    return replace(alloc, placed_because=Replaces(because), previous=previous.id, reschedules=reschedules)
