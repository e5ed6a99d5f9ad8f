"""The node as a whole: its conversation with the leader, around its workload."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from roust_agent.core import meta
from roust_agent.core.alloc import NEVER, AllocRun
from roust_agent.core.boot import Boot, clock_step
from roust_agent.core.effects import Effect
from roust_agent.core.recollection import recollect
from roust_agent.core.workload import Workload
from roust_protocol.model.progress import Progress
from roust_protocol.model.records import Fingerprint
from roust_protocol.model.stamps import Stamp
from roust_protocol.node_messages import (
    MAX_REPORTS,
    Ack,
    CarryOn,
    FromNode,
    Heartbeat,
    Hello,
    Order,
    Recall,
    Rejected,
    Report,
    Stamped,
)
from roust_protocol.timings import Timings


class Memory(Struct, frozen=True, omit_defaults=True):
    """Stored in the agent's journal."""

    stamp: Stamp | None = None  # the newest followed
    last_contact: float = 0.0  # when we sent the last heartbeat that was answered
    boot: Boot = Boot()
    saved_at: float = 0.0
    dynamic_meta: meta.Dynamic = {}
    revision: int = 0  # of the fingerprint


class Step(NamedTuple):
    """To be carried out in this order."""

    memory: Memory | None  # None if it need not be saved
    allocs: dict[str, AllocRun | None]  # to save, or to forget
    effects: list[Effect]
    messages: list[FromNode]


class Unwelcome(Exception):
    """The leader and this node cannot work together until an operator has acted."""


class NodeMachine:
    def __init__(
        self,
        fingerprint: Fingerprint,
        memory: Memory,
        allocs: Iterable[AllocRun],
        timings: Timings,
        boot: Boot,
        now: float,
    ) -> None:
        step = clock_step(memory.boot, memory.saved_at, boot, now)
        self.workload = Workload(allocs, step)
        self._boot = boot
        self._static_meta, self.dynamic_meta = fingerprint.meta, memory.dynamic_meta
        self.fingerprint = self._revised(fingerprint, memory.revision)
        self._timings = timings
        self._stamp, self._last_contact = memory.stamp, memory.last_contact + step
        self._memory_matters = False
        self._applied: int | None = None
        self._in_step = False
        self._recall: Recall | None = None  # to be answered
        self._greeted_at = -timings.heartbeat
        self._next_beat = now
        self._retry = timings.bus_retry / 4
        # What we had may have been replaced while we were away, so starts wait a while for fresh orders.
        self._starts_from = now + timings.node_restart

    def hear(self, message: Stamped, now: float) -> None:
        """Raises Unwelcome."""
        ours, stamp = self._stamp, message.stamp
        if message.node_id != self.fingerprint.id:
            return
        if ours and ours.cluster != stamp.cluster:
            raise Unwelcome(
                f"this node's data belongs to cluster {ours.cluster}, not {stamp.cluster};"
                " to join that one, empty the node's data folder"
            )
        match message:
            case CarryOn():
                self._note_contact(message.heartbeat, now)
            case Rejected():
                self._give_up_name(message, now)
            case _ if not self._accept(message, now):
                pass
            case Order():
                self._follow(message, now)
            case Ack():
                self._take_ack(message, now)
            case Recall():
                self._recall = message

    def reconnected(self, now: float) -> None:
        self._next_beat = now

    def change_meta(self, changes: meta.Dynamic, now: float) -> None:
        """Raises Refused. The leader learns of it from a Hello."""
        dynamic = meta.applied(self._static_meta, self.dynamic_meta, changes)
        if dynamic != self.dynamic_meta:
            self.dynamic_meta, self._memory_matters = dynamic, True
            self.fingerprint = self._revised(self.fingerprint, self.fingerprint.revision + 1)
            self._fall_out_of_step(now)
            self._next_beat = now

    def step(self, now: float) -> Step:
        workload = self.workload
        if not workload.knows_keeper:  # until then, what we remember of our tasks may be false
            return Step(None, {}, [], [])
        if 0 < self._starts_from <= now:
            self._allow_starts()
        workload.advance(now, self._last_contact, may_start=not self._starts_from)
        unsaved, effects, news = workload.take()
        messages = list(self._beat(now) if now >= self._next_beat else self._reports(news))
        if recall := self._recall:
            self._recall = None
            messages.append(recollect(self.fingerprint, workload.allocs, recall))
        must_save, self._memory_matters = self._memory_matters or bool(unsaved), False
        memory = Memory(
            self._stamp, self._last_contact, self._boot, now, self.dynamic_meta, self.fingerprint.revision
        )
        return Step(memory if must_save else None, unsaved, effects, messages)

    def next_time(self) -> float:
        return min(self._next_beat, self.workload.next_time()) if self.workload.knows_keeper else NEVER

    def forget_finished(self, disk_is_full: bool, now: float) -> None:
        """Only under a leader that we follow: a cluster that has lost history will ask what has ended."""
        until = min(now, self._last_contact) if self._in_step else -NEVER
        self.workload.clean_up(until - self._timings.keep_allocs, disk_is_full)

    def _revised(self, fingerprint: Fingerprint, revision: int) -> Fingerprint:
        return replace(
            fingerprint, meta=meta.effective(self._static_meta, self.dynamic_meta), revision=revision
        )

    def _accept(self, message: Stamped, now: float) -> bool:
        """Whether to follow it. What does not continue our history is put to the leader, in a Hello."""
        ours, stamp = self._stamp, message.stamp
        if ours is None or stamp.incarnation > ours.incarnation:
            self._applied, self._memory_matters = None, True
            self._fall_out_of_step(now)
        elif stamp.incarnation < ours.incarnation or not message.continues(ours):
            self._fall_out_of_step(now)
            return False
        self._stamp = stamp
        return True

    def _give_up_name(self, rejection: Rejected, now: float) -> None:
        """Only a leader that knows all that we were told has replaced our work."""
        if self._stamp and rejection.continues(self._stamp):
            self.workload.stop(self.workload.live, "Another node has taken this one's name")
        self._fall_out_of_step(now)
        raise Unwelcome("another node is using this name; stop that one, or give this one its own")

    def _follow(self, order: Order, now: float) -> None:
        if order.base is None or order.base == self._applied:
            self.workload.follow(order, now)
            self._applied = order.version
            self._in_step = True
            self._allow_starts()
        elif order.version != self._applied:
            self._fall_out_of_step(now)

    def _take_ack(self, ack: Ack, now: float) -> None:
        self.workload.acknowledge(ack.reports, now)
        if ack.version is None or ack.version != self._applied:
            self._fall_out_of_step(now)
        elif (
            ack.heartbeat is not None
        ):  # it counts only with the orders applied: one that we missed may be a stop
            self._note_contact(ack.heartbeat, now)

    def _note_contact(self, heartbeat: float, now: float) -> None:
        if self._last_contact < heartbeat <= now:  # one from the future was sent by an earlier agent's clock
            self._last_contact = heartbeat
            timed = [key for key, a in self.workload.live.items() if a.group.disconnect.stop_on_client_after]
            self.workload.touch(timed)
            self._memory_matters |= bool(timed)

    def _fall_out_of_step(self, now: float) -> None:
        if self._in_step:
            self._in_step, self._retry = False, self._timings.bus_retry
            self._next_beat = min(self._next_beat, max(now, self._greeted_at + self._retry))

    def _allow_starts(self) -> None:
        if self._starts_from:
            self._starts_from = 0
            self.workload.touch(self.workload.live)

    def _beat(self, now: float) -> Iterator[FromNode]:
        """Each heartbeat brings all unacknowledged reports with it."""
        reports, interval = self._reports(self.workload.unacknowledged), self._timings.heartbeat
        if not self._in_step:
            first = next(reports, Report("", {})).reports
            yield Hello(self.fingerprint, first, tuple(self.workload.live), self._stamp)
            self._greeted_at = now
            interval = self._retry = min(interval, self._retry * 1.5)
        yield from reports
        stopping = any(alloc.stop_reason for alloc in self.workload.live.values())
        yield Heartbeat(self.fingerprint.id, self._applied or 0, now, stopping, self.fingerprint.revision)
        self._next_beat = now + interval

    def _reports(self, reports: dict[str, Progress]) -> Iterator[Report]:
        some: dict[str, Progress] = {}
        size = 0
        for key, progress in reports.items():
            if (size := size + max(1, len(progress.tasks))) > MAX_REPORTS:
                yield Report(self.fingerprint.id, some)
                some, size = {}, max(1, len(progress.tasks))
            some[key] = progress
        if some:
            yield Report(self.fingerprint.id, some)
