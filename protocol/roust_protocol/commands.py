"""The requests that change the state. They are logged, so a field is only ever added.

A node goes by its name, its id, or at least the first 8 characters of that.
"""

from typing import Annotated, Literal

from msgspec import Meta

from roust_protocol.message import Message
from roust_protocol.model.job import Job, JobKey, JobType
from roust_protocol.model.members import PublicKey, Server
from roust_protocol.model.progress import Count, Text
from roust_protocol.model.records import JobSource, Labels
from roust_protocol.model.rights import Rights
from roust_protocol.model.scheduling import Algorithm

MAX_SOURCE_BYTES = 2_000_000  # of a job's source, variables included

_Seconds = Annotated[float, Meta(ge=0, le=2**31)]


class RunJob(Message, frozen=True):
    job: Job
    check_index: Count | None = None  # the job's, as it was read; 0 if it must not exist
    preserve_counts: bool = False  # groups that the job already has keep their counts
    source: JobSource | None = None
    always_evaluate: bool = False  # the outcome names an evaluation even if the job is unchanged


class RevertJob(Message, frozen=True):
    """Submits an earlier version again, as a new one."""

    job: JobKey
    version: Count
    prior_version: Count | None = None  # the version that it must be at now


class ScaleJob(Message, frozen=True):
    job: JobKey
    group: Text  # may be empty if the job has one group
    count: int
    message: Text = ""
    check_index: Count | None = None


class StopJob(Message, frozen=True):
    job: JobKey
    purge: bool = False


class EvaluateJob(Message, frozen=True):
    job: JobKey


class DispatchJob(Message, frozen=True):
    """Makes a child of a parameterized job. The outcome's subject is the child's id."""

    job: JobKey
    payload: bytes = b""
    meta: dict[str, str] = {}  # bounded with the child
    idempotency_token: Text = ""  # while a child with this token exists, no second one is made
    id_prefix: Text = ""
    priority: Annotated[int, Meta(ge=1, le=100)] | None = None


class ForceLaunch(Message, frozen=True):
    """Launches a periodic job now. The outcome's subject is the child's id."""

    job: JobKey


class ConfigureScheduling(Message, frozen=True):
    """What it leaves out stays as it is."""

    algorithm: Algorithm | None = None
    preempts: dict[JobType, bool] = {}
    check_index: Count | None = None


class ApplyNodePool(Message, frozen=True):
    name: Text
    description: Text = ""
    meta: Labels = {}
    algorithm: Algorithm | None = None


class DeleteNodePool(Message, frozen=True):
    name: Text


class ApplyNamespace(Message, frozen=True):
    name: Text
    description: Text = ""
    meta: Labels = {}


class DeleteNamespace(Message, frozen=True):
    """With the dead jobs that it still holds."""

    name: Text


class CollectGarbage(Message, frozen=True):
    """Removes all that is finished, whatever its age. The reply comes once that is done."""


class ActOnAlloc(Message, frozen=True):
    namespace: Text
    alloc: Text
    kind: Literal["stop", "restart", "signal"]
    task: Text = ""
    signal: Text = ""


class DrainNode(Message, frozen=True):
    node: Text
    deadline: _Seconds | None = None  # from now
    force: bool = False
    meta: Labels = {}
    ignore_system: bool = False


class CancelDrain(Message, frozen=True):
    node: Text
    keep_ineligible: bool = False
    meta: Labels = {}


class SetEligibility(Message, frozen=True):
    node: Text
    eligible: bool


class PurgeNode(Message, frozen=True):
    node: Text


class EnrolNode(Message, frozen=True):
    node: Text
    key: PublicKey


class RevokeNode(Message, frozen=True):
    node: Text


class CreateToken(Message, frozen=True):
    name: Text  # one is made up, if empty
    key: PublicKey
    rights: Rights
    ttl: _Seconds | None = None


class RevokeToken(Message, frozen=True):
    name: Text


class AddServer(Message, frozen=True):
    server: Server


class RemoveServer(Message, frozen=True):
    name: Text


class RecoverCluster(Message, frozen=True):
    pass


class ResumeCluster(Message, frozen=True):
    pass


Command = (
    RunJob
    | RevertJob
    | ScaleJob
    | StopJob
    | EvaluateJob
    | DispatchJob
    | ForceLaunch
    | ConfigureScheduling
    | ApplyNodePool
    | DeleteNodePool
    | ApplyNamespace
    | DeleteNamespace
    | CollectGarbage
    | ActOnAlloc
    | DrainNode
    | CancelDrain
    | SetEligibility
    | PurgeNode
    | EnrolNode
    | RevokeNode
    | CreateToken
    | RevokeToken
    | AddServer
    | RemoveServer
    | RecoverCluster
    | ResumeCluster
)
