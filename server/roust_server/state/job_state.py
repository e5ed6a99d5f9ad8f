"""Everything that belongs to one job."""

from roust_protocol.model.job import Group, Job
from roust_protocol.model.records import Alloc, AllocStatus, Evaluation, JobHead, JobVersion, Submission
from roust_protocol.views import JobStatus
from roust_server.state.group_state import GroupState, count_in


class JobState:
    __slots__ = (
        "allocs",
        "census",
        "evaluations",
        "groups",
        "head",
        "open_evaluation",
        "sources",
        "versions",
    )

    def __init__(self, head: JobHead) -> None:
        self.head = head
        self.versions: dict[int, JobVersion] = {}
        self.sources: dict[int, Submission] = {}  # by version
        self.evaluations: dict[str, Evaluation] = {}
        self.open_evaluation: Evaluation | None = None
        self.allocs: dict[str, Alloc] = {}
        self.groups: dict[str, GroupState] = {}
        self.census: dict[tuple[str, int, AllocStatus], int] = {}  # by group, version and status

    @property
    def current(self) -> JobVersion:
        return self.versions[self.head.version]

    @property
    def is_dead(self) -> bool:
        launches = self.spec.is_parent and not self.head.stopped
        return self.head.finished_at is not None and not (self.open_evaluation or launches)

    @property
    def status(self) -> JobStatus:
        if self.is_dead:
            return "dead"
        is_active = any(status in ("pending", "running", "unknown") for _, _, status in self.census)
        return "running" if is_active or self.spec.is_parent else "pending"

    @property
    def is_over(self) -> bool:
        """Dead, and not merely scaled to nothing."""
        return self.is_dead and (self.head.stopped or self.spec.is_batch)

    @property
    def has_had_its_run(self) -> bool:
        """A sysbatch child that has finished stays so, or each new node would repeat every past launch."""
        return bool(self.spec.parent) and self.spec.per_node and self.head.finished_at is not None

    @property
    def spec(self) -> Job:
        return self.versions[self.head.version].spec

    @property
    def check_index(self) -> int:
        """A stop moves it too, so that a deploy from before the stop cannot undo it."""
        return self.head.stopped_index or self.current.created_index

    @property
    def next_version(self) -> int:
        """An adopted version may lie beyond the current one."""
        return max(self.versions) + 1

    def group(self, name: str) -> GroupState:
        return self.groups.get(name) or GroupState()

    def slots_of(self, group: Group) -> int:
        """How many allocs it should have. One that runs on every node does not count those without room."""
        return len(self.group(group.name).filled) if self.spec.per_node and group.count else group.count

    def put_evaluation(self, evaluation: Evaluation) -> None:
        self.evaluations[evaluation.id] = evaluation
        if evaluation.closed_at is None:
            self.open_evaluation = evaluation
        elif self.open_evaluation and self.open_evaluation.id == evaluation.id:
            self.open_evaluation = None

    def put_alloc(self, alloc: Alloc) -> None:
        if (group := self.groups.get(alloc.group)) is None:
            group = self.groups[alloc.group] = GroupState()
        if old := self.allocs.get(alloc.id):
            self._count(old, -1)
            group.remove(old)
        self.allocs[alloc.id] = alloc
        self._count(alloc, 1)
        group.add(alloc)

    def remove_alloc(self, alloc_id: str) -> None:
        if alloc := self.allocs.pop(alloc_id, None):
            self._count(alloc, -1)
            group = self.group(alloc.group)
            group.remove(alloc)
            if not group:
                self.groups.pop(alloc.group, None)

    def _count(self, alloc: Alloc, change: int) -> None:
        count_in(self.census, (alloc.group, alloc.version, alloc.status), change)
