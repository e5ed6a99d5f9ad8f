"""Why the cluster did something, or why it is waiting. `str(reason)` is the wording that users see."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime
from shlex import quote
from typing import Literal

from msgspec import Struct

from roust_protocol.model.job import Amounts, GroupKey, JobKey
from roust_protocol.model.stamps import Stamp


class _Reason(Struct, frozen=True, tag=True, omit_defaults=True, gc=False):
    pass


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def some_of(names: Sequence[str], most: int = 10) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def _allocs(count: int) -> str:
    return counted(count, "alloc")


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
        return f"the group had fewer than its {_allocs(self.count)}"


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


class Rechecked(_Reason, frozen=True):
    def __str__(self) -> str:
        return "the cluster changed"


class NotRescheduled(_Reason, frozen=True):
    attempts: int

    def __str__(self) -> str:
        if not self.attempts:
            return "rescheduling is off for this group"
        return f"the group's reschedule attempts ({self.attempts}) are used up"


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


# What an evaluation or a drain is waiting for.


class Shortage(Struct, frozen=True, gc=False):
    resource: Literal["cpu", "memory", "disk"]
    nodes: int
    wanted: int
    most_free: int

    def __str__(self) -> str:
        unit = "MHz" if self.resource == "cpu" else "MB"
        return (
            f"{self.nodes} short of {self.resource}"
            f" (needs {self.wanted} {unit}, at most {self.most_free} {unit} free)"
        )


class NoRoom(_Reason, frozen=True):
    group: GroupKey
    missing: int
    ask: Amounts
    nodes: int
    ruled_out: dict[str, int]  # a phrase such as "down", and the number of nodes that it describes
    shortages: tuple[Shortage, ...]
    for_update: bool = False  # the allocs run on, at their old version

    def __str__(self) -> str:
        causes = [f"{count} {why}" for why, count in self.ruled_out.items()] + list(map(str, self.shortages))
        detail = f"of {self.nodes} nodes, {', '.join(causes)}" if self.nodes else "the cluster has no nodes"
        verb = "to update" if self.for_update else "for"
        return f"no room {verb} {_allocs(self.missing)} of {self.group}: {detail}"


class AwaitingExit(_Reason, frozen=True):
    group: GroupKey
    count: int

    def __str__(self) -> str:
        return f"waiting for {_allocs(self.count)} of {self.group} to exit"


class AwaitingLeftovers(_Reason, frozen=True):
    def __str__(self) -> str:
        return "waiting for allocs from before the node was removed to exit"


class AwaitingBatch(_Reason, frozen=True):
    group: GroupKey
    count: int

    def __str__(self) -> str:
        return f"letting {_allocs(self.count)} of batch group {self.group} finish"


class RescheduleDelay(_Reason, frozen=True):
    group: GroupKey
    count: int
    until: float

    def __str__(self) -> str:
        return f"{_allocs(self.count)} of {self.group} failed; rescheduling from {utc(self.until)}"


class AwaitingSelfStop(_Reason, frozen=True):
    group: GroupKey
    count: int
    until: float

    def __str__(self) -> str:
        return f"giving cut-off nodes until {utc(self.until)} to stop {_allocs(self.count)} of {self.group}"


class AwaitingReturn(_Reason, frozen=True):
    group: GroupKey
    count: int
    until: float | None

    def __str__(self) -> str:
        end = "until their nodes return" if self.until is None else f"and lost at {utc(self.until)}"
        return f"{_allocs(self.count)} of {self.group} unknown, {end}"


class Paced(_Reason, frozen=True):
    group: GroupKey
    count: int
    cause: Literal["update", "migrate"]
    limit: int
    unavailable: int

    def __str__(self) -> str:
        return (
            f"holding {_allocs(self.count)} of {self.group}: {self.unavailable} not healthy,"
            f" and {self.cause} allows {self.limit} at a time"
        )


class Queued(_Reason, frozen=True):
    position: int
    holder: str

    def __str__(self) -> str:
        return f"number {self.position} in the queue; {self.holder or 'nobody'} has the turn"


class AwaitingLock(_Reason, frozen=True):
    def __str__(self) -> str:
        return "taking the drain lock"


class Recovering(_Reason, frozen=True):
    group: GroupKey
    available: int
    before: int

    def __str__(self) -> str:
        return f"waiting for {self.group} to recover: {self.available} of {self.before} healthy"


class RoomIsQueued(_Reason, frozen=True):
    group: GroupKey
    node: str

    def __str__(self) -> str:
        return (
            f"{self.group} needs the room on {self.node}, which is queued to drain;"
            f" add a node, or run `roust node drain --disable {self.node}`"
        )


class Hidden(_Reason, frozen=True):
    def __str__(self) -> str:
        return "waiting for jobs that this token may not read"


Divergence = Literal["unknown", "stopped", "changed"]


class Held(_Reason, frozen=True):
    job: JobKey
    node: str
    divergence: Divergence

    def __str__(self) -> str:
        found = {
            "unknown": "the recovered state has no such job",
            "stopped": "the recovered state has it as stopped",
            "changed": "at a version that the recovered state lacks",
        }[self.divergence]
        return (
            f'job "{self.job}" is held: {self.node} has run it, but {found};'
            f" `roust job run` with its current file, or `roust job stop {quote(self.job.id)}`, ends the hold"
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
    | Rechecked
    | NotRescheduled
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

Wait = (
    NoRoom
    | AwaitingExit
    | AwaitingLeftovers
    | AwaitingBatch
    | RescheduleDelay
    | AwaitingSelfStop
    | AwaitingReturn
    | Paced
    | Queued
    | AwaitingLock
    | Recovering
    | RoomIsQueued
    | Held
    | Hidden
    | YetToRejoin
    | Ahead
)
