"""The promises, checked after every decision that lands, every message that leaves and every task event.

`truth` is the state that the log holds. The checks count from records and tasks, not from the core's indexes.
"""

from collections import Counter

import msgspec

from roust_agent.core.alloc import AllocRun
from roust_protocol.commands import CancelDrain, Command, DrainNode, PurgeNode
from roust_protocol.model.job import Amounts
from roust_protocol.model.records import Alloc, Drain, JobVersion, Node
from roust_protocol.node_messages import Ack, Order, ToNode
from roust_protocol.reasons import Migrating, Updating
from roust_server.events import Commanded, NodeFellSilent, NodeRecalled, TookOver
from roust_server.log.frames import FrameReader, Position
from roust_server.log.lock import LockValue
from roust_server.state.changes import RemoveDrain, RemoveJob
from roust_server.state.lookup import group_of
from tests.sim.jobs import work_of
from tests.sim.launch_promises import LaunchPromises
from tests.sim.loop import EPOCH
from tests.sim.needs import suits
from tests.sim.placement_promises import PlacementPromises
from tests.sim.recovery_promises import RecoveryPromises
from tests.sim.time_promise import TimePromise

_decode_to_node = msgspec.msgpack.Decoder(ToNode).decode


class Promises:
    def __init__(self, loop, machines, timings):
        self.truth = None
        self.losses = 0  # how often the log has been lost, or cut short
        self.decided_at = {}  # by the seed of the moment
        self.history = []  # (when it landed, decision, the records that it replaced)
        self.tasks = []  # every process that ever ran
        self.troubled_at = {}  # by node: when it was last unable to reach the bus
        self.agent_absent_at = {}
        self.rare = Counter()
        self.recovery = RecoveryPromises(self, machines)
        self.placement = PlacementPromises(self)
        self.launches = LaunchPromises(self)
        self.time = TimePromise(self, loop)
        self._loop, self._machines, self._timings = loop, machines, timings
        self._last_index_of = {}  # by the nonce of the epoch
        self._synced = set()

    def follow(self, storage, seed_state):
        """A log begins, or an old copy of one goes on."""
        lost = self.truth
        self.truth, self._storage, self._reader = seed_state, storage, FrameReader(Position())
        for frame in storage.frames:
            for decision in self._reader.take(frame):
                seed_state.apply(decision.moment.index, decision.changes)
        if lost:
            self.losses += 1
            self.recovery.history_lost(lost, seed_state)
        self._batch_is_open = False
        self._writer = None
        self._obeyed = set(seed_state.receipts)
        self._done_slots = {}
        self.launches.history_begins()
        self._may_force = {
            drain.node: 0 if drain.forced else drain.deadline or float("inf")
            for drain in seed_state.drains.values()
        }

    def clock(self):
        return EPOCH + self._loop.now

    def check(self, holds, promise):
        if not holds:
            self._loop.failures.append(AssertionError(f"at {self._loop.now:.3f}s, broken: {promise}"))

    # The log

    def frame_landed(self, process, frame):
        decisions = self._reader.take(frame)
        if decisions and isinstance(decisions[0].event, TookOver):
            self._count_takeover(process)
            moment = decisions[0].moment
            self.time.taken_over(process, moment.now, self.decided_at[moment.seed], self._storage)
        self._batch_is_open = not msgspec.msgpack.decode(frame)["last"]
        for decision in decisions:
            truth = self.truth
            self.check(decision.moment.index == truth.index + 1, "the log has no gap and no repeat")
            before = {c.id: truth.allocs.get(c.id) for c in decision.changes if isinstance(c, Alloc)}
            self._check_commands(decision)
            self._check_drains(decision)
            self.recovery.decision_landing(decision)
            self.launches.decision_landing(decision)
            truth.apply(decision.moment.index, decision.changes)
            self._last_index_of[truth.lineage.terms[truth.cluster.epoch].nonce] = truth.index
            self.history.append((self._loop.now, decision, before))
            self._check_allocs(decision, before)
            self._check_stability(decision)
            if isinstance(decision.event, NodeFellSilent):
                self._check_silence(decision)

    def lock_written(self, pool, value):
        self.rare["orphaned KV write"] += (
            msgspec.json.decode(value, type=LockValue).epoch < self.truth.cluster.epoch
        )

    def _check_silence(self, decision):
        """Something must have kept the node itself from being heard, shortly before the verdict."""
        node, timings = decision.event.node, self._timings
        decided_at = self.decided_at[decision.moment.seed]
        if decision.event.deaf or not self.truth.has_rejoined(node):
            return
        had_cause = self.troubled_at.get(node, -1e9) > decided_at - timings.node_silence - timings.heartbeat
        self.check(
            had_cause or node in self._storage.network.mute, f"a stall is not taken for the death of {node}"
        )

    def _count_takeover(self, process):
        self.rare["torn decision"] += self._batch_is_open
        self.rare["takeover with an append in flight"] += self._storage.appends_in_flight[self._writer] > 0
        self.rare["orphaned KV write"] += any(
            drain.turn == "claiming" and self._lock_names(drain) for drain in self.truth.drains.values()
        )
        self._writer = process

    def _lock_names(self, drain):
        value, revision = self._storage.locks.get(drain.pool, (b"", 0))
        return revision and msgspec.json.decode(value, type=LockValue).holders == {drain.node: drain.ticket}

    def _check_commands(self, decision):
        if isinstance(event := decision.event, Commanded):
            is_new = (event.actor, event.request) not in self._obeyed
            self.check(is_new or self.time.jumps, "a command acts once")
            self._obeyed.add((event.actor, event.request))
            if isinstance(command := event.command, DrainNode) and (
                command.force or command.deadline is not None
            ):
                at = decision.moment.now + (0 if command.force else command.deadline)
                self._may_force[command.node] = min(at, self._may_force.get(command.node, at))
        for change in decision.changes:
            if isinstance(change, RemoveJob):
                self._done_slots = {slot: v for slot, v in self._done_slots.items() if slot[0] != change.job}

    def _check_drains(self, decision):
        drains, command = dict(self.truth.drains), getattr(decision.event, "command", None)
        for change in decision.changes:
            if isinstance(change, Drain):
                old, drains[change.node] = drains.get(change.node), change
                if change.forced and not (old and old.forced):
                    allowed = decision.moment.now >= self._may_force.get(change.node, float("inf"))
                    self.check(allowed, "only --force or an expired deadline passes the queue")
                if old and old.turn == "queued" != change.turn:
                    ahead = [
                        d
                        for d in drains.values()
                        if d.pool == change.pool and d.ticket < change.ticket and not d.forced
                    ]
                    self.check(not ahead, "drains take their turns in order")
                if old and old.turn != "held" == change.turn:
                    self.check(self._lock_names(change), "a turn is granted only once the lock names it")
            elif isinstance(change, RemoveDrain):
                ended = drains.pop(change.node)
                self._may_force.pop(change.node, None)
                if not isinstance(command, CancelDrain | PurgeNode) and not self.truth.cluster.recovering:
                    self._check_recovered(ended)
            elif (
                isinstance(change, Node)
                and change.drained_at == decision.moment.now
                and change.status != "down"
                and not self.recovery.is_unaccounted_for(change.name)
            ):
                jobs = (task.launch.assignment.job for task in self._machines[change.name].running.values())
                may_stay = change.last_drain.ignore_system
                self.check(
                    all(may_stay and job.type == "system" for job in jobs),
                    "a drain is complete only when all has exited",
                )
        turns = Counter(drain.pool for drain in drains.values() if drain.turn != "queued")
        self.check(max(turns.values(), default=0) <= 1, "one node of a pool drains at a time")

    def _check_recovered(self, drain):
        for baseline in drain.baselines:
            job = self.truth.jobs.get(baseline.group.job)
            if (
                job
                and not (job.head.stopped or job.head.awaited)
                and job.spec.type == "service"
                and (group := job.spec.group(baseline.group.name))
            ):
                healthy = sum(a.available for a in job.allocs.values() if a.group == group.name)
                self.check(
                    healthy >= min(baseline.available, group.count), "a turn lasts until its groups recover"
                )

    def _check_allocs(self, decision, before):
        truth = self.truth
        for alloc_id, old in before.items():
            if (alloc := truth.allocs.get(alloc_id)) is None or alloc.purged:
                continue
            job, slot = truth.jobs[alloc.job], (alloc.job, alloc.group, alloc.slot)
            work = job.head.fresh_from, work_of(group_of(truth, alloc).tasks), group_of(truth, alloc).networks
            if old and not old.stopped_because:
                self.placement.stopped(alloc, old, decision.event)
            if old is None and isinstance(decision.event, NodeRecalled):
                if not alloc.next:
                    self._done_slots[slot] = alloc.progress.succeeded and work
            elif old is None:
                self.placement.placed(alloc)
                self.check(
                    self._done_slots.pop(slot, None) != work, f"{alloc.name} succeeded, and is not run again"
                )
            elif alloc.progress.succeeded and not old.progress.succeeded:
                is_replaced = alloc.next and (alloc.stopped_because or alloc.dismissed)
                if not is_replaced and alloc.version >= job.head.fresh_from:
                    self._done_slots[slot] = work
            elif old.serving and isinstance(alloc.stopped_because, Updating | Migrating):
                self._check_budget(job, alloc, before)
            elif alloc.progress.healthy and not old.progress.healthy:
                self._check_health(alloc)

    def _check_stability(self, decision):
        for version in decision.changes:
            if isinstance(version, JobVersion) and version.stable:
                allocs = self.truth.jobs[version.spec.key].allocs.values()
                healthy = Counter(a.group for a in allocs if a.available and a.version == version.version)
                self.check(
                    all(
                        healthy[group.name] >= self._wanted(version.spec, group)
                        for group in version.spec.groups
                    ),
                    "a version is stable only once every group is healthy on it",
                )

    def _wanted(self, job, group):
        if not job.per_node:
            return group.count
        usable = (node for node in self.truth.nodes.values() if node.status == "ready" and node.eligible)
        placed = {
            alloc.node
            for alloc in self.truth.jobs[job.key].allocs.values()
            if alloc.group == group.name and not alloc.dismissed
        }
        return group.count * sum(
            node.name in placed and suits(job, group, node.fingerprint) for node in usable
        )

    def _check_health(self, alloc):
        first = next(task for task in self.tasks if task.launch.run.alloc == alloc.id)
        job = first.launch.assignment.job
        rule = (job.migrate_of if first.launch.assignment.migrated else job.update_of)(job.groups[0])
        self.check(
            self._loop.now - first.started >= rule.min_healthy_time, f"{alloc.name} has proved its health"
        )

    def _check_budget(self, job, alloc, before):
        cause, group = alloc.stopped_because, job.spec.group(alloc.group)
        if isinstance(cause, Migrating):
            drain = self.truth.drains[alloc.node]
            holds_turn = drain.forced if cause.forced else drain.turn == "held"
            self.check(holds_turn, "only the holder of the turn evicts")
        if not _limit(job.spec, group, cause):
            return
        if alloc.per_node:
            self._check_pace_over_nodes(job, alloc, group)
            return
        # Causes that act in one decision share the larger of their limits.
        together = (self.truth.allocs[key] for key, old in before.items() if old and old.serving)
        limit = max(_limit(job.spec, group, a.stopped_because) for a in together if a.group == group.name)
        newest = [a for a in job.allocs.values() if a.group == group.name and not a.next]
        slots = [a for a in newest if not a.dismissed and a.version >= job.head.fresh_from]
        out_of_service = min(len(slots), group.count) - sum(a.serving for a in slots)
        self.check(out_of_service <= limit, f"{alloc.name} went within its group's limit")

    def _check_pace_over_nodes(self, job, alloc, group):
        """A node that takes no new work is no part of the pace."""
        usable = {node.name for node in self.truth.nodes.values() if node.status == "ready" and node.eligible}
        slots = [a for a in job.allocs.values() if a.group == group.name and a.node in usable]
        leaving = [
            a for a in slots if a.live and isinstance(a.stopped_because, Updating) and a.progress.healthy
        ]
        self.check(
            len(leaving) <= job.spec.update_of(group).max_parallel,
            f"{alloc.name} went within its group's limit",
        )

    # Messages

    def message_sent(self, link, subject, data):
        """Nothing leaves the leader before the log has it."""
        if subject.startswith("roust.down."):
            message = _decode_to_node(data)
            if isinstance(message, Order | Ack):
                logged = self._last_index_of[message.stamp.nonce]
                self.check(message.stamp.index <= logged, "nothing is sent before it is acknowledged")
            if isinstance(message, Order):
                self.recovery.order_sent(message)
            if isinstance(message, Order) and message.base is None:
                agent = self._storage.network.links[subject.rpartition(".")[2]].process
                self.rare["resync"] += agent in self._synced
                self._synced.add(agent)

    def reply_received(self, request, reply, asked_at):
        self.check(
            asked_at <= reply.as_of <= self.truth.index, "a reply is as fresh as its request, and logged"
        )
        if isinstance(request.body, Command):
            self.check(("operator", request.id) in self._obeyed, "an acknowledged command is in the log")

    # Tasks

    def task_started(self, machine, task):
        run = task.launch.run
        for other in self.tasks:
            if other.launch.run.alloc == run.alloc and other.launch.run.task == run.task:
                self.check(other.ended is not None, f"{task.name} never runs twice at once on its node")
                batch = task.launch.assignment.job.type in ("batch", "sysbatch")
                self.check(
                    not (batch and other.succeeded), f"{task.name} succeeded, and is not started again"
                )
            elif other.ended is None and other.slot == task.slot and other.node != task.node:
                self._check_self_stop(other, task)
        self.tasks.append(task)
        self.placement.task_started(machine, task)
        used = Counter()
        for other in machine.running.values():
            resources = other.launch.task.resources
            cpu = resources.cores * machine.fingerprint.inventory.core_mhz or resources.cpu
            used.update(cpu=cpu, memory=resources.memory)
        self.check(
            Amounts(**used).fits_in(machine.fingerprint.capacity), f"{machine.name} runs no more than it has"
        )

    def _check_self_stop(self, original, replacement):
        """Its agent has to be there to stop it."""
        alloc = self.truth.allocs.get(original.launch.run.alloc)
        if not alloc or alloc.purged or alloc.dismissed or alloc.next != replacement.launch.run.alloc:
            return
        as_known = (group_of(self.truth, alloc), self._stored(original).group)
        if all(group.disconnect.stop_on_client_after for group in as_known):
            absent = self.agent_absent_at.get(original.node, -1e9) >= original.started
            self.check(absent, f"{original.name} has stopped itself before its replacement starts")

    def _stored(self, task):
        """What the task's own node has on disk."""
        return msgspec.msgpack.decode(self._machines[task.node].allocs[task.launch.run.alloc], type=AllocRun)

    def task_told_to_stop(self, machine, task):
        alloc, assignment = self.truth.allocs.get(task.launch.run.alloc), task.launch.assignment
        siblings = [t for t in self.tasks if t.launch.run.alloc == assignment.id and t is not task]
        had_cause = (
            alloc is None
            or alloc.stopped_because
            or self.truth.nodes[alloc.node].fingerprint.id != machine.fingerprint.id
            or alloc.actions
            or alloc.id in self.recovery.doomed
            or "No contact" in self._stored(task).stop_reason
            or any(t.ended is not None and not t.succeeded for t in siblings)
        )
        self.check(had_cause, f"{task.name} is stopped only for a cause")
        if self._stored(task).stop_reason.startswith(("The cluster", "Another node")):
            self.recovery.stop_ordered(task)


def _limit(job, group, cause):
    """0 is no limit."""
    if isinstance(cause, Migrating) and not cause.forced and job.type != "system":
        return job.migrate_of(group).max_parallel
    return (
        job.update_of(group).max_parallel
        if isinstance(cause, Updating) and job.type in ("service", "system")
        else 0
    )
