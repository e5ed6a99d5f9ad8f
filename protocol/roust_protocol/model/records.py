"""The records that make up a cluster's state. They are stored, so a field is only ever added.

`created_index`, `modified_index` and `modified_at` are those of the decisions that made and last changed a
record. The leader fills them in as it decides.
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from roust_protocol.model.ids import node_id
from roust_protocol.model.inventory import Grant, Inventory
from roust_protocol.model.job import Amounts, GroupKey, Job, JobKey, JobType
from roust_protocol.model.progress import Count, Progress, Text, Time
from roust_protocol.model.scores import Scores
from roust_protocol.reasons import Heard, Reason
from roust_protocol.waits import Held, Wait

POOL_NAME = r"^[A-Za-z0-9_-]{1,128}\Z"

Labels = Annotated[dict[Text, Text], Meta(max_length=512)]


class Record(Struct, frozen=True, tag=True, tag_field="record", omit_defaults=True, gc=False):
    pass


class Cluster(Record, frozen=True):
    id: str = ""
    incarnation: int = 0  # grows with each recovery
    epoch: int = 0
    leader: str = ""
    led_since: float = 0.0
    locked_pools: tuple[str, ...] = ()  # those that have had a drain, and so have a key in the lock
    snapshots: tuple[int, ...] = ()  # the log sequences at which the kept snapshots were cut
    bus: str = ""  # the name of the replicated bus; empty while the first server is alone
    recovering: bool = False  # it is learning from its nodes what they run, and changes nothing meanwhile
    collecting: float | None = None  # while it removes all that had finished by this time, however lately


class Term(Record, frozen=True):
    """One epoch of the cluster's history."""

    epoch: int
    nonce: str
    opened: int  # the index of its first decision


class Rejoining(Record, frozen=True):
    """How much a node has told this incarnation of what it remembers."""

    node: str
    pages: int = 0
    through: str = ""  # the last alloc id so far
    done: bool = False


class Ruling(Record, frozen=True):
    """An operator has run, scaled or stopped the job in this incarnation, so no node can have it held."""

    job: JobKey
    at: float


class Namespace(Record, frozen=True):
    name: str
    description: str = ""
    meta: dict[str, str] = {}
    created_index: int = 1
    modified_index: int = 1


class GroupRollout(Struct, frozen=True, gc=False):
    desired: int
    placed: int = 0
    healthy: int = 0
    unhealthy: int = 0


class RolloutEnd(Struct, frozen=True, gc=False):
    how: Literal["successful", "failed", "superseded", "stopped"]
    at: float
    groups: dict[str, GroupRollout]  # as they stood then


class JobVersion(Record, frozen=True):
    spec: Job
    version: int
    submitted_at: float
    submitted_by: str = ""
    reported_by: str = ""  # a node, if no operator submitted it. Nothing is ever started from such a one
    message: str = ""  # that came with a scaling
    scaled: str = ""  # the group, if a scaling made it
    stable: bool = False  # every group of the service has had its count healthy on this version
    rollout_end: RolloutEnd | None = None
    created_index: int = 1  # Nomad's JobModifyIndex
    modified_index: int = 1


class JobSource(Struct, frozen=True, omit_defaults=True):
    """What a job was written as. roust keeps it for its readers, and never interprets it."""

    text: str
    format: Text = "hcl2"  # or "json"
    variable_flags: dict[str, str] = {}
    variables: str = ""  # the text of the variable files


class Submission(Record, frozen=True):
    job: JobKey
    version: int
    source: JobSource


class JobHead(Record, frozen=True):
    """Which version of a job is current, and how far it has got."""

    key: JobKey
    version: int
    fresh_from: int = 0  # allocs of earlier versions date from before the job was last stopped
    stopped: bool = False
    finished_at: float | None = None  # nothing runs, and nothing will
    held: Held | None = None  # its nodes know better than the recovered state, so it is left as it is
    created_index: int = 1
    modified_index: int = 1
    stopped_index: int = 0
    launched_through: float | None = None  # a periodic job owes no launch for this time or an earlier one
    launched_in: int = 0  # the incarnation that set `launched_through`
    awaited: tuple[str, ...] = ()  # the jobs of its `after` that it is still held for


class Action(Struct, frozen=True, omit_defaults=True, gc=False):
    """Something that an operator wants done to an alloc."""

    kind: Literal["stop", "restart", "signal"]
    actor: str
    task: str = ""  # every task, if empty
    signal: str = ""
    serial: int = 0  # given once it has passed the gate


AllocStatus = Literal["pending", "running", "complete", "failed", "lost", "unknown"]
Slot = int | str  # an index, or the name of a node


class Alloc(Record, frozen=True):
    id: str
    job: JobKey
    group: str
    index: int
    version: int
    node: str
    claim: Amounts
    evaluation: str
    placed_because: Reason
    created_at: float
    score: float = 0.0
    previous: str = ""
    next: str = ""
    reschedules: tuple[float, ...] = ()  # when its forerunners were rescheduled
    incarnation: int = 0  # that placed it
    scores: Scores | None = None
    grant: Grant | None = None  # its ports, cores and devices
    per_node: bool = False  # its job runs on every node, so its index is 0

    stopped_because: Reason | None = None  # None while it is meant to run
    dismissed: bool = False  # its group has given up its slot
    given_up_because: Reason | None = None  # it failed, and will not be replaced
    asked: tuple[Action, ...] = ()  # waiting at the gate
    actions: tuple[Action, ...] = ()  # sent to the node, and not yet obeyed
    purged: bool = False  # its job is gone; only its claim matters, until it exits

    status: AllocStatus = "pending"
    progress: Progress = Progress()
    cut_off_at: float | None = None  # when its node was last heard, while that node is down
    exited_at: float | None = None  # its claim holds until the node confirms this

    created_index: int = 1
    modified_index: int = 1
    modified_at: float = 0.0

    @property
    def name(self) -> str:
        return f"{self.job.id}.{self.group}[{self.index}]"

    @property
    def slot(self) -> Slot:
        return self.node if self.per_node else self.index

    @property
    def group_key(self) -> GroupKey:
        return GroupKey(self.job, self.group)

    @property
    def desired(self) -> Literal["run", "stop"]:
        return "run" if self.stopped_because is None else "stop"

    @property
    def live(self) -> bool:
        """As far as a node that we can hear has said, its processes have not all exited."""
        return self.exited_at is None and self.cut_off_at is None

    @property
    def serving(self) -> bool:
        """Running and staying, and not known to be unhealthy."""
        return (
            self.status == "running"
            and self.stopped_because is None
            and self.progress.healthy is not False
            and not (self.actions and any(action.kind == "restart" for action in self.actions))
        )

    @property
    def failing(self) -> bool:
        """Meant to run, but it has failed, or has not turned healthy in time."""
        is_overdue = self.live and self.progress.overdue
        return self.stopped_because is None and (self.status == "failed" or is_overdue)

    @property
    def available(self) -> bool:
        return self.progress.healthy is True and self.serving


class Fingerprint(Struct, frozen=True, omit_defaults=True, gc=False):
    """What a node says about itself."""

    id: Text  # belongs to its data folder
    capacity: Amounts
    datacenter: Text = "dc1"
    pool: Annotated[str, Meta(pattern=POOL_NAME)] = "default"
    node_class: Text = ""
    drivers: Annotated[tuple[Text, ...], Meta(max_length=32)] = ()
    attributes: Labels = {}
    meta: Labels = {}
    agent_started_at: Time = 0.0
    revision: Count = 0  # grows with each change of its meta
    inventory: Inventory = Inventory()


NodeStatus = Literal["ready", "restarting", "lagging", "rejoining", "ahead", "down"]


class DrainNote(Struct, frozen=True, omit_defaults=True, gc=False):
    """A node's latest drain. It is complete once the node is empty, which may be before its turn ends."""

    status: Literal["draining", "complete", "canceled"]
    started_at: float
    updated_at: float
    asked_by: str  # who last started, changed or cancelled it
    meta: dict[str, str] = {}
    deadline: float | None = None
    forced: bool = False  # when it was last asked for
    ignore_system: bool = False


class Node(Record, frozen=True):
    name: str
    fingerprint: Fingerprint
    status_at: float
    status: NodeStatus = "ready"
    because: Reason = Heard()
    eligible: bool = True
    leftovers: bool = False  # it is stopping allocs that the cluster has forgotten, so its room is unknown
    drained_at: float | None = None  # when its last drain completed, while it is still ineligible
    changed_by: str = ""  # who last drained it or set its eligibility
    last_drain: DrainNote | None = None
    created_index: int = 1
    modified_index: int = 1

    @property
    def id(self) -> str:
        return node_id(self.name)


EvaluationStatus = Literal["pending", "waiting", "blocked", "complete", "superseded"]


class Evaluation(Record, frozen=True):
    """One spell of work on a job. It stays open until nothing is left to wait for."""

    id: str
    job: JobKey
    trigger: Reason
    created_at: float
    status: EvaluationStatus = "pending"
    waits: tuple[Wait, ...] = ()
    wake_at: float | None = None
    placed: int = 0
    stopped: int = 0
    closed_at: float | None = None
    asked_by: str = ""  # if a command opened it
    rollout: str = ""  # the id of the one that it was opened for
    # Of the version that was current when it opened.
    job_type: JobType = "service"
    priority: int = 50
    job_index: int = 1
    created_index: int = 1
    modified_index: int = 1
    modified_at: float = 0.0

    @classmethod
    def of(cls, version: JobVersion, evaluation_id: str, trigger: Reason, now: float) -> "Evaluation":
        job, index = version.spec, version.created_index
        return cls(
            evaluation_id, job.key, trigger, now, job_type=job.type, priority=job.priority, job_index=index
        )


class Baseline(Struct, frozen=True, gc=False):
    group: GroupKey
    available: int
    hopeful: int = 0  # on their way to health


class Drain(Record, frozen=True):
    """Exists from the request until the turn ends."""

    node: str
    pool: str
    ticket: int  # its place in the queue, and its name in the lock
    requested_at: float
    deadline: float | None = None
    forced: bool = False  # by the operator, or by an expired deadline
    turn: Literal["queued", "claiming", "held"] = "queued"
    baselines: tuple[Baseline, ...] = ()
    waits: tuple[Wait, ...] = ()  # filled in by queries
    ignore_system: bool = False  # the allocs of system jobs stay
    only_system_left: bool = False  # the node's other work has gone

    @property
    def under_way(self) -> bool:
        return self.forced or self.turn != "queued"

    @property
    def evicting(self) -> bool:
        return self.forced or self.turn == "held"

    def evicts(self, job: Job) -> bool:
        """The allocs of system jobs go last."""
        return self.evicting and (job.type != "system" or (self.only_system_left and not self.ignore_system))
