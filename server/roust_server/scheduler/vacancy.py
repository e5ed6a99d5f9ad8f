"""What one node has to spare, as things stand or after some comings and goings."""

from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from roust_protocol.model.inventory import Grant
from roust_protocol.model.job import Amounts
from roust_protocol.model.records import Alloc
from roust_server.scheduler.demand import Demand
from roust_server.scheduler.devices import DeviceChoice
from roust_server.scheduler.ports import grant_ports, port_spaces
from roust_server.state.holdings import Aspect, Stock
from roust_server.state.state import State


class Vacancy(NamedTuple):
    free: Amounts
    stock: Stock

    @classmethod
    def on(cls, state: State, node: str) -> "Vacancy":
        return cls(state.columns.free_on(node), state.holdings.of(node))

    def without(self, allocs: Iterable[Alloc]) -> "Vacancy":
        """Once these, which hold claims here, have exited."""
        free, stock = self
        for alloc in allocs:
            free, stock = free + alloc.claim, stock.holding(alloc.grant, -1)
        return Vacancy(free, stock)

    def holding(self, claim: Amounts, grant: Grant | None) -> "Vacancy":
        return Vacancy(self.free - claim, self.stock.holding(grant))

    def taking(self, demand: Demand) -> "Vacancy":
        """With one more alloc, which must fit."""
        return self.holding(self.claim(demand), grant_from(self.stock, demand, ""))

    def claim(self, demand: Demand) -> Amounts:
        return demand.claim_on(self.stock.inventory)

    def fits(self, demand: Demand) -> bool:
        return self.claim(demand).fits_in(self.free) and can_grant(self.stock, demand)

    def lacks(self, demand: Demand) -> list[str]:
        claim, free = self.claim(demand), self.free
        return [
            *(name for name in Amounts.__struct_fields__ if getattr(claim, name) > getattr(free, name)),
            *(aspect for aspect in demand.aspects if not spaces_by(aspect, self.stock, demand)),
        ]

    def port_holders(self, demand: Demand, allocs: Iterable[Alloc]) -> list[Alloc]:
        """Those of the allocs that hold a static port which is needed."""
        addresses = self.stock.inventory.host_networks
        needed = {(addresses.get(p.host_network), p.static) for p in demand.ports if not p.ignore_collision}
        return [alloc for alloc in allocs if alloc.grant and not needed.isdisjoint(alloc.grant.items())]


def spaces_by(aspect: Aspect, stock: Stock, demand: Demand, enough: int = 1) -> int:
    """How many more allocs would fit, if nothing else ran out. It may stop counting at `enough`."""
    if aspect == "ports":
        return port_spaces(stock, demand.ports)
    if aspect == "cores":
        return len(stock.free_cores()) // demand.core_count
    return DeviceChoice(stock, demand.devices).spaces(enough)


def can_grant(stock: Stock, demand: Demand) -> bool:
    return demand.is_plain or all(spaces_by(aspect, stock, demand) for aspect in demand.aspects)


def grant_from(stock: Stock, demand: Demand, seed: str) -> Grant | None:
    """There must be space for it."""
    if demand.is_plain:
        return None
    cores = iter(stock.free_cores() if demand.cores else ())
    return Grant(
        grant_ports(stock, demand.ports, seed),
        {task: tuple(islice(cores, count)) for task, count in demand.cores},
        DeviceChoice(stock, demand.devices).grant() if demand.devices else (),
    )
