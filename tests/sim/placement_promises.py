"""The promises that concern where allocs go, what they hold there, and whom they evict."""

from collections import Counter

from roust_protocol.model.job import Amounts
from roust_protocol.reasons import Preempted
from roust_protocol.waits import NoRoom
from tests.sim import needs

PRIORITY_GAP = 10


class PlacementPromises:
    def __init__(self, promises):
        self._promises = promises
        self._check = promises.check

    def placed(self, alloc):
        truth = self._promises.truth
        job, node = truth.jobs[alloc.job], truth.nodes[alloc.node]
        group = job.spec.group(alloc.group)
        beside = [a for a in truth.allocs.values() if a.node == node.name and a.exited_at is None]
        claims = sum((a.claim for a in beside), Amounts())
        self._check(claims.fits_in(node.fingerprint.capacity), f"{node.name} is not overcommitted")
        self._check(
            node.status == "ready" and node.eligible, "work goes only to nodes that are ready and eligible"
        )
        self._check(needs.suits(job.spec, group, node.fingerprint), f"{node.name} suits {alloc.name}")
        previous = truth.allocs.get(alloc.previous)
        self._check(not (previous and previous.live), "a replacement waits for its predecessor's exit")

        mine = needs.held_by(alloc.grant)
        self._check(
            Counter(item[0] for item in mine) == needs.counts_asked(group), "an alloc gets what it asks"
        )
        self._check_apart(group, mine, (a.grant for a in beside if a is not alloc), node.name)
        self._promises.rare["grant"] += bool(mine)
        if alloc.per_node:
            twins = [a for a in beside if a.group_key == alloc.group_key and a.per_node and a.live]
            self._check(twins == [alloc], f"{node.name} has one {alloc.name} at a time")
            return
        # An alloc of an older version may be about to go, for breaking a rule that it never knew.
        peers = [a for a in staying(job) if a is not alloc and a.version == alloc.version]
        self._check(needs.is_distinct(truth, job.spec, group, node.name, peers), f"{alloc.name} keeps apart")

    def task_started(self, machine, task):
        """From what the node was really told."""
        mine = task.launch.assignment
        others = {t.launch.assignment.id: t.launch.assignment.grant for t in machine.running.values()}
        del others[mine.id]
        self._check_apart(mine.job.groups[0], needs.held_by(mine.grant), others.values(), machine.name)

    def stopped(self, alloc, old, event):
        if not isinstance(alloc.stopped_because, Preempted):
            return
        truth = self._promises.truth
        victim, urgent = truth.jobs[alloc.job], truth.jobs[event.job].spec
        self._promises.rare["preemption"] += 1
        self._check(urgent.type in truth.pools.scheduling.preempting, f"a {urgent.type} job may preempt")
        self._check(
            urgent.priority - victim.spec.priority >= PRIORITY_GAP,
            f"{alloc.name} gives way only to more urgent work",
        )
        self._check(not victim.head.held, "a held job is no victim")
        group = victim.spec.group(alloc.group)
        if old.available and group and victim.spec.type == "service" and not victim.head.stopped:
            self._check_allowance(victim, group)

    def _check_allowance(self, job, group):
        """Slots that have no room are not waited for, or the urgent job could starve."""
        limit = max(job.spec.update_of(group).max_parallel, job.spec.migrate_of(group).max_parallel)
        waits = job.open_evaluation.waits if job.open_evaluation else ()
        roomless = sum(w.missing for w in waits if isinstance(w, NoRoom) and w.group.name == group.name)
        serving = sum(alloc.serving for alloc in job.allocs.values() if alloc.group == group.name)
        self._check(
            group.count - serving - roomless <= limit, f"preemption keeps to the limit of {job.head.key}"
        )

    def _check_apart(self, group, mine, grants, node):
        shares = any(port.ignore_collision for network in group.networks for port in network.static_ports)
        theirs = {item for grant in grants for item in needs.held_by(grant)}
        self._check(
            shares or (len(set(mine)) == len(mine) and theirs.isdisjoint(mine)),
            f"no port, core or device of {node} is handed on before its holder has exited",
        )


def staying(job):
    return [alloc for alloc in job.allocs.values() if alloc.live and not alloc.stopped_because]
