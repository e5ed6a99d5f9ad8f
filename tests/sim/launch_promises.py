"""The promises that concern periodic jobs, and jobs that wait for others."""

from collections import Counter

from roust_protocol.model.job import JobKey
from roust_protocol.model.records import Alloc, Evaluation, JobHead
from roust_protocol.reasons import Dispatched, Launched
from roust_server.events import EvaluationDue


class LaunchPromises:
    def __init__(self, promises):
        self._promises = promises
        self._check = promises.check
        self.history_begins()

    def history_begins(self):
        self._last_due = {}

    def decision_landing(self, decision):
        truth = self._promises.truth
        for change in decision.changes:
            if isinstance(change, Evaluation) and change.job not in truth.jobs:
                self._promises.rare["dispatch"] += isinstance(change.trigger, Dispatched)
                if isinstance(change.trigger, Launched) and isinstance(decision.event, EvaluationDue):
                    self._check_launch(
                        truth.jobs[decision.event.job], change.trigger.due_at, decision.moment.now
                    )
            elif isinstance(change, JobHead) and isinstance(decision.event, EvaluationDue):
                job = truth.jobs.get(change.key)
                if job and job.head.awaited and not (change.awaited or change.stopped):
                    self._check_release(job)
            elif isinstance(change, Alloc) and isinstance(decision.event, EvaluationDue):
                heads = (c for c in decision.changes if isinstance(c, JobHead) and c.key == change.job)
                is_held = next(heads, truth.jobs[change.job].head).awaited
                self._check(change.id in truth.allocs or not is_held, f"{change.name} waits for other jobs")

    def _check_launch(self, parent, due_at, now):
        truth, head = self._promises.truth, parent.head
        key = (
            head.key,
            head.created_index,
            head.fresh_from,
        )  # a job that is run afresh starts from the present
        self._promises.rare["periodic launch"] += 1
        self._check(not parent.head.stopped, "a stopped job launches nothing")
        self._check(self._last_due.get(key, 0) < due_at <= now, "each launch is due, and later than the last")
        self._last_due[key] = due_at
        if parent.spec.periodic.prohibit_overlap:
            runs = {key for key, job in truth.jobs.items() if job.spec.parent_key == parent.head.key}
            alive = [alloc for alloc in truth.allocs.values() if alloc.job in runs and alloc.live]
            self._check(not alive, "no run starts while another is alive")

    def _check_release(self, job):
        self._promises.rare["release"] += 1
        if any(alloc.version == job.head.version for alloc in job.allocs.values()):
            return  # a history that was lost had released it
        for name in job.head.awaited:
            other = self._promises.truth.jobs.get(JobKey(job.head.key.namespace, name))
            self._check(other and _has_done_its_part(other), f"{job.head.key} waits for {name}")


def _has_done_its_part(job):
    good = Counter(
        a.group for a in job.allocs.values() if (a.progress.succeeded if job.spec.is_batch else a.available)
    )
    enough = [good[group.name] >= group.count for group in job.spec.groups]
    return not job.head.stopped and (any if job.spec.per_node else all)(enough)  # a group may suit no node
