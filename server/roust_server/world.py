"""All that a server touches outside itself. The simulator hands it another world and changes nothing else."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from roust_protocol.bus import Bus
from roust_protocol.model.members import Server
from roust_protocol.timings import Clock
from roust_server.bus.authority import Authority
from roust_server.log.store import Store
from roust_server.settings import Settings


@dataclass(frozen=True)
class World:
    name: str
    bus: Bus
    store: Store
    clock: Clock
    new_seed: Callable[[], bytes]
    settings: Settings
    authority: Authority
    update_account: Callable[[str], Awaitable[bool]]  # gives the bus a JWT, and says whether it took it
    log_ends: Callable[[list[Server]], Awaitable[list[int]]]  # of the copies on those of them that answer
