"""Which of a service's allocs go when its count is lowered."""

from collections.abc import Iterator, Sequence
from math import inf
from operator import attrgetter

import numpy as np

from roust_protocol.model.job import Group
from roust_protocol.model.records import Alloc
from roust_server.scheduler.distinct import copies_by_row
from roust_server.scheduler.plan import Plan
from roust_server.scheduler.preferences import Balance, balances_of
from roust_server.state.group_state import FILLING, STAYING, GroupState

_ROUNDING = 1e-6


def worst_first(plan: Plan, group: Group, allocs: GroupState) -> Iterator[Alloc]:
    """By how they are doing, then by how far they are beyond a spread's share, then by falling index."""
    columns = plan.state.columns
    balances = balances_of(plan.spec, group, columns, copies_by_row(plan.state, plan.spec, group.name))
    for standing in reversed(FILLING):
        alike = sorted(allocs.allocs(standing), key=attrgetter("index"), reverse=True)
        if balances and alike and standing in STAYING:
            yield from _most_crowded_first(alike, [columns.rows[alloc.node] for alloc in alike], balances)
        else:
            yield from alike


def _most_crowded_first(allocs: Sequence[Alloc], rows: list[int], balances: list[Balance]) -> Iterator[Alloc]:
    """The earliest wins a tie. Each that goes is taken off the balances."""
    buckets = np.array([balance.buckets.take(rows) for balance in balances])
    # Allocs that share every bucket stand in one queue, so a pick need weigh only the heads.
    cells, cell_of = np.unique(buckets, axis=1, return_inverse=True)
    queues: list[list[int]] = [[len(allocs)] for _ in cells.T]
    for position, cell in reversed(list(enumerate(cell_of.ravel().tolist()))):
        queues[cell].append(position)
    heads = np.array([queue.pop() for queue in queues])
    points = np.sum([each.weight * each.short.take(at) for each, at in zip(balances, cells, strict=True)], 0)
    for _ in allocs:
        ties = (points <= points.min() + _ROUNDING).nonzero()[0]
        cell = ties[heads.take(ties).argmin()]
        yield allocs[heads[cell]]
        for balance, at in zip(balances, cells, strict=True):
            balance.short[at[cell]] += 1
            points[at == at[cell]] += balance.weight
        heads[cell] = queues[cell].pop()
        if not queues[cell]:
            points[cell] = inf
