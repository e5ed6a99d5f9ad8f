"""The nodes and the needs of random jobs, and a plain account of which suit which."""

from collections import Counter

from roust_protocol.model.inventory import DeviceGroup, Inventory
from roust_protocol.model.job import Amounts
from roust_protocol.model.networking import Network, Port
from roust_protocol.model.placement import Affinity, Constraint, Device, Spread, Target

RACKS = ("r1", "r2", "r3")


def _rule(attribute, operator, value=""):
    return Constraint(attribute=attribute, operator=operator, value=value)


# Each with what it means for a node's meta. The checks know no others.
CONSTRAINTS = {
    _rule("${meta.rack}", "!=", "r1"): lambda meta: meta.get("rack") != "r1",
    _rule("${meta.rack}", "regexp", "^r[12]$"): lambda meta: meta.get("rack") in ("r1", "r2"),
    _rule("${meta.rack}", "set_contains_any", "r2,r3"): lambda meta: meta.get("rack") in ("r2", "r3"),
    _rule("${meta.rack}", "<=", "r2"): lambda meta: meta.get("rack") in ("r1", "r2"),
    _rule("${meta.release}", "version", ">= 1.9"): lambda meta: meta.get("release") == "1.10.0",
    _rule("${meta.release}", "semver", "< 2.0.0"): lambda meta: "release" in meta,
    _rule("${meta.canary}", "is_not_set"): lambda meta: "canary" not in meta,
    _rule("${meta.rack}", "is_set"): lambda meta: "rack" in meta,
}
DISTINCT = (_rule("", "distinct_hosts", "true"), _rule("${meta.rack}", "distinct_property", "2"))
AFFINITIES = (
    Affinity(attribute="${meta.rack}", value="r1"),
    Affinity(attribute="${meta.rack}", value="r2", weight=-80),
)
SPREADS = (
    Spread(attribute="${meta.rack}"),
    Spread(attribute="${node.datacenter}", targets=(Target(value="dc1", percent=70),)),
)
NETWORKS = (
    Network(dynamic_ports=(Port(label="http"),)),
    Network(static_ports=(Port(label="http", static=8080),)),
    Network(dynamic_ports=(Port(label="admin"),), static_ports=(Port(label="http", static=20_001),)),
)
GPU = Device(name="gpu")


def random_meta(rng):
    meta = {"rack": rng.choice(RACKS), "release": rng.choice(["1.8.0", "1.10.0", "1.10.0"]), "canary": "yes"}
    return {key: value for key, value in meta.items() if rng.random() < (0.2 if key == "canary" else 0.9)}


def random_node(rng, number):
    """The fields of its fingerprint. It has so few ports and devices that they are soon used again."""
    gpus = DeviceGroup("acme", "gpu", "g1", ("a", "b", "c")[: rng.randint(1, 3)])
    inventory = Inventory(
        cores=(0, 1, 2, 3),
        core_mhz=500,
        host_networks={"default": f"10.0.0.{number}"},
        dynamic_ports=(20_000, 20_002),
        devices=(gpus,) if rng.random() < 0.7 else (),
    )
    return {
        "datacenter": rng.choice(["dc1", "dc1", "dc2"]),
        "pool": "edge" if number > 2 and rng.random() < 0.2 else "default",
        "meta": random_meta(rng),
        "inventory": inventory,
    }


def suits(job, group, fingerprint):
    rules = (*job.constraints, *group.constraints, *(c for task in group.tasks for c in task.constraints))
    return (
        job.node_pool in ("all", fingerprint.pool)
        and any(name == fingerprint.datacenter or "*" in name for name in job.datacenters)
        and all(CONSTRAINTS[rule](fingerprint.meta) for rule in rules if rule in CONSTRAINTS)
    )


def is_distinct(truth, job, group, node, others):
    """With one more alloc of the group on the node, beside these of its job."""
    hosts, racks = DISTINCT
    rack = truth.nodes[node].fingerprint.meta.get("rack")
    for rules, peers in (
        (job.constraints, others),
        (group.constraints, [a for a in others if a.group == group.name]),
    ):
        if hosts in rules and any(alloc.node == node for alloc in peers):
            return False
        beside = sum(truth.nodes[alloc.node].fingerprint.meta.get("rack") == rack for alloc in peers)
        if racks in rules and (rack is None or beside >= 2):
            return False
    return True


def held_by(grant):
    if grant is None:
        return []
    return [
        *(("port", port.address, port.number) for port in grant.ports),
        *(("core", core) for cores in grant.cores.values() for core in cores),
        *(("device", held.vendor, held.type, held.name, each) for held in grant.devices for each in held.ids),
    ]


def counts_asked(group):
    ports = sum(len(network.dynamic_ports + network.static_ports) for network in group.networks)
    cores = sum(task.resources.cores for task in group.tasks)
    devices = sum(device.count for task in group.tasks for device in task.resources.devices)
    return +Counter(port=ports, core=cores, device=devices)


def fits(group, fingerprint, holders):
    inventory, asked = fingerprint.inventory, counts_asked(group)
    held = [item for alloc in holders for item in held_by(alloc.grant)]
    ports = {item[2] for item in held if item[0] == "port"}
    static = {port.static for network in group.networks for port in network.static_ports}
    first, last = inventory.dynamic_ports
    has = Counter(
        port=len(set(range(first, last + 1)) - ports - static) + len(static),
        core=len(inventory.cores),
        device=sum(len(devices.ids) for devices in inventory.devices),
    ) - Counter(item[0] for item in held if item[0] != "port")
    cpu = sum(task.resources.cores * inventory.core_mhz or task.resources.cpu for task in group.tasks)
    claim = Amounts(cpu, sum(task.resources.memory for task in group.tasks), group.ephemeral_disk.size)
    claims = sum((alloc.claim for alloc in holders), claim)
    return claims.fits_in(fingerprint.capacity) and not static & ports and asked <= has
