"""What nodes and the leader say to each other. Any of these may be lost, repeated or late."""

from typing import Annotated

from msgspec import Meta, Raw, Struct

from roust_protocol.model.inventory import Grant
from roust_protocol.model.job import MAX_COUNT, Job
from roust_protocol.model.progress import Count, Progress, Text, Time
from roust_protocol.model.records import Action, Fingerprint
from roust_protocol.model.stamps import Stamp

MAX_REPORTS = 500  # in one message; an agent counts each task, which keeps it under the size limit

Reports = Annotated[dict[Text, Progress], Meta(max_length=MAX_REPORTS)]  # by alloc id


class _Message(Struct, frozen=True, tag=True, omit_defaults=True):
    pass


class Hello(_Message, frozen=True):
    """Registers the node and asks for all of its desired state.

    It carries the unacknowledged reports, so that a returning node is judged on fresh news.
    """

    fingerprint: Fingerprint
    reports: Reports = {}
    live: tuple[Text, ...] = ()  # the allocs that have not exited
    stamp: Stamp | None = None  # the newest that it has followed


class Heartbeat(_Message, frozen=True):
    node_id: Text
    applied: Count
    sent_at: Time
    stopping: bool = False  # some alloc has been told to stop, and has not exited
    revision: Count = 0  # of its fingerprint


class Report(_Message, frozen=True):
    node_id: Text
    reports: Reports


class Restarting(_Message, frozen=True):
    node_id: Text


class Renew(_Message, frozen=True):
    """Shows the node's credential. The answer is `Renewed`, with the same one if it is still young."""

    jwt: Annotated[str, Meta(max_length=4096)]


class Remembered(Struct, frozen=True, omit_defaults=True):
    id: Annotated[str, Meta(pattern=r"^[0-9a-f-]{36}\Z")]
    index: Annotated[int, Meta(ge=0, lt=MAX_COUNT)]
    assigned: Stamp
    progress: Progress
    stopping: bool = False  # or stopped, by order
    grant: Grant | None = None


class RememberedGroup(Struct, frozen=True):
    job: Job  # with their group only
    version: Annotated[int, Meta(ge=0, le=2**31)]
    allocs: Annotated[list[Remembered], Meta(min_length=1, max_length=MAX_REPORTS)]


class Recollection(_Message, frozen=True):
    """Answers `Recall` with a page of the node's allocs by id, finished ones included."""

    fingerprint: Fingerprint
    incarnation: Count
    after: Text
    groups: Annotated[list[RememberedGroup], Meta(max_length=MAX_REPORTS)] = []
    last: bool = True


FromNode = Hello | Heartbeat | Report | Restarting | Renew | Recollection


class _ToOneAgent(_Message, frozen=True):
    stamp: Stamp  # who speaks, and from which point of the log
    earlier: Stamp  # a point that led to it: the one in the node's Hello, or else the end of the last epoch
    node_id: str  # two agents may be claiming one name

    def continues(self, known: Stamp) -> bool:
        """False for a late message, for another fork of history, and after two unseen takeovers."""
        return self.stamp.covers(known) or self.earlier.covers(known)


class Wanted(Struct, frozen=True, omit_defaults=True):
    id: str
    index: int
    migrated: bool = False  # its health is judged by `migrate`, not by `update`
    actions: tuple[Action, ...] = ()
    grant: Grant | None = None


class WantedGroup(Struct, frozen=True):
    """Allocs that should run, with the specification that they share."""

    job: Job  # with their group only
    version: int
    allocs: list[Wanted]


class Assignment(Struct, frozen=True, omit_defaults=True):
    """All that a node needs to run one alloc."""

    id: str
    index: int
    version: int
    job: Job
    migrated: bool = False
    actions: tuple[Action, ...] = ()
    grant: Grant | None = None


class Order(_ToOneAgent, frozen=True):
    """Desired state: the changes since version `base`, or all of it if `base` is None."""

    base: int | None
    version: int
    groups: tuple[WantedGroup, ...] = ()
    stop: tuple[str, ...] = ()
    keep: tuple[Wanted, ...] = ()  # adopted allocs, which run on as the node has them

    @property
    def run(self) -> list[Assignment]:
        return [
            Assignment(one.id, one.index, group.version, group.job, one.migrated, one.actions, one.grant)
            for group in self.groups
            for one in group.allocs
        ]


class Ack(_ToOneAgent, frozen=True):
    version: int | None  # of the node's desired state; None asks for a Hello
    heartbeat: float | None = None  # the `sent_at` of the heartbeat that it answers
    reports: dict[str, int] = {}  # revisions, by alloc id


class Rejected(_ToOneAgent, frozen=True):
    """Another agent has the name, or the agent belongs to another cluster."""


class Recall(_ToOneAgent, frozen=True):
    """A new incarnation asks what the node remembers."""

    after: str  # an alloc id


class CarryOn(_ToOneAgent, frozen=True):
    """The leader has no orders to give for now, and is replacing none of the node's work."""

    heartbeat: float


class Forwarded(_Message, frozen=True):
    """A client's request, which the leader has authorised. The node answers the client itself, once."""

    node_id: str
    body: Raw  # a NodeRequest; decoded apart, so that an agent can refuse one that is newer than it is
    request: str  # its id
    token: str  # its id
    actor: str
    wait: float = 0.0
    exited: bool = False  # so a node that lacks the alloc has cleaned it up, rather than not yet got it


class Renewed(_Message, frozen=True):
    jwt: str


Stamped = Order | Ack | Rejected | Recall | CarryOn
ToNode = Stamped | Forwarded | Renewed
