"""What servers tell each other, and any client that asks, about themselves. It needs no leader."""

from msgspec import Struct

from roust_protocol.model.members import Server
from roust_protocol.timings import Timings

SILENCE = 3.0  # servers report twice a second, and one that has not for this long is taken to be down
FEWEST_COPIES = 3  # of the log, that outlast the loss of a server
_HARMLESS_LAG = 16  # a copy of a busy log is always a little behind


def copies_for(servers: int) -> int:
    """How many copies of the log a replicated bus keeps. An even number would outlast no further loss."""
    return 5 if servers >= 5 else FEWEST_COPIES


class ServerHealth(Struct, frozen=True):
    """The fields after `heard` are as the server last reported them, and are empty if it never has."""

    server: Server
    heard: float | None = None  # how many seconds ago the server that answers last heard from it
    version: str = ""
    bus_version: str = ""
    bus: str = ""  # the name of the replicated bus that it runs; empty while the first server is alone
    bus_running: bool = False
    bus_has_leader: bool = False  # of the servers' vote on where streams live
    scheduler_running: bool = False  # and not frozen
    stopping: bool = False
    holds_log: bool = False  # false if it waits for a third server, or is more than the log has copies
    copies: int = 0  # of the log that the bus is meant to keep
    leads_stream: bool = False
    lag: int | None = None  # how many appends its copy lacks; None if that is unknown or it is not in touch
    disk_free: int = 0  # bytes
    disk_size: int = 0
    certificate_expires_at: float = 0.0
    clock_offset: float = 0.0  # how far its wall clock is ahead of the one that answers
    timings: Timings = Timings()
    http: str = ""  # the address of its gateway, while that runs

    @property
    def name(self) -> str:
        return self.server.name

    @property
    def up(self) -> bool:
        return self.heard is not None and self.heard < SILENCE and not self.stopping

    @property
    def current(self) -> bool:
        """It could stand in for another server now."""
        caught_up = self.lag is not None and self.lag <= _HARMLESS_LAG
        return self.up and self.bus_running and self.scheduler_running and (caught_up or not self.holds_log)
