"""The room that others' clearances will leave over. To wait for it is better than to evict."""

from collections.abc import Iterator

from roust_protocol.model.job import Amounts, Group
from roust_server.scheduler.demand import Demand
from roust_server.scheduler.distinct import Distinct
from roust_server.scheduler.feasibility import Needs
from roust_server.scheduler.plan import Plan
from roust_server.scheduler.vacancy import Vacancy
from roust_server.state.clearances import promises
from roust_server.state.evictable import ON_ITS_WAY


def surplus_for(plan: Plan, group: Group) -> Iterator[str]:
    """A closed node for each alloc that should fit once it is open. At worst, the job evicts only then."""
    state, columns, demand = plan.state, plan.state.columns, Demand.of(group)
    suited, distinct = Needs.of(plan.spec, group).open(columns), Distinct(state, plan.spec)
    nodes = sorted(node for node in plan.closed if node in columns.rows and suited[columns.rows[node]])
    room = plan.room.free[:, [columns.rows[node] for node in nodes]]
    for _, coming in state.evictable.up_to(ON_ITS_WAY, nodes):
        room += coming[:3]
    own: dict[str, Amounts] = {}
    for node, share in promises(plan.earlier_waits):
        own[node] = own.get(node, Amounts()) + share
    for node, amounts in zip(nodes, room.T.tolist(), strict=True):
        free = Amounts(*amounts) - state.clearances.promised[node] + own.get(node, Amounts())
        vacancy = Vacancy(free, state.holdings.of(node))
        while vacancy.fits(demand) and distinct.allows(group, node):
            yield node
            vacancy = vacancy.taking(demand)
            distinct.spend(group, columns.rows[node])
