"""The only ways in which the state changes: a record is put, or removed."""

from typing import Literal

from roust_protocol.model.job import JobKey
from roust_protocol.model.members import Enrolment, Revocation, Server, Token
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
    Record,
    Rejoining,
    Ruling,
    Submission,
    Term,
)
from roust_protocol.model.scheduling import NodePool, Scheduling


class RemoveJob(Record, frozen=True):
    """With its versions, sources, evaluations and allocs, except those already marked `purged`."""

    job: JobKey


class RemoveVersion(Record, frozen=True):
    job: JobKey
    version: int


class RemoveEvaluation(Record, frozen=True):
    job: JobKey
    id: str


class RemoveAlloc(Record, frozen=True):
    job: JobKey
    node: str
    id: str


class RemoveNode(Record, frozen=True):
    node: str


class RemoveNamespace(Record, frozen=True):
    name: str


class RemoveNodePool(Record, frozen=True):
    name: str


class RemoveDrain(Record, frozen=True):
    node: str


class RemoveReceipt(Record, frozen=True):
    actor: str
    request: str


class RemoveRuling(Record, frozen=True):
    job: JobKey


class RemoveMember(Record, frozen=True):
    table: Literal["servers", "tokens", "enrolments", "revocations"]
    key: str


Member = Server | Token | Enrolment | Revocation
OfLineage = Term | Rejoining | Ruling
OfJob = JobVersion | Submission | JobHead | Evaluation
RemoveOfJob = RemoveJob | RemoveVersion | RemoveEvaluation | RemoveAlloc
OfPools = Scheduling | NodePool
Put = Cluster | Namespace | OfPools | Node | OfJob | Alloc | Drain | Receipt | Member | OfLineage
Remove = RemoveOfJob | RemoveNamespace | RemoveNode | RemoveDrain | RemoveReceipt
Change = Put | Remove | RemoveMember | RemoveRuling | RemoveNodePool
