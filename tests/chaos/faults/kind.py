"""What a kind of fault is, and what it is handed when it strikes."""

import asyncio
import random
from collections.abc import Callable
from dataclasses import dataclass

from tests.chaos.cluster import Cluster
from tests.chaos.machine import Machine

KINDS = {}


@dataclass(frozen=True)
class Kind:
    name: str
    strike: Callable
    on: str
    weight: int
    harms: frozenset[str]


def fault(name, *, on, weight, harms=()):
    """Declares `async def strike(blow)`, which deals the fault and has undone it when it returns.

    `on` is node, server, servers or everything. No other fault has those machines meanwhile.
    `harms` says what the promises excuse on them: see `harms.py`.
    """

    def declare(strike):
        KINDS[name] = Kind(name, strike, on, weight, frozenset(harms))
        return strike

    return declare


@dataclass
class Blow:
    cluster: Cluster
    machines: list[Machine]  # the one that was aimed at comes first
    rng: random.Random
    lasts: float
    detail: str = ""

    @property
    def machine(self):
        return self.machines[0]

    async def hold(self):
        await asyncio.sleep(self.lasts)
