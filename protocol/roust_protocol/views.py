"""The answers to queries, where a record alone would not do."""

from typing import Generic, Literal, TypeVar

from msgspec import Struct

from roust_protocol.model.job import (
    BATCH_TYPES,
    PER_NODE_TYPES,
    Amounts,
    JobKey,
    JobType,
    Parameterized,
    Periodic,
)
from roust_protocol.model.members import Server
from roust_protocol.model.records import Alloc, Cluster, Drain, Evaluation, GroupRollout, JobVersion, Node
from roust_protocol.queries import EventTopic

Row = TypeVar("Row")
JobStatus = Literal["pending", "running", "dead"]


class GroupSummary(Struct):
    """A group's allocs by status. Finished allocs count until they are collected."""

    desired: int = 0  # its count; for a system or sysbatch job, the nodes that have it or should
    queued: int = 0  # wanted, but no node has room
    pending: int = 0
    running: int = 0
    complete: int = 0
    failed: int = 0
    lost: int = 0
    unknown: int = 0
    healthy: int = 0  # running, healthy, staying, and on the current version
    unhealthy: int = 0  # on the current version, and failed or known to be unhealthy


class Children(Struct, frozen=True):
    """The jobs that a periodic or parameterized job has launched, by status, until they are collected."""

    pending: int = 0
    running: int = 0
    dead: int = 0


class JobView(Struct, frozen=True):
    key: JobKey
    name: str
    type: JobType
    priority: int
    datacenters: tuple[str, ...]
    version: int
    submitted_at: float
    submitted_by: str
    status: JobStatus
    stopped: bool
    groups: dict[str, GroupSummary]
    evaluation: Evaluation | None  # the open one
    held: bool = False  # since a recovery, and until an operator runs or stops it
    node_pool: str = "default"
    meta: dict[str, str] = {}
    stable: bool = False  # its current version is
    check_index: int = 1  # when it last got a version or was stopped
    created_index: int = 1
    modified_index: int = 1  # when it last got a version, was stopped, or finished
    parent: str = ""  # the id of the job that launched it
    dispatched: bool = False
    periodic: Periodic | None = None
    parameterized: Parameterized | None = None
    after: tuple[str, ...] = ()
    children: Children | None = None  # if it launches jobs

    @property
    def is_batch(self) -> bool:
        return self.type in BATCH_TYPES

    @property
    def per_node(self) -> bool:
        return self.type in PER_NODE_TYPES


class JobDetail(Struct, frozen=True):
    view: JobView
    version: JobVersion


class AllocDetail(Struct, frozen=True):
    alloc: Alloc
    job: JobDetail  # with the version that the alloc runs


class Rollout(Struct, frozen=True):
    """A service or system job's way to health on one version. Nomad calls it a deployment."""

    id: str
    job: JobKey
    version: int
    priority: int
    status: Literal["running", "successful", "failed", "cancelled"]
    description: str
    groups: dict[str, GroupRollout]  # those that are paced
    created_at: float
    ended_at: float | None
    created_index: int  # its version's too
    modified_index: int  # when its status last changed


class Page(Struct, Generic[Row], frozen=True):
    """It may be short, or even empty, though more follow: the leader looks at only so many at a time."""

    rows: list[Row]
    next: str = ""  # the `start` of the next page; empty if this is the last


class AllocPage(Page[Alloc], frozen=True):
    job_types: list[tuple[JobKey, JobType]] = []


EventType = Literal[
    "JobRegistered",
    "JobDeregistered",
    "AllocationUpdated",
    "EvaluationUpdated",
    "NodeRegistration",
    "NodeDeregistration",
    "NodeEligibility",
    "NodeDrain",
    "DeploymentStatusUpdate",
]


class ClusterEvent(Struct, frozen=True, omit_defaults=True, gc=False):
    """Its subject is as the change left it, or as it last was if the change removed it."""

    index: int
    topic: EventTopic
    type: EventType
    key: str  # the subject's id
    namespace: str = ""  # empty for a node
    other_keys: tuple[str, ...] = ()  # that a filter may name it by: its job's id, or a node's name
    # One of these is set, by the topic.
    job: JobDetail | None = None
    alloc: Alloc | None = None
    evaluation: Evaluation | None = None
    node: Node | None = None
    rollout: Rollout | None = None


class EventPage(Struct, frozen=True):
    events: list[ClusterEvent]
    through: int  # the `after` of the next page
    missed: bool = False  # some before these are no longer kept


class NodeView(Struct, frozen=True):
    node: Node
    claimed: Amounts
    allocs: int  # that have not exited
    drain: Drain | None
    credential_expires_at: float | None


class Roster(Struct, frozen=True):
    cluster: Cluster
    servers: list[Server]  # in the order in which they joined
    now: float  # by the leader's clock
    index: int
    awaited: tuple[str, ...] = ()  # the nodes that a recovering cluster has yet to hear from


class Issued(Struct, frozen=True):
    """A signed credential, which is useless without the private key that it names."""

    name: str
    jwt: str


class Admission(Struct, frozen=True):
    """What a new server needs."""

    roster: Roster
    keys: bytes


class BackupHeader(Struct, frozen=True):
    cluster: str
    taken_at: float
    index: int
    version: str  # of roust
    keys: str  # the fingerprint of those that open it
    records: int


class BackupPage(Struct, frozen=True):
    cut: str
    header: BackupHeader
    data: bytes  # the next part of the file
    next: int | None  # where the next page starts
