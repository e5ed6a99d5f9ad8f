"""Every timer of the cluster, in seconds. Servers and agents must agree on them."""

from collections.abc import Callable
from typing import Annotated

from roust_protocol.errors import RoustError
from roust_protocol.model.declaration import Block, Field

Clock = Callable[[], float]

DAY = 24 * 3600.0

_Seconds = Annotated[float, Field(duration=True, days=True, minimum=0.001)]


class Timings(Block, frozen=True, kw_only=True):
    heartbeat: _Seconds = 2.0
    node_silence: _Seconds = 8.0  # a node silent this long is down; one that lags this long gets no work
    node_restart: _Seconds = 60.0  # the same, for a node that announced a restart

    idle_append: _Seconds = 1.0  # the leader proves itself at least this often
    stall: _Seconds = 1.5  # a longer round means that the leader was not listening
    ping: _Seconds = 0.2  # standbys look for the leader and read the log
    leader_silence: _Seconds = 3.0
    bus_timeout: _Seconds = 2.0
    bus_retry: _Seconds = 0.1

    collect: _Seconds = 300.0
    keep_receipts: _Seconds = 600.0  # a repeated request within this time acts once
    keep_allocs: _Seconds = 3600.0
    keep_jobs: _Seconds = 4 * 3600.0
    keep_nodes: _Seconds = DAY

    # Each is renewed once a third of its life has passed.
    certificate_life: _Seconds = 90 * DAY
    credential_life: _Seconds = 365 * DAY  # a node's

    def check(self) -> None:
        for longer, shorter in (("node_silence", "heartbeat"), ("leader_silence", "ping")):
            if getattr(self, longer) < 2 * getattr(self, shorter):
                raise RoustError(
                    f"in timings, one late {shorter} would exceed {longer}; make that twice as long"
                )
