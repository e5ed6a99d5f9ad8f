"""Holding a job until those that its `after` names are healthy or have succeeded."""

from collections.abc import Iterator

from roust_protocol.model.job import JobKey
from roust_protocol.waits import AwaitingJob, NoRoom
from roust_server.state.group_state import Standing
from roust_server.state.job_state import JobState
from roust_server.state.rollouts import is_healthy
from roust_server.state.state import State


def unmet(state: State, job: JobState) -> Iterator[AwaitingJob]:
    """All must be met at one time."""
    head = job.head
    if head.stopped or not head.awaited:
        return
    if any(version == head.version for _, version, _ in job.census):  # a history that was lost released it
        return
    for other_id in head.awaited:
        key = JobKey(head.key.namespace, other_id)
        if (other := state.jobs.get(key)) is None:
            yield AwaitingJob(key, "be run", "there is no such job")
        elif not _is_met(other):
            yield AwaitingJob(key, "succeed" if other.spec.is_batch else "be healthy", _fault_of(other))


def _is_met(other: JobState) -> bool:
    if other.head.stopped or other.head.held:
        return False
    return _has_succeeded(other) if other.spec.is_batch else _is_healthy(other)


def _fault_of(other: JobState) -> str:
    """Why time alone is not likely to help, if it is not."""
    if other.head.stopped:
        return "it is stopped"
    if other.head.held:
        return "it is held since a recovery"
    if other.spec.is_parent:
        return "it only launches other jobs, and never ends"
    if other.is_dead:
        return "it has failed" if any(group.filled for group in other.groups.values()) else "it has no allocs"
    for wait in other.open_evaluation.waits if other.open_evaluation else ():
        if isinstance(wait, NoRoom):
            return "it does not fit"
        if isinstance(wait, AwaitingJob) and wait.why:
            return f'it is itself held for job "{wait.job}"'
    rollout = other.current.rollout_end
    return "its rollout has failed" if rollout and rollout.how == "failed" else ""


def _has_succeeded(job: JobState) -> bool:
    groups = [job.group(group.name) for group in job.spec.groups]
    succeeded = sum(allocs.count(Standing.SUCCEEDED) for allocs in groups)
    return job.is_dead and 0 < succeeded == sum(len(allocs.filled) for allocs in groups)


def _is_healthy(job: JobState) -> bool:
    """Now, and not merely once."""
    is_serving = any(allocs.count(Standing.AVAILABLE) for allocs in job.groups.values())
    return job.current.stable and is_serving and all(is_healthy(job, group) for group in job.spec.groups)
