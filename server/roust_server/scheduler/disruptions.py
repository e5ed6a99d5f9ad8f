"""Which of a group's allocs should go, and why. Whether they may is for the gate to say."""

from collections.abc import Iterator

from msgspec.structs import replace

from roust_protocol.model.job import Group
from roust_protocol.model.records import Alloc
from roust_protocol.reasons import Migrating, Reason, Requested, Updating
from roust_server.scheduler.gate import Disruption
from roust_server.scheduler.misplacement import well_placed
from roust_server.scheduler.plan import Plan
from roust_server.state.group_state import STAYING, GroupState


def update_in_place(plan: Plan, group: Group, allocs: GroupState) -> bool:
    """Returns whether there was anything to update."""
    cohorts = [
        (version, cohort)
        for version, cohort in allocs.cohorts(*STAYING)
        if version != plan.version and not plan.outdated_by(group, version)
    ]
    due = well_placed(plan, group, cohorts) if cohorts else ()
    updated = [plan.put(replace(alloc, version=plan.version)) for alloc in plan.sliced(due)]
    return bool(updated)


def disruptions(plan: Plan, group: Group, allocs: GroupState) -> Iterator[Disruption]:
    """An alloc has one cause at a time: an operator's request, else a drain, else an update."""
    singled_out: dict[str, tuple[Alloc, Reason]] = {}
    for alloc in sorted(plan.on_draining_nodes.get(group.name, ()), key=lambda a: (a.index, a.node)):
        forced = plan.state.drains[alloc.node].forced
        # Batch work is left to finish, and what is out of reach may still be the only copy.
        if forced or alloc.next or (alloc.live and not plan.spec.is_batch):
            singled_out[alloc.id] = (alloc, Migrating(alloc.node, forced))
    for _, alloc in sorted(allocs.asked.items()):
        strongest = min(alloc.asked, key=lambda action: ("stop", "restart", "signal").index(action.kind))
        singled_out[alloc.id] = (alloc, Requested(strongest.kind, strongest.actor))
    for alloc, cause in singled_out.values():
        if alloc.id in plan.allocs:  # it has just been replaced
            plan.has_more = True
        else:
            yield Disruption({alloc.slot: alloc}, cause)

    taken = {alloc.slot for alloc, _ in singled_out.values() if not alloc.next}
    for version, cohort in allocs.cohorts(*STAYING):
        if version == plan.version:
            continue
        if overlap := cohort.keys() & taken:
            cohort = cohort.copy()
            for slot in overlap:
                del cohort[slot]
        if cohort:  # with all else updated in place, what is not outdated is on the wrong node
            yield Disruption(
                cohort, Updating(plan.version, plan.outdated_by(group, version) or ("its nodes",))
            )
