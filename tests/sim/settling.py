"""The last promise: once faults stop, what runs is what was asked for, and nothing keeps moving."""

from collections import Counter

import msgspec

from roust_protocol.model.job import Amounts
from roust_protocol.waits import AwaitingJob, NoRoom, Sparing
from roust_server.log.lock import LockValue
from roust_server.state.rollouts import running_rollout
from tests.sim import needs
from tests.sim.jobs import work_of
from tests.sim.placement_promises import PRIORITY_GAP, staying


def demand_settling(sim, operator):
    _end_launches(sim, operator)
    _settle(sim)
    if any(node.status == "ahead" for node in sim.truth.nodes.values()):
        sim.client.recover()
        _end_launches(sim, operator)
        _settle(sim)
    if any(job.head.held for job in sim.truth.jobs.values()):
        operator.end_holds()
        _settle(sim)
    _check_at_rest(sim)
    # Drains that are short of room or health wait for an operator, who now makes every node usable again.
    for name in sim.machines:
        sim.client.cancel_drain(name)
    _settle(sim)
    _check_at_rest(sim)
    for job in sim.truth.jobs.values():
        _check_job(sim, job)


def _end_launches(sim, operator):
    """A periodic job would never let the cluster rest."""
    while not operator.plain:
        sim.run_for(35)  # for the operator's commands to be obeyed or given up
        if not operator.end_launches():
            return


def _settle(sim):
    def has_alarms():  # which are far off if the cluster's time had to jump back
        return not sim.truth.cluster.recovering and any(e.wake_at for e in sim.truth.evaluations.values())

    sim.settle(quiet=22, within=20_000)
    while has_alarms():
        sim.run_until(lambda: not has_alarms(), within=20_000)
        sim.settle(quiet=22, within=20_000)


def _check_at_rest(sim):
    truth = sim.truth
    assert {name: node.status for name, node in truth.nodes.items()} == dict.fromkeys(sim.machines, "ready")

    assert truth.cluster.collecting is None
    running = {task.launch.run.alloc for task in sim.running()}
    assert running == {alloc.id for alloc in truth.allocs.values() if alloc.exited_at is None}
    assert all(truth.allocs[alloc_id].available for alloc_id in running)

    turns = [drain for drain in truth.drains.values() if drain.turn != "queued"]
    for pool, (value, _) in sim.storage.locks.items():
        holders = {drain.node: drain.ticket for drain in turns if drain.pool == pool}
        assert msgspec.json.decode(value, type=LockValue) == LockValue(truth.cluster.epoch, holders)
    for drain in sim.client.drains():
        assert drain.turn == "queued" or any(isinstance(wait, NoRoom) for wait in drain.waits), drain
        assert any(turn.pool == drain.pool for turn in turns), (
            "the queue stands still, though nobody has the turn"
        )

    # What the leader believes, from its own indexes, is what the log holds.
    for view in sim.client.nodes():
        claims = [a.claim for a in truth.allocs.values() if a.node == view.node.name and a.exited_at is None]
        assert (view.node, view.claimed) == (truth.nodes[view.node.name], sum(claims, Amounts()))


def _check_job(sim, job):
    waits = job.open_evaluation.waits if job.open_evaluation else ()
    live = [alloc for alloc in job.allocs.values() if alloc.live]
    if job.head.awaited and not job.head.stopped:
        assert waits and all(isinstance(wait, AwaitingJob) and wait.why for wait in waits), waits
        return
    blocked = {wait.group.name for wait in waits if isinstance(wait, NoRoom)}
    assert job.open_evaluation is None or job.open_evaluation.status == "blocked"
    assert {wait.group.name for wait in waits} == blocked, waits
    is_idle = job.head.stopped or job.spec.is_parent
    wanted = {} if is_idle else {group.name: group for group in job.spec.groups}
    assert all(alloc.group in wanted for alloc in live)
    assert max(Counter((alloc.group, alloc.slot) for alloc in live).values(), default=1) == 1

    if wanted and job.spec.type == "service" and not blocked:
        assert job.current.stable or job.current.reported_by
    running = [version.version for version in job.versions.values() if running_rollout(version)]
    assert running in ([], [job.head.version] if blocked else [])

    for name, group in wanted.items():
        slots = _suited(sim, job, group) if job.spec.per_node else range(group.count)
        if name in blocked:
            _check_blocked(sim, job, group, waits)
        elif job.spec.is_batch:
            ended = [a for a in job.allocs.values() if a.group == name and not a.next and a.slot in slots]
            assert sorted(alloc.slot for alloc in ended) == sorted(slots)
            assert all(alloc.progress.succeeded or alloc.given_up_because for alloc in ended)
        else:
            tasks = [
                t.launch.task for t in sim.running(job.spec.id) if t.name.startswith(f"{job.spec.id}.{name}[")
            ]
            expected = [task for task in group.tasks for _ in slots]
            assert work_of(sorted(tasks, key=lambda task: task.name)) == work_of(expected)
            assert all(alloc.version == job.head.version for alloc in live if alloc.group == name)


def _suited(sim, job, group):
    nodes = sim.truth.nodes.values() if group.count else ()
    return [node.name for node in nodes if needs.suits(job.spec, group, node.fingerprint)]


def _check_blocked(sim, job, group, waits):
    """No node could take it, not even by evicting those that may be evicted."""
    truth, peers = sim.truth, staying(job)
    is_spared = any(isinstance(wait, Sparing) or getattr(wait, "for_update", False) for wait in waits)
    may_preempt = job.spec.type in truth.pools.scheduling.preempting and not is_spared
    lowest = job.spec.priority - PRIORITY_GAP + 1 if may_preempt else 0
    served = {a.node for a in job.allocs.values() if a.group == group.name and _fills_its_node(a)}
    for name in set(_suited(sim, job, group)) - served:
        holders = [alloc for alloc in truth.on_node(name) if truth.jobs[alloc.job].spec.priority >= lowest]
        if needs.is_distinct(truth, job.spec, group, name, peers):
            assert not needs.fits(group, truth.nodes[name].fingerprint, holders), (
                job.head.key,
                group.name,
                name,
            )


def _fills_its_node(alloc):
    is_done = alloc.progress.succeeded or alloc.given_up_because
    return alloc.per_node and not alloc.next and not alloc.dismissed and (alloc.live or is_done)
