"""Reading the allocs of one node at a time, to see who would have to go from it."""

from collections.abc import Iterable, Sequence

from roust_protocol.model.inventory import Grant
from roust_protocol.model.job import Group, GroupKey
from roust_protocol.model.records import Alloc
from roust_server.scheduler.allowance import is_stuck
from roust_server.scheduler.demand import Demand
from roust_server.scheduler.plan import Plan
from roust_server.scheduler.prospects import Prospects
from roust_server.scheduler.vacancy import Vacancy, grant_from
from roust_server.scheduler.victims import Candidate, choose_victims, would_suffice

_PASSES_PER_READ = 8  # choosing a victim takes a pass over its node's allocs, which is this much quicker


class Survey:
    """What it learns on one node may strike others off the `prospects`."""

    def __init__(
        self, plan: Plan, group: Group, ceiling: int, replacing: Sequence[Alloc], prospects: Prospects
    ) -> None:
        self.lenders = _by_node(replacing)  # each lends its own room to a successor there
        self.spared: dict[GroupKey, str] = {}  # the groups that ruled a node out, each with one of its allocs
        self.effort = 0  # in allocs read

        self._plan, self._state, self._key = plan, plan.state, plan.key(group)
        self._demand, self._ceiling, self._prospects = Demand.of(group), ceiling, prospects
        self._granted = _by_node(a for a in plan.allocs.values() if a.grant and a.id not in plan.state.allocs)

    def victims_on(self, node: str, *, is_begun: bool) -> list[Candidate] | None:
        """For one more alloc. It is empty if enough room is on its way, and None if the node will not do."""
        leaving, candidates = self._occupants(node)
        vacancy = self._vacancy(node, leaving)
        if vacancy.fits(self._demand):
            # With nothing leaving, this room is promised, and no exit would prompt another look.
            return [] if leaving else None
        if not would_suffice(vacancy, self._demand, candidates):
            self._avoid_port_holders(node, vacancy)
            return None
        victims = self._choose(vacancy, candidates, is_begun)
        if victims is None:
            self._spare(candidates)
        elif not is_begun:  # or one crowded node would leave no effort for the others until it was clear
            self.effort += len(candidates) * len(victims) // _PASSES_PER_READ
        return victims

    def book(self, node: str, victims: list[Alloc]) -> None:
        """Count on their room for one more alloc."""
        plan = self._plan
        if not self._demand.is_plain:
            vacancy = self._vacancy(node, [*self._occupants(node)[0], *victims])
            plan.booked_grants.setdefault(node, []).append(grant_from(vacancy.stock, self._demand, ""))
        plan.doomed.update(alloc.id for alloc in victims)
        if lenders := self.lenders.get(node):
            plan.doomed.add(lenders.pop(0).id)

    def _occupants(self, node: str) -> tuple[list[Alloc], list[Candidate]]:
        """Those whose room is on its way, and those that could be evicted."""
        allocs, rank_of = self._state.on_node(node), self._state.evictable.rank_of
        self.effort += len(allocs)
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
        lender = self.lenders.get(node, [])[:1]
        return Vacancy(self._plan.room.free_on(node), stock).without(leaving + lender)

    def _choose(
        self, vacancy: Vacancy, candidates: list[Candidate], is_begun: bool
    ) -> list[Candidate] | None:
        """All at once if that can be. If not, a few at a time, from groups that can spare one now."""
        demand, allowances = self._demand, self._plan.allowances
        admitted = [each for each in candidates if allowances.admits(each.alloc)]
        if len(admitted) == len(candidates) or would_suffice(vacancy, demand, admitted):
            at_once = choose_victims(vacancy, demand, admitted, allowances)
            return at_once or choose_victims(vacancy, demand, admitted)
        if is_begun:  # it is worth waiting for those that cannot go yet
            return choose_victims(vacancy, demand, [c for c in candidates if self._may_yet_go(c.alloc)])
        return None

    def _may_yet_go(self, alloc: Alloc) -> bool:
        return self._plan.allowances.admits(alloc) or not is_stuck(self._state, alloc.group_key)

    def _spare(self, candidates: list[Candidate]) -> None:
        for _, alloc in sorted(candidates, key=lambda each: each.alloc.id):
            if alloc.group_key not in self.spared and not self._plan.allowances.admits(alloc):
                self.spared[alloc.group_key] = alloc.id
                self._prospects.discount(alloc.group_key)

    def _avoid_port_holders(self, node: str, vacancy: Vacancy) -> None:
        for holder in vacancy.port_holders(self._demand, self._state.on_node(node)):
            lends_it = self.lenders and holder.group_key == self._key
            if not lends_it and self._state.evictable.rank_of_job(holder.job) > self._ceiling:
                self._prospects.avoid(holder.group_key)


def _by_node(allocs: Iterable[Alloc]) -> dict[str, list[Alloc]]:
    found: dict[str, list[Alloc]] = {}
    for alloc in allocs:
        found.setdefault(alloc.node, []).append(alloc)
    return found
