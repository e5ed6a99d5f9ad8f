"""Everything that belongs to one job."""

from collections import Counter

from roust_protocol.model.job import Job
from roust_protocol.model.records import Alloc, AllocStatus, Evaluation, JobHead, JobVersion


class JobState:
    __slots__ = ("allocs", "census", "evaluations", "head", "open_evaluation", "unreplaced", "versions")

    def __init__(self, head: JobHead) -> None:
        self.head = head
        self.versions: dict[int, JobVersion] = {}
        self.evaluations: dict[str, Evaluation] = {}
        self.open_evaluation: Evaluation | None = None
        self.allocs: dict[str, Alloc] = {}
        # By group, the allocs that the scheduler still has to consider: history is left out.
        self.unreplaced: dict[str, dict[str, Alloc]] = {}
        # Allocs by group, version, status and availability.
        self.census: Counter[tuple[str, int, AllocStatus, bool]] = Counter()

    @property
    def spec(self) -> Job:
        return self.versions[self.head.version].spec

    def available(self, group: str) -> int:
        return sum(n for (name, _, _, available), n in self.census.items() if available and name == group)

    def put_evaluation(self, evaluation: Evaluation) -> None:
        self.evaluations[evaluation.id] = evaluation
        if evaluation.closed_at is None:
            self.open_evaluation = evaluation
        elif self.open_evaluation and self.open_evaluation.id == evaluation.id:
            self.open_evaluation = None

    def put_alloc(self, alloc: Alloc) -> None:
        if old := self.allocs.get(alloc.id):
            self._uncount(old)
        self.allocs[alloc.id] = alloc
        self.census[alloc.group, alloc.version, alloc.status, alloc.available] += 1
        if alloc.next and alloc.stopped_because:
            self._retire(alloc)
        else:
            self.unreplaced.setdefault(alloc.group, {})[alloc.id] = alloc

    def remove_alloc(self, alloc_id: str) -> None:
        if alloc := self.allocs.pop(alloc_id, None):
            self._uncount(alloc)
            self._retire(alloc)

    def _uncount(self, alloc: Alloc) -> None:
        key = (alloc.group, alloc.version, alloc.status, alloc.available)
        self.census[key] -= 1
        if not self.census[key]:
            del self.census[key]

    def _retire(self, alloc: Alloc) -> None:
        group = self.unreplaced.get(alloc.group, {})
        if group.pop(alloc.id, None) and not group:
            del self.unreplaced[alloc.group]
