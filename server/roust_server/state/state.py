"""The state of the cluster: immutable records, with indexes that `apply` keeps in step."""

from collections.abc import Collection, Iterable

from roust_protocol.model.job import JobKey
from roust_protocol.model.records import (
    Alloc,
    Cluster,
    Drain,
    Evaluation,
    JobHead,
    JobVersion,
    Node,
    Receipt,
    Rejoining,
    Ruling,
    Term,
)
from roust_protocol.model.stamps import Stamp
from roust_server.state.changes import (
    Change,
    Member,
    OfLineage,
    Put,
    Remove,
    RemoveAlloc,
    RemoveDrain,
    RemoveEvaluation,
    RemoveJob,
    RemoveMember,
    RemoveNode,
    RemoveReceipt,
    RemoveRuling,
    RemoveVersion,
)
from roust_server.state.columns import NodeColumns
from roust_server.state.job_state import JobState
from roust_server.state.lineage import Lineage
from roust_server.state.members import Members

_Tabled = Cluster | Node | JobVersion | JobHead | Evaluation | Drain | Receipt | Remove
_NotAnAlloc = _Tabled | Member | RemoveMember | OfLineage | RemoveRuling


class State:
    """Tables keep their records in order of creation, also across a snapshot, so decisions may rely on it."""

    def __init__(self) -> None:
        self.index = 0  # of the last decision applied
        self.cluster = Cluster()
        self.nodes: dict[str, Node] = {}
        self.jobs: dict[JobKey, JobState] = {}
        self.allocs: dict[str, Alloc] = {}
        self.evaluations: dict[str, Evaluation] = {}
        self.drains: dict[str, Drain] = {}  # by node, and so in the order of the queue
        self.receipts: dict[tuple[str, str], Receipt] = {}
        self.members = Members()
        self.lineage = Lineage()
        self.desired_versions: dict[str, int] = {}  # by node: the index at which its orders last changed

        self.columns = NodeColumns()
        self._unexited: dict[str, dict[str, Alloc]] = {}  # by node
        self._by_initials: dict[str, set[str]] = {}

    def on_node(self, node: str) -> Collection[Alloc]:
        """The allocs that hold claims there."""
        return self._unexited.get(node, {}).values()

    def stranded(self) -> list[Alloc]:
        """Allocs whose exit nobody can confirm, because their node was removed."""
        return [
            alloc
            for node in sorted(self._unexited.keys() - self.nodes.keys())
            for alloc in self.on_node(node)
        ]

    def allocs_starting_with(self, prefix: str) -> list[Alloc]:
        candidates = self._by_initials.get(prefix[:2], ())
        return [self.allocs[full] for full in sorted(full for full in candidates if full.startswith(prefix))]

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
            *self.nodes.values(),
            *(job.head for job in self.jobs.values()),
            *(version for job in self.jobs.values() for version in job.versions.values()),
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
        match change:
            case Evaluation():
                self.evaluations[change.id] = change
                self.jobs[change.job].put_evaluation(change)
            case Receipt():
                self.receipts[change.actor, change.request] = change
            case JobHead() if change.key in self.jobs:
                self.jobs[change.key].head = change
            case JobHead():
                self.jobs[change.key] = JobState(change)
            case JobVersion():
                self.jobs[change.spec.key].versions[change.version] = change
            case Node():
                self.nodes[change.name] = change
                self.desired_versions.setdefault(change.name, self.index)
                self.columns.put(change, self.on_node(change.name))
            case Drain():
                self.drains[change.node] = change
            case Cluster():
                if change.incarnation != self.cluster.incarnation:
                    self.lineage.begin_incarnation()
                self.cluster = change
            case RemoveAlloc():
                self._remove_alloc(change.id)
            case RemoveEvaluation():
                del self.evaluations[change.id], self.jobs[change.job].evaluations[change.id]
            case RemoveVersion():
                del self.jobs[change.job].versions[change.version]
            case RemoveJob():
                job = self.jobs.pop(change.job)
                for alloc_id in job.allocs:
                    self._remove_alloc(alloc_id)
                for evaluation_id in job.evaluations:
                    del self.evaluations[evaluation_id]
            case RemoveNode():
                del self.nodes[change.node], self.desired_versions[change.node]
                self.columns.remove(change.node)
            case RemoveDrain():
                del self.drains[change.node]
            case RemoveReceipt():
                del self.receipts[change.actor, change.request]
            case Term() | Rejoining() | Ruling() | RemoveRuling():
                self.lineage.apply(change)
            case _:
                self.members.apply(change)

    def _put_alloc(self, alloc: Alloc) -> bool:
        """Returns whether this changes what the alloc's node should do."""
        old = self.allocs.get(alloc.id)
        self.allocs[alloc.id] = alloc
        if old is None:
            self._by_initials.setdefault(alloc.id[:2], set()).add(alloc.id)
        if not alloc.purged:
            self.jobs[alloc.job].put_alloc(alloc)
        elif old and not old.purged:
            self.jobs[alloc.job].remove_alloc(alloc.id)
        if alloc.exited_at is not None:
            self._release(alloc)
            return False
        self._unexited.setdefault(alloc.node, {})[alloc.id] = alloc
        if old is None:
            self.columns.claim(alloc, 1)
            return True
        return (old.desired, old.version, old.actions) != (alloc.desired, alloc.version, alloc.actions)

    def _remove_alloc(self, alloc_id: str) -> None:
        alloc = self.allocs.pop(alloc_id)
        self._by_initials[alloc_id[:2]].remove(alloc_id)
        self._release(alloc)
        if job := self.jobs.get(alloc.job):
            job.remove_alloc(alloc_id)

    def _release(self, alloc: Alloc) -> None:
        holders = self._unexited.get(alloc.node, {})
        if holders.pop(alloc.id, None):
            self.columns.claim(alloc, -1)
            if not holders:
                del self._unexited[alloc.node]
