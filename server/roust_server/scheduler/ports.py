"""Handing out one node's ports. Each is held on one address, which several host networks may share."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from zlib import crc32

from roust_protocol.model.inventory import HeldPort
from roust_protocol.model.job import MAX_COUNT
from roust_protocol.model.networking import Port
from roust_server.state.holdings import Stock


def port_spaces(stock: Stock, ports: Sequence[Port]) -> int:
    """How many more allocs could have these ports."""
    if any(port.host_network not in stock.inventory.host_networks for port in ports) or clashes(stock, ports):
        return 0
    most = 1 if any(port.static and not port.ignore_collision for port in ports) else MAX_COUNT
    return min([most, *(free // wanted for wanted, free in dynamic_needs(stock, ports))])


def clashes(stock: Stock, ports: Sequence[Port]) -> list[Port]:
    """The static ones that are reserved, or held, or asked for twice on what is one address here."""
    found, seen = [], set()
    for port in ports:
        if number := port.static:
            address = stock.inventory.host_networks[port.host_network]
            is_held = number in stock.held_in(address) or (address, number) in seen
            if (is_held and not port.ignore_collision) or stock.inventory.reserves(number):
                found.append(port)
            seen.add((address, number))
    return found


def dynamic_needs(stock: Stock, ports: Sequence[Port]) -> Iterator[tuple[int, int]]:
    """For each address, how many dynamic ports are wanted, and how many the static ones leave free."""
    addresses = stock.inventory.host_networks
    for address, wanted in Counter(addresses[port.host_network] for port in ports if not port.static).items():
        static = {port.static for port in ports if addresses[port.host_network] == address}
        yield (
            wanted,
            stock.count_free_ports(address) - stock.count_dynamic(static - stock.held_in(address).keys()),
        )


def grant_ports(stock: Stock, ports: Sequence[Port], seed: str) -> tuple[HeldPort, ...]:
    """There must be space for them."""
    addresses, granted = stock.inventory.host_networks, []
    static = {(addresses[port.host_network], port.static) for port in ports if port.static}
    free: dict[str, Iterator[int]] = {}
    for port in ports:
        address, number = addresses[port.host_network], port.static
        if not number:
            if address not in free:
                free[address] = _free_ports(stock, address, seed)
            number = next(n for n in free[address] if (address, n) not in static)
        granted.append(HeldPort(port.label, address, number, port.to))
    return tuple(granted)


def _free_ports(stock: Stock, address: str, seed: str) -> Iterator[int]:
    """They start anywhere, so that a port is seldom reused while clients still know it."""
    parts, held = stock.dynamic_ports, stock.held_in(address)
    skip = crc32(seed.encode()) % sum(map(len, parts))
    before, after = [], []
    for part in parts:
        before.append(part[:skip])
        after.append(part[skip:])
        skip = max(0, skip - len(part))
    return (number for number in chain(*after, *before) if number not in held)
