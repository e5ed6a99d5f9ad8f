"""The one gate that every voluntary stop, restart and signal passes, whatever its cause."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from msgspec.structs import replace

from roust_protocol.model.job import Group
from roust_protocol.model.records import Alloc
from roust_protocol.reasons import Migrating, Preempted, Reason, Requested, Updating
from roust_protocol.waits import Paced, Preempting, Sparing
from roust_server.scheduler.plan import Plan
from roust_server.scheduler.preemption import Clearing, ceiling_of
from roust_server.state.group_state import Cohort, Standing, in_order


class Disruption(NamedTuple):
    """Allocs that stand alike, and should go for the same cause."""

    allocs: Cohort
    cause: Reason

    @property
    def standing(self) -> Standing:
        return Standing.of(next(iter(self.allocs.values())))


class Pace(NamedTuple):
    block: Literal["update", "migrate"]
    limit: int


def dismiss(plan: Plan, allocs: Iterable[Alloc], cause: Reason) -> None:
    """Allocs that the job no longer wants are no part of its availability, so they pass freely."""
    for alloc in plan.sliced(allocs):
        plan.record_stop(replace(alloc, dismissed=True), cause)


def evict_by_force(plan: Plan) -> None:
    """All that can be done to a held job."""
    draining = (alloc for allocs in plan.on_draining_nodes.values() for alloc in allocs)
    for alloc in plan.sliced(alloc for alloc in draining if plan.state.drains[alloc.node].forced):
        plan.record_stop(alloc, Migrating(alloc.node, forced=True))


def make_room(
    plan: Plan, group: Group, wanted: int, nodes: Sequence[str] | None = None, replacing: Sequence[Alloc] = ()
) -> list[str]:
    """Evict less urgent work for allocs that do not fit. Returns a node for each that will have room.

    With `nodes` it is for one alloc on each. Those that an update is `replacing` lend their own room.
    """
    ceiling = ceiling_of(plan.state, plan.spec)
    if not wanted or ceiling is None or not plan.state.evictable.has_any_up_to(ceiling):
        return []
    if any(_frees_own_room(plan, alloc) for alloc in plan.allocs.values()):
        plan.has_more = True  # the next look can count on that room
        return []
    clearing, key = Clearing(plan, group, ceiling, nodes, replacing), plan.key(group)
    clearing.find(wanted)
    for victim in plan.sliced(clearing.victims):
        by = key if victim.job.namespace == key.job.namespace else None
        plan.put(replace(victim, stopped_because=Preempted(by, plan.spec.priority), asked=()))
    if clearing.nodes:
        own = tuple(sorted(set(clearing.nodes) - plan.closed))
        shared = tuple(sorted(set(clearing.nodes) & plan.closed))
        plan.wait(Preempting(key, len(clearing.nodes), own, group.ask, shared))
    if in_the_way := (clearing.spared if len(clearing.nodes) < wanted else {}) | clearing.awaited:
        plan.wait(Sparing(key, tuple(in_the_way.values()), tuple(clearing.unfinished)))
    return clearing.nodes


def _frees_own_room(plan: Plan, alloc: Alloc) -> bool:
    if not alloc.stopped_because or isinstance(alloc.stopped_because, Updating | Preempted):
        return False
    return alloc.live and not plan.state.allocs[alloc.id].stopped_because


class Gate:
    """All causes share one count of what is out of service, and each has its own limit for it."""

    def __init__(self, plan: Plan, group: Group, unavailable: int) -> None:
        self._plan, self._group = plan, group
        self._unavailable = unavailable
        self._excused = 0
        self._held: Counter[Pace] = Counter()
        self._homeless: list[Alloc] = []
        self._due = 0  # those of them that the pace would let go

    def admit(self, wanted: Sequence[Disruption]) -> None:
        """Carry out what the group can bear, and say what the rest is waiting for."""
        plan = self._plan
        # An alloc that must go need not first prove its health. That excuses its like, but no healthy one.
        self._excused = sum(len(d.allocs) for d in wanted if d.standing is Standing.UNPROVEN)
        for disruption in sorted(wanted, key=self._turn):
            self._admit(disruption)
        for pace, count in self._held.items():
            plan.wait(Paced(plan.key(self._group), count, pace.block, pace.limit, self._unavailable))
        coming = make_room(plan, self._group, self._due, replacing=self._homeless)
        if missing := len(self._homeless) - len(coming):
            plan.wait(plan.room.explain(self._group, missing, for_update=True))

    def _turn(self, disruption: Disruption) -> tuple[bool, bool]:
        """What goes regardless is counted first. Of the rest, allocs not yet proven healthy cost least."""
        return self._pace(disruption) is not None, disruption.standing is Standing.AVAILABLE

    def _admit(self, disruption: Disruption) -> None:
        pace, standing = self._pace(disruption), disruption.standing
        for position, alloc in enumerate(in_order(disruption.allocs)):
            if pace and not self._can_spare(standing, pace):
                self._held[pace] += len(disruption.allocs) - position
                return
            if not self._plan.has_space():
                return
            if not self._has_room_for_successor(alloc, disruption.cause):
                self._homeless.append(alloc)
                self._due += not pace or self._can_spare(standing, pace, self._due)
            elif not self._carry_out(alloc, disruption.cause).serving:
                self._spend(standing)

    def _can_spare(self, standing: Standing, pace: Pace, besides: int = 0) -> bool:
        excused = self._excused if standing is Standing.UNPROVEN else 0
        return self._unavailable + besides - excused < pace.limit

    def _spend(self, standing: Standing) -> None:
        if standing is Standing.AVAILABLE:
            self._unavailable += 1
        elif standing is Standing.UNPROVEN:
            self._excused -= 1

    def _has_room_for_successor(self, alloc: Alloc, cause: Reason) -> bool:
        """An update stops no working alloc that it has no room to replace."""
        at_stake = isinstance(cause, Updating) and alloc.serving
        return not at_stake or self._plan.unpromised_room.reserve(self._group, alloc)

    def _pace(self, disruption: Disruption) -> Pace | None:
        job, group = self._plan.spec, self._group
        if not self._plan.paced:
            return None
        if disruption.standing not in (Standing.AVAILABLE, Standing.UNPROVEN):
            return None  # it serves nobody
        match disruption.cause:
            case Migrating(forced=False):
                return Pace("migrate", job.migrate_of(group).max_parallel)
            case Updating() if not job.is_batch and job.update_of(group).max_parallel:
                return Pace("update", job.update_of(group).max_parallel)
        return None

    def _carry_out(self, alloc: Alloc, cause: Reason) -> Alloc:
        plan = self._plan
        if not isinstance(cause, Requested) or cause.action == "stop":
            plan.has_more |= not alloc.live  # no exit will come to prompt its replacement
            return plan.record_stop(alloc, cause)
        plan.has_more = True  # the request may have hidden another cause
        last = alloc.actions[-1].serial if alloc.actions else alloc.progress.obeyed
        numbered = (replace(action, serial=last + n) for n, action in enumerate(alloc.asked, 1))
        return plan.put(replace(alloc, asked=(), actions=(*alloc.actions, *numbered)))
