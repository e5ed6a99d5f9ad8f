"""All that a run is judged by: what clients asked and saw, what tasks did, and what was done to machines.

Times are true ones (`waiting.now`). What has not happened is at infinity.
"""

from collections import defaultdict
from math import inf

from msgspec import Struct

from roust_protocol.timings import Timings


class Fault(Struct, kw_only=True):
    kind: str
    machines: tuple[str, ...]
    harms: frozenset[str]  # from `harms.py`
    began: float
    healed: float = inf


class Command(Struct, kw_only=True):
    """One call of the client. For a job, `count` and `revision` are what it is to have afterwards."""

    kind: str  # run, scale, stop, drain, force or cancel
    subject: str
    sent: float
    answered: float = inf
    result: str = "unknown"  # or acknowledged, or refused
    count: int = 0
    revision: int = 0
    version: int | None = None
    unchanged: bool = False
    error: str = ""

    @property
    def acknowledged(self):
        return self.result == "acknowledged"


class Run(Struct, kw_only=True):
    """One process of a task."""

    node: str
    alloc: str
    job: str
    index: int
    revision: int
    cpu: int
    memory: int
    born: float  # when it was forked
    started: float  # when it made itself known
    told: float = inf  # to stop
    succeeded: float = inf
    ended: float = inf

    def __str__(self):
        return f"{self.job}[{self.index}] ({self.alloc[:8]} on {self.node})"


class JobSeen(Struct, frozen=True):
    version: int
    count: int
    stopped: bool = False
    busy: bool = False  # it has an open evaluation
    dead: bool = False
    healthy: int = 0


class NodeSeen(Struct, frozen=True):
    status: str = "ready"
    eligible: bool = True
    turn: str = ""  # of its drain
    ticket: int = 0
    forced: bool = False


class JobsRead(Struct):
    asked: float
    answered: float
    jobs: dict[str, JobSeen]


class NodesRead(Struct):
    asked: float
    answered: float
    nodes: dict[str, NodeSeen]


class AllocSeen(Struct, kw_only=True):
    """What reads have shown of an alloc, over its life."""

    job: str
    index: int
    node: str
    previous: str = ""
    wanted_at: float = -inf  # it was still meant to run after this
    was_healthy: bool = False
    stop_reason: str = ""  # the name of its class in `roust_protocol.reasons`, or Forced
    stopped_by: float = inf  # the stop was decided before this
    succeeded_by: float = inf  # the cluster had taken its success as the slot's before this


class Policy(Struct, frozen=True):
    """What does not change in the life of a job."""

    type: str = "service"
    update: int = 1
    migrate: int = 1
    min_healthy: float = 1.0


class Exit(Struct):
    """A daemon ended without being told to."""

    machine: str
    at: float
    code: int


class History(Struct, kw_only=True):
    timings: Timings
    cpu: int
    memory: int
    policies: dict[str, Policy] = {}
    faults: list[Fault] = []
    commands: list[Command] = []
    runs: list[Run] = []
    job_reads: list[JobsRead] = []
    node_reads: list[NodesRead] = []
    allocs: dict[str, AllocSeen] = {}
    epochs: dict[int, float] = {}  # when each was first seen
    exits: list[Exit] = []
    logs: dict[str, str] = {}
    settled: float = inf
    log_end: int = 0  # the furthest that any server's copy had got when all had settled
    copy_ends: dict[str, int] = {}  # how far each had got some time later

    def harmed(self, harm, start, end, machine=None):
        """Whether a fault did this harm at some time in the span."""
        return any(
            harm in fault.harms
            and (machine is None or machine in fault.machines)
            and fault.began <= end
            and start <= fault.healed
            for fault in self.faults
        )

    def job_commands(self):
        return grouped((c for c in self.commands if c.subject in self.policies), lambda c: c.subject)

    def node_commands(self):
        return grouped((c for c in self.commands if c.subject not in self.policies), lambda c: c.subject)

    def forerunners(self, alloc):
        found = set()
        while alloc in self.allocs and (alloc := self.allocs[alloc].previous):
            found.add(alloc)
        return found

    def stop_reason(self, run):
        return self.allocs[run.alloc].stop_reason if run.alloc in self.allocs else ""


def grouped(items, key):
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups
