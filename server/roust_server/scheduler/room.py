"""The room that a job may use, and what one look at the job has taken of it."""

from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import count
from math import ceil

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from roust_protocol.model.inventory import Grant
from roust_protocol.model.job import MAX_COUNT, Amounts, Group, GroupKey, Job
from roust_protocol.model.records import Alloc
from roust_protocol.model.scores import Scores
from roust_protocol.reasons import Reason, Updating
from roust_protocol.shortfalls import NoRoom
from roust_server.scheduler.choice import Space, choose
from roust_server.scheduler.demand import Demand
from roust_server.scheduler.distinct import Counts, Distinct, copies_by_row
from roust_server.scheduler.feasibility import Needs
from roust_server.scheduler.grants import Grants
from roust_server.scheduler.preferences import Merits, Points, Scorebook
from roust_server.scheduler.ranking import MOST_LEVELS
from roust_server.scheduler.sieve import Sieve, shortages_in
from roust_server.state.columns import Mask
from roust_server.state.state import State

_MOST_AVOIDED = 16
# In one look, so that it stays short.
_MOST_GROUPS = 25
_MOST_ONE_BY_ONE = 100  # allocs that each take a pass over all nodes
_MOST_GRANTED = 50_000  # ports, cores and devices


class Placed(Struct, frozen=True, gc=False):
    node: str
    claim: Amounts
    score: float
    scores: Scores
    grant: Grant | None = None


def nodes_to_avoid(state: State, previous: Alloc | None, because: Reason) -> tuple[str, ...]:
    """The latest first. Whatever ended an alloc may have been its node's doing, unless it was an update."""
    if previous is None or isinstance(because, Updating):
        return ()
    nodes, earlier = [previous.node], state.allocs.get(previous.previous)
    while earlier and earlier.status == "failed" and len(nodes) < _MOST_AVOIDED:
        nodes.append(earlier.node)
        earlier = state.allocs.get(earlier.previous)
    return tuple(dict.fromkeys(nodes))


class Room:
    """The `closed` nodes offer none."""

    def __init__(self, state: State, job: Job, closed: Collection[str] = ()) -> None:
        self._state, self._columns, self._job = state, state.columns, job
        self._closed = [node for node in closed if node in self._columns.rows]
        self._distinct = Distinct(state, job)
        self._grants = Grants(state)
        self._serials = count()
        self._scorebook = Scorebook()
        self._copies: dict[str, Counts] = {}  # by group
        self._usable_by: dict[str, Mask] = {}
        self._demands: dict[str, Demand] = {}
        self._served: set[str] = set()  # groups
        self._hopeless: set[tuple[object, ...]] = set()

    @cached_property
    def free(self) -> NDArray[np.int64]:
        """CPU, memory and disk, by row."""
        return self._columns.free()

    def free_on(self, node: str) -> Amounts:
        return Amounts(*self.free[:, self._columns.rows[node]].tolist())

    def claim_on(self, group: Group, node: str) -> Amounts:
        return self._grants.claim(self._demand(group), node)

    def open_to(self, group: Group) -> Mask:
        """The nodes that could take one more alloc, if they had the room."""
        mask = self._usable(group).copy()
        for quota in self._distinct.quotas(group):
            mask &= quota.allowing
        return mask

    def with_room(self, group: Group) -> Mask:
        return self.open_to(group) & self._space(self._demand(group)).fitting()

    def has_room(self, group: Group) -> bool:
        return bool(self.with_room(group).any())

    def merit(self, group: Group) -> Points:
        """The points that each node has for the group, fit aside."""
        return self._merits(group, self._demand(group)).added_to(np.zeros(len(self._columns.names)))

    def most_at_once(self, group: Group) -> int:
        """How many allocs this look should place for the group, leaving the rest to the next."""
        if len(self._served) >= _MOST_GROUPS:
            return 0
        most = MAX_COUNT if self._can_batch(group) else _MOST_ONE_BY_ONE
        return min(most, ceil(_MOST_GRANTED / max(1, self._demand(group).item_count)))

    def place(self, group: Group, avoid: Sequence[Sequence[str]]) -> list[Placed]:
        """An alloc for each entry of `avoid`, for as long as there is room. Its nodes are a last resort."""
        return self._place(group, avoid)

    def place_on(self, group: Group, nodes: Sequence[str]) -> list[Placed]:
        """One alloc on each of the nodes that has room."""
        placed = {each.node: each for each in self._place(group, [()] * len(nodes), self._mask_of(nodes))}
        return [placed[node] for node in nodes if node in placed]

    def book(self, group: Group, node: str) -> None:
        """Count on one more alloc there, whether or not it fits yet."""
        row = self._columns.rows[node]
        self.free[:, row : row + 1] -= _column(self.claim_on(group, node))
        self._count(group, row)

    def reserve(self, group: Group, leaving: Alloc) -> bool:
        """Set room aside for the successor of a live alloc: where that is, if it fits there, or elsewhere."""
        row = self._columns.rows[leaving.node]
        self._distinct.spend(group, row, -1)
        stays = self._reserve_at(row, group, leaving)
        moves = not (stays or leaving.per_node) and self._reserve_away_from(row, group)
        if not moves:
            self._distinct.spend(group, row)
        return stays or moves

    def explain(
        self, group: Group, missing: int, for_update: bool = False, among: Sequence[str] | None = None
    ) -> NoRoom:
        """Of all nodes, or of those named."""
        demand = self._demand(group)
        space = self._space(demand)
        sieve = Sieve(self._columns, self._mask_of(among))
        sieve.sift(Needs.of(self._job, group), self._mask_of(self._closed), self._distinct.quotas(group))
        shortages = (*shortages_in(space, sieve.left), *self._grants.shortages(demand, sieve.left))
        key = GroupKey(self._job.key, group.name)
        wait = NoRoom(key, missing, demand.amounts, sieve.total, sieve.ruled_out, shortages, for_update)
        return sieve.filled_in(wait, space.fitting())

    def _place(self, group: Group, avoid: Sequence[Sequence[str]], only: Mask | None = None) -> list[Placed]:
        demand, rows = self._demand(group), self._columns.rows
        unwanted = [[rows[node] for node in nodes if node in rows] if nodes else () for nodes in avoid]
        one_by_one = only is None and not self._can_batch(group)
        placed: list[Placed] = []
        for batch in ([each] for each in unwanted) if one_by_one else [unwanted]:
            if not (batch and (more := self._place_batch(group, demand, batch, only))):
                break
            self._served.add(group.name)
            placed += more
        return placed

    def _can_batch(self, group: Group) -> bool:
        """Not with device affinities: what a node's devices are worth changes as they are handed out."""
        quotas = [quota for quota in self._distinct.quotas(group) if quota.limit.attribute]
        if len(quotas) + len(self._job.spreads) + len(group.spreads) > MOST_LEVELS:
            return False
        return not any(device.affinities for _, device in self._demand(group).devices)

    def _place_batch(
        self, group: Group, demand: Demand, avoid: Sequence[Sequence[int]], only: Mask | None
    ) -> list[Placed]:
        space = self._space(demand, len(avoid))
        fitting = self.open_to(group) & space.fitting()
        if only is not None:
            fitting &= only
        if not fitting.any():
            return []
        merits, quotas = self._merits(group, demand), self._distinct.quotas(group)
        packs = self._state.pools.algorithm_in(self._job.node_pool) == "binpack"
        picks = choose(space, fitting, merits, quotas, avoid, packs=packs, once=only is not None)
        scored = self._scorebook.scores(merits, picks)
        self._count(group, picks.rows)
        for free, ask in zip(self.free, space.ask_at(picks.rows), strict=True):
            np.subtract.at(free, picks.rows, ask)

        nodes = zip(map(self._columns.names.__getitem__, picks.rows.tolist()), scored, strict=True)
        if demand.is_plain:
            return [Placed(node, demand.amounts, score, parts) for node, (score, parts) in nodes]
        return [
            Placed(node, self._grants.claim(demand, node), *each, self._grant(demand, node))
            for node, each in nodes
        ]

    def _grant(self, demand: Demand, node: str) -> Grant | None:
        return self._grants.grant(demand, node, f"{self._state.index} {next(self._serials)}")

    def _reserve_at(self, row: int, group: Group, leaving: Alloc) -> bool:
        demand = self._demand(group)
        growth = self._grants.claim(demand, leaving.node) - leaving.claim
        if fits := (
            bool(self._usable(group)[row])
            and self._distinct.allows(group, leaving.node)
            and growth.fits_in(self.free_on(leaving.node))
            and (demand.is_plain or self._grants.reserve(demand, leaving))
        ):
            self.free[:, row : row + 1] -= _column(growth).clip(0)
        return fits

    def _reserve_away_from(self, row: int, group: Group) -> bool:
        """Failing once is enough for all the allocs whose going would free the same."""
        quotas = self._distinct.quotas(group)
        case = (group.name, *(int(quota.buckets[row]) for quota in quotas if quota.limit.attribute))
        if case not in self._hopeless and not self.place(group, [()]):
            self._hopeless.add(case)
        return case not in self._hopeless

    def _usable(self, group: Group) -> Mask:
        if group.name not in self._usable_by:
            mask = Needs.of(self._job, group).open(self._columns)
            self._usable_by[group.name] = mask & ~self._mask_of(self._closed) if self._closed else mask
        return self._usable_by[group.name]

    def _demand(self, group: Group) -> Demand:
        if group.name not in self._demands:
            self._demands[group.name] = Demand.of(group)
        return self._demands[group.name]

    def _space(self, demand: Demand, allocs: int = 1) -> Space:
        ask = _column(demand.amounts)
        if (cpu := self._grants.cpu(demand)) is not None:
            ask = ask.repeat(len(cpu), axis=1)
            ask[0] = cpu
        return Space(self.free, self._columns.per_unit(), ask, self._grants.spaces(demand, allocs))

    def _merits(self, group: Group, demand: Demand) -> Merits:
        return Merits.of(
            self._job, group, self._columns, self._copies_of(group), self._grants.affinity(demand)
        )

    def _copies_of(self, group: Group) -> Counts:
        if group.name not in self._copies:
            self._copies[group.name] = copies_by_row(self._state, self._job, group.name)
        return self._copies[group.name]

    def _count(self, group: Group, rows: int | NDArray[np.int64]) -> None:
        np.add.at(self._copies_of(group), rows, 1)
        self._distinct.spend(group, rows)

    def _mask_of(self, nodes: Sequence[str] | None) -> Mask:
        mask = np.full(len(self._columns.names), nodes is None)
        mask[list(map(self._columns.rows.__getitem__, nodes or ()))] = True
        return mask


def _column(amounts: Amounts) -> NDArray[np.int64]:
    return np.array([[amounts.cpu], [amounts.memory], [amounts.disk]])
