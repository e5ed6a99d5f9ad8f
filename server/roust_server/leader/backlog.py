"""Bulky news from nodes waits its turn, so that a flood of it holds up no heartbeat and no client."""

from collections import OrderedDict
from collections.abc import Callable
from itertools import count

from roust_protocol.node_messages import FromNode, Hello, Report, Restarting
from roust_server.state.state import State

# A round takes at least this share, so the wait stays short however fast messages come.
_SHARE = 1 / 16


class Backlog:
    """Its measure is the allocs that a message concerns."""

    def __init__(self, state: State, slice_size: int, hear: Callable[[str, FromNode, float], None]) -> None:
        self._state = state
        self._slice_size = slice_size
        self._hear = hear
        self._waiting: OrderedDict[int | tuple[str, str], tuple[str, FromNode, float, int]] = OrderedDict()
        self._serials = count()
        self._size = 0
        self._allowance: float = slice_size

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def add(self, node: str, message: FromNode, at: float) -> None:
        key: int | tuple[str, str] = next(self._serials)
        if isinstance(message, Report):
            size = len(message.reports) or 1
        elif isinstance(message, Hello):  # it is repeated until answered, and only the newest is kept
            key, size = (node, message.fingerprint.id), len(self._state.on_node(node)) or 1
        elif isinstance(message, Restarting):  # it must not overtake a Hello
            size = 1
        else:
            self._hear(node, message, at)
            return
        self._size += size - (self._waiting[key][-1] if key in self._waiting else 0)
        self._waiting[key] = node, message, at, size
        self._work_off()

    def end_round(self) -> None:
        self._work_off()
        self._allowance = max(self._slice_size, self._size * _SHARE)

    def _work_off(self) -> None:
        while self._waiting and self._allowance > 0:
            _, (node, message, at, size) = self._waiting.popitem(last=False)
            self._size -= size
            self._allowance -= size
            self._hear(node, message, at)
