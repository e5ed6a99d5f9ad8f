"""Playing a cluster forward until it settles, with nodes that do at once and well all that they are told."""

from collections.abc import Iterator
from itertools import filterfalse, islice
from typing import Protocol

from msgspec.structs import replace

from roust_protocol.model.job import JobKey
from roust_protocol.model.progress import Progress, TaskState
from roust_protocol.model.records import Alloc
from roust_protocol.waits import Paced, Preempting, Sparing, Staggered, Wait
from roust_server.decide import decide
from roust_server.events import Decision, EvaluationDue, Event, Moment, NodeReported
from roust_server.state.changes import Change
from roust_server.state.group_state import Standing
from roust_server.state.state import State

# Work is counted in records changed, and a look at a job counts as this many more.
_COST_OF_A_LOOK = 50
PACED_LOOKS = 400  # beyond them, allocs no longer go a few at a time
MAX_WORK = 600_000

_IN_MOTION = (Standing.UNPROVEN, Standing.IDLE, Standing.LEAVING, Standing.RETIRING)
_RUNNING = {"": TaskState("running")}
_KILLED = {"": TaskState("dead", "killed")}


class Agenda(Protocol):
    @property
    def is_preparing(self) -> bool: ...

    def notice(self, decision: Decision) -> None: ...

    def next_event(self, now: float) -> Event | None: ...


class Forecast:
    """It changes the state that it is given. Nothing fails or finishes, and only a stagger takes time."""

    def __init__(self, fork: State, agenda: Agenda, now: float, slice_size: int) -> None:
        self.state = fork
        self.before: dict[str, Alloc | None] = {}  # every alloc that has changed, as it was; None if new
        self.hurried = False  # pacing was lifted while it held something back
        self.cut_short = False
        self.slice_size = slice_size
        self._agenda = agenda
        self._now = now
        self._looks = self._work = 0
        self._taken_up: set[JobKey | str] = set()
        self._open: dict[JobKey, tuple[Wait, ...]] = {}  # what the jobs looked at still wait for
        self._stopping: dict[str, None] = {}  # allocs whose nodes have yet to report
        self._starting: dict[str, None] = {}

    def happen(self, event: Event) -> Decision:
        index = self.state.index + 1
        moment = Moment(index, self._now, b"forecast %d " % index, paced=not self.hurried)
        decision = decide(self.state, event, moment)
        if decision.changes:
            self.assume(decision.changes)
            self._agenda.notice(decision)
        if isinstance(event, EvaluationDue):
            self._looks += 1
            self._follow(event.job)
        return decision

    def assume(self, changes: list[Change]) -> None:
        """They are made with no decision, and wake no job."""
        for change in changes:
            if isinstance(change, Alloc):
                self.before.setdefault(change.id, self.state.allocs.get(change.id))
                self._expect_report(change)
        self.state.apply(self.state.index + 1, changes)

    def settle(self) -> Iterator[int]:
        """Yields the work of each step, so that the caller can pause between any two."""
        for event in self._events():
            if self._work >= MAX_WORK:
                self.cut_short = True
                return
            if event is None:
                yield self.slice_size
                continue
            work = len(self.happen(event).changes) + _COST_OF_A_LOOK * isinstance(event, EvaluationDue)
            self._work += work
            yield work

    def _events(self) -> Iterator[Event | None]:
        """The scheduler is quicker than any node, and an exit comes sooner than proof of health.

        None stands for a step that prepared a look.
        """
        while True:
            while isinstance(due := self._agenda.next_event(self._now), EvaluationDue):
                yield due
                if len(self._stopping) >= self.slice_size:  # each look reckons with all that are leaving
                    yield from self._reports(self._stopping)
            if self._agenda.is_preparing:
                yield None
                continue
            waits = [wait for waits in self._open.values() for wait in waits]
            pauses = [w.until for w in waits if isinstance(w, Staggered) and w.until > self._now]
            if waits and (expected := self._stopping or self._starting):
                yield from self._reports(expected)
            elif pauses:
                self._now = min(pauses)
            else:
                return

    def _reports(self, expected: dict[str, None]) -> Iterator[NodeReported]:
        by_node: dict[str, dict[str, Progress]] = {}
        for alloc_id in list(islice(expected, self.slice_size)):
            del expected[alloc_id]
            if (alloc := self.state.allocs.get(alloc_id)) and (progress := _next_progress(alloc)):
                by_node.setdefault(alloc.node, {})[alloc_id] = progress
        return (NodeReported(node, reports) for node, reports in by_node.items())

    def _follow(self, key: JobKey) -> None:
        """What the job waits for may have been under way before the forecast began."""
        state, job = self.state, self.state.jobs.get(key)
        if not (job and job.open_evaluation):
            self._open.pop(key, None)
            return
        self._open[key] = job.open_evaluation.waits
        self._take_up(key)
        for wait in self._open[key]:
            self.hurried |= self._looks >= PACED_LOOKS and isinstance(wait, Paced | Sparing)
            if isinstance(wait, Preempting):
                self._take_up(*wait.nodes, *wait.shared)
            elif isinstance(wait, Sparing):
                spared = filter(None, map(state.allocs.get, wait.allocs))
                self._take_up(*(alloc.job for alloc in spared), *wait.nodes)

    def _take_up(self, *jobs_and_nodes: JobKey | str) -> None:
        for each in filterfalse(self._taken_up.__contains__, jobs_and_nodes):
            self._taken_up.add(each)
            for alloc in self.state.on_node(each) if isinstance(each, str) else self._in_motion(each):
                self._expect_report(alloc)

    def _in_motion(self, key: JobKey) -> Iterator[Alloc]:
        for _, group in sorted(self.state.jobs[key].groups.items()) if key in self.state.jobs else ():
            yield from group.allocs(*_IN_MOTION)

    def _expect_report(self, alloc: Alloc) -> None:
        if alloc.live and alloc.stopped_because:
            self._stopping[alloc.id] = None
        elif alloc.live and alloc.progress.healthy is None:
            self._starting[alloc.id] = None


def _next_progress(alloc: Alloc) -> Progress | None:
    """An alloc that is known to be unhealthy stays so, and one that is out of reach says nothing."""
    last = alloc.progress
    if alloc.live and alloc.stopped_because:
        return replace(last, revision=last.revision + 1, tasks=_KILLED)
    if alloc.live and last.healthy is None:
        return replace(last, revision=last.revision + 1, tasks=_RUNNING, healthy=True)
    return None
