"""Which of the machine's addresses each host network stands for."""

import fcntl
import socket
from contextlib import suppress
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from pathlib import Path

from roust_agent.config import AgentConfig, HostNetwork
from roust_protocol.errors import RoustError, quoted

DEFAULT = "default"

_SIOCGIFADDR = 0x8915


def host_networks(config: AgentConfig) -> dict[str, str]:
    """Raises RoustError."""
    networks = list(config.host_networks)
    if config.network_interface:
        networks.append(HostNetwork(name=DEFAULT, interface=config.network_interface))
    found: dict[str, str] = {}
    for network in networks:
        if network.name in found:
            cure = "keep one" + " (network_interface counts as one)" * (network.name == DEFAULT)
            raise RoustError(f"there are two host networks named {quoted(network.name)}; {cure}")
        found[network.name] = _address_of(network)
    default = found.get(DEFAULT) or _routed_address()
    return {DEFAULT: default} | found if default else found


def _address_of(network: HostNetwork) -> str:
    subject, block = f"host_network {quoted(network.name)}", _block_of(network)
    if not (block or network.interface):
        raise RoustError(f"{subject} names no address; set its cidr or its interface")
    if block and block.is_loopback and block.num_addresses == 1 and network.interface in ("", "lo"):
        return str(block[0])  # all of 127.0.0.0/8 is the machine's, though only one address is listed
    import psutil

    own = [
        (interface, ip_address(entry.address))
        for family in (socket.AF_INET, socket.AF_INET6)
        for interface, entries in psutil.net_if_addrs().items()
        for entry in entries
        if entry.family == family and "%" not in entry.address  # which could not be bound without its zone
    ]
    for interface, address in own:
        if network.interface in ("", interface) and (not block or address in block):
            return str(address)
    listed = ", ".join(f"{address} on {interface}" for interface, address in own)
    raise RoustError(f"{subject} matches none of this machine's addresses; it has {listed}")


def _block_of(network: HostNetwork) -> IPv4Network | IPv6Network | None:
    try:
        return ip_network(network.cidr, strict=False) if network.cidr else None
    except ValueError:
        cause = f"host_network {quoted(network.name)} has the cidr {quoted(network.cidr)}"
        raise RoustError(f'{cause}; write it as "10.0.0.0/8"') from None


def _routed_address() -> str:
    """The IPv4 address of the interface with the widest route, which is the default one if there is one."""
    with suppress(OSError), socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as any_socket:
        routes = [line.split() for line in Path("/proc/net/route").read_bytes().splitlines()[1:]]
        widest = min(
            routes, key=lambda route: (int(route[7], 16).bit_count(), int(route[6])), default=[b"lo"]
        )
        return socket.inet_ntoa(fcntl.ioctl(any_socket, _SIOCGIFADDR, widest[0].ljust(40, b"\0"))[20:24])
    return ""
