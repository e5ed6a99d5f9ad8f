"""What a scheduler process is told. Tests shrink the settings to reach rare paths often."""

from msgspec import Struct

from roust_protocol.timings import Timings
from roust_server.bus.authority import Authority


class Settings(Struct, frozen=True, kw_only=True):
    timings: Timings = Timings()
    slice: int = 1000  # records that one unprompted decision may change; more would keep others waiting
    frame_size: int = 512 * 1024
    snapshot_after: int = 8 * 2**20  # bytes of log, or the size of the last snapshot if that is more


class SchedulerConfig(Struct, frozen=True, omit_defaults=True):
    name: str
    bus: str  # the address of its own nats-server
    authority: Authority
    settings: Settings = Settings()
