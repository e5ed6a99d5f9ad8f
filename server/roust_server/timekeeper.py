"""The cluster's time, which must not jump when a server with a wrong clock takes over.

Deadlines, receipts and tokens all expire by it. The leader tells it in answer to each ping.
"""

import structlog

from roust_protocol.durations import format_duration
from roust_protocol.timings import Clock

log = structlog.get_logger()

TOLERANCE = 5.0  # a clock that is nearer than this to the cluster's is as good


class Timekeeper:
    def __init__(self, own_clock: Clock) -> None:
        self._own_clock = own_clock
        self._offset: float | None = None  # of the cluster's time from ours, once a leader has told us

    def hear(self, cluster_time: float) -> None:
        self._offset = cluster_time - self._own_clock()

    def is_in_doubt(self, last_written_at: float | None) -> bool:
        """With no leader to ask, a wrong clock and a long outage look the same."""
        if self._offset is not None or last_written_at is None:
            return False
        return abs(self._own_clock() - last_written_at) > TOLERANCE

    def clock_to_lead_by(self) -> Clock:
        own_clock, offset = self._own_clock, self._offset or 0.0
        if abs(offset) <= TOLERANCE:
            return own_clock
        log.warning(
            "this server's clock differs from the cluster's time, and it leads on the cluster's;"
            " set the clock right and restart this server, or all of them at once if the cluster's is wrong",
            ahead_by=format_duration(-offset),
        )
        return lambda: own_clock() + offset
