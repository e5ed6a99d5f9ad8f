"""What a node offers to tasks: what the machine has and its config adds, less what is reserved."""

import re
from collections.abc import Collection

from msgspec import ValidationError, convert, to_builtins

from roust_agent.addresses import host_networks
from roust_agent.config import AgentConfig, NodeDevice
from roust_protocol.errors import RoustError, quoted
from roust_protocol.model.inventory import (
    DEVICE_ID,
    MAX_CORES,
    MAX_DEVICE_ATTRIBUTES,
    MAX_DEVICE_GROUPS,
    MAX_DEVICES,
    MAX_HOST_NETWORKS,
    MAX_PORT_RANGES,
    MAX_WORD,
    VARIABLE_NAME,
    DeviceGroup,
    Inventory,
)
from roust_protocol.model.job import Amounts
from roust_protocol.model.resource_rules import check_device_name

NO_VENDOR = "local"

_SPAN = re.compile(r"\s*([0-9]{1,9})\s*(?:-\s*([0-9]{1,9})\s*)?")


def inventory_of(config: AgentConfig, whole: Amounts, cores: Collection[int]) -> Inventory:
    """Raises RoustError for a config that does not suit the machine."""
    first, last, core_mhz = config.min_dynamic_port, config.max_dynamic_port, max(1, whole.cpu // len(cores))
    if first > last:
        raise RoustError(f"min_dynamic_port is {first}, which is above max_dynamic_port, {last}; lower it")
    kept = config.reserved
    kept_cores = {n for a, b in _spans(kept.cores, "cores", 0, MAX_CORES - 1) for n in range(a, b + 1)}
    if unknown := kept_cores.difference(cores):
        raise RoustError(f"reserved.cores names core {min(unknown)}, which the agent cannot use; remove it")
    reserved = Amounts(kept.cpu + len(kept_cores) * core_mhz, kept.memory, kept.disk)
    for name in Amounts.__struct_fields__:
        if (amount := getattr(reserved, name)) >= (total := getattr(whole, name)) and amount:
            raise RoustError(f"reserved takes {amount} of the node's {name}, which is {total}; lower it")
    networks, ports = host_networks(config), _spans(kept.reserved_ports, "reserved_ports", 1, 65535)
    for noun, found, most in (
        ("host networks", networks, MAX_HOST_NETWORKS),
        ("ranges in reserved.reserved_ports", ports, MAX_PORT_RANGES),
        ("device blocks", config.devices, MAX_DEVICE_GROUPS),
    ):
        if len(found) > most:
            raise RoustError(f"there are {len(found)} {noun}, and a node may have {most}; merge or drop some")
    try:
        inventory = Inventory(
            reserved,
            tuple(sorted(set(cores) - kept_cores)),
            core_mhz,
            networks,
            (first, last),
            ports,
            tuple(map(_device_group, config.devices)),
        )
        # The leader would drop a greeting that is out of bounds, and could not say why.
        return convert(to_builtins(inventory), Inventory)
    except (ValidationError, ValueError) as error:
        raise RoustError(f"the node's networks, ports or devices cannot be used: {error}") from None


def _spans(text: str, name: str, lowest: int, highest: int) -> tuple[tuple[int, int], ...]:
    spans = []
    for part in text.split(",") if text.strip() else ():
        found = _SPAN.fullmatch(part)
        first, last = (int(found[1]), int(found[2] or found[1])) if found else (1, 0)
        if not lowest <= first <= last <= highest:
            cure = f'list numbers from {lowest} to {highest}, as in "1,4-7"'
            raise RoustError(f"reserved.{name} holds {quoted(part.strip())}; {cure}")
        spans.append((first, last))
    return tuple(sorted(set(spans)))


def _device_group(device: NodeDevice) -> DeviceGroup:
    subject = f"device {quoted(device.name)}"
    for finding in check_device_name(device.name, ()):
        raise RoustError(f"{finding.cause}; {finding.cure}")
    if bool(device.count) == bool(device.ids):
        raise RoustError(f"{subject} needs a count or a list of ids; set one of them")
    if not re.match(VARIABLE_NAME, device.env):
        raise RoustError(f'{subject} has the env {quoted(device.env)}; use letters, digits and "_"')
    for unfit in (one for one in device.ids if not re.match(DEVICE_ID, one)):
        raise RoustError(f"{subject} has the id {quoted(unfit)}; use 1 to 128 characters, and no comma")
    parts = device.name.split("/")
    vendor, kind, *name = parts if len(parts) > 1 else (NO_VENDOR, *parts)
    ids = device.ids or tuple(map(str, range(device.count)))
    group = DeviceGroup(vendor, kind, name[0] if name else kind, ids, device.attributes, device.env)
    try:
        return convert(to_builtins(group), DeviceGroup)
    except ValidationError:
        most = f"{MAX_DEVICES} ids and {MAX_DEVICE_ATTRIBUTES} attributes of {MAX_WORD} characters"
        raise RoustError(f"{subject} cannot be used, as it is too large; give it at most {most}") from None
