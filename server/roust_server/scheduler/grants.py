"""The ports, cores and devices of every node, less what one evaluation has granted so far.

Vectors are over the rows of the node columns. Nodes that are alike are judged once, by the code for one node.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roust_protocol.model.inventory import Grant
from roust_protocol.model.job import Amounts
from roust_protocol.model.records import Alloc
from roust_protocol.shortfalls import Resource, Shortage
from roust_server.scheduler.demand import Demand
from roust_server.scheduler.device_rules import attributes_named_by, ids_named_by
from roust_server.scheduler.devices import DeviceChoice
from roust_server.scheduler.lacks import lacks_by
from roust_server.scheduler.vacancy import can_grant, grant_from, spaces_by
from roust_server.state.holdings import Aspect, Stock, View
from roust_server.state.state import State

_Measure = Callable[[Stock], Any]


class Grants:
    def __init__(self, state: State) -> None:
        self._holdings, self._rows = state.holdings, state.columns.rows
        self._changed: dict[str, Stock] = {}
        self._changes: list[str] = []  # nodes, in order
        self._vectors: dict[tuple[str, Demand], tuple[NDArray[Any], int]] = {}  # and the changes it shows

    def spaces(self, demand: Demand, enough: int = 1) -> NDArray[np.int64] | None:
        """How many more allocs each node could take, CPU, memory and disk aside. Exact below `enough`."""
        each = [self._spaces_by(aspect, demand, enough) for aspect in demand.aspects]
        return np.min(each, axis=0) if each else None

    def cpu(self, demand: Demand) -> NDArray[np.int64] | None:
        """An alloc's whole claim on each node, if that depends on the node."""
        if not demand.cores:
            return None
        return self._vector("cpu", "cores", demand, lambda stock: demand.claim_on(stock.inventory).cpu)

    def affinity(self, demand: Demand) -> NDArray[np.float64] | None:
        """In points of weight, for the devices that the next alloc on each node would get."""
        if not any(request.affinities for _, request in demand.devices):
            return None
        return self._vector(
            "affinity", "devices", demand, lambda stock: DeviceChoice(stock, demand.devices).affinity(), float
        )

    def claim(self, demand: Demand, node: str) -> Amounts:
        return demand.claim_on(self._stock(node).inventory)

    def grant(self, demand: Demand, node: str, seed: str) -> Grant | None:
        """The node must have space. The seed only decides which dynamic ports are tried first."""
        if grant := grant_from(self._stock(node), demand, seed):
            self._hold(node, grant)
        return grant

    def reserve(self, demand: Demand, leaving: Alloc) -> bool:
        """Set aside what a successor needs on the alloc's node, counting on what that one holds till then."""
        stock = self._stock(leaving.node).holding(leaving.grant, -1)
        if fits := can_grant(stock, demand):
            self._hold(leaving.node, grant_from(stock, demand, leaving.id))
        return fits

    def shortages(self, demand: Demand, among: NDArray[np.bool_]) -> list[Shortage]:
        found: list[Shortage] = []
        for aspect in demand.aspects:
            rows = (among & (self._spaces_by(aspect, demand) == 0)).nonzero()[0]
            tally: dict[tuple[Resource, int, str], tuple[int, int]] = {}
            for stock, nodes in self._alike(_views(aspect, demand), rows):
                for resource, wanted, free, name in lacks_by(aspect, stock, demand):
                    counted, most = tally.get((resource, wanted, name), (0, 0))
                    tally[resource, wanted, name] = (counted + len(nodes), max(most, free))
            for (resource, wanted, name), (counted, most) in sorted(tally.items()):
                found.append(Shortage(resource, counted, wanted, most, name))
        return found

    def _stock(self, node: str) -> Stock:
        return self._changed.get(node) or self._holdings.of(node)

    def _hold(self, node: str, grant: Grant | None) -> None:
        if grant:
            self._changed[node] = self._stock(node).holding(grant)
            self._changes.append(node)

    def _spaces_by(self, aspect: Aspect, demand: Demand, enough: int = 1) -> NDArray[np.int64]:
        measure = partial(spaces_by, aspect, demand=demand, enough=enough)
        return self._vector(f"{aspect} {enough}" if aspect == "devices" else aspect, aspect, demand, measure)

    def _vector(
        self, name: str, aspect: Aspect, demand: Demand, measure: _Measure, kind: type = int
    ) -> NDArray[Any]:
        if (name, demand) in self._vectors:
            vector, shown = self._vectors[name, demand]
            for node in dict.fromkeys(self._changes[shown:]):
                vector[self._rows[node]] = measure(self._changed[node])
        else:
            vector = np.zeros(len(self._rows), dtype=kind)
            for stock, rows in self._alike(_views(aspect, demand), np.arange(len(vector))):
                vector[rows] = measure(stock)
        self._vectors[name, demand] = (vector, len(self._changes))
        return vector.copy()

    def _alike(self, views: set[View], rows: NDArray[np.intp]) -> Iterator[tuple[Stock, NDArray[np.intp]]]:
        """Parts the rows into sets that look the same, each with one stock that stands for it."""
        changed = {self._rows[node]: stock for node, stock in self._changed.items()}
        likeness = np.zeros(len(self._rows), dtype=np.int64)
        for view in views:
            column = np.array(self._holdings.likeness(view))
            column[list(changed)] = [stock.likeness(view) for stock in changed.values()]
            likeness ^= column
        rows = rows[likeness[rows].argsort()]
        starts = (likeness[rows[1:]] != likeness[rows[:-1]]).nonzero()[0] + 1
        for alike in np.split(rows, starts) if len(rows) else ():
            yield changed.get(alike[0]) or self._holdings.stocks[alike[0]], alike


def _views(aspect: Aspect, demand: Demand) -> set[View]:
    views: set[View] = {(aspect, frozenset())}
    if aspect == "ports":
        views.add((aspect, frozenset(port.static for port in demand.ports if port.static)))
    elif aspect == "devices":
        requests = [request for _, request in demand.devices]
        views.add((aspect, frozenset().union(*map(ids_named_by, requests))))
        if attributes := frozenset[str]().union(*map(attributes_named_by, requests)):
            views.add(("device attributes", attributes))
    return views
