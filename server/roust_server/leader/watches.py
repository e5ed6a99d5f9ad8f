"""A room in which to wait for any of some topics to be touched, or for a deadline."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from heapq import heapify, heappop, heappush
from itertools import count
from math import inf
from typing import Generic, TypeVar

Watcher = TypeVar("Watcher")

MAX_WATCHERS = 20_000
MAX_PER_OWNER = 5_000  # so that one token cannot fill the room


class Watches(Generic[Watcher]):
    def __init__(self) -> None:
        self._watchers: dict[int, tuple[Watcher, str, Sequence[Hashable]]] = {}  # by serial
        self._owned = Counter[str]()
        self._by_topic: dict[Hashable, dict[int, None]] = {}
        self._deadlines: list[tuple[float, int]] = []  # also of some that have left
        self._serials = count()

    def __len__(self) -> int:
        return len(self._watchers)

    def hold(self, watcher: Watcher, owner: str, topics: Sequence[Hashable], until: float) -> bool:
        """False if the room is full."""
        if len(self._watchers) >= MAX_WATCHERS or self._owned[owner] >= MAX_PER_OWNER:
            return False
        if len(self._deadlines) >= 2 * MAX_WATCHERS:
            self._deadlines = [entry for entry in self._deadlines if entry[1] in self._watchers]
            heapify(self._deadlines)
        serial = next(self._serials)
        self._watchers[serial] = watcher, owner, topics
        self._owned[owner] += 1
        for topic in topics:
            self._by_topic.setdefault(topic, {})[serial] = None
        heappush(self._deadlines, (until, serial))
        return True

    def woken_by(self, topics: Iterable[Hashable]) -> list[Watcher]:
        waiting = self._by_topic
        return [
            self._release(serial) for topic in topics if topic in waiting for serial in list(waiting[topic])
        ]

    def next_deadline(self) -> float:
        while self._deadlines and self._deadlines[0][1] not in self._watchers:
            heappop(self._deadlines)
        return self._deadlines[0][0] if self._deadlines else inf

    def expired(self, now: float) -> list[Watcher]:
        watchers = []
        while self.next_deadline() <= now:
            watchers.append(self._release(heappop(self._deadlines)[1]))
        return watchers

    def _release(self, serial: int) -> Watcher:
        watcher, owner, topics = self._watchers.pop(serial)
        self._owned[owner] -= 1
        if not self._owned[owner]:
            del self._owned[owner]
        for topic in topics:
            if waiting := self._by_topic.get(topic):  # a topic may be named twice
                waiting.pop(serial, None)
                if not waiting:
                    del self._by_topic[topic]
        return watcher
