"""All that one alloc of a group needs of a node's resources."""

from typing import NamedTuple

from roust_protocol.model.inventory import Inventory
from roust_protocol.model.job import Amounts, Group
from roust_protocol.model.networking import Port
from roust_protocol.model.placement import Device
from roust_server.state.holdings import Aspect


class Demand(NamedTuple):
    amounts: Amounts  # without the CPU of its cores, which depends on the node
    ports: tuple[Port, ...] = ()
    cores: tuple[tuple[str, int], ...] = ()  # each after its task
    devices: tuple[tuple[str, Device], ...] = ()  # likewise

    @classmethod
    def of(cls, group: Group) -> "Demand":
        return cls(
            group.ask,
            tuple(port for net in group.networks for port in (*net.static_ports, *net.dynamic_ports)),
            tuple((task.name, task.resources.cores) for task in group.tasks if task.resources.cores),
            tuple((task.name, device) for task in group.tasks for device in task.resources.devices),
        )

    @property
    def is_plain(self) -> bool:
        """It needs nothing that is handed out by name."""
        return not (self.ports or self.cores or self.devices)

    @property
    def aspects(self) -> list[Aspect]:
        asked: dict[Aspect, object] = {"ports": self.ports, "cores": self.cores, "devices": self.devices}
        return [aspect for aspect, what in asked.items() if what]

    @property
    def core_count(self) -> int:
        return sum(count for _, count in self.cores)

    @property
    def item_count(self) -> int:
        return len(self.ports) + self.core_count + sum(device.count for _, device in self.devices)

    def claim_on(self, inventory: Inventory) -> Amounts:
        return self.amounts + Amounts(self.core_count * inventory.core_mhz) if self.cores else self.amounts
