"""Counting the nodes that cannot take an alloc, each under the first reason that applies."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
from msgspec.structs import replace

from roust_protocol.shortfalls import NoRoom, Resource, Shortage
from roust_server.scheduler.choice import Space
from roust_server.scheduler.distinct import Quota
from roust_server.scheduler.feasibility import Needs, unbarred
from roust_server.state.columns import Mask, NodeColumns

_RESOURCES: tuple[Resource, ...] = ("cpu", "memory", "disk")


class Sieve:
    def __init__(self, columns: NodeColumns, among: Mask) -> None:
        self._columns = columns
        self.total = int(np.count_nonzero(among))
        self.left = self._candidates = among
        self.ruled_out: dict[str, int] = {}
        self._filtered: dict[str, int] = {}
        self._distinct: dict[str, int] = {}

    def sift(self, needs: Needs, closed: Mask, quotas: Iterable[Quota]) -> None:
        """Leaves the nodes that lack only room."""
        usable, phrases = needs.nearby(self._columns) & unbarred(self._columns), Counter[str]()
        for kind, nodes in self._columns.kinds.census(self.left & ~usable).items():
            phrases[needs.elsewhere(kind) or kind.bar] += nodes
        self.left, self.ruled_out = self.left & usable, dict(sorted(phrases.items()))
        self.ruled_out |= self._keep([("being cleared for urgent work", ~closed)])
        self._candidates = self.left
        self._filtered = self._keep(needs.tests(self._columns))
        self._distinct = self._keep((str(quota.limit), quota.allowing) for quota in quotas)

    def filled_in(self, wait: NoRoom, fitting: Mask) -> NoRoom:
        exhausted = self.left & ~fitting
        return replace(
            wait,
            filtered=self._filtered,
            distinct=self._distinct,
            exhausted=int(np.count_nonzero(exhausted)),
            available=self._census("${node.datacenter}", self._candidates),
            classes_filtered=self._census("${node.class}", self._candidates & ~self.left),
            classes_exhausted=self._census("${node.class}", exhausted),
        )

    def _keep(self, tests: Iterable[tuple[str, Mask]]) -> dict[str, int]:
        dropped = Counter[str]()
        for name, passing in tests:
            dropped[name] += int(np.count_nonzero(self.left & ~passing))
            self.left = self.left & passing
        return dict(+dropped)

    def _census(self, variable: str, among: Mask) -> dict[str, int]:
        found = self._columns.of(variable).census(among)
        return dict(sorted((value, nodes) for (value,), nodes in found.items() if value))


def shortages_in(space: Space, among: Mask) -> Iterator[Shortage]:
    """Where cores make the CPU wanted differ by node, it speaks of the node that has most free."""
    asks = np.broadcast_to(space.ask, space.free.shape)
    for resource, free, ask in zip(_RESOURCES, space.free, asks, strict=True):
        if len(short := (among & (free < ask)).nonzero()[0]):
            row = short[free.take(short).argmax()]
            yield Shortage(resource, len(short), int(ask[row]), max(0, int(free[row])))
