"""Partitions, as nftables rules in the machine's own network namespace. Packets vanish with no reset."""

from tests.chaos.faults.kind import fault
from tests.chaos.harms import SILENCE

_BOTH_WAYS = ("input", "output")


async def cut(machine, peers=None, ways=_BOTH_WAYS):
    """From those peers, or from everyone, clients included."""
    chains = []
    for way in ways:
        interface, address = ("iif", "saddr") if way == "input" else ("oif", "daddr")
        whom = f"ip {address} {{ {', '.join(peer.address for peer in peers)} }}" if peers else ""
        chains.append(f"chain {way} {{ type filter hook {way} priority 0; {interface} != lo {whom} drop; }};")
    await machine.do("firewall", f"table inet chaos {{ {' '.join(chains)} }}\n")


async def mend(machine):
    await machine.do("firewall", "delete table inet chaos\n")


async def _cut_for_a_while(blow, peers=None, ways=_BOTH_WAYS):
    await cut(blow.machine, peers, ways)
    await blow.hold()
    await mend(blow.machine)


def _other_servers(blow):
    return [server for server in blow.cluster.servers if server is not blow.machine]


@fault("cut-node", on="node", weight=4, harms=[SILENCE])
@fault("cut-server", on="server", weight=3)
async def cut_from_everything(blow):
    await _cut_for_a_while(blow)


@fault("cut-server-from-servers", on="server", weight=3)
async def cut_from_servers(blow):
    await _cut_for_a_while(blow, _other_servers(blow))


@fault("cut-two-servers", on="server", weight=2)
@fault("cut-node-from-a-server", on="node", weight=2)  # it has two more to turn to
async def cut_pair(blow):
    peer = blow.rng.choice(_other_servers(blow))
    blow.detail = f"from {peer.name}"
    await _cut_for_a_while(blow, [peer])


@fault("cut-node-one-way", on="node", weight=3, harms=[SILENCE])
@fault("cut-server-one-way", on="server", weight=3)
async def cut_one_way(blow):
    way = blow.rng.choice(_BOTH_WAYS)
    only_servers = blow.machine.role == "server" and blow.rng.random() < 0.5
    blow.detail = f"{way}, with {'the servers' if only_servers else 'everyone'}"
    await _cut_for_a_while(blow, _other_servers(blow) if only_servers else None, [way])
