"""Bulky news from nodes waits its turn, so that a flood of it holds up no heartbeat and no client."""

from collections import OrderedDict
from collections.abc import Callable
from itertools import count
from typing import NamedTuple

from roust_protocol.node_messages import FromNode, Hello, Report, Restarting
from roust_server.state.state import State

MOST_HELD = 100_000  # reports. Past that, a long round is better than the memory
_SHARE = 1 / 16  # a round takes at least this much, so the wait stays short however fast messages come


class _Waiting(NamedTuple):
    node: str
    message: FromNode
    at: float
    work: int  # how many allocs it concerns
    reports: int


class Backlog:
    def __init__(self, state: State, slice_size: int, hear: Callable[[str, FromNode, float], None]) -> None:
        self._state = state
        self._slice_size = slice_size
        self._hear = hear
        self._waiting: OrderedDict[int | tuple[str, str], _Waiting] = OrderedDict()
        self._serials = count()
        self._work = self._reports = 0
        self._allowance: float = slice_size

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def add(self, node: str, message: FromNode, at: float) -> None:
        key: int | tuple[str, str]
        if isinstance(message, Report):
            key, work, reports = next(self._serials), len(message.reports), len(message.reports)
        elif isinstance(message, Hello):  # it is repeated until answered, and only the newest is kept
            key = node, message.fingerprint.id
            work, reports = len(self._state.on_node(node)), len(message.reports)
        elif isinstance(message, Restarting):  # it must not overtake a Hello
            key, work, reports = next(self._serials), 0, 0
        else:
            self._hear(node, message, at)
            return
        if key in self._waiting:
            self._count(self._waiting[key], -1)
        self._waiting[key] = waiting = _Waiting(node, message, at, work or 1, reports)
        self._count(waiting, 1)
        self._work_off()

    def end_round(self) -> None:
        self._work_off()
        self._allowance = max(self._slice_size, self._work * _SHARE)

    def _work_off(self) -> None:
        while self._waiting and (self._allowance > 0 or self._reports > MOST_HELD):
            _, waiting = self._waiting.popitem(last=False)
            self._count(waiting, -1)
            self._allowance -= waiting.work
            self._hear(waiting.node, waiting.message, waiting.at)

    def _count(self, waiting: _Waiting, times: int) -> None:
        self._work += times * waiting.work
        self._reports += times * waiting.reports
