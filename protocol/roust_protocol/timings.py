"""Every timer of the cluster, in seconds. Servers and agents must agree on them."""

from collections.abc import Callable

from msgspec import Struct

Clock = Callable[[], float]


class Timings(Struct, frozen=True, kw_only=True):
    heartbeat: float = 2.0
    node_silence: float = 8.0  # a node silent this long is down; one that lags this long gets no work
    node_restart: float = 60.0  # the same, for a node that announced a restart

    idle_append: float = 1.0  # the leader proves itself at least this often
    stall: float = 1.5  # a longer round means that the leader was not listening
    ping: float = 0.2  # standbys look for the leader and read the log
    leader_silence: float = 3.0
    bus_timeout: float = 2.0
    bus_retry: float = 0.1

    collect: float = 300.0
    keep_receipts: float = 600.0  # a repeated request within this time acts once
    keep_allocs: float = 3600.0
    keep_jobs: float = 4 * 3600.0
    keep_nodes: float = 24 * 3600.0
