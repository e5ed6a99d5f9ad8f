"""Ports, cores and devices: who gets which, and when they are handed on."""

from itertools import chain, pairwise

import pytest
from msgspec.structs import replace

from roust import Job, Resources
from roust_protocol.model.inventory import DeviceGroup, Inventory
from roust_protocol.model.networking import Network, Port
from roust_protocol.model.placement import Affinity, Constraint, Device
from roust_protocol.reasons import NodeShrank
from tests.sim.jobs import group, service, task

ADDRESS = "10.0.0.1"
BIG = DeviceGroup("acme", "gpu", "big", ("b0",), {"memory": "16 GiB"})
SMALL = DeviceGroup("acme", "gpu", "small", ("s0",), {"memory": "8000 MiB"})
ANY_GPU = Device(name="gpu")


def offering(**options):
    usual = {"cores": (0, 1, 2, 3), "core_mhz": 1000, "host_networks": {"default": ADDRESS}}
    return Inventory(**usual | options)


def listening(job_id, *ports, count=1, **options):
    ports = [
        port if isinstance(port, Port) else Port(label=f"p{n}", static=port) for n, port in enumerate(ports)
    ]
    static, dynamic = (tuple(p for p in ports if bool(p.static) == wanted) for wanted in (True, False))
    return service(job_id, count, networks=(Network(static_ports=static, dynamic_ports=dynamic),), **options)


def using(job_id, *resources, count=1, env=None):
    """A task for each of the resources."""
    tasks = (replace(task(f"t{n}", env=env), resources=each) for n, each in enumerate(resources))
    return Job(id=job_id, groups=(group(count=count, tasks=tuple(tasks)),))


def with_devices(*requests):
    return Resources(devices=requests)


def then(sim, *jobs):
    for job in jobs:
        sim.client.run_job(job)
    sim.settle()


def held_by(sim, job):
    """As the running tasks were told."""
    return [[item for _, item in each.launch.assignment.grant.items()] for each in sim.running(job)]


def why(sim, job):
    (wait,) = sim.waits(job)
    return str(wait).partition(": ")[2]


def test_a_clash_names_the_port_and_ends_when_its_holder_has_exited(sim):
    sim.join("n1", inventory=offering())
    then(sim, listening("first", 8080, env={"STOP": 4}), listening("second", 8080))
    assert why(sim, "second") == "of 1 node, 1 with port p0=8080 taken"

    sim.client.stop_job("first")
    sim.settle()
    (first,), (second,) = sim.ever_ran("first"), sim.running("second")
    assert first.stop_sent + 4 <= first.ended <= second.started


def test_a_static_port_is_held_on_one_address(sim):
    networks = {"default": ADDRESS, "alias": ADDRESS, "public": "2001:db8::1"}
    sim.join("n1", inventory=offering(host_networks=networks))
    then(sim, *(listening(name, Port(label="http", static=80, host_network=name)) for name in networks))
    then(sim, listening("lost", Port(label="http", host_network="storage")))

    assert [each.launch.assignment.grant.ports[0].address for each in sim.running()] == [
        ADDRESS,
        "2001:db8::1",
    ]
    assert why(sim, "alias") == "of 1 node, 1 with port http=80 taken"
    assert why(sim, "lost") == 'of 1 node, 1 without the host network "storage"'


def test_a_port_that_ignores_collisions_is_shared_and_held_until_the_last_has_gone(sim):
    sim.join("n1", inventory=offering())
    then(sim, listening("shared", Port(label="http", static=80, ignore_collision=True), count=2))
    then(sim, listening("alone", 80))
    assert held_by(sim, "shared") == [[80], [80]]

    sim.client.scale_job("shared", 1)
    sim.settle()
    assert not sim.running("alone")
    sim.client.scale_job("shared", 0)
    sim.run_until(lambda: sim.running("alone"))


def test_dynamic_ports_pass_over_those_that_are_reserved_or_static(sim):
    sim.join("n1", inventory=offering(dynamic_ports=(100, 106), reserved_ports=((22, 22), (101, 102))))
    then(sim, listening("fixed", 104), listening("web", 0, 0, count=3), listening("ssh", 22))

    assert sorted(chain(*held_by(sim, "web"))) == [100, 103, 105, 106]
    assert why(sim, "web") == "of 1 node, 1 short of dynamic ports (needs 2, at most 0 free)"
    assert why(sim, "ssh") == "of 1 node, 1 with port p0=22 reserved for the host"


def test_a_dynamic_port_is_not_the_one_that_was_just_freed(sim):
    sim.join("n1", inventory=offering())
    for version in range(3):
        then(sim, listening("web", 0, env={"V": version}))
    assert len({each.launch.assignment.grant.ports for each in sim.ever_ran("web")}) == 3


SLOW = {"STOP": 4}
ONLY_ONE = pytest.mark.parametrize(
    "job",
    [
        lambda name, **env: listening(name, 80, env=SLOW | env),
        lambda name, **env: listening(name, 0, env=SLOW | env),
        lambda name, **env: using(name, Resources(cores=1), env=SLOW | env),
        lambda name, **env: using(name, with_devices(ANY_GPU), env=SLOW | env),
    ],
    ids=["static port", "dynamic port", "core", "device"],
)


def given_a_holder(sim, job):
    sim.join("n1", inventory=offering(dynamic_ports=(100, 100), cores=(0,), devices=(BIG,)))
    then(sim, job("old"))
    assert sim.running("old")


def assert_they_took_turns(sim, count):
    tasks = sim.promises.tasks
    assert len(tasks) == count and len(sim.running()) == 1
    assert all(earlier.ended <= later.started for earlier, later in pairwise(tasks))


@ONLY_ONE
def test_what_a_lost_alloc_holds_is_not_handed_on_until_it_has_exited(sim, job):
    given_a_holder(sim, job)
    sim.partition("n1")
    sim.run_until(lambda: sim.allocs("old", status="lost"))
    sim.mend("n1")
    sim.settle()
    assert_they_took_turns(sim, 2)


@ONLY_ONE
def test_what_a_purged_job_holds_is_not_handed_on_until_it_has_exited(sim, job):
    given_a_holder(sim, job)
    sim.client.stop_job("old", purge=True)
    then(sim, job("new"))
    assert_they_took_turns(sim, 2)


@ONLY_ONE
def test_what_is_held_on_a_purged_node_is_still_held_when_it_joins_again(sim, job):
    given_a_holder(sim, job)
    sim.partition("n1")
    sim.client.purge_node("n1")
    sim.client.stop_job("old")
    sim.client.run_job(job("new"))
    sim.mend("n1")
    sim.settle()
    assert_they_took_turns(sim, 2)


@ONLY_ONE
def test_an_update_counts_on_what_the_old_alloc_holds(sim, job):
    given_a_holder(sim, job)
    then(sim, job("old", V=2))
    assert_they_took_turns(sim, 2)


@ONLY_ONE
def test_grants_outlast_the_agent_the_leader_and_a_restart_of_the_task(sim, job):
    given_a_holder(sim, job)
    before = held_by(sim, "old")
    sim.kill(sim.leader)
    sim.cut_power("n1")
    sim.start("n1")
    then(sim, job("new"))
    assert held_by(sim, "old") == before and len(sim.allocs("old")) == 1
    assert_they_took_turns(sim, 2)


@ONLY_ONE
def test_a_restore_adopts_the_grants_of_the_allocs_that_it_adopts(sim, job):
    sim.settle()
    backup = sim.client.backup()
    given_a_holder(sim, job)
    (before,) = sim.allocs("old")
    sim.restore(backup)
    sim.run_until(lambda: sim.allocs("old") and not sim.truth.cluster.recovering)
    then(sim, job("new"))

    (adopted,) = sim.allocs("old")
    assert (adopted.grant, adopted.claim) == (before.grant, before.claim)
    assert_they_took_turns(sim, 1)


@ONLY_ONE
def test_a_node_that_comes_back_with_less_starts_only_what_it_still_has(sim, job):
    sim.join("n1", inventory=offering(dynamic_ports=(100, 100), cores=(0,), devices=(BIG,)))
    sim.kill("n1")
    sim.client.run_job(job("old"))
    sim.run_until(lambda: sim.allocs("old"), within=1)
    less = offering(cores=(), reserved_ports=((1, 65535),))
    sim.machines["n1"].fingerprint = replace(sim.machines["n1"].fingerprint, inventory=less)
    sim.run_for(1)
    sim.start("n1")
    sim.settle()
    assert [alloc.stopped_because for alloc in sim.allocs("old")] == [NodeShrank("n1")]
    assert not sim.ever_ran("old")


def test_cores_are_exclusive_and_claim_the_speed_of_their_node(sim):
    sim.join("slow", inventory=offering())
    sim.join("fast", cpu=9000, inventory=offering(cores=(4, 5, 6), core_mhz=3000))
    then(sim, using("db", Resources(cores=2), Resources(cores=1), count=3))

    assert {a.node: (a.claim.cpu, a.grant.cores) for a in sim.allocs("db")} == {
        "slow": (3000, {"t0": (0, 1), "t1": (2,)}),
        "fast": (9000, {"t0": (4, 5), "t1": (6,)}),
    }
    assert "2 short of cores (needs 3, at most 1 free)" in why(sim, "db")


def test_cores_are_not_given_where_their_cpu_is_claimed(sim):
    sim.join("n1", inventory=offering())
    then(sim, service("web", cpu=2500), using("db", Resources(cores=2)))
    assert why(sim, "db") == "of 1 node, 1 short of cpu (needs 2000 MHz, at most 1500 MHz free)"


def test_only_memory_is_claimed_and_not_memory_max(sim):
    sim.join("n1", memory=1000)
    then(sim, using("web", Resources(memory=500, memory_max=4000), count=2))
    assert len(sim.running("web")) == 2


@pytest.mark.parametrize("devices", [(BIG, SMALL), (SMALL, BIG)])
def test_a_request_for_any_device_leaves_the_one_that_another_needs(sim, devices):
    roomy = Constraint(attribute="${device.attr.memory}", operator=">=", value="8 GiB")
    sim.join("n1", inventory=offering(devices=devices))
    then(sim, using("train", with_devices(ANY_GPU), with_devices(Device(name="gpu", constraints=(roomy,)))))
    (alloc,) = sim.allocs("train")
    assert {held.task: held.ids for held in alloc.grant.devices} == {"t0": ("s0",), "t1": ("b0",)}


def test_a_shortage_of_devices_says_how_many_are_needed_and_free(sim):
    sim.join("n1", inventory=offering(devices=(replace(BIG, ids=("b0", "b1", "b2")),)))
    sim.join("n2")
    two = Device(name="acme/gpu", count=2)
    then(sim, using("both", with_devices(two, two)), using("each", with_devices(two), count=2))

    assert held_by(sim, "each") == [["b0", "b1"]]
    assert why(sim, "each") == 'of 2 nodes, 2 short of devices "acme/gpu" (needs 2, at most 1 free)'
    assert '1 short of devices "acme/gpu" (needs 4, at most 2 free)' in why(sim, "both")


def test_a_node_that_gains_a_device_wakes_the_job_that_waits_for_one(sim):
    sim.join("n1", inventory=offering())
    then(sim, using("train", with_devices(ANY_GPU)))
    sim.kill("n1")
    sim.machines["n1"].fingerprint = replace(
        sim.machines["n1"].fingerprint, inventory=offering(devices=(BIG,))
    )
    sim.start("n1")
    sim.run_until(lambda: sim.running("train"), within=5)


def test_the_score_for_devices_is_the_average_over_the_tasks_that_ask(sim):
    def preferring(model, weight):
        liking = Affinity(attribute="${device.model}", value=model, weight=weight)
        return with_devices(Device(name="gpu", affinities=(liking,)))

    sim.join("plain", inventory=offering(devices=(replace(SMALL, name="other", ids=("o0", "o1")),)))
    sim.join("liked", inventory=offering(devices=(SMALL, BIG)))
    then(sim, using("train", preferring("big", 80), preferring("small", 20), Resources()))

    (alloc,) = sim.allocs("train")
    assert (alloc.node, alloc.scores.devices) == ("liked", 50)
    assert {held.task: held.name for held in alloc.grant.devices} == {"t0": "big", "t1": "small"}
