"""Choosing the nodes on which to make room by evicting less urgent work. The gate carries it out."""

from collections import Counter
from collections.abc import Iterable, Sequence
from heapq import heappop, heappush
from itertools import islice

import numpy as np

from roust_protocol.model.inventory import Grant
from roust_protocol.model.job import Group, GroupKey, Job
from roust_protocol.model.records import Alloc
from roust_protocol.waits import Preempting, Sparing
from roust_server.scheduler.allowance import is_ailing, is_stuck
from roust_server.scheduler.demand import Demand
from roust_server.scheduler.distinct import Distinct, limits_of
from roust_server.scheduler.feasibility import Needs
from roust_server.scheduler.harm import Harm, Option
from roust_server.scheduler.plan import Plan
from roust_server.scheduler.prospects import Prospects
from roust_server.scheduler.surplus import surplus_for
from roust_server.scheduler.vacancy import Vacancy, grant_from
from roust_server.scheduler.victims import Candidate, choose_victims, would_suffice
from roust_server.state.columns import Mask
from roust_server.state.evictable import ON_ITS_WAY
from roust_server.state.state import State

PRIORITY_GAP = 10

_SHORTLIST = 32  # nodes that are compared, of those that promise victims of the same priority
_MOST_READ = 10_000  # allocs. A look that has found some room stops there, and goes on when victims exit


def ceiling_of(state: State, job: Job) -> int | None:
    """The highest rank whose room the job may count on, if it may preempt."""
    if job.type not in state.pools.scheduling.preempting:
        return None
    return max(ON_ITS_WAY, job.priority - PRIORITY_GAP)


class Clearing:
    """One look's search for the room of one group.

    With `nodes` it is for one alloc on each. One of `replacing` lends its own room to a successor there.
    """

    def __init__(
        self, plan: Plan, group: Group, ceiling: int, nodes: Sequence[str] | None, replacing: Sequence[Alloc]
    ) -> None:
        self.nodes: list[str] = []  # one for each alloc that will have room
        self.victims: list[Alloc] = []  # to stop now
        self.unfinished: dict[str, None] = {}  # nodes from which more must go later
        self.awaited: dict[GroupKey, str] = {}  # the groups of those, each with one of its allocs
        self.spared: dict[GroupKey, str] = {}  # likewise, the groups that ruled a node out

        self._plan, self._state, self._group, self._ceiling = plan, plan.state, group, ceiling
        self._demand, self._is_per_node = Demand.of(group), plan.spec.per_node
        self._booked: Counter[str] = Counter()
        self._replacing = _by_node(replacing)
        self._granted = _by_node(a for a in plan.allocs.values() if a.grant and a.id not in plan.state.allocs)
        self._merit = plan.room.merit(group)
        self._among = self._open_nodes(nodes)
        self._prospects = Prospects(plan.state, self._demand, plan.room.free, ceiling, replacing)
        self._prospects.keep(self._among, self._merit)
        earlier = [wait for wait in plan.earlier_waits if isinstance(wait, Preempting | Sparing)]
        waits = [*earlier, *(wait for wait in plan.waits if isinstance(wait, Preempting))]
        self._claimed = dict.fromkeys(node for wait in waits for node in wait.nodes)
        unfinished = (wait for wait in earlier if isinstance(wait, Sparing) and wait.group.name == group.name)
        self._begun = {node for wait in unfinished for node in wait.nodes}
        self._surplus = surplus_for(plan, group) if plan.closed and not self._is_per_node else iter(())
        self._options: list[Option] = []
        self._read = 0

    def find(self, wanted: int) -> None:
        """Room that is already on its way is counted first, so nothing is evicted twice for one alloc."""
        rows = self._state.columns.rows
        for node in self._claimed:
            if node in rows and self._among[rows[node]]:
                self._consider(node)
        while len(self.nodes) < wanted and (option := self._least_harmful()):
            if option.victims and option.harm.is_new:
                self._share(wanted)
                if len(self.nodes) == wanted or (self.nodes and self._has_done_enough()):
                    return
            if not self._is_allowed(option.node):
                continue
            if self._plan.allowances.beyond(option.victims) == option.deferred:
                self._book(option)
                if self._is_per_node or len(self.nodes) == wanted:
                    continue
            self._consider(option.node)

    def _share(self, wanted: int) -> None:
        for node in islice(self._surplus, wanted - len(self.nodes)):
            self._plan.room.book(self._group, node)
            self.nodes.append(node)

    def _open_nodes(self, nodes: Sequence[str] | None) -> Mask:
        plan, rows = self._plan, self._state.columns.rows
        among = plan.room.open_to(self._group)
        if nodes is not None or self._is_per_node:
            named = np.zeros_like(among)
            named[[rows[node] for node in nodes or ()]] = True
            among &= named
        # A successor takes its predecessor's place under distinct_hosts and distinct_property.
        lent = [rows[node] for node in self._replacing.keys() - plan.closed]
        among[lent] = Needs.of(plan.spec, self._group).open(self._state.columns)[lent]
        for quota in Distinct(self._state, plan.spec).quotas(self._group) if lent else ():
            among[lent] &= quota.left[quota.buckets[lent]] >= 0
        return among

    def _is_allowed(self, node: str) -> bool:
        if self._replacing.get(node) or not limits_of(self._plan.spec, self._group):
            return True
        return bool(self._plan.room.open_to(self._group)[self._state.columns.rows[node]])

    def _has_done_enough(self) -> bool:
        return self._read > _MOST_READ or len(self.victims) >= self._plan.space_left

    def _least_harmful(self) -> Option | None:
        while (rank := self._prospects.next_rank()) is not None:
            if self._options and (self._read > _MOST_READ or not self._may_improve(rank)):
                break
            if self.nodes and self._has_done_enough():
                break
            if (node := self._prospects.pop()) not in self._claimed:
                self._consider(node)
        return heappop(self._options) if self._options else None

    def _may_improve(self, rank: int) -> bool:
        best = self._options[0].harm.rank_to_beat
        return rank < best or (rank == best and len(self._options) < _SHORTLIST)

    def _consider(self, node: str) -> None:
        leaving, candidates = self._occupants(node)
        vacancy = self._vacancy(node, leaving)
        if not vacancy.fits(self._demand):
            victims = self._choose(node, vacancy, candidates)
        else:  # with nothing leaving, this room is promised, and no exit would prompt another look
            victims = [] if leaving else None
        if victims is not None:
            heappush(self._options, self._option(node, victims))

    def _occupants(self, node: str) -> tuple[list[Alloc], list[Candidate]]:
        """Those whose room is on its way, and those that could be evicted."""
        allocs, rank_of = self._state.on_node(node), self._state.evictable.rank_of
        self._read += len(allocs)
        doomed = self._plan.doomed
        leaving, candidates = [], []
        for alloc in allocs:
            if alloc.id in doomed:
                leaving.append(alloc)
            elif (rank := rank_of(alloc)) <= self._ceiling and alloc.cut_off_at is None:
                if alloc.stopped_because:
                    leaving.append(alloc)
                else:
                    candidates.append(Candidate(rank, alloc))
        return leaving, candidates

    def _vacancy(self, node: str, leaving: list[Alloc]) -> Vacancy:
        stock = self._state.holdings.of(node)
        grants: list[Grant | None] = [alloc.grant for alloc in self._granted.get(node, ())]
        for grant in (*grants, *self._plan.booked_grants.get(node, ())):
            stock = stock.holding(grant)
        lender = self._replacing.get(node, [])[:1]
        return Vacancy(self._plan.room.free_on(node), stock).without(leaving + lender)

    def _choose(self, node: str, vacancy: Vacancy, candidates: list[Candidate]) -> list[Candidate] | None:
        """All at once if that can be. If not, a few at a time, from groups that can spare one now."""
        demand, allowances = self._demand, self._plan.allowances
        if not would_suffice(vacancy, demand, candidates):
            if demand.ports:
                self._avoid_port_holders(node, vacancy)
            return None
        admitted = [each for each in candidates if allowances.admits(each.alloc)]
        if len(admitted) == len(candidates) or would_suffice(vacancy, demand, admitted):
            at_once = choose_victims(vacancy, demand, admitted, allowances)
            return at_once or choose_victims(vacancy, demand, admitted)
        if node in self._begun:
            in_time = [each for each in candidates if self._may_yet_go(each.alloc)]
            if victims := choose_victims(vacancy, demand, in_time):
                return victims
        for _, alloc in sorted(candidates, key=lambda each: each.alloc.id):
            if alloc.group_key not in self.spared and not allowances.admits(alloc):
                self.spared[alloc.group_key] = alloc.id
                self._prospects.discount(alloc.group_key)
        return None

    def _may_yet_go(self, alloc: Alloc) -> bool:
        return self._plan.allowances.admits(alloc) or not is_stuck(self._state, alloc.group_key)

    def _avoid_port_holders(self, node: str, vacancy: Vacancy) -> None:
        for holder in vacancy.port_holders(self._demand, self._state.on_node(node)):
            lends_it = self._replacing and holder.group_key == self._plan.key(self._group)
            if not lends_it and self._state.evictable.rank_of_job(holder.job) > self._ceiling:
                self._prospects.avoid(holder.group_key)

    def _option(self, node: str, chosen: list[Candidate]) -> Option:
        victims, priorities = [each.alloc for each in chosen], [each.priority for each in chosen]
        deferred, row = self._plan.allowances.beyond(victims), self._state.columns.rows[node]
        harm = Harm(
            evicts=bool(victims),
            is_stalled=any(is_ailing(self._state, alloc.group_key) for alloc in deferred),
            is_new=node not in self._begun,
            is_gradual=bool(deferred),
            priority=max(priorities, default=ON_ITS_WAY),
            victims=len(victims),
            priorities=sum(priorities),
            booked=self._booked[node],
            demerit=-float(self._merit[row]),
            is_unclaimed=node not in self._claimed,
            size=sum(alloc.claim.cpu + alloc.claim.memory for alloc in victims),
            row=row,
        )
        return Option(harm, node, victims, deferred)

    def _book(self, option: Option) -> None:
        plan, (_, node, victims, deferred) = self._plan, option
        if not self._demand.is_plain:
            vacancy = self._vacancy(node, [*self._occupants(node)[0], *victims])
            plan.booked_grants.setdefault(node, []).append(grant_from(vacancy.stock, self._demand, ""))
        plan.room.book(self._group, node)
        plan.doomed.update(alloc.id for alloc in victims)
        if lenders := self._replacing.get(node):
            plan.doomed.add(lenders.pop(0).id)
        self.nodes.append(node)
        self._booked[node] += 1
        if victims:
            self._begun.discard(node)
        if deferred:  # the other groups' victims run on until these can go too
            self.unfinished[node] = None
            awaited = {alloc.group_key: alloc.id for alloc in deferred}
            self.awaited |= awaited
            victims = [alloc for alloc in victims if alloc.group_key in awaited and alloc not in deferred]
        for alloc in victims:
            plan.allowances.spend(alloc)
        self.victims += victims


def _by_node(allocs: Iterable[Alloc]) -> dict[str, list[Alloc]]:
    found: dict[str, list[Alloc]] = {}
    for alloc in allocs:
        found.setdefault(alloc.node, []).append(alloc)
    return found
