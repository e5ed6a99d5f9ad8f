"""What the leader should look at next. It follows from the changes, so no controller has to remember it.

It is not stored: a new leader puts everything on it, and a look that finds nothing to do costs no append.
"""

from collections import deque
from heapq import heappop, heappush
from itertools import count

from sortedcontainers import SortedSet

from roust_protocol.model.job import JobKey
from roust_protocol.model.records import Alloc, Drain, Evaluation, JobHead, JobVersion, Node
from roust_protocol.model.scheduling import Scheduling
from roust_protocol.reasons import AllocEnded, Migrating, NodeLost, Preempted, Reason, Rechecked, Updating
from roust_server.events import (
    CollectionDue,
    CollectionEnded,
    Commanded,
    Decision,
    DrainsDue,
    EvaluationDue,
    Event,
    NodeRecalled,
)
from roust_server.leader.blocked import Blocked
from roust_server.leader.dependents import Dependents
from roust_server.leader.preparation import Preparation
from roust_server.scheduler.stability import is_unproven
from roust_server.settings import Settings
from roust_server.state.changes import Change, RemoveAlloc, RemoveDrain, RemoveJob, RemoveNode
from roust_server.state.job_state import JobState
from roust_server.state.rollouts import is_healthy
from roust_server.state.state import State

# A job's urgency is minus its priority, unless it is one of these.
_FIRST = -1000  # it had an alloc stopped, counting on that alloc's room
_LAST = 0  # a new leader is only making sure
# Among equals, what an operator has just asked for goes before the next slices of others.
_HEAD_START = 2**62


class Agenda:
    def __init__(
        self, state: State, settings: Settings, now: float, *, blocked: Blocked | None = None
    ) -> None:
        """It begins with a look at every job, unless it takes over those that are `blocked`."""
        self._state = state
        self._settings = settings
        self._woken: dict[JobKey, tuple[int, Reason]] = {}  # one pending look per job: its urgency and cause
        self._queue: list[tuple[int, int, JobKey]] = []  # by urgency, then by arrival
        self._arrivals = count()
        self._preparation = Preparation(state)
        self._alarms: SortedSet[tuple[float, JobKey]] = SortedSet()
        self._blocked = Blocked(state) if blocked is None else blocked
        self._dependents = Dependents()
        self._nodes_changed = False  # since the jobs that run on every node were last woken
        self._drains_due = True
        self._sweep: deque[JobKey | None] = deque()
        self._next_sweep = now + settings.timings.collect
        self._sweeping_for: float | None = None  # the operator's collection that the sweep serves
        for key, job in state.jobs.items() if blocked is None else ():
            self._wake(key, Rechecked(), None if job.open_evaluation else _LAST)
            self._track(key)

    @property
    def is_preparing(self) -> bool:
        return bool(self._preparation)

    def fork(self, state: State, now: float) -> "Agenda":
        """For a forecast on a fork of the state: nothing is due, but those who wait for room still do."""
        return Agenda(state, self._settings, now, blocked=self._blocked.fork(state))

    def notice(self, decision: Decision) -> None:
        """Call this once the decision has been applied."""
        self._drains_due = True
        match decision.event:
            case CollectionDue(job=job, slice=size):
                if len(decision.changes) == size:
                    self._sweep.append(job)
                return
            case EvaluationDue(job=job):
                self._track(job)
                self._wake_dependents(job)
                for change in decision.changes:  # a look has seen to its own allocs
                    if not (type(change) is Alloc and change.job == job):
                        self._notice_change(change)
                return
            case Commanded():
                for change in decision.changes:
                    if type(change) is Evaluation and change.status == "pending":
                        self._wake(change.job, change.trigger, asked=True)
            case NodeRecalled(groups=groups):
                for group in groups:
                    self._wake(group.job.key, Rechecked())
        for change in decision.changes:
            self._notice_change(change)

    def _notice_change(self, change: Change) -> None:
        match change:
            case Alloc():
                self._notice_alloc(change)
            case Evaluation():
                self._track(change.job)
            case JobHead():
                self._wake_dependents(change.key)
            case JobVersion():
                self._wake_dependents(change.spec.key)
            case RemoveJob():
                self._track(change.job)
                self._wake_dependents(change.job)
            case Node():
                self._nodes_changed = True
                self._blocked.notice_room(change.name)
            case RemoveNode():
                self._nodes_changed = True
                self._blocked.notice_room(change.node)
            case RemoveAlloc():  # a job that was purged and run again may be waiting for this exit
                self._blocked.notice_room(change.node)
                self._wake(change.job, Rechecked())
            case Drain(evicting=True) | RemoveDrain():
                for alloc in self._state.on_node(change.node):
                    self._wake(alloc.job, Migrating(change.node))
            case Scheduling():
                for key in filter(self._blocked.__contains__, self._state.jobs):
                    self._track(key)
                    self._wake(key, Rechecked())

    def next_event(self, now: float) -> Event | None:
        while self._alarms and self._alarms[0][0] <= now:
            self._wake(self._alarms.pop(0)[1], Rechecked())
        if self._nodes_changed:
            self._nodes_changed = False
            for per_node in self._state.relations.per_node:
                self._wake(per_node, Rechecked())
        if prepared := self._preparation.advance():
            return EvaluationDue(*prepared, self._settings.slice)
        if key := self._next_job():
            _, trigger = self._woken.pop(key, (0, Rechecked()))
            if not self._preparation.puts_off(key, trigger):
                return EvaluationDue(key, trigger, self._settings.slice)
        return self.drain_event(now) or self._collection(now)

    def drain_event(self, now: float) -> DrainsDue | None:
        due = self._drains_due or any(deadline <= now for deadline in self._deadlines())
        self._drains_due = False
        return DrainsDue() if due and self._state.drains else None

    def next_time(self, now: float) -> float:
        collecting = self._sweep or self._state.cluster.collecting is not None
        changed = self._blocked.has_news or self._nodes_changed or (self._drains_due and self._state.drains)
        if self._woken or self._preparation or collecting or changed:
            return now
        return min([self._next_sweep, *(at for at, _ in self._alarms[:1]), *self._deadlines()])

    def _next_job(self) -> JobKey | None:
        """Freed room goes to those who were waiting for it, unless a more urgent job has been woken."""
        for key in self._blocked.stirred():
            self._wake(key, Rechecked())
        if offer := self._blocked.peek(is_idle=not self._woken):
            woken = (self._woken[key][0] for key in self._state.relations.per_node if key in self._woken)
            if any(urgency <= offer.urgency for urgency in woken):  # they have no other node, so it waits
                offer = None
        while self._queue and self._queue[0][-1] not in self._woken:
            heappop(self._queue)
        if offer and not (self._queue and self._queue[0][0] < offer.urgency):
            self._blocked.pop(offer)
            return offer.job
        return heappop(self._queue)[-1] if self._queue else None

    def _wake(self, key: JobKey, trigger: Reason, urgency: int | None = None, *, asked: bool = False) -> None:
        if (job := self._state.jobs.get(key)) is None:
            return
        urgency = -job.spec.priority if urgency is None else urgency
        if key not in self._woken or urgency < self._woken[key][0]:
            self._woken[key] = (urgency, trigger)
            heappush(self._queue, (urgency, next(self._arrivals) - _HEAD_START * asked, key))

    def _wake_dependents(self, key: JobKey) -> None:
        for dependent in self._dependents.of(key):
            self._wake(dependent, Rechecked())

    def _notice_alloc(self, alloc: Alloc) -> None:
        self._wake_dependents(alloc.job)
        self._blocked.notice_job(alloc.job)
        if isinstance(alloc.stopped_because, Preempted) and not alloc.live:
            for key in self._blocked.counting_on(alloc.node):
                self._wake(key, Rechecked(), _FIRST)
        if alloc.exited_at is not None:
            self._blocked.notice_room(alloc.node)
            updating = isinstance(alloc.stopped_because, Updating)
            self._wake(alloc.job, AllocEnded(alloc.name, alloc.status), _FIRST if updating else None)
        elif alloc.cut_off_at is not None:
            self._wake(alloc.job, NodeLost(alloc.node))
        elif isinstance(alloc.stopped_because, Preempted):
            self._wake(alloc.job, alloc.stopped_because)
        elif (job := self._state.jobs.get(alloc.job)) and (
            job.open_evaluation or alloc.stopped_because or _may_decide(job, alloc)
        ):
            self._wake(alloc.job, Rechecked())

    def _track(self, key: JobKey) -> None:
        evaluation = self._state.jobs[key].open_evaluation if key in self._state.jobs else None
        self._blocked.track(key, evaluation)
        self._dependents.track(key, evaluation)
        if evaluation and evaluation.status == "pending":
            self._wake(key, evaluation.trigger)
        if evaluation and evaluation.wake_at is not None:
            self._alarms.add((evaluation.wake_at, key))

    def _deadlines(self) -> list[float]:
        return [d.deadline for d in self._state.drains.values() if d.deadline is not None and not d.forced]

    def _collection(self, now: float) -> CollectionDue | CollectionEnded | None:
        keep, asked = self._settings.timings, self._state.cluster.collecting
        if asked not in (None, self._sweeping_for) or (now >= self._next_sweep and not self._sweep):
            self._next_sweep = now + keep.collect
            self._sweep = deque([None, *self._state.jobs])
        self._sweeping_for = asked if self._sweep else None
        if not self._sweep:
            return None if asked is None else CollectionEnded()
        ages = (keep.keep_receipts, keep.keep_allocs, keep.keep_jobs, keep.keep_nodes)
        return CollectionDue(self._sweep.popleft(), self._settings.slice, *(now - age for age in ages))


def _may_decide(job: JobState, alloc: Alloc) -> bool:
    """It may be the last whose health the current version was waiting for, or show that it has failed."""
    if not (alloc.progress.healthy and is_unproven(job)):
        return alloc.progress.overdue and is_unproven(job)
    group = job.spec.group(alloc.group)
    return group is not None and is_healthy(job, group)
