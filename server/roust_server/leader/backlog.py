"""Reports wait their turn, so that a flood of them holds up no heartbeat and no client."""

from collections import deque
from collections.abc import Iterator

from roust_protocol.node_messages import Report

# A round takes at least this share, so the wait stays short however fast reports come.
_SHARE = 1 / 16


class Backlog:
    def __init__(self, slice_size: int) -> None:
        self._slice_size = slice_size
        self._waiting: deque[tuple[str, Report, float]] = deque()
        self._size = 0

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def add(self, node: str, report: Report, at: float) -> None:
        self._waiting.append((node, report, at))
        self._size += _size_of(report)

    def take(self) -> Iterator[tuple[str, Report, float]]:
        """One round's worth, oldest first."""
        leave = self._size - max(self._slice_size, self._size * _SHARE)
        while self._waiting and self._size > leave:
            self._size -= _size_of(self._waiting[0][1])
            yield self._waiting.popleft()


def _size_of(report: Report) -> int:
    return len(report.reports) or 1
