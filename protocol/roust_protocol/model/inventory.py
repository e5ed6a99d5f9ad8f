"""What a node has that is handed out by name, and the part of it that one alloc holds.

Nodes send both, so the bounds keep one node's nonsense out of the cluster's state.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Annotated

from msgspec import Meta, Struct

from roust_protocol.model.job import Amounts
from roust_protocol.model.progress import MAX_TASKS, Text

MAX_CORES = 4096
MAX_HOST_NETWORKS = 16
MAX_PORT_RANGES = 64
MAX_DEVICE_GROUPS = 16
MAX_DEVICES = 1024  # in one group of them
MAX_NODE_DEVICES = 2048  # in all groups
MAX_DEVICE_ATTRIBUTES = 32
MAX_WORD = 128

# Of one task group.
MAX_PORTS = 1024
MAX_DEVICE_REQUESTS = 8  # the search for an assignment is exponential in this

DEVICE_WORD = rf"^[^/,\x00-\x1f]{{1,{MAX_WORD}}}\Z"
DEVICE_ID = rf"^[^,\x00-\x1f]{{1,{MAX_WORD}}}\Z"  # may be a path
VARIABLE_NAME = rf"^([A-Za-z_][A-Za-z0-9_]{{0,{MAX_WORD - 1}}})?\Z"

_Word = Annotated[str, Meta(max_length=MAX_WORD)]
_DeviceWord = Annotated[str, Meta(pattern=DEVICE_WORD)]
_DeviceId = Annotated[str, Meta(pattern=DEVICE_ID)]
_Variable = Annotated[str, Meta(pattern=VARIABLE_NAME)]
_Address = Annotated[str, Meta(pattern=r"^[0-9a-f.:]{2,45}\Z")]
_Port = Annotated[int, Meta(ge=1, le=65535)]
_Cores = Annotated[tuple[Annotated[int, Meta(ge=0, lt=MAX_CORES)], ...], Meta(max_length=MAX_CORES)]
_Ids = Annotated[tuple[_DeviceId, ...], Meta(max_length=MAX_DEVICES)]

CORES = "cores"  # a pool, like an address or the title of a group of devices


class _Value(Struct, frozen=True, omit_defaults=True, gc=False):
    pass


class DeviceGroup(_Value, frozen=True):
    """Devices that differ only in their ids."""

    vendor: _DeviceWord
    type: _DeviceWord
    name: _DeviceWord
    ids: _Ids
    attributes: Annotated[dict[_Word, _Word], Meta(max_length=MAX_DEVICE_ATTRIBUTES)] = {}
    variable: _Variable = ""  # receives a task's ids, as CUDA_VISIBLE_DEVICES does

    @property
    def title(self) -> str:
        return f"{self.vendor}/{self.type}/{self.name}"


class Inventory(_Value, frozen=True):
    reserved: Amounts = Amounts()  # kept for the host, and so not part of the node's capacity
    cores: _Cores = ()  # that a task may reserve
    core_mhz: Annotated[int, Meta(ge=0, le=2**31)] = 0
    host_networks: Annotated[dict[_Word, _Address], Meta(max_length=MAX_HOST_NETWORKS)] = {}  # by name
    dynamic_ports: tuple[_Port, _Port] = (20_000, 32_000)  # the first and the last
    reserved_ports: Annotated[tuple[tuple[_Port, _Port], ...], Meta(max_length=MAX_PORT_RANGES)] = ()
    devices: Annotated[tuple[DeviceGroup, ...], Meta(max_length=MAX_DEVICE_GROUPS)] = ()

    def __post_init__(self) -> None:
        if (total := sum(len(group.ids) for group in self.devices)) > MAX_NODE_DEVICES:
            raise ValueError(f"there are {total} devices, and a node may have {MAX_NODE_DEVICES}")
        _check_distinct("core", self.cores)
        _check_distinct("device", [group.title for group in self.devices])
        for group in self.devices:
            _check_distinct(f"{group.title} id", group.ids)

    def reserves(self, port: int) -> bool:
        return any(first <= port <= last for first, last in self.reserved_ports)

    def missing_from(self, grant: "Grant | None") -> str:
        """Something that was granted and that the node no longer offers, in words."""
        if grant is None:
            return ""
        for port in grant.ports:
            if port.address not in self.host_networks.values() or self.reserves(port.number):
                return f"port {port.number} of {port.address}"
        if cores := set().union(*grant.cores.values()).difference(self.cores):
            return f"core {min(cores)}"
        ids = {group.title: group.ids for group in self.devices}
        for held in grant.devices:
            if devices := set(held.ids).difference(ids.get(held.title, ())):
                return f"the device {min(devices)} of {held.title}"
        return ""


def _check_distinct(noun: str, names: Sequence[object]) -> None:
    if len(set(names)) < len(names):
        raise ValueError(f"the {noun} {Counter(names).most_common(1)[0][0]} is listed twice")


class HeldPort(_Value, frozen=True):
    label: Text
    address: _Address
    number: _Port
    to: Annotated[int, Meta(ge=-1, le=65535)] = 0


class HeldDevices(_Value, frozen=True):
    task: Text
    vendor: _DeviceWord
    type: _DeviceWord
    name: _DeviceWord
    ids: _Ids
    variable: _Variable = ""

    @property
    def title(self) -> str:
        return f"{self.vendor}/{self.type}/{self.name}"


class Grant(_Value, frozen=True):
    ports: Annotated[tuple[HeldPort, ...], Meta(max_length=MAX_PORTS)] = ()
    cores: Annotated[dict[Text, _Cores], Meta(max_length=MAX_TASKS)] = {}  # by task
    devices: Annotated[tuple[HeldDevices, ...], Meta(max_length=MAX_DEVICE_REQUESTS)] = ()

    def items(self) -> Iterator[tuple[str, int | str]]:
        """Each thing that is held, after the pool that it comes from."""
        for port in self.ports:
            yield port.address, port.number
        for cores in self.cores.values():
            for core in cores:
                yield CORES, core
        for held in self.devices:
            for device in held.ids:
                yield held.title, device
