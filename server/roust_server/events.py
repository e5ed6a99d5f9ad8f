"""What can happen to a cluster. An event and its moment hold all that a decision reads beyond the state."""

from collections.abc import Iterator
from hashlib import shake_128
from itertools import count

from msgspec import Struct

from roust_protocol.commands import Command
from roust_protocol.model.ids import as_uuid
from roust_protocol.model.job import JobKey
from roust_protocol.model.progress import Progress
from roust_protocol.model.records import Fingerprint
from roust_protocol.node_messages import RememberedGroup
from roust_protocol.reasons import Reason
from roust_server.state.changes import Change


class _Event(Struct, frozen=True, tag=True, omit_defaults=True):
    pass


class TookOver(_Event, frozen=True):
    server: str


class Commanded(_Event, frozen=True):
    actor: str
    request: str
    command: Command
    token: str = ""  # the id of the actor's
    credential_life: float = 0.0  # of a node that it enrols
    warnings: tuple[str, ...] = ()  # about a job that it runs, which was checked on arrival


class NodeGreeted(_Event, frozen=True):
    node: str
    fingerprint: Fingerprint
    reports: dict[str, Progress]
    live: tuple[str, ...]


class NodeRecalled(_Event, frozen=True):
    """The next page of what it remembers."""

    node: str
    fingerprint: Fingerprint
    groups: list[RememberedGroup]
    through: str  # the page's last alloc id
    last: bool


class NodeFoundAhead(_Event, frozen=True):
    node: str
    fingerprint: Fingerprint
    incarnation: int


class RecoveryEnded(_Event, frozen=True):
    pass


class NodeCleared(_Event, frozen=True):
    """It has applied its orders, and nothing on it is still stopping."""

    node: str


class CredentialRenewed(_Event, frozen=True):
    node: str
    key: str
    expires_at: float


class NodeReported(_Event, frozen=True):
    node: str
    reports: dict[str, Progress]


class NodeRestarting(_Event, frozen=True):
    node: str


class NodeLagged(_Event, frozen=True):
    node: str
    lagging: bool


class NodeFellSilent(_Event, frozen=True):
    node: str
    last_heard: float
    deaf: bool = False  # it is heard, but has applied no orders for so long that it is out of our hands


class EvaluationDue(_Event, frozen=True):
    job: JobKey
    trigger: Reason
    slice: int  # how many allocs it may change


class DrainsDue(_Event, frozen=True):
    pass


class LockWritten(_Event, frozen=True):
    tickets: tuple[int, ...]  # of the drains that the key now names


class CollectionDue(_Event, frozen=True):
    """Garbage is whatever ended before these times."""

    job: JobKey | None  # None is for what belongs to no job
    slice: int
    receipts_before: float
    allocs_before: float
    jobs_before: float
    nodes_before: float


class CollectionEnded(_Event, frozen=True):
    """The one that an operator asked for."""


class SnapshotSaved(_Event, frozen=True):
    sequence: int


Event = (
    TookOver
    | Commanded
    | NodeGreeted
    | NodeRecalled
    | NodeFoundAhead
    | RecoveryEnded
    | NodeCleared
    | CredentialRenewed
    | NodeReported
    | NodeRestarting
    | NodeLagged
    | NodeFellSilent
    | EvaluationDue
    | DrainsDue
    | LockWritten
    | CollectionDue
    | CollectionEnded
    | SnapshotSaved
)


class Moment(Struct, frozen=True, omit_defaults=True):
    index: int
    now: float
    seed: bytes
    paced: bool = True  # False only in a forecast, which lifts the gate's limits so as to end sooner

    def ids(self) -> Iterator[str]:
        """UUIDs that follow from the seed. A decision calls this once."""
        for block in count():
            digits = shake_128(b"%b%d" % (self.seed, block)).hexdigest(16 * 8)
            for at in range(0, len(digits), 32):
                yield as_uuid(digits[at : at + 32])


class Decision(Struct, frozen=True):
    """The unit of the log. Recovery applies `changes`; replay decides `event` again and compares."""

    moment: Moment
    event: Event
    changes: list[Change]
    code: str  # the version of roust that decided
