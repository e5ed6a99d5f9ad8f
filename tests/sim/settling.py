"""The last promise: once faults stop, what runs is what was asked for, and nothing keeps moving."""

from collections import Counter

import msgspec

from roust_protocol.model.job import Amounts
from roust_protocol.waits import NoRoom
from roust_server.log.lock import LockValue
from roust_server.state.rollouts import running_rollout
from tests.sim.jobs import work_of


def demand_settling(sim, operator):
    _settle(sim)
    if any(node.status == "ahead" for node in sim.truth.nodes.values()):
        sim.client.recover()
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


def _settle(sim):
    def has_alarms():  # which are far off if the cluster's time had to jump back
        return not sim.truth.cluster.recovering and any(e.wake_at for e in sim.truth.evaluations.values())

    sim.settle(quiet=22, within=2000)
    while has_alarms():
        sim.run_until(lambda: not has_alarms(), within=2000)
        sim.settle(quiet=22, within=2000)


def _check_at_rest(sim):
    truth = sim.truth
    assert {name: node.status for name, node in truth.nodes.items()} == dict.fromkeys(sim.machines, "ready")

    assert truth.cluster.collecting is None
    running = {task.launch.run.alloc for task in sim.running()}
    assert running == {alloc.id for alloc in truth.allocs.values() if alloc.exited_at is None}
    assert all(truth.allocs[alloc_id].available for alloc_id in running)

    holders = {drain.node: drain.ticket for drain in truth.drains.values() if drain.turn != "queued"}
    for value, _ in sim.storage.locks.values():
        assert msgspec.json.decode(value, type=LockValue) == LockValue(truth.cluster.epoch, holders)
    for drain in sim.client.drains():
        assert drain.turn == "queued" or any(isinstance(wait, NoRoom) for wait in drain.waits), drain
        assert holders, "the queue stands still, though nobody has the turn"

    # What the leader believes, from its own indexes, is what the log holds.
    for view in sim.client.nodes():
        claims = [a.claim for a in truth.allocs.values() if a.node == view.node.name and a.exited_at is None]
        assert (view.node, view.claimed) == (truth.nodes[view.node.name], sum(claims, Amounts()))


def _check_job(sim, job):
    assert job.open_evaluation is None or job.open_evaluation.status == "blocked"
    waits = job.open_evaluation.waits if job.open_evaluation else ()
    blocked = {wait.group.name for wait in waits if isinstance(wait, NoRoom)}
    assert {wait.group.name for wait in waits} == blocked, waits
    wanted = {} if job.head.stopped else {group.name: group for group in job.spec.groups}
    live = [alloc for alloc in job.allocs.values() if alloc.live]
    assert all(alloc.group in wanted for alloc in live)
    assert max(Counter(alloc.name for alloc in live).values(), default=1) == 1

    if wanted and job.spec.type == "service" and not blocked:
        assert job.current.stable or job.current.reported_by
    running = [version.version for version in job.versions.values() if running_rollout(version)]
    assert running in ([], [job.head.version] if blocked else [])

    for name, group in wanted.items():
        if name in blocked:
            assert not any(group.ask.fits_in(sim.truth.columns.free_on(node)) for node in sim.machines)
        elif job.spec.type == "service":
            tasks = [
                t.launch.task for t in sim.running(job.spec.id) if t.name.startswith(f"{job.spec.id}.{name}[")
            ]
            expected = [task for task in group.tasks for _ in range(group.count)]
            assert work_of(sorted(tasks, key=lambda task: task.name)) == work_of(expected)
            assert all(alloc.version == job.head.version for alloc in live if alloc.group == name)
        else:
            ended = [
                a for a in job.allocs.values() if a.group == name and not a.next and a.index < group.count
            ]
            assert sorted(alloc.index for alloc in ended) == list(range(group.count))
            assert all(alloc.progress.succeeded or alloc.given_up_because for alloc in ended)
