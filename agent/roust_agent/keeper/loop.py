"""Just enough of an event loop. asyncio would double the keeper's size, and so the cost of each fork."""

import heapq
import itertools
import select
import time
from collections.abc import Callable

Callback = Callable[[], object]

_LONGEST_WAIT = 86_400.0  # epoll's timeout overflows at 24 days


class Loop:
    def __init__(self) -> None:
        self._epoll = select.epoll()
        self._callbacks: dict[int, Callback] = {}
        self._timers: list[tuple[float, int, Callback]] = []
        self._tiebreak = itertools.count()

    def watch(self, fd: int, callback: Callback) -> None:
        """Call back while `fd` is readable. A call can be spurious, so `fd` must not block."""
        self._epoll.register(fd, select.EPOLLIN)
        self._callbacks[fd] = callback

    def watch_writable(self, fd: int, wanted: bool) -> None:
        self._epoll.modify(fd, select.EPOLLIN | (select.EPOLLOUT if wanted else 0))

    def unwatch(self, fd: int) -> None:
        self._epoll.unregister(fd)
        del self._callbacks[fd]

    def call_later(self, seconds: float, callback: Callback) -> None:
        heapq.heappush(self._timers, (time.monotonic() + seconds, next(self._tiebreak), callback))

    def turn(self, at_most: float | None) -> None:
        """Sleep until something is due, then give each ready descriptor and due timer one call."""
        waits = [] if at_most is None else [at_most]
        if self._timers:
            waits.append(min(max(self._timers[0][0] - time.monotonic(), 0), _LONGEST_WAIT))
        for fd, _ in self._epoll.poll(min(waits, default=None)):
            if callback := self._callbacks.get(fd):
                callback()
        while self._timers and self._timers[0][0] <= time.monotonic():
            heapq.heappop(self._timers)[-1]()
