"""Queries that wait for their answer to change."""

from heapq import heappop, heappush
from itertools import count
from typing import Generic, TypeVar

from roust_protocol.model.members import Enrolment, Revocation, Server, Token
from roust_protocol.model.records import (
    Alloc,
    Cluster,
    Drain,
    JobHead,
    JobVersion,
    Node,
    Receipt,
    Rejoining,
    Ruling,
    Term,
)
from roust_server.events import Decision
from roust_server.queries import Topic
from roust_server.state.changes import (
    Change,
    RemoveAlloc,
    RemoveDrain,
    RemoveMember,
    RemoveNode,
    RemoveReceipt,
    RemoveRuling,
)

Watcher = TypeVar("Watcher")

MAX_WATCHERS = 20_000  # any more are answered at once
_MAX_TOPICS = 200_000


class Watches(Generic[Watcher]):
    def __init__(self, index: int) -> None:
        self._changed_at: dict[Topic, int] = {}
        self._floor = index  # topics not listed may have changed as late as this
        self._waiting: dict[Topic, dict[int, Watcher]] = {}
        self._count = 0
        self._deadlines: list[tuple[float, int, Topic]] = []
        self._serials = count()
        self._woken: list[Watcher] = []

    def hold(self, watcher: Watcher, topic: Topic, after: int, until: float) -> bool:
        """False if the watcher should be answered now."""
        if self._changed_at.get(topic, self._floor) > after or self._count >= MAX_WATCHERS:
            return False
        serial = next(self._serials)
        self._waiting.setdefault(topic, {})[serial] = watcher
        self._count += 1
        heappush(self._deadlines, (until, serial, topic))
        return True

    def notice(self, decision: Decision) -> None:
        index = decision.moment.index
        if len(self._changed_at) > _MAX_TOPICS:
            self._changed_at, self._floor = {}, index
        for change in decision.changes:
            for topic in _topics(change):
                self._changed_at[topic] = index
                if topic in self._waiting:
                    woken = self._waiting.pop(topic)
                    self._woken += woken.values()
                    self._count -= len(woken)

    def due(self, now: float) -> list[Watcher]:
        while self._deadlines and self._deadlines[0][0] <= now:
            _, serial, topic = heappop(self._deadlines)
            if serial in (waiting := self._waiting.get(topic, {})):
                self._woken.append(waiting.pop(serial))
                self._count -= 1
                if not waiting:
                    del self._waiting[topic]
        woken, self._woken = self._woken, []
        return woken


def _topics(change: Change) -> tuple[Topic, ...]:
    match change:
        case Alloc() | RemoveAlloc():
            return change.job, change.node, None
        case Receipt() | RemoveReceipt() | JobVersion() | Term() | Rejoining() | Ruling() | RemoveRuling():
            return ()
        case Cluster() | Server() | Token() | Enrolment() | Revocation() | RemoveMember():
            return (None,)
        case JobHead():
            return change.key, None
        case Node():
            return change.name, None
        case Drain() | RemoveDrain() | RemoveNode():
            return change.node, None
        case _:
            return change.job, None
