"""Jobs and their rollouts, summed up."""

from heapq import nlargest
from typing import Literal, get_args

from roust_protocol.model.job import JobKey
from roust_protocol.model.records import JobVersion
from roust_protocol.views import GroupSummary, JobDetail, JobStatus, JobView, Rollout
from roust_protocol.waits import NoRoom
from roust_server.state.group_state import Standing
from roust_server.state.job_state import JobState
from roust_server.state.relations import Relations
from roust_server.state.rollouts import rollout_of, tally, unhealthy
from roust_server.state.state import State

_ROLLOUT_STATUS: dict[str | None, tuple[Literal["running", "successful", "failed", "cancelled"], str]] = {
    None: ("running", "Deployment is running"),
    "successful": ("successful", "Deployment completed successfully"),
    "failed": ("failed", "Failed due to unhealthy allocations"),
    "superseded": ("cancelled", "Cancelled due to newer version of job"),
    "stopped": ("cancelled", "Cancelled because job is stopped"),
}


def job_view(job: JobState, relations: Relations) -> JobView:
    spec, head, evaluation = job.spec, job.head, job.open_evaluation
    wants_none = head.stopped or spec.is_parent
    groups = {
        group.name: GroupSummary(desired=0 if wants_none else job.slots_of(group)) for group in spec.groups
    }
    for (name, _, alloc_status), count in job.census.items():
        summary = groups.setdefault(name, GroupSummary())
        setattr(summary, alloc_status, getattr(summary, alloc_status) + count)
    for name, summary in groups.items():
        available = job.group(name).cohorts(Standing.AVAILABLE)
        summary.healthy = sum(
            len(cohort) for version, cohort in available if head.held or version == head.version
        )
        summary.unhealthy = unhealthy(job, name, head.version)
    for wait in evaluation.waits if evaluation else ():
        if isinstance(wait, NoRoom) and not wait.for_update:
            groups[wait.group.name].queued += wait.missing
    if spec.per_node and not wants_none:
        for name, summary in groups.items():  # a vacated slot without room is among the queued
            summary.desired += max(0, summary.queued - job.group(name).count(Standing.VACATED))
    current = job.current
    return JobView(
        head.key,
        spec.name or spec.id,
        spec.type,
        spec.priority,
        spec.datacenters,
        head.version,
        current.submitted_at,
        current.submitted_by,
        job.status,
        head.stopped,
        groups,
        evaluation,
        head.held is not None,
        spec.node_pool,
        spec.meta,
        current.stable,
        job.check_index,
        head.created_index,
        head.modified_index,
        spec.parent,
        spec.dispatched,
        spec.periodic,
        spec.parameterized,
        spec.after,
        relations.child_counts(head.key) if spec.is_parent else None,
    )


def job_detail(job: JobState, version: JobVersion, relations: Relations) -> JobDetail:
    return JobDetail(job_view(job, relations), version)


def latest_children(state: State, parent: JobKey, limit: int) -> list[JobView]:
    ids = (child for status in get_args(JobStatus) for child in state.relations.children(parent, status))
    children = (state.jobs[JobKey(parent.namespace, child)] for child in ids)
    latest = nlargest(limit, children, key=lambda child: child.head.created_index)
    return [job_view(child, state.relations) for child in reversed(latest)]


def rollout_view(job: JobState, version: JobVersion) -> Rollout:
    end = version.rollout_end
    return Rollout(
        rollout_of(version),
        job.head.key,
        version.version,
        version.spec.priority,
        *_ROLLOUT_STATUS[end.how if end else None],
        end.groups if end else tally(job, version),
        version.submitted_at,
        end.at if end else None,
        version.created_index,
        version.modified_index,
    )
