"""Taking the cheapest node again and again, while each pick makes some nodes dearer.

A pick raises the cost of its node, and of all nodes that share a bucket with it. So the nodes are kept in a
tree of heaps, with a level for each kind of bucket. Costs only rise, and an entry is put right only when
it comes to the top. The tree grows as it is used, so that nodes that are never near the top cost little.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator, Sequence
from heapq import heapify, heappop, heappush, heapreplace
from math import inf
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

MOST_LEVELS = 3  # with more that cut across each other, a pass over all nodes for each pick is quicker

_Numbers = NDArray[np.int64]
_Best = tuple[float, int]  # a cost, and a candidate
_NONE: _Best = (inf, -1)
_FIRST_IN = 32


class Level(NamedTuple):
    buckets: _Numbers  # by candidate
    step: float = 0.0  # what a pick adds to its bucket's cost
    left: _Numbers | None = None  # how many picks each bucket allows


class Ranking:
    """Candidates are numbered from the cheapest up, and each starts with space and in allowed buckets."""

    def __init__(
        self,
        costs: NDArray[np.float64],
        steps: NDArray[np.float64],
        spaces: _Numbers,
        levels: Sequence[Level],
    ) -> None:
        self._costs, self._steps, self._spaces = _cells(costs.copy()), _cells(steps), _cells(spaces)
        # A pick outdates an entry in each branch that has its bucket, so the fewest branches go on top.
        by_size = sorted(levels, key=lambda level: np.count_nonzero(np.bincount(level.buckets)))
        self._tiers = tuple(map(_Tier, by_size))
        self._root = _branch(_Costs(costs, self._costs), self._tiers, np.arange(len(costs)))

    def picks(self, avoid: Sequence[Sequence[int]]) -> Iterator[tuple[int, int, float, bool]]:
        """One for each entry, while any is left. If only unwanted ones are, those listed last come first.

        Gives the candidate, its earlier picks, what picks had added to its buckets, and if it was unwanted.
        """
        root, costs, picked = self._root, self._costs, [0] * len(self._costs)
        for unwanted in avoid:
            cost, best = root.best()
            if cost == inf:
                return
            if is_last_resort := best in unwanted:
                best = self._best_without(unwanted, best)
                is_last_resort = best in unwanted
            crowding = 0.0
            for tier in self._tiers:
                crowding += tier.take(best)
            yield best, picked[best], crowding, is_last_resort
            picked[best] += 1
            costs[best] += self._steps[best] if picked[best] < self._spaces[best] else inf

    def _best_without(self, unwanted: Sequence[int], otherwise: int) -> int:
        for kept in range(len(unwanted), 0, -1):
            cost, best = self._root.best_without(unwanted[:kept])
            if cost < inf:
                return best
        return otherwise


def _cells(column: NDArray[Any]) -> Any:
    """As quick as a list for one cell at a time, with nothing to convert first."""
    return np.ascontiguousarray(column).data


class _Costs(NamedTuple):
    first: NDArray[np.float64]
    now: Sequence[float]


class _Tier:
    def __init__(self, level: Level) -> None:
        size = int(level.buckets.max()) + 1
        self.column = level.buckets.astype(np.min_scalar_type(size))  # NumPy sorts short ones by radix
        self.buckets: Sequence[int] = _cells(self.column)
        self.added = [0.0] * size
        self._step = level.step
        self._left = None if level.left is None else _cells(level.left.copy())

    def take(self, candidate: int) -> float:
        """Returns what had been added to its bucket before."""
        bucket = self.buckets[candidate]
        before = self.added[bucket]
        self.added[bucket] = before + self._step
        if self._left:
            self._left[bucket] -= 1
            if not self._left[bucket]:
                self.added[bucket] = inf
        return before


def _branch(costs: _Costs, tiers: tuple[_Tier, ...], members: _Numbers) -> "_Branch":
    return _Fork(costs, tiers, members) if tiers else _Branch(costs, members)


class _Branch:
    """A heap with an entry for each candidate. They join it in order, a few ahead of the top."""

    def __init__(self, costs: _Costs, candidates: _Numbers) -> None:
        self._costs, self._candidates = costs, candidates
        self._heap: list[_Best] = []
        self._joined = 0
        self._let_more_in()

    def best(self) -> _Best:
        heap = self._heap
        while True:
            if (top := heap[0])[1] == self._last_in:
                self._let_more_in()
            if (current := self._best_at(top[1])) == top:
                return top
            heapreplace(heap, current)

    def best_without(self, unwanted: Collection[int]) -> _Best:
        aside, found = [], _NONE
        while self._heap and self.best() < found:
            aside.append(heappop(self._heap))
            found = min(found, self._best_at(aside[-1][1], unwanted))
        for entry in aside:
            heappush(self._heap, entry)
        return found

    def _best_at(self, candidate: int, unwanted: Collection[int] = ()) -> _Best:
        return _NONE if candidate in unwanted else (self._costs.now[candidate], candidate)

    def _let_more_in(self) -> None:
        more = self._candidates[self._joined : 2 * self._joined + _FIRST_IN]
        self._joined += len(more)
        self._heap += zip(self._costs.first.take(more).tolist(), more.tolist(), strict=True)
        self._last_in = self._heap[-1][1] if self._joined < len(self._candidates) else None
        heapify(self._heap)


class _Fork(_Branch):
    """Each entry stands for the branch of all the members that share its bucket."""

    def __init__(self, costs: _Costs, tiers: tuple[_Tier, ...], members: _Numbers) -> None:
        self._tier, self._lower_tiers = tiers[0], tiers[1:]
        self._members = members.take(self._tier.column.take(members).argsort(kind="stable"))
        buckets = self._tier.column.take(self._members)
        self._buckets = _cells(buckets)
        self._below: dict[int, _Branch] = {}
        is_first = np.concatenate([[True], buckets[1:] != buckets[:-1]])
        super().__init__(costs, np.sort(self._members[is_first]))

    def _best_at(self, candidate: int, unwanted: Collection[int] = ()) -> _Best:
        bucket = self._tier.buckets[candidate]
        if (below := self._below.get(bucket)) is None:
            members = self._members[bisect_left(self._buckets, bucket) : bisect_right(self._buckets, bucket)]
            below = self._below[bucket] = _branch(self._costs, self._lower_tiers, members)
        cost, best = below.best_without(unwanted) if unwanted else below.best()
        return cost + self._tier.added[bucket], best
