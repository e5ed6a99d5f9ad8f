"""The state of the cluster: immutable records, with indexes that `apply` keeps in step."""

import weakref
from collections.abc import Collection, Iterable, MutableMapping
from typing import Self

from sortedcontainers import SortedDict, SortedList

from roust_protocol.model.ids import node_id
from roust_protocol.model.job import JobKey
from roust_protocol.model.receipts import Receipt
from roust_protocol.model.records import (
    Alloc,
    Cluster,
    Drain,
    Evaluation,
    JobHead,
    JobVersion,
    Namespace,
    Node,
    Rejoining,
    Ruling,
    Submission,
    Term,
)
from roust_protocol.model.scheduling import NodePool, Scheduling
from roust_protocol.model.stamps import Stamp
from roust_server.state.catalogue import Catalogue
from roust_server.state.changes import (
    Change,
    Member,
    OfJob,
    OfLineage,
    OfPools,
    Put,
    Remove,
    RemoveAlloc,
    RemoveDrain,
    RemoveEvaluation,
    RemoveJob,
    RemoveMember,
    RemoveNamespace,
    RemoveNode,
    RemoveNodePool,
    RemoveOfJob,
    RemoveReceipt,
    RemoveRuling,
    RemoveVersion,
)
from roust_server.state.clearances import Clearances
from roust_server.state.columns import NodeColumns
from roust_server.state.evictable import Evictable
from roust_server.state.forking import CopyOnWrite, Overlay, fork_attributes
from roust_server.state.holdings import Holdings
from roust_server.state.job_state import JobState
from roust_server.state.lineage import Lineage
from roust_server.state.members import Members
from roust_server.state.pools import Pools
from roust_server.state.relations import Relations
from roust_server.state.residents import Residents
from roust_server.state.rollouts import rollout_of

_Tabled = Cluster | Namespace | Node | OfJob | Drain | Receipt | Remove
_NotAnAlloc = _Tabled | Member | RemoveMember | OfLineage | RemoveRuling | OfPools | RemoveNodePool
_ToJob = OfJob | RemoveOfJob


class State:
    """Tables keep their records in order of creation, also across a snapshot, so decisions may rely on it."""

    def __init__(self) -> None:
        self.index = 0  # of the last decision applied
        self.cluster = Cluster()
        self.namespaces = {"default": Namespace("default")}
        self.nodes: dict[str, Node] = {}
        self.jobs: CopyOnWrite[JobKey, JobState] = CopyOnWrite()
        self.allocs: MutableMapping[str, Alloc] = {}
        self.evaluations: dict[str, Evaluation] = {}
        self.drains: dict[str, Drain] = {}  # by node, and so in the order of the queue
        self.receipts: dict[tuple[str, str], Receipt] = {}
        self.pools = Pools()
        self.members = Members()
        self.lineage = Lineage()
        self.desired_versions: dict[str, int] = {}  # by node: the index at which its orders last changed

        self.columns = NodeColumns()
        self.holdings = Holdings()
        self.clearances = Clearances()
        self.evictable = Evictable()
        self.relations = Relations()
        self._unexited = Residents()
        self._exited = Residents()
        self.node_names: SortedDict[str, str] = SortedDict()  # by id
        self.job_ids: CopyOnWrite[str, SortedList[str]] = CopyOnWrite()  # by namespace
        self.rollouts: dict[str, JobVersion] = {}
        self.alloc_catalogue = Catalogue()
        self.evaluation_catalogue = Catalogue()
        self.rollout_catalogue = Catalogue()
        self._overlays: list[weakref.ref[Overlay[str, Alloc]]] = []  # the `allocs` of its forks

    def fork(self) -> Self:
        """A state of its own, to decide on and apply to. It has no catalogues, and is never stored."""
        allocs = Overlay(self.allocs)
        self._overlays = [*(known for known in self._overlays if known() is not None), weakref.ref(allocs)]
        return fork_attributes(self, allocs=allocs, _overlays=[])

    def on_node(self, node: str) -> Collection[Alloc]:
        """The allocs that hold claims there."""
        return self._unexited.on(node)

    def exited_on(self, node: str) -> list[Alloc]:
        """In no particular order."""
        return list(self._exited.on(node))

    def stranded(self) -> list[Alloc]:
        """Allocs whose exit nobody can confirm, because their node was removed."""
        removed = sorted(node for node in self._unexited.nodes() if node not in self.nodes)
        return [alloc for node in removed for alloc in self.on_node(node)]

    def has_seen(self, stamp: Stamp) -> bool:
        return self.lineage.includes(stamp, self.index)

    def has_rejoined(self, node: str) -> bool:
        """It has told this incarnation all that it remembers. A first incarnation has nothing to ask."""
        rejoining = self.lineage.rejoinings.get(node)
        return rejoining.done if rejoining else not self.cluster.incarnation

    def records(self) -> list[Put]:
        """A cut of the whole state. Records are shared, not copied; applying them in order rebuilds it."""
        return [
            self.cluster,
            *self.namespaces.values(),
            *self.pools.records(),
            *self.nodes.values(),
            *(job.head for job in self.jobs.values()),
            *(version for job in self.jobs.values() for version in job.versions.values()),
            *(source for job in self.jobs.values() for source in job.sources.values()),
            *self.allocs.values(),
            *self.evaluations.values(),
            *self.drains.values(),
            *self.receipts.values(),
            *self.members.records(),
            *self.lineage.records(),
        ]

    def apply(self, index: int, changes: Iterable[Change]) -> list[Alloc]:
        """Returns the allocs whose nodes need new orders."""
        self.index = index
        reassigned = []
        for change in changes:
            if not isinstance(change, Alloc):
                self._apply(change)
            elif self._put_alloc(change) and change.node in self.nodes:
                self.desired_versions[change.node] = index
                reassigned.append(change)
        return reassigned

    def _apply(self, change: _NotAnAlloc) -> None:
        if isinstance(change, _ToJob):
            self._apply_to_job(change)
            return
        match change:
            case Receipt():
                self.receipts[change.actor, change.request] = change
            case Node():
                if change.name not in self.nodes:
                    self.node_names[change.id] = change.name
                    self.desired_versions[change.name] = self.index
                self.nodes[change.name] = change
                self.pools.include(change.fingerprint.pool)
                self.columns.put(change, self.on_node(change.name))
                self.holdings.put_node(change)
            case Namespace():
                self.namespaces[change.name] = change
            case Drain():
                self.drains[change.node] = change
            case Cluster():
                if change.incarnation != self.cluster.incarnation:
                    self.lineage.begin_incarnation()
                self.cluster = change
            case RemoveNamespace():
                del self.namespaces[change.name]
                self.job_ids.pop(change.name, None)
            case RemoveNode():
                del self.nodes[change.node], self.desired_versions[change.node]
                del self.node_names[node_id(change.node)]
                self.columns.remove(change.node)
                self.holdings.remove_node(change.node)
            case RemoveDrain():
                del self.drains[change.node]
            case RemoveReceipt():
                del self.receipts[change.actor, change.request]
            case Scheduling() | NodePool() | RemoveNodePool():
                self.pools.apply(change)
            case Term() | Rejoining() | Ruling() | RemoveRuling():
                self.lineage.apply(change)
            case _:
                self.members.apply(change)

    def _apply_to_job(self, change: _ToJob) -> None:
        match change:
            case Evaluation():
                if change.id not in self.evaluations:
                    self.evaluation_catalogue.add(change.id, change.job, change.created_index)
                self.evaluations[change.id] = change
                self.jobs.edit(change.job).put_evaluation(change)
                self.relations.put(self.jobs[change.job])
                self.clearances.track(change.job, self.jobs[change.job].open_evaluation)
            case JobHead() if change.key in self.jobs:
                self.jobs.edit(change.key).head = change
                self._index_job(self.jobs[change.key])
            case JobHead():
                self._add_job(change)
            case JobVersion():
                self._put_version(change)
            case Submission():
                self.jobs.edit(change.job).sources[change.version] = change
            case RemoveAlloc():
                self._remove_alloc(change.id)
            case RemoveEvaluation():
                self._forget_evaluation(self.jobs.edit(change.job).evaluations.pop(change.id))
            case RemoveVersion():
                self._forget_rollout(self.jobs.edit(change.job).versions.pop(change.version))
                self.jobs.edit(change.job).sources.pop(change.version, None)
            case RemoveJob():
                self._remove_job(change.job)

    def _add_job(self, head: JobHead) -> None:
        """A job that was adopted, or stored with no record of its namespace, makes that exist."""
        namespace = head.key.namespace
        if namespace not in self.job_ids:
            self.namespaces.setdefault(namespace, Namespace(namespace))
        self.job_ids.edit(namespace, SortedList).add(head.key.id)
        self.jobs[head.key] = JobState(head)

    def _index_job(self, job: JobState) -> None:
        self.relations.put(job)
        self.evictable.put_job(job)

    def _remove_job(self, key: JobKey) -> None:
        job = self.jobs[key]
        del self.jobs[key]
        self.relations.remove(job)
        self.clearances.track(key, None)
        self.job_ids.edit(key.namespace).remove(key.id)
        for alloc_id in job.allocs:
            self._remove_alloc(alloc_id)
        for evaluation in job.evaluations.values():
            self._forget_evaluation(evaluation)
        for version in job.versions.values():
            self._forget_rollout(version)
        self.evictable.remove_job(key)

    def _put_version(self, version: JobVersion) -> None:
        key = version.spec.key
        self.jobs.edit(key).versions[version.version] = version
        self._index_job(self.jobs[key])
        if rollout := rollout_of(version):
            self.rollouts[rollout] = version
            self.rollout_catalogue.add(rollout, key, version.created_index)

    def _forget_rollout(self, version: JobVersion) -> None:
        if rollout := rollout_of(version):
            del self.rollouts[rollout]
            self.rollout_catalogue.remove(rollout, version.spec.key, version.created_index)

    def _forget_evaluation(self, evaluation: Evaluation) -> None:
        del self.evaluations[evaluation.id]
        self.evaluation_catalogue.remove(evaluation.id, evaluation.job, evaluation.created_index)

    def _put_alloc(self, alloc: Alloc) -> bool:
        """Returns whether this changes what the alloc's node should do."""
        old = self.allocs.get(alloc.id)
        if self._overlays:
            self._pin_in_forks(alloc.id)
        self.allocs[alloc.id] = alloc
        if old is None:
            self.alloc_catalogue.add(alloc.id, alloc.job, alloc.created_index)
        self.evictable.put_alloc(old, alloc)
        if alloc.stopped_because:
            self.relations.put_stopped(alloc)
        if not alloc.purged:
            self.jobs.edit(alloc.job).put_alloc(alloc)
        elif old and not old.purged:
            self.jobs.edit(alloc.job).remove_alloc(alloc.id)
        if alloc.exited_at is not None:
            self._release(alloc)
            self._exited.put(alloc)
            return False
        self._unexited.put(alloc)
        if old is None:
            self._claim(alloc, 1)
            return True
        return (old.desired, old.version, old.actions) != (alloc.desired, alloc.version, alloc.actions)

    def _remove_alloc(self, alloc_id: str) -> None:
        self._pin_in_forks(alloc_id)
        alloc = self.allocs.pop(alloc_id)
        self.alloc_catalogue.remove(alloc_id, alloc.job, alloc.created_index)
        self.evictable.put_alloc(alloc, None)
        if alloc.stopped_because:
            self.relations.put_stopped(alloc, removed=True)
        self._exited.remove(alloc)
        self._release(alloc)
        if alloc.job in self.jobs:
            self.jobs.edit(alloc.job).remove_alloc(alloc_id)

    def _pin_in_forks(self, alloc_id: str) -> None:
        for reference in self._overlays:
            if (overlay := reference()) is None:
                self._overlays = [known for known in self._overlays if known is not reference]
            else:
                overlay.pin(alloc_id)

    def _claim(self, alloc: Alloc, times: int) -> None:
        self.columns.claim(alloc, times)
        if alloc.grant:
            self.holdings.claim(alloc, times)

    def _release(self, alloc: Alloc) -> None:
        if self._unexited.remove(alloc):
            self._claim(alloc, -1)
