"""Why the cluster did something. `str(reason)` is the wording that users see."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime

from msgspec import Struct

from roust_protocol.model.job import GroupKey
from roust_protocol.model.stamps import Stamp


class _Reason(Struct, frozen=True, tag=True, omit_defaults=True, gc=False):
    pass


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def some_of(names: Sequence[str], most: int = 10) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def utc(at: float) -> str:
    return f"{datetime.fromtimestamp(at, UTC):%Y-%m-%d %H:%M:%S} UTC"


# Why an evaluation began, or an alloc was placed or stopped.


class Submitted(_Reason, frozen=True):
    version: int

    def __str__(self) -> str:
        return f"version {self.version} of the job was submitted"


class Scaled(_Reason, frozen=True):
    group: str
    count: int

    def __str__(self) -> str:
        return f'group "{self.group}" was scaled to {self.count}'


class JobStopped(_Reason, frozen=True):
    def __str__(self) -> str:
        return "the job was stopped"


class GroupRemoved(_Reason, frozen=True):
    version: int

    def __str__(self) -> str:
        return f"version {self.version} of the job has no such group"


class BelowCount(_Reason, frozen=True):
    count: int

    def __str__(self) -> str:
        return f"the group had fewer than its {counted(self.count, 'alloc')}"


class Replaces(_Reason, frozen=True):
    because: Reason

    def __str__(self) -> str:
        return f"it replaces another: {self.because}"


class Updating(_Reason, frozen=True):
    version: int
    changed: tuple[str, ...]

    def __str__(self) -> str:
        return f"version {self.version} changes {', '.join(self.changed)}"


class Migrating(_Reason, frozen=True):
    node: str
    forced: bool = False

    def __str__(self) -> str:
        return f"alloc is being migrated off {self.node}" + (", by force" if self.forced else "")


class Rescheduled(_Reason, frozen=True):
    def __str__(self) -> str:
        return "alloc was rescheduled because it failed"


class AllocEnded(_Reason, frozen=True):
    alloc: str
    status: str

    def __str__(self) -> str:
        return f"{self.alloc} ended as {self.status}"


class NodeLost(_Reason, frozen=True):
    node: str

    def __str__(self) -> str:
        return f"contact with {self.node} was lost"


class NodeReturned(_Reason, frozen=True):
    node: str
    kept: str  # of two allocs with one name

    def __str__(self) -> str:
        return f"{self.node} came back, and alloc {self.kept[:8]} was kept"


class NodeShrank(_Reason, frozen=True):
    node: str

    def __str__(self) -> str:
        return f"{self.node} came back with too little room"


class SelfStopped(_Reason, frozen=True):
    node: str

    def __str__(self) -> str:
        return f"{self.node} stopped the alloc after losing contact with the servers"


class Requested(_Reason, frozen=True):
    action: str
    actor: str

    def __str__(self) -> str:
        return f"{self.actor} asked for a {self.action}"


class EvaluationAsked(_Reason, frozen=True):
    actor: str

    def __str__(self) -> str:
        return f"{self.actor} asked for a new evaluation"


class Rechecked(_Reason, frozen=True):
    def __str__(self) -> str:
        return "the cluster changed"


class NotRescheduled(_Reason, frozen=True):
    attempts: int

    def __str__(self) -> str:
        if not self.attempts:
            return "rescheduling is off for this group"
        return f"the group's reschedule attempts ({self.attempts}) are used up"


class Preempted(_Reason, frozen=True):
    by: GroupKey | None  # None if it is of another namespace, whose names are not for this one's readers
    priority: int

    def __str__(self) -> str:
        if self.by is None:
            return f"preempted for work of priority {self.priority} in another namespace"
        return f"preempted for {self.by}, which has priority {self.priority}"


class OnEveryNode(_Reason, frozen=True):
    def __str__(self) -> str:
        return "the group runs on every node that suits it"


class NodeUnsuited(_Reason, frozen=True):
    node: str
    objection: str

    def __str__(self) -> str:
        return f"{self.node} no longer suits it: {self.objection}"


class Launched(_Reason, frozen=True):
    due_at: float

    def __str__(self) -> str:
        return f"its periodic job was due at {utc(self.due_at)}"


class Dispatched(_Reason, frozen=True):
    actor: str

    def __str__(self) -> str:
        return f"{self.actor} dispatched it"


class Adopted(_Reason, frozen=True):
    node: str
    assigned: Stamp  # when the node was told to run it, in the history that was lost

    def __str__(self) -> str:
        return f"{self.node} had it when the cluster recovered"


class Displaced(_Reason, frozen=True):
    def __str__(self) -> str:
        return "a newer alloc had its slot when the cluster recovered"


class Vanished(_Reason, frozen=True):
    node: str

    def __str__(self) -> str:
        return f"{self.node} no longer ran it when the cluster recovered"


# Why a node has its status.


class Heard(_Reason, frozen=True):
    def __str__(self) -> str:
        return "it is heartbeating"


class Unheard(_Reason, frozen=True):
    since: float

    def __str__(self) -> str:
        return f"no heartbeat since {utc(self.since)}"


class RestartAnnounced(_Reason, frozen=True):
    def __str__(self) -> str:
        return "its agent announced a restart"


class OrdersIgnored(_Reason, frozen=True):
    def __str__(self) -> str:
        return "it is heartbeating, but not applying its orders"


class YetToRejoin(_Reason, frozen=True):
    def __str__(self) -> str:
        return "it has yet to tell the recovered cluster what it runs"


class Ahead(_Reason, frozen=True):
    incarnation: int  # the node's

    def __str__(self) -> str:
        return (
            "it has followed orders that the servers have no record of, as if their data were an old copy;"
            " `roust cluster recover` takes in what it runs"
        )


Reason = (
    Submitted
    | Scaled
    | JobStopped
    | GroupRemoved
    | BelowCount
    | Replaces
    | Updating
    | Migrating
    | Rescheduled
    | AllocEnded
    | NodeLost
    | NodeReturned
    | NodeShrank
    | SelfStopped
    | Requested
    | EvaluationAsked
    | Rechecked
    | NotRescheduled
    | Preempted
    | OnEveryNode
    | NodeUnsuited
    | Launched
    | Dispatched
    | Adopted
    | Displaced
    | Vanished
    | Heard
    | Unheard
    | RestartAnnounced
    | OrdersIgnored
    | YetToRejoin
    | Ahead
)
