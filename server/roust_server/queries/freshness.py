"""When the answer to a query may last have changed. A change touches topics, and a query rests on some."""

from collections.abc import Iterator
from typing import Literal, NamedTuple, assert_never

from roust_protocol import queries
from roust_protocol.errors import NotFound, Refused
from roust_protocol.model.job import JobKey
from roust_protocol.model.members import Enrolment, Revocation, Server, Token
from roust_protocol.model.records import (
    Alloc,
    Cluster,
    Drain,
    Evaluation,
    JobHead,
    JobVersion,
    Namespace,
    Node,
    Submission,
)
from roust_protocol.model.rights import EVERY_NAMESPACE as ALL
from roust_protocol.model.rights import Rights
from roust_protocol.model.scheduling import NodePool, Scheduling
from roust_server.events import Decision
from roust_server.queries.pages import job_named_in
from roust_server.state import changes
from roust_server.state.lookup import Scope, find_alloc, find_evaluation, find_node, find_rollout
from roust_server.state.state import State

_ByJob = Literal["jobs", "allocs", "evaluations", "children"]  # and by namespace
_ByNode = Literal["nodes", "on node", "node extras"]
_Table = _ByJob | _ByNode | Literal["namespaces", "pools", "members"]
Topic = tuple[_Table, JobKey | str]  # ALL is the whole of a table

_MAX_TOPICS = 500_000


class Basis(NamedTuple):
    topics: list[Topic]
    changed_at: int


class Freshness:
    def __init__(self, state: State) -> None:
        self._state = state
        self._changed_at: dict[Topic, int] = {}
        self._floor = state.index  # topics not listed may have changed as late as this

    def notice(self, decision: Decision) -> dict[Topic, int]:
        """Call this before the decision is applied. Returns the topics that it touches."""
        index = decision.moment.index
        if len(self._changed_at) > _MAX_TOPICS:
            self._changed_at, self._floor = {}, index
        touched = dict.fromkeys(_touched(self._state, decision.changes), index)
        self._changed_at |= touched
        return touched

    def basis(self, query: queries.Query, rights: Rights) -> Basis:
        state = self._state
        try:
            match query:  # one record knows its own index, whatever else of its job changes
                case queries.GetAlloc():
                    alloc = find_alloc(state, query.namespace, query.alloc, rights)
                    return Basis([("allocs", alloc.job)], alloc.modified_index)
                case queries.GetEvaluation():
                    evaluation = find_evaluation(state, Scope(query.namespace, rights), query.evaluation)
                    return Basis([("evaluations", evaluation.job)], evaluation.modified_index)
            topics = _rests_on(state, query, rights)
        except (NotFound, Refused):
            topics = _could_bring(query)
        return Basis(topics, max(self._changed_at.get(topic, self._floor) for topic in topics))


def _touched(state: State, made: list[changes.Change]) -> Iterator[Topic]:
    allocs = [change for change in made if type(change) is Alloc]
    yield from [("on node", alloc.node) for alloc in allocs]
    for job in dict.fromkeys([alloc.job for alloc in allocs]):
        yield from _of_job("allocs", job)
    for change in made:
        if type(change) is not Alloc:
            yield from _touched_by(state, change)
            if parent := _parent_affected_by(state, change):
                yield "children", parent


def _parent_affected_by(state: State, change: changes.Change) -> JobKey | None:
    """Its summary counts its children by status."""
    match change:
        case JobVersion():
            return change.spec.parent_key
        case JobHead(key=key) | Evaluation(job=key) | changes.RemoveJob(job=key) if key in state.jobs:
            return state.jobs[key].spec.parent_key
    return None


def _touched_by(state: State, change: changes.Change) -> list[Topic]:
    match change:
        case Evaluation() | changes.RemoveEvaluation():
            return _of_job("evaluations", change.job)
        case JobHead() if change.key.namespace not in state.namespaces:
            return [*_of_job("jobs", change.key), ("namespaces", ALL)]
        case JobHead():
            return _of_job("jobs", change.key)
        case JobVersion():
            return _of_job("jobs", change.spec.key)
        case Submission() | changes.RemoveVersion():
            return _of_job("jobs", change.job)
        case changes.RemoveAlloc():
            return [*_of_job("allocs", change.job), ("on node", change.node)]
        case changes.RemoveJob(job=key):
            nodes: list[Topic] = [("on node", alloc.node) for alloc in state.jobs[key].allocs.values()]
            return [*_of_job("jobs", key), *_of_job("allocs", key), *_of_job("evaluations", key), *nodes]
        case Node() if change.fingerprint.pool not in state.pools.by_name:
            return [("nodes", change.name), ("nodes", ALL), ("pools", ALL)]
        case Scheduling() | NodePool() | changes.RemoveNodePool():
            return [("pools", ALL)]
        case Node(name=node) | changes.RemoveNode(node=node):
            return [("nodes", node), ("nodes", ALL)]
        case Drain() | changes.RemoveDrain() | Enrolment():
            return [("node extras", change.node), ("node extras", ALL)]
        case changes.RemoveMember(table="enrolments"):
            return [("node extras", change.key), ("node extras", ALL)]
        case Namespace() | changes.RemoveNamespace():
            return [("namespaces", ALL)]
        case Cluster() | Server() | Token() | Revocation() | changes.RemoveMember():
            return [("members", ALL)]
    return []


def _of_job(table: _Table, job: JobKey) -> list[Topic]:
    return [(table, job), (table, job.namespace), (table, ALL)]


def _summaries(part: JobKey | str) -> list[Topic]:
    return [("jobs", part), ("allocs", part), ("evaluations", part)]


def _rests_on(state: State, query: queries.Query, rights: Rights) -> list[Topic]:
    match query:
        case queries.GetAllocDetail():
            return _summaries(find_alloc(state, query.namespace, query.alloc, rights).job)
        case queries.GetRollout():
            version = find_rollout(state, Scope(query.namespace, rights), query.rollout)
            key = version.spec.key
            return [("jobs", key)] if version.rollout_end else [("jobs", key), ("allocs", key)]
        case queries.GetNode():
            name = find_node(state, query.node, 1).name
            own: list[Topic] = [("nodes", name), ("on node", name), ("node extras", name)]
            return own + _drain_waits(state) if name in state.drains else own
        case queries.ListNodeAllocs(node=node) | queries.PageAllocs(node=node) if node:
            name = find_node(state, node, 1).name
            return [("on node", name), ("nodes", name)]
        case queries.PageAllocs() if evaluation := state.evaluations.get(query.evaluation):
            return [("allocs", evaluation.job), ("evaluations", evaluation.job)]
        case queries.ListNodes():
            return [("nodes", ALL), ("node extras", ALL), ("allocs", ALL), *_drain_waits(state)]
        case queries.ListDrains():
            return [("node extras", ALL), *_drain_waits(state)]
    return _could_bring(query)


def _drain_waits(state: State) -> list[Topic]:
    return [*_summaries(ALL), ("nodes", ALL), ("node extras", ALL)] if state.drains else []


def _could_bring(query: queries.Query) -> list[Topic]:
    """What a query rests on by its words alone, which holds also for something that does not exist yet."""
    match query:
        case queries.GetJob() | queries.GetJobDetail():
            return [*_summaries(query.job), ("children", query.job)]
        case queries.GetVersion() | queries.GetSource() | queries.ListVersions():
            return [("jobs", query.job)]
        case queries.ListJobAllocs() | queries.ListRollouts():
            return [("jobs", query.job), ("allocs", query.job)]
        case queries.ListChildren():
            return _summaries(query.job.namespace)
        case queries.ListEvaluations():
            return [("jobs", query.job), ("evaluations", query.job)]
        case queries.ListJobs() | queries.PageJobs() | queries.GetAllocDetail():
            return _summaries(query.namespace)
        case queries.GetRollout() | queries.PageRollouts():
            return [("jobs", query.namespace), ("allocs", query.namespace)]
        case queries.GetAlloc():
            return [("allocs", query.namespace)]
        case queries.GetEvaluation():
            return [("evaluations", query.namespace)]
        case queries.PageAllocs() if query.evaluation:
            return [("evaluations", query.namespace)]
        case queries.PageAllocs():
            return [("nodes", ALL) if query.node else ("allocs", job_named_in(query) or query.namespace)]
        case queries.PageEvaluations():
            return [("evaluations", job_named_in(query) or query.namespace)]
        case queries.PageNodes() | queries.GetNode() | queries.ListNodeAllocs():
            return [("nodes", ALL)]
        case queries.ListNodes() | queries.ListDrains() | queries.ListServers():
            return [("nodes", ALL), ("members", ALL)]
        case queries.ListNamespaces() | queries.GetNamespace():
            return [("namespaces", ALL)]
        case queries.GetScheduling() | queries.ListNodePools() | queries.GetNodePool():
            return [("pools", ALL)]
        case queries.GetCluster() | queries.ListTokens() | queries.GetOwnToken():
            return [("members", ALL)]
        case _:
            assert_never(query)
