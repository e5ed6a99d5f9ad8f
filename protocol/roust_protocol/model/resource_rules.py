"""The rules for a group's ports, cores, memory, devices and payloads."""

import re
from posixpath import normpath

from roust_protocol.errors import quoted
from roust_protocol.model.findings import FieldPath, Finding, Findings
from roust_protocol.model.inventory import (
    DEVICE_WORD,
    MAX_CORES,
    MAX_DEVICE_REQUESTS,
    MAX_DEVICES,
    MAX_PORTS,
    MAX_WORD,
)
from roust_protocol.model.job import Group
from roust_protocol.model.networking import Port
from roust_protocol.model.node_variables import variable_in
from roust_protocol.model.operators import EQUAL, UNEQUAL
from roust_protocol.model.placement import Constraint, Device, Resources
from roust_protocol.model.quantities import ORDERS, unknown_unit_in

DEVICE_IDS = "device.ids"

_DEFAULT = Resources()
# With any other test of ids, placement would have to judge every device in the cluster.
_ID_OPERATORS = (*EQUAL, *UNEQUAL, "set_contains", "set_contains_all", "set_contains_any")


def check_resources(group: Group, path: FieldPath) -> Findings:
    if group.networks:
        yield from _check_networks(group, (*path, "networks"))
    requests = 0
    for index, task in enumerate(group.tasks):
        if task.dispatch_payload:
            yield from _check_payload(task.dispatch_payload.file, (*path, "tasks", index, "dispatch_payload"))
        here = (*path, "tasks", index, "resources")
        yield from _check_amounts(task.resources, here)
        for number, device in enumerate(task.resources.devices):
            if (requests := requests + 1) > MAX_DEVICE_REQUESTS:
                cause = f"the group's tasks have more than {MAX_DEVICE_REQUESTS} device blocks"
                yield Finding((*here, "devices", number), cause, "merge some by count, or split the group")
                return
            yield from _check_device(device, (*here, "devices", number))


def as_variable(name: str) -> str:
    """As it is written in the name of an environment variable."""
    return re.sub(r"[^A-Za-z0-9_.]", "_", name)


def check_device_name(name: str, path: FieldPath) -> Findings:
    parts = name.split("/")
    if len(parts) > 3 or not all(re.match(DEVICE_WORD, part) for part in parts):
        cure = f'write "type", "vendor/type" or "vendor/type/name", each up to {MAX_WORD} long with no comma'
        yield Finding(path, f"{quoted(name)} cannot name a device", cure)


def stays_inside(file: str) -> bool:
    """Whether the path names something beneath the folder that it starts from."""
    return normpath(file).partition("/")[0] not in ("", ".", "..")


def _check_payload(file: str, path: FieldPath) -> Findings:
    if not file:
        yield Finding(path, "dispatch_payload has no file, so none is written", "set file", "warning")
    elif not stays_inside(file):
        cause = f"{quoted(file)} is not a file in the task's local folder"
        yield Finding((*path, "file"), cause, 'use a relative path, such as "input.json"')


def _check_amounts(resources: Resources, path: FieldPath) -> Findings:
    if resources.cores and resources.cpu != _DEFAULT.cpu:
        yield Finding((*path, "cores"), "resources sets both cpu and cores", "keep one of them")
    if resources.cores > MAX_CORES:
        yield Finding((*path, "cores"), f"no node has {resources.cores} cores", "for MHz, set cpu instead")
    if 0 < resources.memory_max < resources.memory:
        cause = f"memory_max is {resources.memory_max} MB, which is below the memory of {resources.memory} MB"
        yield Finding((*path, "memory_max"), cause, "raise memory_max, or lower memory")


def _check_device(device: Device, path: FieldPath) -> Findings:
    yield from check_device_name(device.name, path)
    if device.count > MAX_DEVICES:
        cause = f"no node has {device.count} devices of one kind"
        yield Finding((*path, "count"), cause, f"lower count to {MAX_DEVICES} or less")
    for field, rules in (("constraints", device.constraints), ("affinities", device.affinities)):
        for index, rule in enumerate(rules):
            yield from _check_device_rule(rule, (*path, field, index))


def _check_device_rule(rule: Constraint, path: FieldPath) -> Findings:
    left, right = variable_in(rule.attribute), variable_in(rule.value)
    if DEVICE_IDS in (left, right) and (right is not None or rule.operator not in _ID_OPERATORS):
        cure = 'make it the attribute, and name ids in the value, with "=", "!=" or a set operator'
        yield Finding(path, "this test of ${device.ids} is not supported", cure)
    elif rule.operator in ORDERS and (unit := unknown_unit_in(rule.value)):
        cause = f"{quoted(unit)} is not a unit, so {quoted(rule.value)} is compared as text"
        yield Finding((*path, "value"), cause, "use one such as GiB, MB/s, MHz or W", "warning")


def _check_networks(group: Group, path: FieldPath) -> Findings:
    ports = [
        ((*path, number, field, index), port)
        for number, network in enumerate(group.networks)
        for field in ("static_ports", "dynamic_ports")
        for index, port in enumerate(getattr(network, field))
    ]
    if len(ports) > MAX_PORTS:
        yield Finding((*path, 0), f"there are {len(ports)} ports, and the limit is {MAX_PORTS}", "use fewer")
        return
    labels: dict[str, str] = {}
    numbers: set[tuple[str, int]] = set()
    for here, port in ports:
        yield from _check_port(port, here)
        if (other := labels.get(variable := as_variable(port.label))) is not None:
            cause = f"the ports {quoted(other)} and {quoted(port.label)} would share NOMAD_PORT_{variable}"
            yield Finding(here, cause, "rename one")
        if port.static and (port.host_network, port.static) in numbers:
            yield Finding(here, f"the static port {port.static} is asked for twice", "remove one")
        labels[variable] = port.label
        numbers.add((port.host_network, port.static))


def _check_port(port: Port, path: FieldPath) -> Findings:
    for noun, word in (("label", port.label), ("host_network", port.host_network)):
        if not 0 < len(word) <= MAX_WORD:
            yield Finding(path, f"the port's {noun} is empty or too long", f"use 1 to {MAX_WORD} characters")
    if "${" in port.host_network:
        cure = "give the network the same name on every node, and write that"
        yield Finding((*path, "host_network"), "a variable in host_network is not supported", cure, "lacking")
    if port.ignore_collision and not port.static:
        cause = f"the port {quoted(port.label)} is not static, so ignore_collision has no effect"
        yield Finding((*path, "ignore_collision"), cause, "set static, or remove it", "warning")
