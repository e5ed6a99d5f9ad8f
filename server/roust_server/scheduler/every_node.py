"""The slots of a system or sysbatch group: one on each node that suits it."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, filterfalse

import numpy as np
from numpy.typing import NDArray

from roust_protocol.model.job import Group
from roust_protocol.model.records import Alloc
from roust_protocol.reasons import (
    Migrating,
    NodeLost,
    NodeUnsuited,
    OnEveryNode,
    Reason,
    Replaces,
    Requested,
    Scaled,
    Updating,
)
from roust_protocol.waits import AwaitingExit, Paced, Staggered
from roust_server.scheduler.disruptions import disruptions
from roust_server.scheduler.feasibility import Needs
from roust_server.scheduler.gate import Disruption, Gate, dismiss, make_room
from roust_server.scheduler.openings import Endings, Opening, create
from roust_server.scheduler.plan import Plan
from roust_server.scheduler.slots import Slots
from roust_server.state.group_state import FILLING, STAYING, Standing
from roust_server.state.state import State

_OUT_OF_SERVICE = tuple(standing for standing in FILLING if standing > Standing.AVAILABLE)


def is_set_aside(state: State, name: str) -> bool:
    """The job does not wait for such a node, as it does for one whose agent is only restarting."""
    node = state.nodes.get(name)
    return node is None or node.status == "down" or not node.eligible


def report_if_nowhere(plan: Plan, groups: Iterable[Group]) -> None:
    """Nodes that are ruled out are no failure, unless that leaves the whole job with none."""
    if plan.allocs or plan.waits or plan.has_more or plan.job.has_had_its_run:
        return
    if not any(allocs.filled for allocs in plan.job.groups.values()):
        for group in groups:
            if group.count:
                plan.wait(plan.room.explain(group, 1))


class NodeSlots(Slots):
    """Every change to a node prompts a look, so nodes are judged as columns, and few allocs are read."""

    def __init__(self, plan: Plan, group: Group) -> None:
        super().__init__(plan, group)
        self._needs, self._columns = Needs.of(plan.spec, group), plan.state.columns
        self._newcomers = 0
        self._without_room: list[str] = []

    def shed(self) -> None:
        if not self.group.count:
            dismiss(self.plan, self.allocs.allocs(*FILLING), Scaled(self.group.name, 0))
            return
        for alloc, cause in chain(self._drained(), self._unsuited(), self._beyond_replacing()):
            if self.plan.is_full:
                return
            if alloc.id not in self.plan.allocs:
                dismiss(self.plan, [alloc], cause)

    def fill(self) -> None:
        plan, group = self.plan, self.group
        if not group.count:
            return
        endings = Endings(plan, group, self.allocs)
        due = {a.node: Opening(a.node, why, a) for a, why in endings.due() if a.node in self._columns.rows}
        if plan.job.has_had_its_run and not any(isinstance(o.because, Requested) for o in due.values()):
            return
        endings.note_waits()
        wanted = ~self._held
        wanted[list(map(self._columns.rows.__getitem__, due))] = True
        wanted &= self._needs.open(self._columns)
        if not wanted.any():
            return
        with_room = plan.room.with_room(group)
        self._without_room = self._names(wanted & ~with_room)
        placed = plan.room.place_on(group, plan.sliced(self._vacated(self._names(wanted & with_room))))
        openings = [due.get(each.node) or Opening(each.node, OnEveryNode()) for each in placed]
        create(plan, group, self.allocs, openings, placed)
        self._newcomers = sum(opening.previous is None for opening in openings)
        if self._without_room and not plan.is_full:
            self._seek_room(self._without_room)

    def disrupt(self) -> None:
        plan = self.plan
        wanted = list(disruptions(plan, self.group, self.allocs))
        if possible := [each for each in map(self._replaceable, wanted) if each.allocs]:
            staggered, waits_before = self._staggered_until(), len(plan.waits)
            Gate(plan, self.group, self._unavailable() + len(staggered)).admit(possible)
            if staggered and any(isinstance(wait, Paced) for wait in plan.waits[waits_before:]):
                plan.wait(Staggered(plan.key(self.group), min(staggered)), min(staggered))
        elif wanted and sum(len(each.allocs) for each in wanted) == len(self.allocs.filled) + self._newcomers:
            plan.wait(plan.room.explain(self.group, len(self.allocs.filled), for_update=True))  # on no node

    @cached_property
    def _held(self) -> NDArray[np.bool_]:
        """The nodes whose slots are filled."""
        names = self._columns.names
        return np.fromiter(map(self.allocs.filled.__contains__, names), np.bool_, len(names))

    def _names(self, nodes: NDArray[np.bool_]) -> list[str]:
        return list(map(self._columns.names.__getitem__, nodes.nonzero()[0].tolist()))

    # Giving slots up

    def _drained(self) -> Iterator[tuple[Alloc, Reason]]:
        """There is nowhere to move them to, so there is no pace to keep."""
        plan = self.plan
        for alloc in () if plan.spec.is_batch else plan.on_draining_nodes.get(self.group.name, ()):
            yield alloc, Migrating(alloc.node, plan.state.drains[alloc.node].forced)

    def _unsuited(self) -> Iterator[tuple[Alloc, Reason]]:
        for name in self._names(self._held & ~self._needs.suited(self._columns)):
            if not (alloc := self.allocs.filled[name]).progress.succeeded:
                yield alloc, NodeUnsuited(name, self._needs.mismatch(self.plan.state.nodes[name]))

    def _beyond_replacing(self) -> Iterator[tuple[Alloc, Reason]]:
        """Their nodes get a new slot if they come back into use."""
        state = self.plan.state
        for alloc in self.allocs.allocs(Standing.ENDED, Standing.GIVEN_UP, Standing.VACATED):
            if is_set_aside(state, alloc.node) and not (self._is_a_result(alloc) or self._is_suspect(alloc)):
                node = state.nodes.get(alloc.node)
                is_lost = node is None or node.status == "down"
                yield alloc, NodeLost(alloc.node) if is_lost else NodeUnsuited(alloc.node, "ineligible")

    def _is_a_result(self, alloc: Alloc) -> bool:
        """A sysbatch job remembers a run that failed or was cut short, whatever becomes of the node."""
        return self.plan.spec.is_batch and not self.plan.outdated_by(self.group, alloc.version)

    def _is_suspect(self, alloc: Alloc) -> bool:
        """Its node fell silent before this update had proved itself there, and the update may be why."""
        plan, node = self.plan, self.plan.state.nodes.get(alloc.node)
        if alloc.cut_off_at is None or alloc.progress.healthy or alloc.version != plan.version:
            return False
        is_updating = any(version != plan.version for version, _ in self.allocs.cohorts(*STAYING))
        return is_updating and node is not None and node.eligible

    # Filling slots

    def _vacated(self, nodes: list[str]) -> Iterator[str]:
        """An alloc from before a stop or a purge holds no slot, but may still be exiting."""
        plan, key, exiting = self.plan, self.plan.key(self.group), 0
        for node in nodes:
            earlier = [a for a in plan.state.on_node(node) if a.group == key.name and a.job == key.job]
            exiting += sum(alloc.purged for alloc in earlier)
            if not earlier:
                yield node
        if exiting:
            plan.wait(AwaitingExit(key, exiting))

    def _seek_room(self, nodes: list[str]) -> None:
        clearing = set(make_room(self.plan, self.group, len(nodes), nodes=nodes))
        if full := list(filterfalse(clearing.__contains__, nodes)):
            self.plan.wait(self.plan.room.explain(self.group, len(full), among=full))

    # Updating

    def _replaceable(self, disruption: Disruption) -> Disruption:
        """A node that takes no new work keeps the version that it has."""
        if not isinstance(disruption.cause, Updating):
            return disruption
        cohort = disruption.allocs.copy()
        for name in self._names(self._held & ~self._needs.open(self._columns)):
            cohort.pop(name, None)
        return Disruption(cohort, disruption.cause)

    def _unavailable(self) -> int:
        """A node that is full or set aside holds no update up, unless the update may be the cause."""
        state, without_room, count = self.plan.state, set(self._without_room), self._newcomers
        for _, cohort in self.allocs.cohorts(*_OUT_OF_SERVICE):
            for alloc in cohort.values():
                if is_set_aside(state, alloc.node):
                    count += self._is_suspect(alloc)
                elif alloc.node in without_room:
                    count += isinstance(alloc.stopped_because, Updating) and alloc.progress.healthy is True
                else:
                    count += 1
        return count

    def _staggered_until(self) -> list[float]:
        """For each healthy alloc that the update placed less than `stagger` ago, when that will be over."""
        plan, stagger = self.plan, self.plan.spec.update_of(self.group).stagger
        healthy = self.allocs.cohort(Standing.AVAILABLE, plan.version).values()
        return [
            a.created_at + stagger
            for a in healthy
            if a.created_at + stagger > plan.now and _is_from_an_update(a)
        ]


def _is_from_an_update(alloc: Alloc) -> bool:
    return isinstance(alloc.placed_because, Replaces) and isinstance(alloc.placed_because.because, Updating)
