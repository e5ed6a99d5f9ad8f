"""One look at one job: every group is reconciled, and the job's evaluation records how it went."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain

from msgspec.structs import replace

from roust_protocol.model.job import GroupKey
from roust_protocol.model.records import Alloc, Evaluation, EvaluationStatus
from roust_protocol.reasons import GroupRemoved, JobStopped
from roust_protocol.waits import AwaitingExit, NoRoom
from roust_server.events import EvaluationDue, Moment
from roust_server.scheduler.gate import dismiss, evict_by_force
from roust_server.scheduler.plan import Plan
from roust_server.scheduler.reconcile import reconcile
from roust_server.scheduler.stability import verdict
from roust_server.state.changes import Change
from roust_server.state.group_state import in_order
from roust_server.state.state import State


def evaluate(state: State, event: EvaluationDue, moment: Moment) -> list[Change]:
    """Level-triggered: whatever prompted it, it changes nothing if nothing needs changing."""
    job = state.jobs.get(event.job)
    if job is None:
        return []
    plan = Plan(state, job, moment, event.slice)
    if job.head.held:
        evict_by_force(plan)
        plan.wait(job.head.held)
    else:
        _bring_into_line(plan)

    stopping = Counter({name: allocs.stopping for name, allocs in job.groups.items() if allocs.stopping})
    stopping.update(a.group for a in plan.allocs.values() if _is_newly_stopping(state, a))
    for name, count in sorted(stopping.items()):
        plan.wait(AwaitingExit(GroupKey(event.job, name), count))
    busy = bool(plan.placed) or any(allocs.copies for allocs in job.groups.values())
    return [*plan.allocs.values(), *_bookkeeping(plan, event, busy), *verdict(plan)]


def _bring_into_line(plan: Plan) -> None:
    job = plan.job
    wanted = {} if job.head.stopped else {group.name: group for group in plan.spec.groups}
    for name in sorted(job.groups.keys() - wanted.keys()):
        allocs = job.groups[name]
        originals = (alloc for _, alloc in sorted(allocs.originals.items()))
        cause = JobStopped() if job.head.stopped else GroupRemoved(plan.version)
        dismiss(plan, chain(originals, in_order(allocs.filled)), cause)
    reconcile(plan, wanted.values())


def _is_newly_stopping(state: State, alloc: Alloc) -> bool:
    return alloc.stopped_because is not None and alloc.live and not state.allocs[alloc.id].stopped_because


def _bookkeeping(plan: Plan, event: EvaluationDue, busy: bool) -> Iterator[Change]:
    status, before, head = _status(plan), plan.job.open_evaluation, plan.job.head
    if before or status != "complete" or plan.placed or plan.stopped:
        evaluation = before or Evaluation.of(plan.job.current, plan.evaluation, event.trigger, plan.now)
        evaluation = replace(
            evaluation,
            status=status,
            waits=tuple(plan.waits),
            wake_at=plan.wake_at,
            placed=evaluation.placed + plan.placed,
            stopped=evaluation.stopped + plan.stopped,
            closed_at=plan.now if status == "complete" else None,
        )
        if evaluation != before:
            yield evaluation
    finished = status == "complete" and not busy
    if finished != (head.finished_at is not None):
        yield replace(head, finished_at=plan.now if finished else None)


def _status(plan: Plan) -> EvaluationStatus:
    if plan.has_more:
        return "pending"
    if any(isinstance(wait, NoRoom) for wait in plan.waits):
        return "blocked"
    return "waiting" if plan.waits else "complete"
