"""Whether a node could run a group at all, room aside."""

from fnmatch import fnmatchcase

from roust_protocol.model.job import Group, Job
from roust_server.state.columns import Kind


def objection_to(kind: Kind, job: Job, group: Group) -> str:
    """Why such a node gets no new alloc of the group, in words that follow a number of nodes."""
    return mismatch(kind, job, group) or kind.bar


def mismatch(kind: Kind, job: Job, group: Group) -> str:
    """Why the group does not belong on such a node."""
    if not any(fnmatchcase(kind.datacenter, pattern) for pattern in job.datacenters):
        return f'in datacenter "{kind.datacenter}"'
    if job.node_pool not in (kind.pool, "all"):
        return f'in node pool "{kind.pool}"'
    for task in group.tasks:
        if task.driver not in kind.drivers:
            return f'without the driver "{task.driver}"'
    return ""
