"""Whether a node could run a group at all, room aside."""

from fnmatch import fnmatchcase
from typing import NamedTuple

from roust_protocol.model.job import Group, Job
from roust_server.state.columns import Kind


class Needs(NamedTuple):
    """Groups with equal needs suit the same nodes."""

    datacenters: tuple[str, ...]
    pool: str
    drivers: tuple[str, ...]

    @classmethod
    def of(cls, job: Job, group: Group) -> "Needs":
        return cls(job.datacenters, job.node_pool, tuple(task.driver for task in group.tasks))

    def objection_to(self, kind: Kind) -> str:
        """Why such a node gets no new alloc of the group, in words that follow a number of nodes."""
        return self.mismatch(kind) or kind.bar

    def mismatch(self, kind: Kind) -> str:
        """Why the group does not belong on such a node."""
        if not any(fnmatchcase(kind.datacenter, pattern) for pattern in self.datacenters):
            return f'in datacenter "{kind.datacenter}"'
        if self.pool not in (kind.pool, "all"):
            return f'in node pool "{kind.pool}"'
        for driver in self.drivers:
            if driver not in kind.drivers:
                return f'without the driver "{driver}"'
        return ""
