"""All that an agent touches outside itself. The simulator hands it another world and changes nothing else."""

from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Protocol

from roust_agent.core.alloc import AllocRun
from roust_agent.core.boot import Boot
from roust_agent.core.effects import Effect
from roust_agent.core.node import Memory
from roust_agent.keeper.messages import News
from roust_protocol.bus import Bus
from roust_protocol.model.records import Fingerprint
from roust_protocol.node_messages import Forwarded
from roust_protocol.timings import Clock, Timings


class Journal(Protocol):
    def load(self) -> tuple[Memory, list[AllocRun]]: ...

    def save(self, memory: Memory, allocs: dict[str, AllocRun | None]) -> None:
        """All or nothing, and on disk when it returns. Raises OSError."""


class Host(Protocol):
    async def run(self, on_news: Callable[[News], None]) -> None: ...

    def carry_out(self, effect: Effect) -> None: ...

    def disk_is_full(self) -> bool: ...


@dataclass(frozen=True)
class World:
    name: str
    fingerprint: Fingerprint
    bus: Bus
    journal: Journal
    host: Host
    clock: Clock
    boot: Boot
    timings: Timings
    on_renewed: Callable[[str], None] = lambda jwt: None
    answer: Callable[[Forwarded, str], Coroutine[None, None, None]] | None = None  # given where to reply
