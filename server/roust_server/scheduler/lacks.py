"""Why a node cannot give an alloc its ports, cores or devices."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from roust_protocol.model.networking import Port
from roust_protocol.model.placement import Device
from roust_protocol.shortfalls import Resource
from roust_server.scheduler.demand import Demand
from roust_server.scheduler.devices import DeviceChoice
from roust_server.scheduler.ports import clashes, dynamic_needs
from roust_server.state.holdings import Aspect, Stock


class Lack(NamedTuple):
    resource: Resource
    wanted: int
    free: int
    name: str = ""


def lacks_by(aspect: Aspect, stock: Stock, demand: Demand) -> set[Lack]:
    """For a node that has no space in that aspect."""
    if aspect == "cores":
        return {Lack("cores", demand.core_count, len(stock.free_cores()))}
    return set(_of_ports(stock, demand.ports) if aspect == "ports" else _of_devices(stock, demand.devices))


def _of_ports(stock: Stock, ports: Sequence[Port]) -> Iterator[Lack]:
    if missing := {port.host_network for port in ports} - stock.inventory.host_networks.keys():
        yield from (Lack("network", 1, 0, name) for name in missing)
        return
    for port in clashes(stock, ports):
        resource: Resource = "reserved port" if stock.inventory.reserves(port.static) else "port"
        yield Lack(resource, 1, 0, f"{port.label}={port.static}")
    yield from (Lack("ports", wanted, free) for wanted, free in dynamic_needs(stock, ports) if wanted > free)


def _of_devices(stock: Stock, requests: Sequence[tuple[str, Device]]) -> Iterator[Lack]:
    choice = DeviceChoice(stock, requests)
    each = (Lack("devices", r.count, choice.free_for(n), r.name) for n, (_, r) in enumerate(requests))
    if short := [lack for lack in each if lack.wanted > lack.free]:
        yield from short
    else:  # each could be met, but not all at once
        wanted = sum(request.count for _, request in requests)
        names = ", ".join(dict.fromkeys(request.name for _, request in requests))
        yield Lack("devices", wanted, choice.free_together(), names)
