"""What clients ask of the leader. Commands change the state; queries read it."""

from typing import Annotated, Literal

from msgspec import Meta, Raw, Struct

from roust_protocol.model.job import Job, JobKey
from roust_protocol.model.members import PublicKey, Server
from roust_protocol.model.progress import Count, Text
from roust_protocol.model.records import Failure
from roust_protocol.model.rights import Rights

MAX_WAIT = 30.0

_Seconds = Annotated[float, Meta(ge=0, le=2**31)]


class _Body(Struct, frozen=True, tag=True, omit_defaults=True):
    pass


class RunJob(_Body, frozen=True):
    job: Job


class ScaleJob(_Body, frozen=True):
    job: JobKey
    group: Text  # may be empty if the job has one group
    count: int


class StopJob(_Body, frozen=True):
    job: JobKey
    purge: bool = False


class ActOnAlloc(_Body, frozen=True):
    namespace: Text
    alloc: Text
    kind: Literal["stop", "restart", "signal"]
    task: Text = ""
    signal: Text = ""


class DrainNode(_Body, frozen=True):
    node: Text
    deadline: _Seconds | None = None  # from now
    force: bool = False


class CancelDrain(_Body, frozen=True):
    node: Text
    keep_ineligible: bool = False


class SetEligibility(_Body, frozen=True):
    node: Text
    eligible: bool


class PurgeNode(_Body, frozen=True):
    node: Text


class EnrolNode(_Body, frozen=True):
    node: Text
    key: PublicKey


class RevokeNode(_Body, frozen=True):
    node: Text


class CreateToken(_Body, frozen=True):
    name: Text  # one is made up, if empty
    key: PublicKey
    rights: Rights
    ttl: _Seconds | None = None


class RevokeToken(_Body, frozen=True):
    name: Text


class AddServer(_Body, frozen=True):
    server: Server


class RemoveServer(_Body, frozen=True):
    name: Text


class RecoverCluster(_Body, frozen=True):
    pass


class ResumeCluster(_Body, frozen=True):
    pass


Command = (
    RunJob
    | ScaleJob
    | StopJob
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


class GetCluster(_Body, frozen=True):
    pass


class ListJobs(_Body, frozen=True):
    namespace: Text  # or "*", for all that the token may list


class GetJob(_Body, frozen=True):
    job: JobKey


class ListVersions(_Body, frozen=True):
    job: JobKey


class ListJobAllocs(_Body, frozen=True):
    job: JobKey


class ListEvaluations(_Body, frozen=True):
    job: JobKey


class GetEvaluation(_Body, frozen=True):
    namespace: Text
    evaluation: Text


class GetAlloc(_Body, frozen=True):
    namespace: Text
    alloc: Text


class ListNodes(_Body, frozen=True):
    pass


class GetNode(_Body, frozen=True):
    node: Text


class ListNodeAllocs(_Body, frozen=True):
    node: Text


class ListDrains(_Body, frozen=True):
    pass


class ListServers(_Body, frozen=True):
    pass


class ListTokens(_Body, frozen=True):
    pass


class GetOwnToken(_Body, frozen=True):
    pass


Query = (
    GetCluster
    | ListJobs
    | GetJob
    | ListVersions
    | ListJobAllocs
    | ListEvaluations
    | GetEvaluation
    | GetAlloc
    | ListNodes
    | GetNode
    | ListNodeAllocs
    | ListDrains
    | ListServers
    | ListTokens
    | GetOwnToken
)


class ReadLog(_Body, frozen=True):
    namespace: Text
    alloc: Text
    task: Text = ""  # may be empty if the group has one task
    stream: Literal["stdout", "stderr"] = "stdout"
    offset: Annotated[int, Meta(ge=-(2**62), le=2**62)] = 0  # from the end, if negative


class ReadBackup(_Body, frozen=True):
    cut: Text = ""  # a new one is taken, if empty
    start: Count = 0


Body = Command | Query | ReadLog | ReadBackup


class Request(Struct, frozen=True, omit_defaults=True):
    id: Annotated[str, Meta(min_length=1, max_length=64)]  # the same for each try of one command
    body: Body
    after: Count | None = None  # hold a query until its answer may have changed since this index
    wait: Annotated[float, Meta(ge=0, le=MAX_WAIT)] = 0.0  # but no longer than this


class Reply(Struct, frozen=True, omit_defaults=True):
    index: int = 0
    value: Raw = Raw(b"\xc0")  # MessagePack's nil
    failure: Failure | None = None
