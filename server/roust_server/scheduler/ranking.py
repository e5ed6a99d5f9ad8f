"""Taking the cheapest node again and again, while each pick makes some nodes dearer.

A pick raises the cost of its node, and of all nodes that share a bucket with it. So the nodes are kept in a
tree of heaps, with a level for each kind of bucket. Costs only rise, and an entry is put right only when
it comes to the top.
"""

from collections.abc import Collection, Iterator, Sequence
from heapq import heappop, heappush, heapreplace
from math import inf
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_Best = tuple[float, int]  # a cost, and a candidate
_NONE: _Best = (inf, -1)


class Level(NamedTuple):
    buckets: NDArray[np.int64]  # by candidate
    step: float = 0.0  # what a pick adds to its bucket's cost
    left: NDArray[np.int64] | None = None  # how many picks each bucket allows


class Ranking:
    """Candidates are numbered from 0, and the lowest wins a tie. Each starts with space, and allowed."""

    def __init__(
        self,
        costs: NDArray[np.float64],
        steps: NDArray[np.float64],
        spaces: NDArray[np.int64],
        levels: Sequence[Level],
    ) -> None:
        self.first_costs: list[float] = costs.tolist()
        self.costs = self.first_costs.copy()
        self._steps: list[float] = steps.tolist()
        self._spaces: list[int] = spaces.tolist()
        self._picked = [0] * len(costs)
        # A pick outdates an entry in each branch that has its bucket, so the fewest branches go on top.
        by_size = sorted(levels, key=lambda level: np.count_nonzero(np.bincount(level.buckets)))
        self.tiers = list(map(_Tier, by_size))
        self._root = _branch(self, 0, costs.argsort(kind="stable").tolist())

    def picks(self, avoid: Sequence[Sequence[int]]) -> Iterator[tuple[int, int, float, bool]]:
        """One for each entry, while any is left. If only unwanted ones are, those listed last come first.

        Gives the candidate, its earlier picks, what picks had added to its buckets, and if it was unwanted.
        """
        root, costs, picked, tiers = self._root, self.costs, self._picked, self.tiers
        for unwanted in avoid:
            cost, best = root.best()
            if cost == inf:
                return
            if is_last_resort := best in unwanted:
                best = self._best_without(unwanted, best)
                is_last_resort = best in unwanted
            crowding = 0.0
            for tier in tiers:
                crowding += tier.take(best)
            yield best, picked[best], crowding, is_last_resort
            picked[best] += 1
            costs[best] = costs[best] + self._steps[best] if picked[best] < self._spaces[best] else inf

    def _best_without(self, unwanted: Sequence[int], otherwise: int) -> int:
        for kept in range(len(unwanted), 0, -1):
            cost, best = self._root.best_without(unwanted[:kept])
            if cost < inf:
                return best
        return otherwise


class _Tier:
    def __init__(self, level: Level) -> None:
        self.buckets: list[int] = level.buckets.tolist()
        self.added = [0.0] * (int(level.buckets.max()) + 1)
        self._step = level.step
        self._left = None if level.left is None else level.left.tolist()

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


def _branch(ranking: Ranking, depth: int, members: list[int]) -> "_Leaf | _Fork":
    """The members come in order of their first cost, and a sorted list is a heap."""
    return _Leaf(ranking, members) if depth == len(ranking.tiers) else _Fork(ranking, depth, members)


class _Leaf:
    def __init__(self, ranking: Ranking, members: list[int]) -> None:
        self._costs = ranking.costs
        self._heap = list(zip(map(ranking.first_costs.__getitem__, members), members, strict=True))

    def best(self) -> _Best:
        heap, costs = self._heap, self._costs
        while (top := heap[0])[0] != (cost := costs[top[1]]):
            heapreplace(heap, (cost, top[1]))
        return top

    def best_without(self, unwanted: Collection[int]) -> _Best:
        aside = []
        while self._heap and self.best()[1] in unwanted:
            aside.append(heappop(self._heap))
        found = self._heap[0] if self._heap else _NONE
        for entry in aside:
            heappush(self._heap, entry)
        return found


class _Fork:
    """Has an entry for each bucket, and builds what lies below one when it first comes to the top."""

    def __init__(self, ranking: Ranking, depth: int, members: list[int]) -> None:
        self._ranking, self._depth = ranking, depth
        self._buckets, self._added = ranking.tiers[depth].buckets, ranking.tiers[depth].added
        self._members: dict[int, list[int]] = {}
        for member in members:
            self._members.setdefault(self._buckets[member], []).append(member)
        self._heap = [(ranking.first_costs[each[0]], each[0]) for each in self._members.values()]
        self._below: dict[int, _Leaf | _Fork] = {}

    def best(self) -> _Best:
        heap = self._heap
        while True:
            bucket = self._buckets[(top := heap[0])[1]]
            if (below := self._below.get(bucket)) is None:
                below = self._below[bucket] = _branch(self._ranking, self._depth + 1, self._members[bucket])
            cost, member = below.best()
            if (current := (cost + self._added[bucket], member)) == top:
                return top
            heapreplace(heap, current)

    def best_without(self, unwanted: Collection[int]) -> _Best:
        aside, found = [], _NONE
        while self._heap and self.best() < found:
            aside.append(heappop(self._heap))
            bucket = self._buckets[aside[-1][1]]
            cost, member = self._below[bucket].best_without(unwanted)
            found = min(found, (cost + self._added[bucket], member))
        for entry in aside:
            heappush(self._heap, entry)
        return found
