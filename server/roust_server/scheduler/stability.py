"""The verdict on a service or system job's current version: it is stable, or its rollout has failed."""

from collections.abc import Iterator
from itertools import filterfalse

from msgspec.structs import replace

from roust_protocol.model.records import JobVersion
from roust_protocol.waits import AwaitingExit, AwaitingReturn, RescheduleDelay
from roust_server.scheduler.every_node import is_set_aside
from roust_server.scheduler.plan import Plan
from roust_server.state.group_state import Standing
from roust_server.state.job_state import JobState
from roust_server.state.rollouts import ended, is_healthy, rollout_of, running_rollout


def is_unproven(job: JobState) -> bool:
    version, head = job.current, job.head
    return not (version.spec.is_batch or version.stable or version.reported_by or head.stopped or head.held)


def verdict(plan: Plan) -> Iterator[JobVersion]:
    """A failure stops nothing, so a rollout that has failed may yet succeed."""
    job, version = plan.job, plan.job.current
    if not is_unproven(job) or plan.has_more or any(isinstance(wait, AwaitingExit) for wait in plan.waits):
        return
    is_proven = all(is_healthy(job, group) for group in plan.spec.groups)
    if is_proven and (not plan.spec.per_node or _is_healthy_everywhere(plan)):
        stable = replace(version, stable=True)
        yield ended(job, stable, "successful", plan.now) if rollout_of(version) else stable
    elif running_rollout(version) and _has_failure(plan):
        yield ended(job, version, "failed", plan.now)


def _is_healthy_everywhere(plan: Plan) -> bool:
    """On every node that is not set aside. A job with no node at all is blocked, and so waits."""
    if plan.placed or any(not isinstance(wait, AwaitingReturn) for wait in plan.waits):
        return False
    for allocs in plan.job.groups.values():
        healthy = allocs.cohort(Standing.AVAILABLE, plan.version)
        others = filterfalse(healthy.__contains__, allocs.filled)
        if not all(is_set_aside(plan.state, allocs.filled[slot].node) for slot in others):
            return False
    return True


def _has_failure(plan: Plan) -> bool:
    """An older version's failure counts only if the new version does not cure it."""
    delayed = {wait.group.name for wait in plan.waits if isinstance(wait, RescheduleDelay)}
    for name, allocs in plan.job.groups.items():
        ailing = (Standing.IDLE,) if plan.version in allocs.ailing else ()
        for known in allocs.allocs(Standing.ENDED, Standing.GIVEN_UP, *ailing):
            alloc = plan.allocs.get(known.id, known)
            counts = alloc.version == plan.version or alloc.given_up_because or name in delayed
            if alloc.failing and counts:
                return True
    return False
