"""The answer to each query."""

from typing import assert_never

from roust_protocol import queries
from roust_protocol.errors import NotFound
from roust_protocol.model.members import Token
from roust_protocol.model.records import Submission
from roust_protocol.views import AllocDetail, Roster
from roust_server.controllers.recovery import awaited
from roust_server.queries import pages
from roust_server.queries.job_views import job_detail, job_view, latest_children, rollout_view
from roust_server.queries.node_views import drains_for, node_view
from roust_server.state.job_state import JobState
from roust_server.state.lookup import (
    Scope,
    find_alloc,
    find_evaluation,
    find_job,
    find_namespace,
    find_node,
    find_pool,
    find_rollout,
    find_version,
)
from roust_server.state.rollouts import rollout_of
from roust_server.state.state import State


def answer(state: State, query: queries.Query, asker: Token, now: float) -> object:
    """Raises NotFound or Refused."""
    rights = asker.rights
    if isinstance(query, queries.AboutJob):
        return _about_job(state, find_job(state, query.job, rights), query)
    match query:
        case queries.GetCluster():
            return state.cluster
        case queries.ListJobs():
            scope = Scope(query.namespace, rights, "list-jobs")
            covered = (job for key, job in state.jobs.items() if scope.covers(key.namespace))
            return [job_view(job, state.relations) for job in covered]
        case queries.GetEvaluation():
            return find_evaluation(state, Scope(query.namespace, rights), query.evaluation)
        case queries.GetRollout():
            version = find_rollout(state, Scope(query.namespace, rights), query.rollout)
            return rollout_view(state.jobs[version.spec.key], version)
        case queries.GetAlloc():
            return find_alloc(state, query.namespace, query.alloc, rights)
        case queries.GetAllocDetail():
            alloc = find_alloc(state, query.namespace, query.alloc, rights)
            job = state.jobs[alloc.job]
            return AllocDetail(alloc, job_detail(job, job.versions[alloc.version], state.relations))
        case queries.ListNamespaces():
            return [state.namespaces[name] for name in sorted(state.namespaces) if rights.reach(name)]
        case queries.GetNamespace():
            return find_namespace(state, query.name)
        case queries.GetScheduling():
            return state.pools.scheduling
        case queries.ListNodePools():
            return [pool for _, pool in sorted(state.pools.by_name.items())]
        case queries.GetNodePool():
            return find_pool(state, query.name)
        case queries.ListNodes():
            drains = drains_for(state, asker)
            return [node_view(state, node, drains) for node in state.nodes.values()]
        case queries.GetNode():
            node = find_node(state, query.node, 1)
            return node_view(state, node, drains_for(state, asker) if node.name in state.drains else {})
        case queries.ListNodeAllocs():
            allocs = state.on_node(find_node(state, query.node, 1).name)
            return [alloc for alloc in allocs if rights.allow("read-job", alloc.job.namespace)]
        case queries.ListDrains():
            return list(drains_for(state, asker).values())
        case queries.ListServers():
            return roster(state, now)
        case queries.ListTokens():
            return list(state.members.tokens.values())
        case queries.GetOwnToken():
            return asker
        case queries.PageJobs():
            return pages.jobs(state, query, rights)
        case queries.PageNodes():
            return pages.nodes(state, query)
        case queries.PageAllocs():
            return pages.allocs(state, query, rights)
        case queries.PageEvaluations():
            return pages.evaluations(state, query, rights)
        case queries.PageRollouts():
            return pages.rollouts(state, query, rights)
        case _:
            assert_never(query)


def roster(state: State, now: float) -> Roster:
    return Roster(state.cluster, list(state.members.servers.values()), now, state.index, awaited(state))


def _about_job(state: State, job: JobState, query: queries.AboutJob) -> object:
    match query:
        case queries.GetJob():
            return job_view(job, state.relations)
        case queries.GetJobDetail():
            return job_detail(job, find_version(job, query.version), state.relations)
        case queries.GetVersion():
            return find_version(job, query.version)
        case queries.GetSource():
            return _source(job, find_version(job, query.version).version)
        case queries.ListVersions():
            return list(job.versions.values())
        case queries.ListJobAllocs():
            return list(job.allocs.values())
        case queries.ListEvaluations():
            return list(job.evaluations.values())
        case queries.ListChildren():
            return latest_children(state, query.job, query.limit)
        case queries.ListRollouts():
            return [rollout_view(job, version) for version in job.versions.values() if rollout_of(version)]
        case _:
            assert_never(query)


def _source(job: JobState, version: int) -> Submission:
    if submission := job.sources.get(version):
        return submission
    raise NotFound(
        f'version {version} of job "{job.head.key}" came with no source; try `roust job inspect`',
        "source",
    )
