"""Keeping the room that was cleared for a job, while the job cannot take it yet."""

from roust_protocol.model.job import Group
from roust_protocol.reasons import Updating
from roust_protocol.waits import Preempting, Sparing
from roust_server.scheduler.demand import Demand
from roust_server.scheduler.plan import Plan
from roust_server.scheduler.vacancy import Vacancy
from roust_server.state.group_state import Standing


def keep_clearances(plan: Plan) -> None:
    """Call this last. Without it, the victims would take their room back, and be evicted again."""
    if not (earlier := [wait for wait in plan.earlier_waits if isinstance(wait, Preempting | Sparing)]):
        return
    renewed = [wait for wait in plan.waits if isinstance(wait, Preempting)]
    for wait in earlier:
        if plan.job.head.stopped or (group := plan.spec.group(wait.group.name)) is None:
            continue
        if plan.has_more and all(new.group != wait.group for new in renewed):  # it has yet to be looked at
            if wait not in plan.waits:
                plan.wait(wait)
        elif isinstance(wait, Preempting) and (leaving := _leaving_for_update(plan, group)):
            taken = {node for new in renewed if new.group == wait.group for node in new.nodes}
            nodes = [
                node for node in wait.nodes if node not in taken and _would_fit(plan, group, node, leaving)
            ]
            if nodes:
                plan.wait(Preempting(wait.group, min(len(leaving), wait.count), tuple(nodes), group.ask))


def _leaving_for_update(plan: Plan, group: Group) -> set[str]:
    known = {alloc.id: alloc for alloc in plan.job.group(group.name).allocs(Standing.LEAVING)}
    return {
        alloc.id
        for alloc in (known | plan.allocs).values()
        if alloc.live and isinstance(alloc.stopped_because, Updating) and alloc.group == group.name
    }


def _would_fit(plan: Plan, group: Group, node: str, leaving: set[str]) -> bool:
    if node not in plan.state.nodes:
        return False
    vacancy = Vacancy.on(plan.state, node).without(a for a in plan.state.on_node(node) if a.id in leaving)
    return vacancy.fits(Demand.of(group))
