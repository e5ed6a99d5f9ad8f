"""What a node has, and what an alloc holds of it."""

from roust_gateway.shapes.common import Json
from roust_protocol.model.inventory import DeviceGroup, Grant, HeldDevices, Inventory
from roust_protocol.model.job import Amounts, Group, Task
from roust_protocol.model.networking import Port
from roust_protocol.model.records import Alloc, Fingerprint

_NOTHING = Grant()


def allocated_resources(alloc: Alloc, group: Group) -> Json:
    grant = alloc.grant or _NOTHING
    tasks = {
        task.name: {
            "Cpu": {"CpuShares": _cpu_of(alloc, group, task), "ReservedCores": grant.cores.get(task.name)},
            "Memory": {"MemoryMB": task.resources.memory, "MemoryMaxMB": task.resources.memory_max},
            "Networks": None,
            "Devices": [_held(held) for held in grant.devices if held.task == task.name] or None,
        }
        for task in group.tasks
    }
    ports = [{"Label": p.label, "Value": p.number, "To": p.to, "HostIP": p.address} for p in grant.ports]
    shared = {"DiskMB": alloc.claim.disk, "Networks": _networks(grant, group), "Ports": ports or None}
    return {"Tasks": tasks, "Shared": shared}


def older_resources(alloc: Alloc, group: Group) -> Json:
    """The same, in the fields that Nomad's CLI still reads."""
    networks = {"Networks": _networks(alloc.grant or _NOTHING, group)}
    return {
        "Resources": _resources(alloc.claim) | networks,
        "SharedResources": _resources(Amounts(disk=alloc.claim.disk)) | networks,
        "TaskResources": {task.name: _of_task(alloc, group, task) for task in group.tasks},
    }


def node_resources(fingerprint: Fingerprint) -> Json:
    """Nomad counts what is reserved as part of what the node has."""
    inventory, cores = fingerprint.inventory, fingerprint.attributes.get("cpu.numcores", "")
    reserved, whole = inventory.reserved, fingerprint.capacity + inventory.reserved
    addresses = [{"Alias": name, "Address": address} for name, address in inventory.host_networks.items()]
    ranges = (str(first) if first == last else f"{first}-{last}" for first, last in inventory.reserved_ports)
    return {
        "NodeResources": {
            "Cpu": {
                "CpuShares": whole.cpu,
                "TotalCpuCores": int(cores[:4]) if cores.isdecimal() else 0,
                "ReservableCpuCores": inventory.cores or None,
            },
            "Memory": {"MemoryMB": whole.memory},
            "Disk": {"DiskMB": whole.disk},
            "Networks": [_network(each["Address"]) for each in addresses] or None,
            "NodeNetworks": [{"Mode": "host", "Addresses": addresses}] if addresses else None,
            "Devices": list(map(_device_group, inventory.devices)) or None,
            "MinDynamicPort": inventory.dynamic_ports[0],
            "MaxDynamicPort": inventory.dynamic_ports[1],
        },
        "ReservedResources": {
            "Cpu": {"CpuShares": reserved.cpu},
            "Memory": {"MemoryMB": reserved.memory},
            "Disk": {"DiskMB": reserved.disk},
            "Networks": {"ReservedHostPorts": ",".join(ranges)},
        },
    }


def host_networks(inventory: Inventory) -> Json | None:
    """Nomad lists only those that the node's config names."""
    named = ((name, address) for name, address in inventory.host_networks.items() if name != "default")
    return {name: {"Name": name, "CIDR": _network(address)["CIDR"]} for name, address in named} or None


def _network(address: str) -> Json:
    return {"Mode": "host", "IP": address, "CIDR": f"{address}/{128 if ':' in address else 32}"}


def _networks(grant: Grant, group: Group) -> list[Json] | None:
    if not grant.ports:
        return None
    asked = {p.label: p for network in group.networks for p in network.static_ports + network.dynamic_ports}
    ports: dict[str, list[Json]] = {"ReservedPorts": [], "DynamicPorts": []}
    for held in grant.ports:
        port = asked.get(held.label) or Port(label=held.label)  # an adopted alloc has what its node says
        shown = {"Label": held.label, "Value": held.number, "To": held.to, "HostNetwork": port.host_network}
        ports["ReservedPorts" if port.static else "DynamicPorts"].append(shown)
    return [{"IP": grant.ports[0].address, **{kind: listed or None for kind, listed in ports.items()}}]


def _resources(amounts: Amounts) -> Json:
    unused = {"Cores": 0, "MemoryMaxMB": 0, "IOPS": 0, "Networks": None, "Devices": None}
    return {"CPU": amounts.cpu, "MemoryMB": amounts.memory, "DiskMB": amounts.disk, **unused}


def _cpu_of(alloc: Alloc, group: Group, task: Task) -> int:
    """What cores come to in MHz depends on the node, so only the alloc's claim tells."""
    if not task.resources.cores:
        return task.resources.cpu
    asked = [each.resources for each in group.tasks]
    of_cores = alloc.claim.cpu - sum(each.cpu for each in asked if not each.cores)
    return of_cores * task.resources.cores // sum(each.cores for each in asked)


def _of_task(alloc: Alloc, group: Group, task: Task) -> Json:
    asked = task.resources
    amounts = Amounts(_cpu_of(alloc, group, task), asked.memory)
    return _resources(amounts) | {"Cores": asked.cores, "MemoryMaxMB": asked.memory_max}


def _title(devices: DeviceGroup | HeldDevices) -> Json:
    return {"Vendor": devices.vendor, "Type": devices.type, "Name": devices.name}


def _held(devices: HeldDevices) -> Json:
    return _title(devices) | {"DeviceIDs": devices.ids}


def _device_group(devices: DeviceGroup) -> Json:
    return _title(devices) | {
        "Instances": [{"ID": device, "Healthy": True} for device in devices.ids],
        "Attributes": {name: {"String": value} for name, value in devices.attributes.items()},
    }
