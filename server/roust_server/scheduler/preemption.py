"""Choosing the nodes on which to make room by evicting less urgent work. The gate carries it out."""

from collections import Counter
from collections.abc import Sequence
from heapq import heappop, heappush
from itertools import islice

import numpy as np

from roust_protocol.model.job import Group, GroupKey, Job
from roust_protocol.model.records import Alloc
from roust_protocol.waits import Preempting, Sparing
from roust_server.scheduler.allowance import is_ailing
from roust_server.scheduler.demand import Demand
from roust_server.scheduler.distinct import Distinct, limits_of
from roust_server.scheduler.feasibility import Needs
from roust_server.scheduler.harm import Harm, Option
from roust_server.scheduler.plan import Plan
from roust_server.scheduler.prospects import Prospects
from roust_server.scheduler.surplus import surplus_for
from roust_server.scheduler.survey import Survey
from roust_server.scheduler.victims import Candidate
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

        self._plan, self._state, self._group = plan, plan.state, group
        self._is_per_node = plan.spec.per_node
        self._prospects = Prospects(plan.state, Demand.of(group), plan.room.free, ceiling, replacing)
        self._survey = Survey(plan, group, ceiling, replacing, self._prospects)
        self._merit = plan.room.merit(group)
        self._among = self._open_nodes(nodes)
        self._prospects.keep(self._among, self._merit)
        self._claimed, self._begun = _claimed(plan), _begun(plan, group)
        self._surplus = surplus_for(plan, group) if plan.closed and not self._is_per_node else iter(())
        self._options: list[Option] = []  # a heap
        self._booked: Counter[str] = Counter()

    @property
    def spared(self) -> dict[GroupKey, str]:
        return self._survey.spared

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
            if self._plan.allowances.beyond(option.victims) == option.deferred:  # or it is out of date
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
        lent = [rows[node] for node in self._survey.lenders.keys() - plan.closed]
        among[lent] = Needs.of(plan.spec, self._group).open(self._state.columns)[lent]
        for quota in Distinct(self._state, plan.spec).quotas(self._group) if lent else ():
            among[lent] &= quota.left[quota.buckets[lent]] >= 0
        return among

    def _is_allowed(self, node: str) -> bool:
        if self._survey.lenders.get(node) or not limits_of(self._plan.spec, self._group):
            return True
        return bool(self._plan.room.open_to(self._group)[self._state.columns.rows[node]])

    def _has_done_enough(self) -> bool:
        return self._survey.effort > _MOST_READ or len(self.victims) >= self._plan.space_left

    def _least_harmful(self) -> Option | None:
        while (rank := self._prospects.next_rank()) is not None:
            if self._options and (self._survey.effort > _MOST_READ or not self._may_improve(rank)):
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
        if (victims := self._survey.victims_on(node, is_begun=node in self._begun)) is not None:
            heappush(self._options, self._option(node, victims))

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
        self._survey.book(node, victims)
        plan.room.book(self._group, node)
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
            plan.allowances.take(alloc)
        self.victims += victims


def _claimed(plan: Plan) -> dict[str, None]:
    """The nodes that the job is clearing already, for any of its groups."""
    earlier = (wait for wait in plan.earlier_waits if isinstance(wait, Preempting | Sparing))
    waits = (*earlier, *(wait for wait in plan.waits if isinstance(wait, Preempting)))
    return dict.fromkeys(node for wait in waits for node in wait.nodes)


def _begun(plan: Plan, group: Group) -> set[str]:
    """The nodes on which some of the group's victims have yet to be stopped."""
    waits = (wait for wait in plan.earlier_waits if isinstance(wait, Sparing))
    return {node for wait in waits if wait.group.name == group.name for node in wait.nodes}
