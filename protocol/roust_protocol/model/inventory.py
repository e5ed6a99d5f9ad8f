"""What a node has that is handed out by name, and the part of it that one alloc holds."""

from msgspec import Struct

from roust_protocol.model.job import Amounts


class _Value(Struct, frozen=True, omit_defaults=True, gc=False):
    pass


class DeviceGroup(_Value, frozen=True):
    """Devices that differ only in their ids."""

    vendor: str
    type: str
    name: str
    ids: tuple[str, ...]
    attributes: dict[str, str] = {}


class Inventory(_Value, frozen=True):
    reserved: Amounts = Amounts()  # kept for the host, and so not part of the node's capacity
    cores: tuple[int, ...] = ()  # that a task may reserve
    core_mhz: int = 0
    host_networks: dict[str, str] = {}  # an address, by name
    dynamic_ports: tuple[int, int] = (20_000, 32_000)  # the first and the last
    reserved_ports: tuple[tuple[int, int], ...] = ()  # likewise
    devices: tuple[DeviceGroup, ...] = ()


class HeldPort(_Value, frozen=True):
    label: str
    address: str
    number: int
    to: int = 0


class HeldDevices(_Value, frozen=True):
    task: str
    vendor: str
    type: str
    name: str
    ids: tuple[str, ...]


class Grant(_Value, frozen=True):
    ports: tuple[HeldPort, ...] = ()
    cores: dict[str, tuple[int, ...]] = {}  # by task
    devices: tuple[HeldDevices, ...] = ()
