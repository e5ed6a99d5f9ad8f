"""What an evaluation or a drain is waiting for. `str(wait)` is the wording that users see."""

from shlex import quote
from typing import Literal

from msgspec import Struct

from roust_protocol.model.job import Amounts, GroupKey, JobKey
from roust_protocol.reasons import Ahead, YetToRejoin, counted, some_of, utc
from roust_protocol.shortfalls import NoRoom as NoRoom
from roust_protocol.shortfalls import Shortage as Shortage


class _Wait(Struct, frozen=True, tag=True, omit_defaults=True, gc=False):
    pass


def _allocs(count: int) -> str:
    return counted(count, "alloc")


class AwaitingExit(_Wait, frozen=True):
    group: GroupKey
    count: int

    def __str__(self) -> str:
        return f"waiting for {_allocs(self.count)} of {self.group} to exit"


class Preempting(_Wait, frozen=True):
    group: GroupKey
    count: int  # of its allocs that will have room
    nodes: tuple[str, ...]  # no job that is less urgent gets new room on these meanwhile
    ask: Amounts = Amounts()  # of each alloc
    shared: tuple[str, ...] = ()  # nodes that others are clearing, where enough will be left over

    def __str__(self) -> str:
        return (
            f"clearing room on {some_of(self.nodes + self.shared)} for {_allocs(self.count)} of {self.group}"
        )


class Sparing(_Wait, frozen=True):
    group: GroupKey
    allocs: tuple[str, ...]  # the id of one alloc of each group that is in the way
    nodes: tuple[str, ...] = ()  # that it has begun to clear, and will finish first

    def __str__(self) -> str:
        allocs = some_of([alloc[:8] for alloc in self.allocs])
        return f"{self.group} cannot evict {allocs} yet: too many allocs of the same group are unavailable"


class Staggered(_Wait, frozen=True):
    group: GroupKey
    until: float

    def __str__(self) -> str:
        return f"staggering the update of {self.group}: more follow at {utc(self.until)}"


class AwaitingJob(_Wait, frozen=True):
    """The waiting job is looked at again whenever the other changes."""

    job: JobKey
    goal: str  # such as "be healthy"
    why: str = ""  # if time alone is not likely to end the wait

    def __str__(self) -> str:
        return f'waiting for job "{self.job}" to {self.goal}' + (f": {self.why}" if self.why else "")


class NextLaunch(_Wait, frozen=True):
    at: float

    def __str__(self) -> str:
        return f"the next launch is at {utc(self.at)}"


class AwaitingLeftovers(_Wait, frozen=True):
    def __str__(self) -> str:
        return "waiting for allocs from before the node was removed to exit"


class AwaitingBatch(_Wait, frozen=True):
    group: GroupKey
    count: int

    def __str__(self) -> str:
        return f"letting {_allocs(self.count)} of batch group {self.group} finish"


class RescheduleDelay(_Wait, frozen=True):
    group: GroupKey
    count: int
    until: float

    def __str__(self) -> str:
        return f"{_allocs(self.count)} of {self.group} failed; rescheduling from {utc(self.until)}"


class AwaitingSelfStop(_Wait, frozen=True):
    group: GroupKey
    count: int
    until: float

    def __str__(self) -> str:
        return f"giving cut-off nodes until {utc(self.until)} to stop {_allocs(self.count)} of {self.group}"


class AwaitingReturn(_Wait, frozen=True):
    group: GroupKey
    count: int
    until: float | None

    def __str__(self) -> str:
        end = "until their nodes return" if self.until is None else f"and lost at {utc(self.until)}"
        return f"{_allocs(self.count)} of {self.group} unknown, {end}"


class Paced(_Wait, frozen=True):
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


class Queued(_Wait, frozen=True):
    position: int
    holder: str

    def __str__(self) -> str:
        return f"number {self.position} in the queue; {self.holder or 'nobody'} has the turn"


class AwaitingLock(_Wait, frozen=True):
    def __str__(self) -> str:
        return "taking the drain lock"


class Recovering(_Wait, frozen=True):
    group: GroupKey
    available: int
    before: int

    def __str__(self) -> str:
        return f"waiting for {self.group} to recover: {self.available} of {self.before} healthy"


class RoomIsQueued(_Wait, frozen=True):
    group: GroupKey
    node: str

    def __str__(self) -> str:
        return (
            f"{self.group} needs the room on {self.node}, which is queued to drain;"
            f" add a node, or run `roust node drain --disable {self.node}`"
        )


class Hidden(_Wait, frozen=True):
    def __str__(self) -> str:
        return "waiting for jobs that this token may not read"


Divergence = Literal["unknown", "stopped", "changed"]


class Held(_Wait, frozen=True):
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


Wait = (
    NoRoom
    | AwaitingExit
    | Preempting
    | Sparing
    | Staggered
    | AwaitingJob
    | NextLaunch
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
