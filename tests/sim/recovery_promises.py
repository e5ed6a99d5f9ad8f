"""The promises that concern restores, old data folders and held jobs."""

import msgspec

from roust_agent.core.node import Memory
from roust_protocol.commands import RevertJob, RunJob, ScaleJob, StopJob
from roust_protocol.model.records import Alloc, Node, Ruling
from roust_protocol.reasons import (
    Displaced,
    Migrating,
    NodeLost,
    NodeReturned,
    NodeUnsuited,
    Preempted,
    Requested,
)
from roust_server.events import CollectionDue, DrainsDue, EvaluationDue, NodeFellSilent, NodeRecalled

_OwnCause = Migrating | Requested | Preempted | NodeUnsuited  # nothing that a restore could bring about


class RecoveryPromises:
    def __init__(self, promises, machines):
        self._promises = promises
        self._machines = machines
        self._check = promises.check
        self._survivors = {}  # the allocs that the lost history wanted just as they were
        self.doomed = set()  # and those that it stopped: its last orders may still be on their way
        self._stopped = set()  # so far, whether or not they have been collected since

    def history_lost(self, lost, regained):
        """What is regained may date from before an earlier loss, and have versions that this one lacked."""
        self.doomed |= self._stopped
        self.doomed |= {alloc.id for alloc in lost.allocs.values() if alloc.stopped_because or alloc.actions}
        at_rest = (
            job
            for key, job in lost.jobs.items()
            if not job.open_evaluation
            and not (key in regained.jobs and regained.jobs[key].head.version > job.head.version)
        )
        serving = (alloc for job in at_rest for alloc in job.allocs.values() if alloc.serving)
        self._survivors = {alloc.id: alloc for alloc in serving if alloc.id not in self.doomed}

    def is_unaccounted_for(self, node):
        """It has followed a history that was lost, and the leader has yet to take that in."""
        truth = self._promises.truth
        stamp = msgspec.msgpack.decode(self._machines[node].memory, type=Memory).stamp
        return not truth.has_rejoined(node) or bool(stamp and not truth.has_seen(stamp))

    def decision_landing(self, decision):
        truth, event = self._promises.truth, decision.event
        if truth.cluster.recovering:
            paused = EvaluationDue | DrainsDue | CollectionDue | NodeFellSilent
            self._check(not isinstance(event, paused), "a recovering cluster changes nothing")
        if isinstance(event, NodeRecalled):
            self._check(not truth.has_rejoined(event.node), "a node is adopted once")
        if isinstance(command := getattr(event, "command", None), RunJob | RevertJob | ScaleJob | StopJob):
            key = command.job.key if isinstance(command, RunJob) else command.job
            # After a recovery, even the job as the cluster has it overrules what nodes have yet to report.
            is_ruling = any(isinstance(change, Ruling) for change in decision.changes)
            if is_ruling or not (decision.changes[-1].failure or decision.changes[-1].result.unchanged):
                self._survivors = {id: alloc for id, alloc in self._survivors.items() if alloc.job != key}
        for change in decision.changes:
            if isinstance(change, Alloc) and change.stopped_because:
                self._stopped.add(change.id)
            if isinstance(change, Alloc) and (
                isinstance(change.stopped_because, NodeLost | _OwnCause)
                or (change.status == "unknown" and change.next)
            ):
                self._survivors.pop(
                    change.id, None
                )  # it may be collected, or outranked, before its node returns
            if isinstance(change, Alloc) and isinstance(event, EvaluationDue):
                self._check_scheduled(change)
            elif isinstance(change, Alloc) and isinstance(event, NodeRecalled):
                self._promises.rare["adoption"] += change.id not in truth.allocs
            elif isinstance(change, Node):
                self._check_ahead(change)

    def order_sent(self, order):
        truth = self._promises.truth
        if order.stamp.index != truth.index:  # a deposed leader's last words
            return
        self._check(not truth.cluster.recovering, "a recovering cluster gives no orders")
        for group in order.groups:
            version = truth.jobs[group.job.key].versions[group.version]
            self._check(not version.reported_by, "a node is sent only what an operator submitted")

    def stop_ordered(self, task):
        """Only for a cause that has nothing to do with what was forgotten."""
        if (survivor := self._survivors.get(task.launch.run.alloc)) is None:
            return
        alloc = self._promises.truth.allocs.get(survivor.id)
        cause = alloc and alloc.stopped_because
        if isinstance(cause, Displaced | NodeReturned):
            had_cause = any(
                t.slot == task.slot and t.launch.run.alloc != alloc.id for t in self._promises.tasks
            )
        else:
            had_cause = isinstance(cause, _OwnCause)
        self._check(
            had_cause, f"a restore or an old copy stops no wanted task, such as {task.name} ({cause})"
        )

    def _check_scheduled(self, alloc):
        job = self._promises.truth.jobs[alloc.job]
        if job.head.held:
            forced = isinstance(alloc.stopped_because, Migrating) and alloc.stopped_because.forced
            self._check(forced, f"only a forced drain touches {alloc.name} while its job is held")

    def _check_ahead(self, node):
        before = self._promises.truth.nodes.get(node.name)
        if node.status == "ahead" and not (before and before.status == "ahead"):
            self._promises.rare["node ahead"] += 1
            self._check(self._promises.losses, f"{node.name} is ahead only of a history that was cut short")
