"""distinct_hosts and distinct_property: how many more of a job's allocs each node may take."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from roust_protocol.model.job import Group, Job
from roust_protocol.model.placement import FALSE
from roust_protocol.model.records import Alloc
from roust_server.scheduler.feasibility import owners_in
from roust_server.state.columns import Mask, NodeColumns
from roust_server.state.group_state import Standing
from roust_server.state.state import State

Counts = NDArray[np.int64]


class Limit(NamedTuple):
    group: str | None  # whose allocs it counts; all the job's, if None
    attribute: str | None  # None for distinct_hosts
    most: int

    def __str__(self) -> str:
        return "distinct_hosts" if self.attribute is None else f"distinct_property: {self.attribute}"


def limits_of(job: Job, group: Group) -> tuple[Limit, ...]:
    limits = []
    for owner in owners_in(job, group):
        scope = None if owner is job else group.name
        for constraint in owner.constraints:
            if constraint.operator == "distinct_property":
                limits.append(Limit(scope, constraint.attribute, int(constraint.value or 1)))
            elif constraint.operator == "distinct_hosts" and constraint.value not in FALSE:
                limits.append(Limit(scope, None, 1))
    return tuple(dict.fromkeys(limits))


class Quota:
    """What one limit has left. Nodes that share a value of its attribute share a bucket."""

    def __init__(self, limit: Limit, columns: NodeColumns, allocs_by_row: Counts) -> None:
        self.limit = limit
        if limit.attribute is None:
            self.buckets, self.left = np.arange(len(allocs_by_row)), limit.most - allocs_by_row
            return
        column = columns.of(limit.attribute)
        self.buckets = column.cells
        self.left = limit.most - np.bincount(self.buckets, allocs_by_row, len(column)).astype(np.int64)

    @property
    def allowing(self) -> Mask:
        return (self.left > 0).take(self.buckets)

    def allows(self, row: int) -> bool:
        return bool(self.left[self.buckets[row]] > 0)

    def spend(self, rows: int | NDArray[np.int64], allocs: int = 1) -> None:
        np.subtract.at(self.left, self.buckets[rows], allocs)


class Distinct:
    """An alloc counts until it has exited, so that not even a stopping one shares what it should not."""

    def __init__(self, state: State, job: Job) -> None:
        self._state, self._job = state, job
        self._quotas: dict[Limit, Quota] = {}
        self._of_group: dict[str, list[Quota]] = {}

    def quotas(self, group: Group) -> list[Quota]:
        if group.name not in self._of_group:
            self._of_group[group.name] = list(map(self._quota, limits_of(self._job, group)))
        return self._of_group[group.name]

    def allows(self, group: Group, node: str) -> bool:
        return all(quota.allows(self._state.columns.rows[node]) for quota in self.quotas(group))

    def spend(self, group: Group, rows: int | NDArray[np.int64], allocs: int = 1) -> None:
        for quota in self.quotas(group):
            quota.spend(rows, allocs)

    def _quota(self, limit: Limit) -> Quota:
        if limit not in self._quotas:
            columns, job = self._state.columns, self._state.jobs.get(self._job.key)
            counts = np.zeros(len(columns.names), dtype=np.int64)
            for name in () if job is None else job.groups if limit.group is None else [limit.group]:
                counts += copies_by_row(self._state, self._job, name)
                for alloc in self._lingering(name):
                    if (row := columns.rows.get(alloc.node)) is not None:
                        counts[row] += 1
            self._quotas[limit] = Quota(limit, columns, counts)
        return self._quotas[limit]

    def _lingering(self, name: str) -> Iterator[Alloc]:
        """Those that are stopping, and those out of reach whose slots are kept for them."""
        allocs, group = self._state.jobs[self._job.key].group(name), self._job.group(name)
        yield from (alloc for alloc in allocs.allocs(Standing.LEAVING, Standing.RETIRING) if alloc.live)
        if group and not group.disconnect.replace:
            yield from allocs.allocs(Standing.UNKNOWN)


def copies_by_row(state: State, job: Job, group: str) -> Counts:
    """The group's allocs that are live and meant to run."""
    columns, known = state.columns, state.jobs.get(job.key)
    counts = np.zeros(len(columns.names), dtype=np.int64)
    if known and (copies := known.group(group).copies):
        counts[list(map(columns.rows.__getitem__, copies))] = list(copies.values())
    return counts
