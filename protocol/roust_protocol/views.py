"""The answers to queries, where a record alone would not do."""

from typing import Literal

from msgspec import Struct

from roust_protocol.model.job import Amounts, JobKey, JobType
from roust_protocol.model.members import Server
from roust_protocol.model.records import Cluster, Drain, Evaluation, Node


class GroupSummary(Struct):
    """A group's allocs by status. Finished allocs count until they are collected."""

    desired: int = 0
    queued: int = 0  # wanted, but no node has room
    pending: int = 0
    running: int = 0
    complete: int = 0
    failed: int = 0
    lost: int = 0
    unknown: int = 0
    healthy: int = 0  # running, healthy, staying, and on the current version


class JobView(Struct, frozen=True):
    key: JobKey
    name: str
    type: JobType
    priority: int
    datacenters: tuple[str, ...]
    version: int
    submitted_at: float
    submitted_by: str
    status: Literal["pending", "running", "dead"]
    stopped: bool
    groups: dict[str, GroupSummary]
    evaluation: Evaluation | None  # the open one
    held: bool = False  # since a recovery, and until an operator runs or stops it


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


class LogChunk(Struct, frozen=True):
    alloc: str  # its id
    data: bytes
    offset: int  # just past the data
    caught_up: bool  # there is no more for now
    ended: bool  # the task is dead, and this is the last of its output
