"""What makes one node better than another for a group, in points. Fit is worth at most one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from roust_protocol.model.job import Group, Job
from roust_protocol.model.placement import Spread
from roust_protocol.model.scores import Scores
from roust_server.scheduler.distinct import Counts
from roust_server.scheduler.feasibility import meeting, owners_in
from roust_server.state.columns import NodeColumns

Points = NDArray[np.float64]  # by row

PER_COPY = -2.0
PENALTY = -1000.0
THE_REST = "*"
_DIGITS = 4


def _affinity_points(job: Job, group: Group, columns: NodeColumns) -> Points | None:
    affinities = tuple(affinity for owner in owners_in(job, group) for affinity in owner.affinities)

    def derive() -> Points:
        points = np.zeros(len(columns.names))
        for affinity in affinities:
            points += affinity.weight * meeting(affinity, columns)
        return points

    return columns.derived(affinities, derive) if affinities else None


class Balance(NamedTuple):
    """How a spread stands. A node gets its weight for each alloc that the node's bucket is short of."""

    weight: int
    buckets: NDArray[np.int64]  # by row
    short: NDArray[np.float64]  # by bucket

    @classmethod
    def of(cls, spread: Spread, count: int, columns: NodeColumns, copies: Counts) -> "Balance":
        """What should get none starts a whole group behind, so that it comes last."""
        column = columns.of(spread.attribute)
        unset = column.codes.get((None,))
        if spread.targets:
            named = {target.value: target.percent for target in spread.targets}
            rest = named.pop(THE_REST) if THE_REST in named else 100 - sum(named.values())
            due = np.array([percent * count / 100 or -count for percent in (*named.values(), rest, 0)], float)
            bucket_of = np.full(len(column), len(named))
            for bucket, value in enumerate(named):
                if (code := column.codes.get((value,))) is not None:
                    bucket_of[code] = bucket
            if unset is not None:
                bucket_of[unset] = len(named) + 1
            buckets = bucket_of.take(column.cells)
        else:
            buckets, due = column.cells, np.zeros(len(column))
            if unset is not None:
                due[unset] = -count
        return cls(spread.weight, buckets, due - np.bincount(buckets, copies, len(due)))

    @property
    def points(self) -> Points:
        return (self.weight * self.short).take(self.buckets)


def balances_of(job: Job, group: Group, columns: NodeColumns, copies: Counts) -> list[Balance]:
    return [Balance.of(spread, group.count, columns, copies) for spread in (*job.spreads, *group.spreads)]


class Merits(NamedTuple):
    """All but fit. What does not apply is None."""

    copies: Counts | None
    affinity: Points | None
    spread: Points | None
    devices: Points | None
    balances: list[Balance]

    @classmethod
    def of(
        cls, job: Job, group: Group, columns: NodeColumns, copies: Counts, devices: Points | None
    ) -> "Merits":
        balances = balances_of(job, group, columns, copies)
        spread = np.sum([balance.points for balance in balances], axis=0) if balances else None
        affinity = _affinity_points(job, group, columns)
        return cls(copies if copies.any() else None, affinity, spread, devices, balances)

    def added_to(self, points: Points) -> Points:
        copies = None if self.copies is None else PER_COPY * self.copies
        for part in (copies, self.affinity, self.spread, self.devices):
            if part is not None:
                points = points + part
        return points


class Picks(NamedTuple):
    """Each has an entry for each alloc."""

    rows: NDArray[np.int64]
    fits: Points
    earlier: Sequence[int]  # allocs of the batch on the same node
    crowding: Sequence[float]  # what the batch had cost the node in spread
    last_resorts: Sequence[bool]


class Scorebook(dict[tuple[float | None, ...], tuple[float, Scores]]):
    """Allocs with equal scores share one record of them, which is rounded so that more do."""

    def scores(self, merits: Merits, picks: Picks) -> list[tuple[float, Scores]]:
        rows, nothing = picks.rows, [None] * len(picks.rows)
        copies = picks.earlier if merits.copies is None else (merits.copies[rows] + picks.earlier).tolist()
        parts = (
            picks.fits.round(_DIGITS).tolist(),
            [PER_COPY * count or None for count in copies],
            nothing if merits.affinity is None else merits.affinity[rows].tolist(),
            nothing
            if merits.spread is None
            else (merits.spread[rows] - picks.crowding).round(_DIGITS).tolist(),
            nothing if merits.devices is None else merits.devices[rows].round(_DIGITS).tolist(),
            [PENALTY if is_last_resort else None for is_last_resort in picks.last_resorts],
        )
        return list(map(self.__getitem__, zip(*parts, strict=True)))

    def __missing__(self, parts: tuple[float | None, ...]) -> tuple[float, Scores]:
        self[parts] = (round(sum(filter(None, parts)), _DIGITS), Scores(*parts))
        return self[parts]
