"""Every kind of fault, by name. Importing a module here is what declares its kinds."""

from tests.chaos.faults import clocks, disks, network, processes
from tests.chaos.faults.kind import KINDS, Blow

__all__ = ["KINDS", "Blow", "clocks", "disks", "network", "processes"]
