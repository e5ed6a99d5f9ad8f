"""Looks are counted, to show both that a blocked job wakes and that it does not."""

from collections import Counter

import pytest
from msgspec.structs import replace

from roust_protocol.model.placement import Constraint, Device
from roust_protocol.model.progress import Progress, TaskState
from roust_server import decide
from roust_server.events import NodeReported
from roust_server.scheduler.evaluate import evaluate
from tests.scenarios.test_many_nodes import Core
from tests.scenarios.test_preemption import APART, EQUIPPED, chore, given, listening, run, running, using
from tests.sim.jobs import NO_RESCHEDULES, NO_RESTARTS, service, sysbatch, system


@pytest.fixture
def looks(monkeypatch):
    counted = Counter()

    def counting(state, event, moment):
        counted[event.job.id] += 1
        return evaluate(state, event, moment)

    monkeypatch.setattr(decide, "evaluate", counting)
    return counted


@pytest.fixture
def wakes(sim, looks):
    """Whether what is done prompts a look at the job."""

    def wakes(job, action, *arguments, **options):
        sim.settle()
        looks.clear()
        action(*arguments, **options)
        sim.settle()
        return looks[job] > 0

    return wakes


def describe(sim, node, **meta):
    machine = sim.machines[node]
    sim.kill(node)
    machine.fingerprint = replace(machine.fingerprint, meta=meta)
    sim.start(node)


def on_rack(name):
    return (Constraint(attribute="${meta.rack}", value=name),)


def test_it_sleeps_until_enough_room_has_been_freed_on_one_node(sim, wakes):
    sim.join("n1", "n2", memory=1000)
    given(sim, *((service(name, memory=500), 50) for name in "abcd"), (service("web", memory=1000), 50))
    assert not wakes("web", sim.client.stop_job, "a")
    assert not wakes("web", sim.client.stop_job, "c")
    assert wakes("web", sim.client.stop_job, "b") and sim.running("web")


def test_it_never_wakes_for_a_node_that_it_cannot_use(sim, wakes):
    sim.client.run_job(replace(service("web", constraints=on_rack("r1")), datacenters=("dc1",)))
    assert not wakes("web", sim.join, "wrong-rack", meta={"rack": "r2"})
    assert not wakes("web", sim.join, "abroad", meta={"rack": "r1"}, datacenter="dc2")
    assert not wakes("web", sim.join, "bare", meta={"rack": "r1"}, drivers=())
    assert not wakes("web", sim.join, "small", meta={"rack": "r1"}, memory=50)
    assert not wakes("web", sim.client.set_eligibility, "wrong-rack", False)
    assert not wakes("web", describe, sim, "wrong-rack", rack="r1")
    assert wakes("web", sim.client.set_eligibility, "wrong-rack", True) and sim.running("web")


def test_it_wakes_for_a_node_whose_meta_now_suits(sim, wakes):
    sim.join("n1", meta={"rack": "r2"})
    sim.client.run_job(service("web", constraints=on_rack("r1")))
    assert not wakes("web", describe, sim, "n1", rack="r3")
    assert wakes("web", describe, sim, "n1", rack="r1") and sim.running("web")


def test_it_still_knows_its_nodes_after_another_is_purged(sim, wakes):
    sim.join("gone", "n2", memory=1000)
    given(sim, (service("hog", memory=1000), 50, "n2"), (service("web", memory=1000), 50, "n2"))
    sim.cut_power("gone")
    assert not wakes("web", sim.join, "n3")
    assert not wakes("web", sim.client.purge_node, "gone")
    assert wakes("web", sim.client.stop_job, "hog") and sim.running("web")


def test_only_the_newest_version_is_blocked_and_it_wakes_for_nodes_that_the_older_ruled_out(sim, wakes):
    sim.join("old", "new", memory=1000)
    given(sim, (service("a", memory=1000), 50, "old"), (service("b", memory=1000), 50, "new"))
    given(sim, (service("web"), 50, "old"), (service("web"), 50, "new"))
    assert sorted(each.status for each in sim.client.job_evaluations("web")) == ["blocked", "superseded"]
    assert not wakes("web", sim.client.stop_job, "a")
    assert wakes("web", sim.client.stop_job, "b") and sim.running("web")


def test_a_job_names_the_port_that_is_taken_and_starts_by_itself_once_it_is_free(sim, wakes):
    sim.join("n1", inventory=EQUIPPED)
    ports = {"holder": 80, "other": 81, "web": 80}
    given(sim, *((service(name, networks=listening(port)), 50) for name, port in ports.items()))
    assert "80 taken" in str(sim.waits("web")[0])
    assert not wakes("web", sim.client.stop_job, "other")
    assert wakes("web", sim.client.stop_job, "holder") and sim.running("web")


def test_it_wakes_for_the_right_device(sim, wakes):
    sim.join("n1", inventory=EQUIPPED)
    kinds = {"holder": "fpga", "other": "gpu", "web": "fpga"}
    given(
        sim, *((service(name, tasks=using(devices=(Device(name=kind),))), 50) for name, kind in kinds.items())
    )
    assert not wakes("web", sim.client.stop_job, "other")
    assert not wakes("web", sim.join, "without")
    assert wakes("web", sim.client.stop_job, "holder") and sim.running("web")


def test_distinct_hosts_wakes_only_for_a_node_that_has_no_copy(sim, wakes):
    sim.join("n1")
    given(sim, (service("other"), 50), (service("web", 2, constraints=APART), 50))
    assert not wakes("web", sim.client.stop_job, "other")
    assert wakes("web", sim.join, "n2") and running(sim) == {"web": 2}


def test_distinct_property_wakes_only_for_a_value_with_a_place_left(sim, wakes):
    by_rack = (Constraint(attribute="${meta.rack}", operator="distinct_property"),)
    sim.join("n1", meta={"rack": "r1"}, memory=100)
    given(sim, (service("web", 3, constraints=by_rack), 50))
    assert not wakes("web", sim.join, "n2", meta={"rack": "r1"})
    assert wakes("web", sim.join, "n3", meta={"rack": "r2"}) and running(sim) == {"web": 2}
    assert wakes("web", describe, sim, "n1", rack="r3") and running(sim) == {"web": 3}


def test_it_wakes_for_room_that_would_suffice_with_preemption(sim, wakes):
    sim.client.configure_scheduling(preempts={"service": True})
    sim.join("n1", memory=1000)
    given(sim, (chore("low", memory=400), 20), (service("a", memory=300), 90), (service("b", memory=300), 90))
    given(sim, (service("web", memory=1000), 90))
    assert not wakes("web", sim.client.stop_job, "a")
    assert wakes("web", sim.client.stop_job, "b") and running(sim) == {"web": 1}


def test_it_wakes_when_a_priority_falls_within_its_reach(sim, wakes):
    sim.client.configure_scheduling(preempts={"service": True})
    sim.join("n1", memory=1000)
    given(sim, (service("hog", memory=1000), 90), (service("web", memory=1000), 90))
    assert not wakes("web", run, sim, service("hog", memory=1000), 81)
    assert wakes("web", run, sim, service("hog", memory=1000), 80) and running(sim) == {"web": 1}


def test_it_sleeps_through_changes_on_a_node_whose_victim_is_still_protected(sim, wakes):
    sim.client.configure_scheduling(preempts={"service": True})
    sim.join("n1", memory=1000)
    sim.join("n2", memory=600)
    sim.machines["n2"].broken = True
    given(sim, (service("low", 2, memory=600, restart=NO_RESTARTS, reschedule=NO_RESCHEDULES), 20))
    given(sim, (chore("other"), 20, "n1"), (service("web", memory=1000), 90))
    assert not wakes("web", sim.client.stop_job, "other")
    assert wakes("web", sim.client.scale_job, "low", 1) and sim.running("web")


def test_an_update_wakes_when_its_own_node_has_room_for_its_growth(sim, wakes):
    sim.join("n1", memory=1000)
    given(
        sim, (service("web", memory=600), 50), (service("a", memory=200), 50), (service("b", memory=200), 50)
    )
    given(sim, (service("web", memory=1000), 50))
    assert not wakes("web", sim.client.stop_job, "a")
    assert (
        wakes("web", sim.client.stop_job, "b") and sim.running("web")[0].launch.task.resources.memory == 1000
    )


@pytest.mark.parametrize("job", [system("agent"), sysbatch("agent", takes=1)], ids=lambda job: job.type)
def test_a_system_job_wakes_for_room_only_on_the_nodes_that_lack_it(sim, wakes, job):
    sim.join("full", "served", memory=1000)
    given(sim, (service("hog", memory=1000), 50, "full"), (service("other"), 50, "served"), (job, 50))
    assert not wakes("agent", sim.client.stop_job, "other")
    assert wakes("agent", sim.client.stop_job, "hog")
    assert [task.node for task in sim.ever_ran("agent")] == ["served", "full"]


def test_a_group_that_can_spare_one_alloc_wakes_one_of_those_who_wait(sim, looks):
    sim.client.configure_scheduling(preempts={"batch": True})
    sim.join("n1", memory=2000)
    given(sim, (service("web", 20, env={"STOP": 1}), 20))
    looks.clear()
    given(sim, *((chore(f"job-{number}"), 90) for number in range(20)))
    assert not sim.running("web") and looks.total() - looks["web"] < 6 * 20


def test_groups_that_are_relieved_together_prompt_one_look():
    core, names = Core(1000), [f"web-{number}" for number in range(20)]

    def report(allocs, progress):
        for alloc in list(allocs):
            core.take(NodeReported(alloc.node, {alloc.id: progress}))
        return Counter(look.event.job.id for look in core.work())

    for name in names:
        core.join(f"{name}-a")
        core.join(f"{name}-b")
        core.run_job(replace(service(name, 2, memory=4096), priority=20))
    core.work()
    allocs = core.state.allocs.values()
    report(allocs, Progress(revision=1, tasks={"": TaskState("running")}, healthy=True))
    core.run_job(system("agent"))
    core.work()
    killed = Progress(revision=2, tasks={"": TaskState("dead", "killed")})
    assert report((alloc for alloc in allocs if alloc.stopped_because), killed)["agent"] == 2
    assert sum(bool(alloc.stopped_because) for alloc in allocs) == 40
