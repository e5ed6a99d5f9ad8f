"""Noticing that a server's copy of a stream has stopped short, and when it may be copied afresh.

If its disk fills at the wrong instant, nats-server notes an append as refused that the other copies have
taken. Its copy then refuses all that follow, for good, while the bus counts it as current.
"""

from roust_server.bus.administration import Group

PATIENCE = 3.0
_IN_FLIGHT = 64  # appends that may land while the servers are being asked


class ShortCopies:
    """Of one stream. Every server watches all the copies, so that they agree on whose turn it is."""

    def __init__(self) -> None:
        self._behind: dict[str, tuple[int, float]] = {}  # by server: where its copy ends, and since when
        self._short: set[str] = set()

    def look(self, ends: dict[str, int], now: float) -> set[str]:
        """The copies that have been behind another at each look for a while, and have not moved."""
        longest, before = max(ends.values(), default=0), self._behind
        self._behind = {
            server: before[server] if server in before and before[server][0] == end else (end, now)
            for server, end in ends.items()
            if end < longest
        }
        self._short = {server for server, (_, since) in self._behind.items() if now - since >= PATIENCE}
        return self._short

    def may_be_emptied(self, server: str, group: Group, ends: dict[str, int]) -> bool:
        """Two emptied copies could elect each other. So all must be in touch, and short ones take turns."""
        whole_group = all(name in ends for name in group.names) and all(p.in_touch for p in group.replicas)
        if not whole_group or server not in self._short or ends[group.leader] <= ends[server]:
            return False
        # One that is far behind, yet moves, is being copied afresh.
        others = (
            name for name in group.names if name != server and ends[name] < ends[group.leader] - _IN_FLIGHT
        )
        return all(name in self._short and server < name for name in {*others, *self._short} - {server})
