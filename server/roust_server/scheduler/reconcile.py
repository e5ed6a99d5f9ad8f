"""Bringing a job's groups from what they have to what the job asks for."""

from collections.abc import Collection

from roust_protocol.model.job import Group
from roust_server.scheduler.disruptions import update_in_place
from roust_server.scheduler.every_node import NodeSlots, report_if_nowhere
from roust_server.scheduler.plan import Plan
from roust_server.scheduler.slots import Slots


def reconcile(plan: Plan, groups: Collection[Group]) -> None:
    kind = NodeSlots if plan.spec.per_node else Slots
    settled = [slots for group in groups if (slots := kind(plan, group)).settle()]
    # Every group is given its room before any is disrupted on the strength of what is left.
    for slots in settled:
        slots.fill()
    for slots in settled:
        if update_in_place(plan, slots.group, slots.allocs) or plan.is_full:
            plan.has_more = True
        else:
            slots.disrupt()
    if plan.spec.per_node:
        report_if_nowhere(plan, groups)
