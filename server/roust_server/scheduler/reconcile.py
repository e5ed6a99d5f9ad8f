"""Bringing a job's groups from what they have to what the job asks for."""

from collections.abc import Iterable

from roust_protocol.model.job import Group
from roust_server.scheduler.disconnect import expire_unknown, reunite
from roust_server.scheduler.disruptions import disruptions, update_in_place
from roust_server.scheduler.gate import Gate
from roust_server.scheduler.openings import fill_openings
from roust_server.scheduler.plan import Plan
from roust_server.scheduler.slots import drop_displaced, resize, start_afresh
from roust_server.state.group_state import Standing


def reconcile(plan: Plan, groups: Iterable[Group]) -> None:
    settled = [group for group in groups if _slots_are_settled(plan, group)]
    # Every group is given its room before any is disrupted on the strength of what is left.
    never_filled = [fill_openings(plan, group, plan.job.group(group.name)) for group in settled]
    for group, unfilled in zip(settled, never_filled, strict=True):
        allocs = plan.job.group(group.name)
        if update_in_place(plan, group, allocs) or plan.is_full:
            plan.has_more = True
        elif wanted := list(disruptions(plan, group, allocs)):
            # New allocs are not paced, but they count as unavailable when the gate weighs the old ones.
            unavailable = group.count - unfilled - allocs.count(Standing.AVAILABLE)
            Gate(plan, group, max(0, unavailable)).admit(wanted)


def _slots_are_settled(plan: Plan, group: Group) -> bool:
    """Each of these steps may change which alloc holds which slot, and all that follows must see that."""
    allocs, changes_before = plan.job.group(group.name), len(plan.allocs)
    for step in (drop_displaced, start_afresh, reunite, expire_unknown, resize) if allocs else ():
        step(plan, group, allocs)
        if plan.is_full or len(plan.allocs) > changes_before:
            plan.has_more = True
            return False
    return True
