"""Which allocs to evict from one node: the lowest priorities, the closest fit, and no more than needed."""

from collections.abc import Callable, Sequence
from heapq import nsmallest
from typing import NamedTuple

from roust_protocol.model.job import Amounts
from roust_protocol.model.records import Alloc
from roust_server.scheduler.allowance import Allowances
from roust_server.scheduler.demand import Demand
from roust_server.scheduler.vacancy import Vacancy

_Misfit = Callable[[Amounts, Amounts], float]  # of a claim, to what is lacking

_ONE_BY_ONE = 8  # victims. Further ones come in growing batches, or the cost would be their square


class Candidate(NamedTuple):
    priority: int
    alloc: Alloc


def would_suffice(vacancy: Vacancy, demand: Demand, candidates: Sequence[Candidate]) -> bool:
    return vacancy.without(alloc for _, alloc in candidates).fits(demand)


def choose_victims(
    vacancy: Vacancy, demand: Demand, candidates: Sequence[Candidate], within: Allowances | None = None
) -> list[Candidate] | None:
    """None if no choice was found that makes room, and keeps `within` the allowances."""
    allowances = within or Allowances.unlimited()
    # A close fit that is a little short may use up an allowance on which a larger alloc would have done.
    for misfit in (_distance, _remainder):
        if (chosen := _gather(vacancy, demand, candidates, misfit, allowances.trial())) is not None:
            return _needed(vacancy, demand, chosen)
    return None


def _gather(
    vacancy: Vacancy, demand: Demand, candidates: Sequence[Candidate], misfit: _Misfit, allowances: Allowances
) -> list[Candidate] | None:
    chosen: list[Candidate] = []
    while not vacancy.fits(demand):
        if not (helpful := _helpful(vacancy, demand, candidates)):
            return None
        best = _best(helpful, vacancy.claim(demand) - vacancy.free, misfit, 1 + len(chosen) // _ONE_BY_ONE)
        chosen += (taken := [each for each in best if allowances.take(each.alloc)])
        vacancy = vacancy.without(alloc for _, alloc in taken)
        tried = {alloc.id for _, alloc in best}
        candidates = [c for c in candidates if c.alloc.id not in tried and allowances.admits(c.alloc)]
    return chosen


def _helpful(vacancy: Vacancy, demand: Demand, candidates: Sequence[Candidate]) -> Sequence[Candidate]:
    """What is handed out by name is freed first: only its holders will do, and their room comes too."""
    aspect = next((lack for lack in vacancy.lacks(demand) if lack in demand.aspects), None)
    if aspect is None:
        return candidates
    holders = [each for each in candidates if each.alloc.grant and getattr(each.alloc.grant, aspect)]
    if aspect == "ports" and (clashing := [h for h in holders if vacancy.port_holders(demand, [h.alloc])]):
        return clashing
    lowest = _least_urgent(holders)
    return [each for each in lowest if aspect not in vacancy.without([each.alloc]).lacks(demand)] or lowest


def _least_urgent(candidates: Sequence[Candidate]) -> list[Candidate]:
    lowest = min((each.priority for each in candidates), default=0)
    return [each for each in candidates if each.priority == lowest]


def _best(candidates: Sequence[Candidate], lack: Amounts, misfit: _Misfit, count: int) -> list[Candidate]:
    """Of equal fits the smallest goes, then one that serves nobody, then the one that has done least work."""

    def cost(each: Candidate) -> tuple[float, int, bool, float, str]:
        alloc, claim = each.alloc, each.alloc.claim
        return misfit(claim, lack), claim.cpu + claim.memory, alloc.serving, -alloc.created_at, alloc.id

    return nsmallest(count, _least_urgent(candidates), key=cost)


def _gaps(claim: Amounts, lack: Amounts) -> list[float]:
    """For each resource that is lacking, the share that still would be. It is negative for an excess."""
    pairs = ((claim.cpu, lack.cpu), (claim.memory, lack.memory), (claim.disk, lack.disk))
    return [1 - freed / lacking for freed, lacking in pairs if lacking > 0]


def _distance(claim: Amounts, lack: Amounts) -> float:
    return sum([gap * gap for gap in _gaps(claim, lack)])


def _remainder(claim: Amounts, lack: Amounts) -> float:
    return sum([gap for gap in _gaps(claim, lack) if gap > 0])


def _needed(vacancy: Vacancy, demand: Demand, chosen: list[Candidate]) -> list[Candidate]:
    """A later choice may have made an earlier one needless. The most urgent are let off first."""
    vacancy, needed = vacancy.without(alloc for _, alloc in chosen), []
    for victim in sorted(chosen, key=lambda each: -each.priority):
        if (with_it := vacancy.holding(victim.alloc.claim, victim.alloc.grant)).fits(demand):
            vacancy = with_it
        else:
            needed.append(victim)
    return needed[::-1]
