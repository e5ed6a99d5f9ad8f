"""All the allocs of a node. Only those that something has touched are looked at."""

from collections.abc import Iterable
from heapq import heappop, heappush
from signal import SIGKILL

from msgspec.structs import replace

from roust_agent.core.alloc import NEVER, AllocRun
from roust_agent.core.effects import Discard, Effect
from roust_agent.keeper.messages import Exited, Forget, Inventory, News, RunId, Started, Stop
from roust_protocol.model.progress import Progress
from roust_protocol.model.stamps import Stamp
from roust_protocol.node_messages import Assignment, Order

KEPT_FINISHED = 1000  # allocs whose folders, and so whose logs, stay on the node
KEPT_ON_A_FULL_DISK = 10


class Workload:
    def __init__(self, stored: Iterable[AllocRun], clock_step: float) -> None:
        self.allocs = {alloc.assignment.id: alloc for alloc in stored}
        for alloc in self.allocs.values():
            alloc.shift_timers(clock_step)
        self.live = {key: alloc for key, alloc in self.allocs.items() if not alloc.exited}
        self.unacknowledged = {key: a.progress for key, a in self.allocs.items() if a.settled_at is None}
        self._settled = {key: a.settled_at for key, a in self.allocs.items() if a.settled_at is not None}
        self._touched = dict.fromkeys(self.live)
        self._alarms: list[tuple[float, str]] = []
        self._alarm_of: dict[str, float] = {}
        self._progress: dict[str, Progress] = {}  # empty, so that each alloc gets a new revision
        self.knows_keeper = False
        # What has come of the calls since the last `take`.
        self._unsaved: dict[str, AllocRun | None] = dict(self.allocs) if clock_step else {}
        self._effects: list[Effect] = []
        self._news: dict[str, Progress] = {}

    def follow(self, order: Order, now: float) -> None:
        wanted = {assignment.id: assignment for assignment in order.run}
        for kept in order.keep:
            if alloc := self.allocs.get(kept.id):
                wanted[kept.id] = replace(alloc.assignment, actions=kept.actions)
        for assignment in wanted.values():
            self._assign(assignment, order.stamp, now)
        missing = [kept.id for kept in order.keep if kept.id not in wanted]
        unlisted = [key for key in self.live if key not in wanted] if order.base is None else []
        self.stop([*order.stop, *missing, *unlisted], "The cluster stopped the alloc")

    def stop(self, keys: Iterable[str], reason: str) -> None:
        for key in keys:
            if key not in self.allocs:
                self._news[key] = self.unacknowledged[key] = Progress(revision=1)
            elif key in self.live and not self.live[key].stop_reason:
                self.live[key].stop(reason)
                self._touched[key] = None
                self._unsaved[key] = self.live[key]

    def hear(self, news: News, now: float) -> None:
        if isinstance(news, Inventory):
            self._take_stock(news, now)
        elif alloc := self._owner(news.run):
            alloc.hear(news, now)
            self._touched[news.run.alloc] = None
        elif isinstance(news, Started):
            self._effects.append(Stop(news.run, SIGKILL, 0))
        if isinstance(news, Exited):
            self._effects.append(Forget(news.run))

    def acknowledge(self, revisions: dict[str, int], now: float) -> None:
        for key, revision in revisions.items():
            if key in self.unacknowledged and self.unacknowledged[key].revision <= revision:
                del self.unacknowledged[key]
                if key in self.allocs and key not in self.live:
                    self.allocs[key].settled_at = self._settled[key] = now
                    self._unsaved[key] = self.allocs[key]

    def touch(self, keys: Iterable[str]) -> None:
        self._touched |= dict.fromkeys(keys)

    def advance(self, now: float, last_contact: float, may_start: bool) -> None:
        while self._alarms and self._alarms[0][0] <= now:
            self._touched[heappop(self._alarms)[1]] = None
        touched, self._touched = self._touched, {}
        for key in touched:
            if alloc := self.live.get(key):
                self._advance(key, alloc, now, last_contact, may_start)

    def clean_up(self, before: float, disk_is_full: bool) -> None:
        """An alloc is forgotten only once the leader knows its end, so it can never be ordered again."""
        keep = KEPT_ON_A_FULL_DISK if disk_is_full else KEPT_FINISHED
        oldest_first = sorted(self._settled, key=self._settled.__getitem__)
        for position, key in enumerate(oldest_first):
            if position < len(oldest_first) - keep or self._settled[key] < before:
                del self._settled[key], self.allocs[key]
                self._unsaved[key] = None
                self._effects.append(Discard(key))

    def take(self) -> tuple[dict[str, AllocRun | None], list[Effect], dict[str, Progress]]:
        """What to save, what to do and what to report."""
        taken = self._unsaved, self._effects, self._news
        self._unsaved, self._effects, self._news = {}, [], {}
        return taken

    def next_time(self) -> float:
        return self._alarms[0][0] if self._alarms else NEVER

    def _assign(self, assignment: Assignment, stamp: Stamp, now: float) -> None:
        key = assignment.id
        if key not in self.allocs:
            alloc = self.allocs[key] = self.live[key] = AllocRun.receive(assignment, now)
        else:
            alloc = self.allocs[key]
            is_news = (alloc.assignment, alloc.assigned.incarnation) != (assignment, stamp.incarnation)
            if not (is_news and key in self.live):
                return
        alloc.assignment, alloc.assigned = assignment, stamp
        self._touched[key], self._unsaved[key] = None, alloc

    def _advance(self, key: str, alloc: AllocRun, now: float, last_contact: float, may_start: bool) -> None:
        effects = alloc.advance(now, last_contact, may_start)
        self._effects += effects
        changed = alloc.progress != self._progress.get(key)
        if changed:
            alloc.revision += 1
            self._progress[key] = self.unacknowledged[key] = alloc.progress
            if not any(run.phase == "starting" for run in alloc.tasks.values()):  # else more is a moment away
                self._news[key] = self._progress[key]
        if changed or effects:
            self._unsaved[key] = alloc
        if alloc.exited:
            del self.live[key], self._progress[key]
            self._alarm_of.pop(key, None)
        else:
            self._set_alarm(key, alloc.next_time(now, last_contact), now)

    def _set_alarm(self, key: str, at: float, now: float) -> None:
        rings_in_time = now < self._alarm_of.get(key, now) <= at
        if at < NEVER and not rings_in_time:
            self._alarm_of[key] = at
            heappush(self._alarms, (at, key))

    def _owner(self, run: RunId) -> AllocRun | None:
        alloc = self.live.get(run.alloc)
        return alloc if alloc and alloc.tasks[run.task].active and alloc.run_id(run.task) == run else None

    def _take_stock(self, inventory: Inventory, now: float) -> None:
        """Whatever we told an earlier connection may have been lost, so it is all said again."""
        self.knows_keeper = True
        known = {news.run for news in inventory.runs}
        for news in inventory.runs:
            self.hear(news, now)
        for key, alloc in self.live.items():
            self._touched[key] = None
            for name, run in alloc.tasks.items():
                run.instructed = False
                if run.phase == "running" and alloc.run_id(name) not in known:
                    alloc.hear(Exited(alloc.run_id(name), now, "vanished"), now)
