"""Answers to queries, read from the state."""

from typing import Literal, assert_never

from msgspec.structs import replace

from roust_protocol import requests
from roust_protocol.model.job import GroupKey, JobKey
from roust_protocol.model.members import Token
from roust_protocol.model.records import Drain, Node
from roust_protocol.model.rights import EVERY_NAMESPACE
from roust_protocol.reasons import Held, Hidden, NoRoom, Wait
from roust_protocol.views import GroupSummary, JobView, NodeView, Roster
from roust_server.controllers.drain_waits import explained
from roust_server.controllers.recovery import awaited
from roust_server.state.group_state import Standing
from roust_server.state.job_state import JobState
from roust_server.state.lookup import find_alloc, find_evaluation, find_job, find_node
from roust_server.state.state import State

Topic = JobKey | str | None  # a job, a node, or anything at all


def answer(state: State, query: requests.Query, asker: Token, now: float) -> object:
    """Raises NotFound or Refused."""
    match query:
        case requests.GetCluster():
            return state.cluster
        case requests.ListJobs():
            listed = (
                job for key, job in state.jobs.items() if query.namespace in (EVERY_NAMESPACE, key.namespace)
            )
            return [
                _job_view(job) for job in listed if asker.rights.allow("list-jobs", job.head.key.namespace)
            ]
        case requests.GetJob():
            return _job_view(find_job(state, query.job))
        case requests.ListVersions():
            return list(find_job(state, query.job).versions.values())
        case requests.ListJobAllocs():
            return list(find_job(state, query.job).allocs.values())
        case requests.ListEvaluations():
            return list(find_job(state, query.job).evaluations.values())
        case requests.GetEvaluation():
            return find_evaluation(state, query.namespace, query.evaluation)
        case requests.GetAlloc():
            return find_alloc(state, query.namespace, query.alloc)
        case requests.ListNodes():
            drains = _drains_for(state, asker)
            return [_node_view(state, node, drains) for node in state.nodes.values()]
        case requests.GetNode():
            drains = _drains_for(state, asker) if query.node in state.drains else {}
            return _node_view(state, find_node(state, query.node), drains)
        case requests.ListNodeAllocs():
            allocs = state.on_node(find_node(state, query.node).name)
            return [alloc for alloc in allocs if asker.rights.allow("read-job", alloc.job.namespace)]
        case requests.ListDrains():
            return list(_drains_for(state, asker).values())
        case requests.ListServers():
            return roster(state, now)
        case requests.ListTokens():
            return list(state.members.tokens.values())
        case requests.GetOwnToken():
            return asker
        case _:
            assert_never(query)


def roster(state: State, now: float) -> Roster:
    return Roster(state.cluster, list(state.members.servers.values()), now, state.index, awaited(state))


def topic_of(state: State, query: requests.Query) -> Topic:
    """What must change for the answer to change. Raises NotFound or Refused."""
    match query:
        case (
            requests.GetJob()
            | requests.ListVersions()
            | requests.ListJobAllocs()
            | requests.ListEvaluations()
        ):
            return find_job(state, query.job).head.key
        case requests.GetEvaluation():
            return find_evaluation(state, query.namespace, query.evaluation).job
        case requests.GetAlloc():
            return find_alloc(state, query.namespace, query.alloc).job
        case requests.GetNode() | requests.ListNodeAllocs() if query.node not in state.drains:
            return find_node(state, query.node).name
    return None


def _job_view(job: JobState) -> JobView:
    spec, head, evaluation = job.spec, job.head, job.open_evaluation
    groups = {group.name: GroupSummary(desired=0 if head.stopped else group.count) for group in spec.groups}
    for (name, _, alloc_status), count in job.census.items():
        summary = groups.setdefault(name, GroupSummary())
        setattr(summary, alloc_status, getattr(summary, alloc_status) + count)
    for name, summary in groups.items():
        available = job.group(name).cohorts(Standing.AVAILABLE)
        summary.healthy = sum(
            len(cohort) for version, cohort in available if head.held or version == head.version
        )
    for wait in evaluation.waits if evaluation else ():
        if isinstance(wait, NoRoom) and not wait.for_update:
            groups[wait.group.name].queued += wait.missing
    status: Literal["pending", "running", "dead"] = "pending"
    if head.finished_at is not None and not evaluation:
        status = "dead"
    elif any(summary.pending or summary.running or summary.unknown for summary in groups.values()):
        status = "running"
    current = job.versions[head.version]
    return JobView(
        head.key,
        spec.name or spec.id,
        spec.type,
        spec.priority,
        spec.datacenters,
        head.version,
        current.submitted_at,
        current.submitted_by,
        status,
        head.stopped,
        groups,
        evaluation,
        head.held is not None,
    )


def _drains_for(state: State, asker: Token) -> dict[str, Drain]:
    """The right to read nodes shows no names of jobs."""

    def may_read(job: JobKey | None) -> bool:
        return job is None or asker.rights.allow("read-job", job.namespace)

    drains = explained(state)
    for node, drain in drains.items():
        baselines = tuple(baseline for baseline in drain.baselines if may_read(baseline.group.job))
        waits = tuple(wait for wait in drain.waits if may_read(_job_named_in(wait)))
        drains[node] = replace(
            drain, baselines=baselines, waits=waits if waits == drain.waits else (*waits, Hidden())
        )
    return drains


def _job_named_in(wait: Wait) -> JobKey | None:
    if isinstance(wait, Held):
        return wait.job
    group: GroupKey | None = getattr(wait, "group", None)
    return group.job if group else None


def _node_view(state: State, node: Node, drains: dict[str, Drain]) -> NodeView:
    name, enrolment = node.name, state.members.enrolments.get(node.name)
    expires_at = enrolment.expires_at if enrolment else None
    return NodeView(
        node, state.columns.claimed_on(name), len(state.on_node(name)), drains.get(name), expires_at
    )
