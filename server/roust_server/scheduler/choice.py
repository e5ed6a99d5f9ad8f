"""Choosing a node for each alloc of a batch: the one with the most points, given the allocs before it."""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from roust_server.scheduler.distinct import Quota
from roust_server.scheduler.preferences import PER_COPY, Merits, Picks, Points
from roust_server.scheduler.ranking import Level, Ranking
from roust_server.state.columns import Mask

_Rows = NDArray[np.int64]


class Space(NamedTuple):
    """How the nodes stand for one group. The first three hold CPU, memory and disk, each by row."""

    free: NDArray[np.int64]
    per_unit: NDArray[np.float64]  # what one MHz or MB adds to a node's fullness
    ask: NDArray[np.int64]  # one column wide, if it is the same on every node
    grantable: NDArray[np.int64] | None  # how many allocs the ports, cores and devices would do for

    def fitting(self) -> Mask:
        enough = self.free >= self.ask
        mask: Mask = enough[0] & enough[1] & enough[2]
        return mask if self.grantable is None else mask & (self.grantable > 0)

    def ask_at(self, rows: _Rows) -> NDArray[np.int64]:
        # `take` keeps each resource contiguous. After `[:, rows]`, sums take several times as long.
        return self.ask if self.ask.shape[1] == 1 else self.ask.take(rows, axis=1)

    def emptiness(self) -> Points:
        """From 0 to 1, with one more alloc."""
        left: Points = ((self.free - self.ask) * self.per_unit).sum(axis=0)
        return left

    def shares_at(self, rows: _Rows) -> Points:
        """What each alloc takes off that."""
        shares: Points = (self.ask_at(rows) * self.per_unit.take(rows, axis=1)).sum(axis=0)
        return shares

    def spaces_at(self, rows: _Rows) -> NDArray[np.int64]:
        ask = self.ask_at(rows)
        each = np.where(ask > 0, self.free.take(rows, axis=1) // np.maximum(ask, 1), np.iinfo(np.int64).max)
        spaces: NDArray[np.int64] = each.min(axis=0)
        return spaces if self.grantable is None else np.minimum(spaces, self.grantable.take(rows))


def choose(
    space: Space,
    fitting: Mask,
    merits: Merits,
    quotas: Sequence[Quota],
    avoid: Sequence[Sequence[int]],
    *,
    packs: bool,
    once: bool,
) -> Picks:
    """For each entry of `avoid`, while there is room. Some node must fit. With `once`, none gets two."""
    fit = 1 - space.emptiness() if packs else space.emptiness()
    costs = np.where(fitting, -merits.added_to(fit), inf)
    if len(avoid) == 1 and (best := costs.argmin(0, keepdims=True))[0] not in avoid[0]:
        return Picks(best, fit[best], [0], [0.0], [False])

    levels = [Level(balance.buckets, balance.weight) for balance in merits.balances]
    levels += (Level(quota.buckets, left=quota.left) for quota in quotas if quota.limit.attribute)
    if levels and len(avoid) > 1:
        rows = fitting.nonzero()[0]
    else:  # nodes that are not among the best now will not be needed
        rows, levels = _cheapest(costs, len(avoid) + max(map(len, avoid))), []
    rows = rows.take(costs.take(rows).argsort(kind="stable"))
    once = once or not all(quota.limit.attribute for quota in quotas)
    spaces = np.ones_like(rows) if once else space.spaces_at(rows)
    gains = space.shares_at(rows) if packs else -space.shares_at(rows)
    if any(avoid):
        numbers = np.full(len(costs), -1)
        numbers[rows] = np.arange(len(rows))
        avoid = [list(map(numbers.item, unwanted)) for unwanted in avoid]

    levels = [level._replace(buckets=level.buckets.take(rows)) for level in levels]
    ranking = Ranking(costs.take(rows), -PER_COPY - gains, spaces, levels)
    candidates, earlier, crowding, last_resorts = zip(*ranking.picks(avoid), strict=True)
    picked = np.array(candidates)
    chosen = rows.take(picked)
    return Picks(chosen, fit.take(chosen) + gains.take(picked) * earlier, earlier, crowding, last_resorts)


def _cheapest(costs: Points, count: int) -> _Rows:
    """The rows of the lowest finite costs, without a full sort. The earliest wins a tie, on any machine."""
    cut = np.partition(costs, count - 1)[count - 1] if count < len(costs) else inf
    below = (costs < cut).nonzero()[0]
    if cut == inf:
        return below
    return np.concatenate([below, (costs == cut).nonzero()[0]])[:count]
