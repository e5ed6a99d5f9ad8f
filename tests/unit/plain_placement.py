"""Placement as the manual describes it: one alloc at a time, one node at a time, with no index or cache."""

from fnmatch import fnmatchcase

from roust_protocol.model.job import Amounts
from roust_protocol.model.node_variables import node_variables
from roust_protocol.model.operators import holds
from roust_protocol.model.scores import Scores

RESOURCES = ("cpu", "memory", "disk")


class PlainPlacement:
    """Knows the nodes, and allocs with a job, group, node, claim and grant."""

    def __init__(self, nodes, allocs, job, algorithm="binpack", closed=()):
        self.nodes = {node.name: node for node in nodes}
        self.allocs, self.job, self.algorithm, self.closed = list(allocs), job, algorithm, closed

    def options(self, group):
        """The scores of each node that can take one more alloc."""
        return {name: self.scores(group, name) for name in self.nodes if not self.obstacle(group, name)}

    def obstacle(self, group, name):
        node, job = self.nodes[name], self.job
        about = node.fingerprint
        if node.status != "ready" or not node.eligible or name in self.closed:
            return "ruled out"
        if not any(fnmatchcase(about.datacenter, pattern) for pattern in job.datacenters):
            return "ruled out"
        if job.node_pool not in ("all", about.pool):
            return "ruled out"
        constraints = [(owner, c) for owner in (job, group, *group.tasks) for c in owner.constraints]
        if any(task.driver not in about.drivers for task in group.tasks):
            return "filtered"
        if not all(c.operator.startswith("distinct") or self.meets(name, c) for _, c in constraints):
            return "filtered"
        if any(
            c.operator == "distinct_property" and self.value(name, c.attribute) is None
            for _, c in constraints
        ):
            return "filtered"
        for owner, constraint in constraints:
            peers = self.peers(None if owner is job else group)
            if constraint.operator == "distinct_hosts" and constraint.value != "false" and name in peers:
                return "distinct"
            if constraint.operator == "distinct_property":
                values = [self.value(peer, constraint.attribute) for peer in peers]
                if values.count(self.value(name, constraint.attribute)) >= int(constraint.value or 1):
                    return "distinct"
        fits = self.claimed_with(group, name).fits_in(about.capacity) and self.has_items_for(group, name)
        return "" if fits else "exhausted"

    def scores(self, group, name):
        claimed, capacity = self.claimed_with(group, name), self.nodes[name].fingerprint.capacity
        fullness = sum(getattr(claimed, each) / getattr(capacity, each) for each in RESOURCES) / 3
        affinities = [each for owner in (self.job, group, *group.tasks) for each in owner.affinities]
        spreads = [self.spread_points(group, name, each) for each in (*self.job.spreads, *group.spreads)]
        return Scores(
            fit=fullness if self.algorithm == "binpack" else 1 - fullness,
            copies=-2 * self.peers(group).count(name) or None,
            affinity=sum(a.weight for a in affinities if self.meets(name, a)) if affinities else None,
            spread=sum(spreads) if spreads else None,
            devices=self.device_points(group, name),
        )

    def spread_points(self, group, name, spread):
        percents = {target.value: target.percent for target in spread.targets}
        percents.setdefault("*", 100 - sum(percents.values()))

        def bucket_of(node):
            value = self.value(node, spread.attribute)
            return "*" if spread.targets and value is not None and value not in percents else value

        bucket = bucket_of(name)
        if bucket is None:
            due = -group.count
        elif spread.targets:
            due = percents[bucket] * group.count / 100 if percents[bucket] else -group.count
        else:
            due = 0
        return spread.weight * (due - [bucket_of(peer) for peer in self.peers(group)].count(bucket))

    def value(self, name, operand):
        if not operand.startswith("${"):
            return operand
        return node_variables(name, self.nodes[name].fingerprint).get(operand[2:-1])

    def meets(self, name, test):
        return holds(test.operator, self.value(name, test.attribute), self.value(name, test.value))

    def peers(self, group):
        """The node of each of the group's allocs, or of each of the job's."""
        own = (alloc for alloc in self.allocs if alloc.job == self.job.key)
        return [alloc.node for alloc in own if group is None or alloc.group == group.name]

    def claim(self, group, name):
        mhz, claim = self.nodes[name].fingerprint.inventory.core_mhz, Amounts(disk=group.ephemeral_disk.size)
        for resources in (task.resources for task in group.tasks):
            claim += Amounts(resources.cores * mhz if resources.cores else resources.cpu, resources.memory)
        return claim

    def claimed_with(self, group, name):
        return sum((alloc.claim for alloc in self.allocs if alloc.node == name), self.claim(group, name))

    def grants_on(self, name):
        return [alloc.grant for alloc in self.allocs if alloc.node == name and alloc.grant]

    def has_items_for(self, group, name):
        """For nodes with one address, and groups with at most one request for devices."""
        inventory, grants = self.nodes[name].fingerprint.inventory, self.grants_on(name)
        taken = {port.number for grant in grants for port in grant.ports}
        static = {port.static for network in group.networks for port in network.static_ports}
        dynamic = sum(len(network.dynamic_ports) for network in group.networks)
        first, last = inventory.dynamic_ports
        if (static or dynamic) and not inventory.host_networks:
            return False
        if static & taken or len(set(range(first, last + 1)) - taken - static) < dynamic:
            return False
        held = {core for grant in grants for cores in grant.cores.values() for core in cores}
        if len(set(inventory.cores) - held) < sum(task.resources.cores for task in group.tasks):
            return False
        return all(
            self.devices_for(request, name) for task in group.tasks for request in task.resources.devices
        )

    def devices_for(self, request, name):
        """The node's kinds of device that could meet the request."""
        held = {
            (each.name, one) for grant in self.grants_on(name) for each in grant.devices for one in each.ids
        }
        return [
            kind
            for kind in self.nodes[name].fingerprint.inventory.devices
            if kind.type == request.name
            and sum((kind.name, one) not in held for one in kind.ids) >= request.count
        ]

    def device_points(self, group, name):
        """For affinities to a model."""
        for request in (each for task in group.tasks for each in task.resources.devices if each.affinities):
            kinds = self.devices_for(request, name)
            return max(sum(a.weight for a in request.affinities if a.value == kind.name) for kind in kinds)
        return None
