import ipaddress
from ipaddress import IPv4Network, IPv6Network

from roust_protocol.errors import quoted
from roust_protocol.hcl.budget import Budget
from roust_protocol.hcl.values import STRING, List

_Network = IPv4Network | IPv6Network

_MAX_NEW_BITS = 32  # as in Nomad
_STEPS = 10


def cidrhost(prefix: str, host: int, *, budget: Budget) -> str:
    network = _network(prefix, budget)
    try:
        return str(network[host])
    except IndexError:
        raise ValueError(f"{network} has no host number {host}") from None


def cidrnetmask(prefix: str, *, budget: Budget) -> str:
    return str(_network(prefix, budget).netmask)


def cidrsubnet(prefix: str, new_bits: int, number: int, *, budget: Budget) -> str:
    network = _network(prefix, budget)
    return _subnet(network, new_bits, number * _subnet_size(network, new_bits))


def cidrsubnets(prefix: str, *new_bits: int, budget: Budget) -> List:
    network, subnets, offset = _network(prefix, budget), List(STRING, []), 0
    for bits in new_bits:
        if bits < 1:
            raise ValueError("each subnet needs at least 1 new bit")
        budget.spend(_STEPS)
        size = _subnet_size(network, bits)
        offset += -offset % size
        subnets.append(_subnet(network, bits, offset))
        offset += size
    return subnets


def _network(prefix: str, budget: Budget) -> _Network:
    budget.spend(_STEPS)
    if not prefix.partition("/")[2].isdecimal() or "%" in prefix or len(prefix) > 60:
        raise ValueError(f'{quoted(prefix)} is not a network such as "10.0.0.0/16"')
    return ipaddress.ip_network(prefix, strict=False)


def _subnet_size(network: _Network, new_bits: int) -> int:
    most = min(_MAX_NEW_BITS, network.max_prefixlen - network.prefixlen)
    if not 0 <= new_bits <= most:
        raise ValueError(f"{network} can be extended by 0 to {most} bits, not {new_bits}")
    return network.num_addresses >> new_bits


def _subnet(network: _Network, new_bits: int, offset: int) -> str:
    length = network.prefixlen + new_bits
    if not 0 <= offset < network.num_addresses:
        raise ValueError(f"{network} has no room for that /{length}")
    return f"{network[offset]}/{length}"
