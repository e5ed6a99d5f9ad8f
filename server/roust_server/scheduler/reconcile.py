"""Bringing one group from what it has to what its job asks for."""

from msgspec.structs import replace

from roust_protocol.model.job import Group
from roust_protocol.model.records import Alloc
from roust_protocol.reasons import JobStopped, Migrating, Reason, Requested, Scaled, Updating
from roust_server.scheduler.disconnect import expire_unknown, reunite
from roust_server.scheduler.feasibility import mismatch
from roust_server.scheduler.gate import Disruption, dismiss, pass_gate
from roust_server.scheduler.openings import fill_openings
from roust_server.scheduler.plan import Plan
from roust_server.scheduler.slots import sort_into_slots
from roust_server.state.columns import Kind


def reconcile(plan: Plan, group: Group) -> None:
    if fresh_from := plan.job.head.fresh_from:
        dismiss(plan, [a for a in plan.unreplaced(group.name) if a.version < fresh_from], JobStopped())
    if plan.has_more:
        return
    _settle_disconnects(plan, group)

    slots = sort_into_slots(plan, group)
    dismiss(plan, slots.surplus, Scaled(group.name, group.count))
    # New allocs are not paced, but they count as unavailable when the gate weighs the old ones.
    never_filled = fill_openings(plan, group, slots)

    disruptions, available = [], 0
    version, drains = plan.job.head.version, plan.state.drains
    for alloc in (*slots.filled, *(alloc for chain in slots.originals.values() for alloc in chain)):
        if alloc.version != version or alloc.asked or alloc.node in drains:
            alloc = _updated_in_place(plan, group, plan.latest(alloc))
            if cause := _cause_to_disrupt(plan, group, alloc):
                disruptions.append(Disruption(alloc, cause))
        available += alloc.available
    if disruptions:
        pass_gate(plan, group, disruptions, max(0, group.count - never_filled - available))


def _settle_disconnects(plan: Plan, group: Group) -> None:
    allocs = plan.unreplaced(group.name)
    if chains := {alloc.index: list[Alloc]() for alloc in allocs if alloc.next}:
        for alloc in allocs:
            if alloc.index in chains:
                chains[alloc.index].append(alloc)
        for chain in chains.values():
            reunite(plan, group, chain)
        allocs = plan.unreplaced(group.name)
    expire_unknown(plan, group, [alloc for alloc in allocs if alloc.status == "unknown"])


def _updated_in_place(plan: Plan, group: Group, alloc: Alloc) -> Alloc:
    version = plan.job.head.version
    if (
        alloc.version == version
        or not alloc.live
        or alloc.stopped_because
        or _must_change(plan, group, alloc)
    ):
        return alloc
    return plan.put(replace(alloc, version=version)) if plan.allow(1) else alloc


def _cause_to_disrupt(plan: Plan, group: Group, alloc: Alloc) -> Reason | None:
    if alloc.stopped_because:
        return None
    if alloc.asked:
        strongest = min(alloc.asked, key=lambda action: ("stop", "restart", "signal").index(action.kind))
        return Requested(strongest.kind, strongest.actor)
    drain = plan.state.drains.get(alloc.node)
    if drain and drain.evicting and alloc.exited_at is None:
        # Batch work is left to finish, and what is out of reach may still be the only copy.
        movable = alloc.next or (alloc.live and plan.spec.type == "service")
        if movable or drain.forced:
            return Migrating(alloc.node, drain.forced)
    if (
        alloc.live
        and alloc.version != plan.job.head.version
        and (changed := _must_change(plan, group, alloc))
    ):
        return Updating(plan.job.head.version, changed)
    return None


def _must_change(plan: Plan, group: Group, alloc: Alloc) -> tuple[str, ...]:
    if outdated_by := plan.outdated_by(alloc):
        return outdated_by
    return ("where it may run",) if mismatch(Kind.of(plan.state.nodes[alloc.node]), plan.spec, group) else ()
