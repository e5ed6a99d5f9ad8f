"""What the leader should look at next. It follows from the changes, so no controller has to remember it.

It is not stored: a new leader puts everything on it, and a look that finds nothing to do costs no append.
"""

from collections import deque
from heapq import heappop, heappush
from itertools import count

from roust_protocol.model.job import JobKey
from roust_protocol.model.records import Alloc, Drain, Evaluation, Node
from roust_protocol.reasons import AllocEnded, Migrating, NodeLost, NoRoom, Reason, Rechecked
from roust_server.events import CollectionDue, Decision, DrainsDue, EvaluationDue, Event
from roust_server.settings import Settings
from roust_server.state.changes import RemoveAlloc, RemoveDrain
from roust_server.state.columns import Kind
from roust_server.state.state import State


class Agenda:
    def __init__(self, state: State, settings: Settings, now: float) -> None:
        self._state = state
        self._settings = settings
        self._triggers: dict[JobKey, Reason] = {}  # one pending look per job
        self._queue: list[tuple[int, int, JobKey]] = []  # by priority, then by arrival
        self._arrivals = count()
        self._alarms: list[tuple[float, JobKey]] = []
        self._blocked: dict[JobKey, None] = {}
        self._roomier: dict[str, None] = {}  # nodes that may have gained room
        self._drains_due = True
        self._sweep: deque[JobKey | None] = deque()
        self._next_sweep = now + settings.timings.collect
        for key, job in state.jobs.items():
            self._wake(key, Rechecked(), idle=not job.open_evaluation)
            if job.open_evaluation:
                self._track(job.open_evaluation)

    def notice(self, decision: Decision) -> None:
        """Call this once the decision has been applied."""
        self._drains_due = True
        if isinstance(decision.event, CollectionDue):
            if len(decision.changes) == decision.event.slice:
                self._sweep.append(decision.event.job)
            return
        if isinstance(decision.event, EvaluationDue):
            if evaluation := self._state.jobs[decision.event.job].open_evaluation:
                self._track(evaluation)
            return
        for change in decision.changes:
            match change:
                case Alloc():
                    self._notice_alloc(change)
                case Evaluation():
                    self._track(change)
                case Node():
                    self._roomier[change.name] = None
                case RemoveAlloc():
                    self._roomier[change.node] = None
                case Drain(evicting=True) | RemoveDrain():
                    for alloc in self._state.on_node(change.node):
                        self._wake(alloc.job, Migrating(change.node))

    def next_event(self, now: float) -> Event | None:
        while self._alarms and self._alarms[0][0] <= now:
            self._wake(heappop(self._alarms)[1], Rechecked())
        if not self._queue:  # so a job that freed room for its own update gets it first
            self._wake_blocked()
        if self._queue:
            key = heappop(self._queue)[-1]
            return EvaluationDue(key, self._triggers.pop(key), self._settings.slice)
        return self.drain_event(now) or self._collection(now)

    def drain_event(self, now: float) -> DrainsDue | None:
        due = self._drains_due or any(deadline <= now for deadline in self._deadlines())
        self._drains_due = False
        return DrainsDue() if due and self._state.drains else None

    def next_time(self, now: float) -> float:
        if self._queue or self._sweep or self._roomier or (self._drains_due and self._state.drains):
            return now
        return min([self._next_sweep, *(at for at, _ in self._alarms[:1]), *self._deadlines()])

    def _deadlines(self) -> list[float]:
        return [d.deadline for d in self._state.drains.values() if d.deadline is not None and not d.forced]

    def _wake(self, key: JobKey, trigger: Reason, idle: bool = False) -> None:
        if key not in self._triggers and (job := self._state.jobs.get(key)):
            self._triggers[key] = trigger
            heappush(self._queue, (0 if idle else -job.spec.priority, next(self._arrivals), key))

    def _notice_alloc(self, alloc: Alloc) -> None:
        if alloc.exited_at is not None:
            self._roomier[alloc.node] = None
            self._wake(alloc.job, AllocEnded(alloc.name, alloc.status))
        elif alloc.cut_off_at is not None:
            self._wake(alloc.job, NodeLost(alloc.node))
        elif (job := self._state.jobs.get(alloc.job)) and (job.open_evaluation or alloc.stopped_because):
            self._wake(alloc.job, Rechecked())

    def _track(self, evaluation: Evaluation) -> None:
        if evaluation.status == "blocked":
            self._blocked[evaluation.job] = None
        elif evaluation.status == "pending":
            self._wake(evaluation.job, evaluation.trigger)
        if evaluation.wake_at is not None and self._alarms[:1] != [(evaluation.wake_at, evaluation.job)]:
            heappush(self._alarms, (evaluation.wake_at, evaluation.job))

    def _wake_blocked(self) -> None:
        state, nodes, self._roomier = self._state, self._roomier, {}
        if not self._blocked or not nodes:
            return
        usable = [name for name in nodes if name in state.nodes and not Kind.of(state.nodes[name]).bar]
        rooms = {state.columns.free_on(name) for name in usable}
        # An update may be waiting for room beside the job's own allocs, whose claims it can add.
        residents = {alloc.job for name in usable for alloc in state.on_node(name)}
        for key in list(self._blocked):
            evaluation = state.jobs[key].open_evaluation if key in state.jobs else None
            if evaluation is None or evaluation.status != "blocked":
                del self._blocked[key]
                continue
            asks = [wait.ask for wait in evaluation.waits if isinstance(wait, NoRoom)]
            if key in residents or any(ask.fits_in(room) for ask in asks for room in rooms):
                self._wake(key, Rechecked())

    def _collection(self, now: float) -> CollectionDue | None:
        keep = self._settings.timings
        if now >= self._next_sweep and not self._sweep:
            self._next_sweep = now + keep.collect
            self._sweep.extend([None, *self._state.jobs])
        if not self._sweep:
            return None
        ages = (keep.keep_receipts, keep.keep_allocs, keep.keep_jobs, keep.keep_nodes)
        return CollectionDue(self._sweep.popleft(), self._settings.slice, *(now - age for age in ages))
