"""What a node has to hand out, and what an alloc holds of it."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from roust_cli.tables import fields, table
from roust_protocol.model.inventory import Grant, HeldPort, Inventory
from roust_protocol.model.job import Amounts, Group, Resources
from roust_protocol.model.records import Alloc


def amounts(of: Amounts) -> str:
    parts = {"MHz": of.cpu, "MB of memory": of.memory, "MB of disk": of.disk}
    return ", ".join(f"{amount} {unit}" for unit, amount in parts.items() if amount)


def port_table(grant: Grant | None) -> str:
    rows = ((port.label, _address(port)) for port in (grant.ports if grant else ()))
    return table(("Label", "Address"), rows, "Ports")


def task_resources(grant: Grant | None, group: Group | None, task: str) -> dict[str, str]:
    """Without its group, as after a purge, only what the task holds by name is known."""
    asked = next((each.resources for each in group.tasks if each.name == task), None) if group else None
    grant = grant or Grant()
    own = (held for held in grant.devices if held.task == task)
    devices = (f"{len(held.ids)} of {held.title} {_ids(len(held.ids), ', '.join(held.ids))}" for held in own)
    return {
        "CPU": f"{asked.cpu} MHz" if asked and not asked.cores else "",
        "Cores": _cores(grant.cores.get(task, ())),
        "Memory": _memory(asked) if asked else "",
        "Devices": "; ".join(devices),
    }


def inventory_sections(inventory: Inventory, allocs: Sequence[Alloc]) -> list[str]:
    """Given the node's allocs that have not exited."""
    grants = [alloc.grant for alloc in allocs if alloc.grant]
    cores = [core for grant in grants for of_task in grant.cores.values() for core in of_task]
    in_use = Counter(pool for grant in grants for pool, _ in grant.items())
    about = {
        "Reserved": amounts(inventory.reserved),
        "Reserved ports": ", ".join(_span(*ports) for ports in inventory.reserved_ports),
        "Dynamic ports": _span(*inventory.dynamic_ports),
        "Cores": f"{_cores(inventory.cores)}, of {inventory.core_mhz} MHz each" if inventory.cores else "",
        "Cores in use": _cores(cores),
    }
    networks = ((name, address, in_use[address]) for name, address in inventory.host_networks.items())
    devices = (
        (group.title, f"{in_use[group.title]}/{len(group.ids)}", _pairs(group.attributes))
        for group in inventory.devices
    )
    return [
        fields(about, "Resources"),
        table(("Name", "Address", "Ports in use"), networks, "Host networks"),
        table(("Device", "In use", "Attributes"), devices, "Devices"),
    ]


def _address(port: HeldPort) -> str:
    host = f"[{port.address}]" if ":" in port.address else port.address
    return f"{host}:{port.number}" + f" -> {port.to}" * (port.to > 0)


def _memory(asked: Resources) -> str:
    if asked.memory_max < 0:
        return f"{asked.memory} MB, and may use all that is free"
    return f"{asked.memory} MB" + f", and may use up to {asked.memory_max} MB" * bool(asked.memory_max)


def _cores(numbers: Sequence[int]) -> str:
    """Such as "5 (ids 0-3, 8)"."""
    runs = groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0])
    spans = ", ".join(_span(run[0][1], run[-1][1]) for run in (list(pairs) for _, pairs in runs))
    return spans and f"{len(numbers)} {_ids(len(numbers), spans)}"


def _ids(count: int, listed: str) -> str:
    return f"({'id' if count == 1 else 'ids'} {listed})"


def _span(first: int, last: int) -> str:
    return str(first) if first == last else f"{first}-{last}"


def _pairs(attributes: dict[str, str]) -> str:
    return ", ".join(f"{name}={value}" for name, value in attributes.items())
