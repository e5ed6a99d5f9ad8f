"""One look at one job: every group is reconciled, and the job's evaluation records how it went."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain

from msgspec.structs import replace

from roust_protocol.model.job import GroupKey
from roust_protocol.model.records import Alloc, Evaluation, EvaluationStatus, JobHead
from roust_protocol.reasons import GroupRemoved, JobStopped
from roust_protocol.waits import AwaitingExit, NoRoom, Sparing
from roust_server.events import EvaluationDue, Moment
from roust_server.scheduler.gate import dismiss, evict_by_force
from roust_server.scheduler.periodic import launch_what_is_due
from roust_server.scheduler.plan import Plan
from roust_server.scheduler.prerequisites import unmet
from roust_server.scheduler.reconcile import reconcile
from roust_server.scheduler.stability import verdict
from roust_server.scheduler.upkeep import keep_clearances
from roust_server.state.changes import Change
from roust_server.state.group_state import FILLING, GroupState
from roust_server.state.job_state import JobState
from roust_server.state.state import State


def evaluate(state: State, event: EvaluationDue, moment: Moment) -> list[Change]:
    """Level-triggered: whatever prompted it, it changes nothing if nothing needs changing."""
    job = state.jobs.get(event.job)
    if job is None:
        return []
    plan = Plan(state, job, moment, event.slice)
    head, launched = _look(plan, moment)

    stopping = Counter({name: allocs.stopping for name, allocs in job.groups.items() if allocs.stopping})
    stopping.update(
        a.group for a in plan.allocs.values() if a.job == event.job and _is_newly_stopping(state, a)
    )
    for name, count in sorted(stopping.items()):
        plan.wait(AwaitingExit(GroupKey(event.job, name), count))
    busy = bool(plan.placed) or any(allocs.copies for allocs in job.groups.values())
    verdicts = () if head.awaited else verdict(plan)
    return [*plan.allocs.values(), *_bookkeeping(plan, head, event, busy), *verdicts, *launched]


def _look(plan: Plan, moment: Moment) -> tuple[JobHead, Sequence[Change]]:
    """Returns the job's head as it should now be, and the records of a child that it has launched."""
    job, head, spec = plan.job, plan.job.head, plan.spec
    if head.held:
        if _is_spent_orphan(job):
            return replace(head, held=None, stopped=True, stopped_index=moment.index), ()
        evict_by_force(plan)
        plan.wait(head.held)
    elif obstacles := list(unmet(plan.state, job)):
        _dismiss_former_runs(plan)
        for obstacle in obstacles:
            plan.wait(obstacle)
    else:
        _bring_into_line(plan)
        head = replace(head, awaited=()) if head.awaited else head
        if spec.periodic and not (head.stopped or spec.takes_dispatches):
            return launch_what_is_due(plan, head, moment)
    return head, ()


def _is_spent_orphan(job: JobState) -> bool:
    """A child that a recovery learnt of from its nodes. Nobody has a file with which to end its hold."""
    is_orphan = job.spec.parent and job.head.held and job.head.held.divergence == "unknown"
    return bool(is_orphan) and all(alloc.exited_at is not None for alloc in job.allocs.values())


def _dismiss_former_runs(plan: Plan) -> None:
    """A stop stands, though the job was run again before the scheduler saw it."""
    for _, allocs in sorted(plan.job.groups.items()):
        former = (alloc for alloc in _holders(allocs) if alloc.version < plan.job.head.fresh_from)
        dismiss(plan, former, JobStopped())


def _holders(allocs: GroupState) -> Iterator[Alloc]:
    return chain((alloc for _, alloc in sorted(allocs.originals.items())), allocs.allocs(*FILLING))


def _bring_into_line(plan: Plan) -> None:
    job = plan.job
    is_idle = job.head.stopped or plan.spec.is_parent
    wanted = {} if is_idle else {group.name: group for group in plan.spec.groups}
    for name in sorted(job.groups.keys() - wanted.keys()):
        dismiss(plan, _holders(job.groups[name]), JobStopped() if is_idle else GroupRemoved(plan.version))
    reconcile(plan, wanted.values())
    keep_clearances(plan)


def _is_newly_stopping(state: State, alloc: Alloc) -> bool:
    return alloc.stopped_because is not None and alloc.live and not state.allocs[alloc.id].stopped_because


def _bookkeeping(plan: Plan, head: JobHead, event: EvaluationDue, busy: bool) -> Iterator[Change]:
    status, before = _status(plan), plan.job.open_evaluation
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
    is_idle = not busy and (head.stopped or not plan.spec.is_parent)
    # Waiting for a returning node to confirm an exit must not reopen a launch.
    finished = is_idle and (status == "complete" or plan.job.has_had_its_run)
    if finished != (head.finished_at is not None):
        head = replace(head, finished_at=plan.now if finished else None)
    if head != plan.job.head:
        yield head


def _status(plan: Plan) -> EvaluationStatus:
    if plan.has_more:
        return "pending"
    if any(isinstance(wait, NoRoom | Sparing) for wait in plan.waits):
        return "blocked"
    return "waiting" if plan.waits else "complete"
