"""Which ports, cores and devices are held on each node."""

from array import array
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Literal

import numpy as np
from msgspec import Struct

from roust_protocol.model.inventory import CORES, Grant, Inventory
from roust_protocol.model.records import Alloc, Node

Aspect = Literal["ports", "cores", "devices"]
# What nodes are compared by: an aspect as a whole, or only the ports, ids or attributes that are named.
View = tuple[Aspect | Literal["device attributes"], frozenset[int | str]]

_KEPT_VIEWS = 32
_UNKNOWN = -1  # no hash has this value
_NOTHING: Mapping[int | str, int] = {}


class Stock(Struct, frozen=True, gc=False):
    """One node's inventory, and what is held of it. Neither is ever changed, so stocks are shared freely."""

    inventory: Inventory = Inventory()
    # By pool and item. Holders are counted: a port may be shared, and a restore may bring two together.
    held: dict[str, dict[int | str, int]] = {}

    def holding(self, grant: Grant | None, times: int = 1) -> "Stock":
        if grant is None:
            return self
        changed: dict[str, dict[int | str, int]] = {}
        for pool, item in grant.items():
            if (holders := changed.get(pool)) is None:
                holders = changed[pool] = dict(self.held_in(pool))
            holders[item] = holders.get(item, 0) + times
            if holders[item] <= 0:
                del holders[item]
        return Stock(self.inventory, {pool: items for pool, items in (self.held | changed).items() if items})

    def held_in(self, pool: str) -> Mapping[int | str, int]:
        return self.held.get(pool, _NOTHING)

    def free_cores(self) -> list[int]:
        held = self.held_in(CORES)
        return [core for core in self.inventory.cores if core not in held]

    def free_devices(self) -> list[list[str]]:
        """For each group in the inventory."""
        groups = ((group.ids, self.held_in(group.title)) for group in self.inventory.devices)
        return [[device for device in ids if device not in held] for ids, held in groups]

    @property
    def dynamic_ports(self) -> tuple[range, ...]:
        return _unreserved(self.inventory.dynamic_ports, self.inventory.reserved_ports)

    def count_free_ports(self, address: str) -> int:
        """In the dynamic range."""
        return sum(map(len, self.dynamic_ports)) - self.count_dynamic(self.held_in(address))

    def count_dynamic(self, ports: Collection[object]) -> int:
        return sum(sum(map(part.__contains__, ports)) for part in self.dynamic_ports)

    def likeness(self, view: View) -> int:
        """Equal for nodes that have as much of the same to offer, whatever their addresses and ids."""
        (aspect, named), inventory = view, self.inventory
        if aspect == "device attributes":
            names = sorted(map(str, named))
            return hash(tuple(tuple(map(group.attributes.get, names)) for group in inventory.devices))
        if named:
            return self._likeness_in(aspect, named)
        if aspect == "cores":
            return hash((len(self.free_cores()), inventory.core_mhz))
        if aspect == "devices":
            groups = zip(inventory.devices, self.free_devices(), strict=True)
            return hash(tuple((group.title, len(free)) for group, free in groups))
        addresses = list(inventory.host_networks.values())
        networks = [(addresses.index(address), self.count_free_ports(address)) for address in addresses]
        return hash((*inventory.host_networks, *networks, inventory.dynamic_ports, inventory.reserved_ports))

    def _likeness_in(self, aspect: Aspect, named: frozenset[int | str]) -> int:
        """Most nodes have nothing to do with what is named, and that is quick to see."""
        if aspect == "devices":
            ids = [group.ids for group in self.inventory.devices]
            return 0 if all(map(named.isdisjoint, ids)) else hash((*ids, *map(tuple, self.free_devices())))
        for items in self.held.values():
            if not items.keys().isdisjoint(named):
                addresses = self.inventory.host_networks.values()
                return hash(tuple(frozenset(self.held_in(at).keys() & named) for at in addresses))
        return 0


@lru_cache(maxsize=1024)
def _unreserved(whole: tuple[int, int], reserved: tuple[tuple[int, int], ...]) -> tuple[range, ...]:
    start, end = whole[0], whole[1] + 1
    gaps = []
    for first, last in [*sorted(reserved), (end, end)]:
        gaps.append(range(start, min(first, end)))
        start = max(start, last + 1)
    return tuple(filter(None, gaps))


class Holdings:
    """Rows are in the order in which nodes joined, as those of the node columns are."""

    def __init__(self) -> None:
        self.stocks: list[Stock] = []
        self._rows: dict[str, int] = {}
        self._of_removed: dict[str, Stock] = {}  # claims outlive a purge, as the node may join again
        self._likeness: dict[View, array[int]] = {}  # a cache, with the last used last

    def of(self, node: str) -> Stock:
        row = self._rows.get(node)
        return self._of_removed.get(node, Stock()) if row is None else self.stocks[row]

    def put_node(self, node: Node) -> None:
        if node.name not in self._rows:
            self._rows[node.name] = len(self.stocks)
            self.stocks.append(self._of_removed.pop(node.name, Stock()))
            for column in self._likeness.values():
                column.append(_UNKNOWN)
        if (stock := self.of(node.name)).inventory != node.fingerprint.inventory:
            self._put(node.name, Stock(node.fingerprint.inventory, stock.held))

    def remove_node(self, name: str) -> None:
        stock, row = self.of(name), self._rows.pop(name)
        del self.stocks[row]
        for column in self._likeness.values():
            del column[row]
        self._rows = dict(zip(self._rows, range(len(self._rows)), strict=True))
        self._put(name, Stock(held=stock.held))

    def claim(self, alloc: Alloc, times: int) -> None:
        """Only for an alloc with a grant. `times` is 1, or -1 once it has exited."""
        self._put(alloc.node, self.of(alloc.node).holding(alloc.grant, times))

    def likeness(self, view: View) -> "array[int]":
        """A cell is worked out when it is next needed, and not at each change."""
        column = self._likeness.pop(view, None) or array("q", [_UNKNOWN]) * len(self.stocks)
        self._likeness[view] = column
        if len(self._likeness) > _KEPT_VIEWS:
            del self._likeness[next(iter(self._likeness))]
        for row in (np.array(column) == _UNKNOWN).nonzero()[0].tolist():
            column[row] = self.stocks[row].likeness(view)
        return column

    def _put(self, node: str, stock: Stock) -> None:
        if (row := self._rows.get(node)) is not None:
            self.stocks[row] = stock
            for column in self._likeness.values():
                column[row] = _UNKNOWN
        elif stock.held:
            self._of_removed[node] = stock
        else:
            self._of_removed.pop(node, None)
