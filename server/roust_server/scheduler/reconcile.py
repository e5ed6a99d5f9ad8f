"""Bringing one group from what it has to what its job asks for."""

from roust_protocol.model.job import Group
from roust_server.scheduler.disconnect import expire_unknown, reunite
from roust_server.scheduler.disruptions import disruptions, update_in_place
from roust_server.scheduler.gate import Gate
from roust_server.scheduler.openings import fill_openings
from roust_server.scheduler.plan import Plan
from roust_server.scheduler.slots import resize, start_afresh
from roust_server.state.group_state import Standing


def reconcile(plan: Plan, group: Group) -> None:
    allocs = plan.job.group(group.name)
    # Each of these may change which alloc holds which slot, and all that follows must see that first.
    for step in (start_afresh, reunite, expire_unknown, resize) if allocs else ():
        changes_before = len(plan.allocs)
        step(plan, group, allocs)
        if plan.is_full or len(plan.allocs) > changes_before:
            plan.has_more = True
            return

    # New allocs are not paced, but they count as unavailable when the gate weighs the old ones.
    never_filled = fill_openings(plan, group, allocs)
    if update_in_place(plan, group, allocs) or plan.is_full:
        plan.has_more = True
    elif wanted := list(disruptions(plan, group, allocs)):
        unavailable = group.count - never_filled - allocs.count(Standing.AVAILABLE)
        Gate(plan, group, max(0, unavailable)).admit(wanted)
