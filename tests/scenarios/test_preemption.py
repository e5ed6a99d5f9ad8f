import contextlib
from collections import Counter

import pytest
from msgspec.structs import replace

from roust import EphemeralDisk, Job, Migrate, Resources, Update
from roust_protocol.model.inventory import DeviceGroup, Inventory
from roust_protocol.model.networking import Network, Port
from roust_protocol.model.placement import Constraint, Device
from roust_protocol.model.records import Evaluation
from roust_protocol.reasons import Preempted
from roust_protocol.waits import NoRoom, Preempting, Sparing
from roust_server.scheduler.survey import Survey
from tests.sim.cluster import SETTINGS, Sim
from tests.sim.jobs import NO_RESCHEDULES, NO_RESTARTS, batch, group, service, system, task

SLOW_TO_STOP = {"STOP": 4}
APART = (Constraint(operator="distinct_hosts"),)
EQUIPPED = Inventory(
    cores=(0, 1, 2, 3),
    core_mhz=1000,
    host_networks={"default": "10.0.0.1"},
    devices=(DeviceGroup("acme", "gpu", "g1", ("a", "b")), DeviceGroup("acme", "fpga", "f1", ("c",))),
)


@pytest.fixture(autouse=True)
def every_type_preempts(sim):
    switch_on(sim)


def switch_on(sim):
    sim.client.configure_scheduling(preempts=dict.fromkeys(("service", "batch", "system", "sysbatch"), True))


def run(sim, job, priority, on=None):
    constraints = (Constraint(attribute="${node.unique.name}", value=on),) if on else ()
    return sim.client.run_job(replace(job, priority=priority, constraints=constraints))


def given(sim, *jobs):
    for job in jobs:
        run(sim, *job)
    sim.settle()


def chore(name, count=1, **options):
    return batch(name, count, takes=10_000, **options)


def using(**resources):
    return (replace(task(), resources=Resources(**{"memory": 100} | resources)),)


def listening(port):
    return (Network(static_ports=(Port(label="http", static=port),)),)


def evicted(sim):
    """By job, in all of history."""
    stops = (
        change.job.id
        for _, decision, before in sim.promises.history
        for change in decision.changes
        if isinstance(getattr(change, "stopped_because", None), Preempted)
        and not before[change.id].stopped_because
    )
    return Counter(stops)


def running(sim):
    return Counter(task.launch.assignment.job.id for task in sim.running())


def kinds_of_wait(sim, job):
    return [type(wait) for wait in sim.waits(job)]


# When it happens


def test_the_victim_exits_first_waits_as_blocked_and_comes_back(sim):
    sim.join("n1", memory=1000)
    given(sim, (service("low", memory=900, env=SLOW_TO_STOP), 20))
    run(sim, service("high", memory=900), 90)
    assert list(map(str, sim.waits("high"))) == ["clearing room on n1 for 1 alloc of high.g"]
    sim.settle()
    (low,), (high,) = sim.ever_ran("low"), sim.running()
    assert high.name == "high.g[0]" and low.ended < high.started < low.ended + 0.1
    assert "low.g[0] stopped on n1: preempted for high.g, which has priority 90" in sim.story("low")
    assert sim.client.job("low").evaluation.status == "blocked"

    sim.client.stop_job("high")
    sim.settle()
    assert running(sim) == {"low": 1}


@pytest.mark.parametrize(("priority", "winner"), [(59, "low"), (60, "high")])
def test_it_takes_a_priority_that_is_higher_by_ten(sim, priority, winner):
    sim.join("n1", memory=1000)
    given(sim, (service("low", memory=900), 50), (service("high", memory=900), priority))
    assert running(sim) == {winner: 1}


def test_each_type_of_job_has_its_switch_and_turning_it_on_is_enough(sim):
    sim.client.configure_scheduling(preempts={"service": False})
    sim.join("n1", memory=1000)
    given(sim, (chore("low", 2, memory=500), 20), (service("web", memory=500), 70))
    assert running(sim) == {"low": 2}
    given(sim, (chore("report", memory=500), 70))
    assert running(sim) == {"low": 1, "report": 1}
    sim.client.configure_scheduling(preempts={"service": True})
    sim.settle()
    assert running(sim) == {"web": 1, "report": 1}


def test_nothing_is_evicted_while_there_is_room_or_when_it_would_not_make_enough(sim):
    sim.join("n1", "n2", memory=1000)
    given(sim, (chore("low", memory=600), 20, "n1"), (service("peer", memory=400), 90, "n1"))
    given(sim, (service("fits", memory=900), 90), (service("too-big", memory=700), 90))
    assert not evicted(sim) and kinds_of_wait(sim, "too-big") == [NoRoom]


def test_room_that_is_on_its_way_is_waited_for(sim):
    sim.join("n1", "n2", memory=1000)
    given(sim, (chore("low", memory=900), 20), (service("old", memory=900, env=SLOW_TO_STOP), 100))
    sim.client.stop_job("old", purge=True)
    given(sim, (service("high", memory=900), 90))
    assert not evicted(sim) and running(sim) == {"low": 1, "high": 1}


def test_a_job_counts_on_the_room_of_a_group_that_it_drops(sim):
    sim.join("n1", memory=1000)
    given(sim, (chore("low", memory=500), 20), (Job(id="high", groups=(group("old", memory=500),)), 90))
    given(sim, (Job(id="high", groups=(group("new", memory=500),)), 90))
    assert not evicted(sim) and running(sim) == {"low": 1, "high": 1}


def test_a_held_job_is_never_a_victim(sim):
    sim.join("n1", memory=1000)
    backup = sim.client.backup()
    given(sim, (service("low", memory=900), 20))
    sim.restore(backup)
    sim.settle()
    given(sim, (service("high", memory=900), 90))
    assert sim.client.job("low").held and running(sim) == {"low": 1}
    given(sim, (service("low", memory=900), 20))
    assert running(sim) == {"high": 1}


def test_a_victim_does_not_learn_the_name_of_a_job_in_another_namespace(sim):
    sim.join("n1", memory=1000)
    sim.client.apply_namespace("other")
    given(
        sim, (service("low", memory=900), 20), (replace(service("secret", memory=900), namespace="other"), 90)
    )
    assert running(sim) == {"secret": 1}
    assert (
        str(sim.allocs("low")[0].stopped_because) == "preempted for work of priority 90 in another namespace"
    )
    assert "secret" not in repr((sim.client.job("low"), sim.allocs("low"), sim.client.job_evaluations("low")))


# Who goes


def test_the_lowest_priorities_go_first(sim):
    sim.join("n1", memory=1000)
    given(sim, (chore("a", memory=250), 10), (chore("b", memory=250), 20), (chore("c", memory=500), 30))
    given(sim, (service("high", memory=500), 90))
    assert evicted(sim) == {"a": 1, "b": 1}


@pytest.mark.parametrize("resource", ["cpu", "memory", "disk"])
def test_among_equals_the_closest_fit_goes(sim, resource):
    def asking(share):
        size = {"ephemeral_disk": EphemeralDisk(size=share * 1000)}
        return size if resource == "disk" else {resource: share * 40}

    sim.join("n1", memory=4000)
    given(sim, *((chore(f"has-{share}", **asking(share)), 20) for share in (10, 30, 60)))
    given(sim, (service("high", **asking(28)), 90))
    assert evicted(sim) == {"has-30": 1}


def test_a_less_urgent_alloc_stays_if_its_room_would_make_no_difference(sim):
    sim.join("n1", memory=1000)
    given(sim, (chore("small", memory=100), 10), (chore("big", memory=900), 30))
    given(sim, (service("high", memory=800), 90))
    assert evicted(sim) == {"big": 1}


def test_the_node_with_the_least_urgent_and_then_the_fewest_victims_is_chosen(sim):
    sim.join("n1", "n2", "n3", memory=1000)
    given(
        sim,
        (chore("dearer", memory=1000), 30, "n1"),
        (chore("many", 4, memory=250), 20, "n2"),
        (chore("few", 2, memory=500), 20, "n3"),
    )
    given(sim, (service("high", memory=1000), 90))
    assert evicted(sim) == {"few": 2}


def test_one_victim_makes_room_for_several_allocs_and_groups(sim):
    sim.join("n1", "n2", memory=1000)
    given(sim, (chore("low", 2, memory=1000, env=SLOW_TO_STOP), 20))
    given(sim, (Job(id="high", groups=(group("a", 2, memory=300), group("b", memory=300))), 90))
    assert evicted(sim) == {"low": 1} and running(sim) == {"low": 1, "high": 3}


def test_allocs_that_must_be_apart_clear_a_node_each(sim):
    sim.join("n1", "n2", memory=1000)
    given(sim, (chore("low", 2, memory=1000, env=SLOW_TO_STOP), 20))
    run(sim, service("high", 3, memory=300, constraints=APART), 90)
    assert str(sim.waits("high")[0]) == "clearing room on n1, n2 for 2 allocs of high.g"
    sim.settle()
    assert running(sim) == {"high": 2}


def test_a_static_port_evicts_its_holder(sim):
    sim.join("n1", memory=1000, inventory=EQUIPPED)
    given(
        sim,
        (chore("lowest", memory=400, networks=listening(81)), 10),
        (chore("holder", memory=500, networks=listening(80)), 40),
    )
    given(sim, (service("high", memory=400, networks=listening(80)), 90))
    assert evicted(sim) == {"holder": 1} and running(sim) == {"lowest": 1, "high": 1}


def test_nothing_is_evicted_for_a_port_that_an_equal_holds(sim):
    sim.join("n1", memory=1000, inventory=EQUIPPED)
    given(
        sim,
        (chore("low", memory=800, networks=listening(81)), 10),
        (service("peer", networks=listening(80)), 90),
    )
    given(sim, (service("high", memory=400, networks=listening(80)), 90))
    assert not evicted(sim)


def test_two_requests_for_a_device_evict_its_holder_and_get_two_different_ones(sim):
    sim.join("n1", inventory=EQUIPPED)
    given(
        sim,
        (service("other-kind", tasks=using(devices=(Device(name="fpga"),))), 10),
        (service("holder", tasks=using(devices=(Device(name="gpu"),))), 20),
    )
    given(sim, (service("high", tasks=using(devices=(Device(name="gpu"), Device(name="acme/gpu")))), 90))
    (alloc,) = sim.allocs("high")
    assert sorted(each for held in alloc.grant.devices for each in held.ids) == ["a", "b"]
    assert evicted(sim) == {"holder": 1}


def test_each_alloc_is_cleared_a_device_of_its_own(sim):
    gpu = using(devices=(Device(name="gpu"),))
    sim.join("n1", inventory=EQUIPPED)
    given(sim, (service("a", tasks=gpu), 20), (service("b", tasks=gpu), 20))
    run(sim, Job(id="high", groups=(group("x", tasks=gpu), group("y", tasks=gpu))), 90)
    assert evicted(sim) == {"a": 1, "b": 1}


def test_cores_evict_those_who_hold_them(sim):
    sim.join("n1", cpu=8000, inventory=EQUIPPED)
    given(sim, (chore("lowest"), 10), (service("holder", tasks=using(cores=3)), 20))
    given(sim, (service("high", tasks=using(cores=2)), 90))
    assert evicted(sim) == {"holder": 1} and running(sim) == {"lowest": 1, "high": 1}


# What becomes of batch work


def test_a_preempted_batch_alloc_runs_again_at_no_cost_in_attempts(sim):
    sim.join("n1", memory=1000)
    run(sim, batch("low", takes=30, memory=900, reschedule=NO_RESCHEDULES), 20)
    sim.run_for(5)
    run(sim, batch("high", takes=5, memory=900), 90)
    sim.settle(quiet=40)
    assert [task.succeeded for task in sim.ever_ran("low")] == [False, True]
    assert sim.allocs("low")[-1].reschedules == ()


def test_a_batch_alloc_that_succeeds_before_it_is_stopped_does_not_run_again(sim):
    sim.join("n1", memory=1000)
    run(sim, batch("low", takes=3, memory=900), 20)
    sim.run_for(1)
    sim.partition("n1")
    run(sim, batch("high", memory=900), 90)
    sim.run_for(3)
    sim.mend("n1")
    sim.settle()
    assert evicted(sim) == {"low": 1}
    assert [task.succeeded for name in ("low", "high") for task in sim.ever_ran(name)] == [True, True]


# While the victims exit


@pytest.fixture
def half_cleared(sim):
    """One victim has exited, and the other takes its time."""
    sim.join("n1", memory=1000)
    given(sim, (chore("quick", memory=500), 20), (chore("slow", memory=500, env={"STOP": 60}), 20))
    run(sim, service("high", memory=1000), 90)
    sim.run_until(lambda: not sim.running("quick"))
    sim.run_for(0.1)
    assert running(sim) == {"slow": 1}


def test_no_job_that_is_not_more_urgent_takes_the_room_meanwhile(sim, half_cleared):
    sim.client.configure_scheduling(preempts={"batch": False})
    run(sim, chore("equal", memory=500), 90)
    assert "1 being cleared" in str(sim.waits("equal")[0])
    sim.settle()
    assert running(sim) == {"high": 1} and evicted(sim) == {"quick": 1, "slow": 1}


def test_a_more_urgent_job_may_take_the_room(sim, half_cleared):
    given(sim, (service("highest", memory=500), 95))
    assert running(sim) == {"highest": 1, "quick": 1} and kinds_of_wait(sim, "high") == [NoRoom]


def test_later_looks_and_a_new_leader_evict_nothing_more(sim):
    sim.join("n1", "n2", memory=1000)
    given(sim, (chore("a", 2, memory=500, env={"STOP": 5}), 20), (chore("b", 2, memory=500), 25))
    run(sim, service("high", memory=1000), 90)
    sim.run_for(0.5)
    sim.kill(sim.leader)
    sim.run_for(2)
    sim.client.evaluate_job("high")
    sim.settle()
    assert evicted(sim) == {"a": 1, "b": 1} and running(sim) == {"a": 1, "b": 1, "high": 1}


@pytest.mark.parametrize("end", ["stop", "purge", "scale", "lower", "switch off"])
def test_the_room_is_offered_again_as_soon_as_the_clearance_ends(sim, half_cleared, end):
    {
        "stop": lambda: sim.client.stop_job("high"),
        "purge": lambda: sim.client.stop_job("high", purge=True),
        "scale": lambda: sim.client.scale_job("high", 0),
        "lower": lambda: run(sim, service("high", memory=1000), 10),
        "switch off": lambda: sim.client.configure_scheduling(preempts={"service": False}),
    }[end]()
    sim.run_until(lambda: sim.running("quick"), within=0.1)


def test_if_the_node_dies_another_is_cleared(sim, half_cleared):
    run(sim, chore("dearer", memory=1000), 40, on="n2")
    sim.client.configure_scheduling(preempts={"batch": False})
    sim.join("n2", memory=1000, wait=False)
    sim.cut_power("n1")
    sim.settle()
    assert [(task.name, task.node) for task in sim.running()] == [("high.g[0]", "n2")]
    assert not sim.waits("high")


def test_a_victim_that_is_purged_as_it_exits_still_hands_its_room_on(sim, half_cleared):
    sim.client.stop_job("slow", purge=True)
    sim.settle()
    assert running(sim) == {"high": 1} and len(sim.ever_ran("quick")) == 1


def test_a_victim_may_evict_in_its_turn(sim):
    sim.join("n1", "n2", memory=1000)
    given(sim, (service("middle", memory=900), 50), (service("low", memory=900), 20))
    given(sim, (service("high", memory=900), 90, "n1"))
    assert [(t.name, t.node) for t in sim.running()] == [("high.g[0]", "n1"), ("middle.g[0]", "n2")]


@pytest.mark.parametrize(("jobs", "victims"), [("abc", 1), ("abcd", 2)])
def test_equals_wait_for_what_a_clearance_will_leave_over_as_far_as_it_goes(sim, jobs, victims):
    sim.join("n1", "n2", memory=1000)
    given(sim, (chore("low", 2, memory=1000, env=SLOW_TO_STOP), 20))
    for name in jobs:
        run(sim, service(name, memory=300), 90)
    assert evicted(sim) == {"low": victims}
    sim.settle()
    assert evicted(sim) == {"low": victims} and all(map(sim.running, jobs))


# The victim's allowance


def most_at_once(sim, job):
    """Of its tasks that were stopping."""
    stops = [task for task in sim.ever_ran(job) if task.stop_sent is not None]
    return max(sum(other.stop_sent <= task.stop_sent < other.ended for other in stops) for task in stops)


@pytest.mark.parametrize(
    ("policies", "allowance"),
    [({}, 1), ({"update": Update(max_parallel=2)}, 2), ({"migrate": Migrate(max_parallel=3)}, 3)],
)
@pytest.mark.parametrize("shape", [{"memory": 900}, {"count": 3, "memory": 300}], ids=["one", "three"])
def test_on_a_full_cluster_an_urgent_job_gets_its_room_at_the_victims_pace(sim, policies, allowance, shape):
    sim.join("n1", memory=900)
    given(sim, (service("web", 3, memory=300, env=SLOW_TO_STOP, **policies), 20))
    given(sim, (service("high", **shape), 90))
    assert running(sim) == {"high": shape.get("count", 1)}
    assert evicted(sim) == {"web": 3} and most_at_once(sim, "web") == allowance


def test_where_a_victim_has_room_the_next_goes_only_once_it_is_healthy_again(sim):
    sim.join("n1", memory=600)
    given(sim, (service("web", 2, memory=300), 20))
    sim.join("n2", "n3", memory=400)
    since = sim.now
    run(sim, service("high", memory=600), 90)
    sim.run_for(5)
    assert kinds_of_wait(sim, "high") == [Preempting, Sparing]
    sim.settle()
    story = [line.split()[1] for line in sim.story("web", since) if "complete" not in line]
    assert story == ["stopped", "placed", "healthy"] * 2 and running(sim) == {"web": 2, "high": 1}


@pytest.fixture
def web_is_one_down(sim):
    sim.join("n1", memory=1000)
    sim.join("n2", memory=500)
    given(sim, (service("web", 2, memory=500), 20))
    sim.machines["n2"].broken = True
    sim.crash_task(*sim.allocs("web", node="n2"))
    sim.run_for(1)


def test_a_protected_alloc_is_passed_over_for_a_more_urgent_one(sim, web_is_one_down):
    sim.client.configure_scheduling(preempts={"batch": False})
    run(sim, chore("dearer", memory=500), 60)
    run(sim, service("high", memory=500), 90, on="n1")
    sim.run_for(1)
    assert evicted(sim) == {"dearer": 1}


def test_a_job_says_whom_it_spares_and_goes_on_once_they_recover(sim, web_is_one_down):
    run(sim, service("high", memory=1000), 90)
    (serving,) = sim.allocs("web", node="n1")
    sim.run_for(5)
    assert sim.client.job("high").evaluation.status == "blocked" and not evicted(sim)
    assert str(sim.waits("high")[0]) == (
        f"high.g cannot evict {serving.id[:8]} yet: too many allocs of the same group are unavailable"
    )
    sim.machines["n2"].broken = False
    sim.run_until(lambda: sim.allocs("web", node="n2", available=True))
    sim.run_until(lambda: sim.running("high"), within=0.1)


def test_an_urgent_job_has_the_allowance_before_its_victims_own_update(sim):
    sim.join("n1", "n2", "n3", memory=500)
    given(sim, (service("web", 3, memory=500), 20))
    run(sim, service("web", 3, memory=500, env={"RELEASE": 2}), 20)
    (last,) = sim.allocs("web", index=2)
    run(sim, service("high", memory=500), 90, on=last.node)
    sim.run_until(lambda: sim.running("high"))
    assert isinstance(sim.truth.allocs[last.id].stopped_because, Preempted)


def test_an_alloc_that_serves_nobody_costs_no_allowance(sim, web_is_one_down):
    run(sim, service("high", memory=500), 90, on="n2")
    assert evicted(sim) == {"web": 1}


def test_a_service_that_has_only_just_started_loses_one_alloc_at_a_time(sim):
    sim.join("n1", memory=900)
    run(sim, service("web", 3, memory=300, env={"STOP": 1}), 20)
    sim.run_for(1)
    run(sim, service("high", memory=900), 90)
    sim.run_until(lambda: sim.running("high"), within=4)
    assert most_at_once(sim, "web") == 1


def test_other_victims_run_on_until_the_slowest_group_can_go(sim):
    sim.join("n1", memory=900)
    given(sim, (service("web", 2, memory=300, env=SLOW_TO_STOP), 20), (chore("chore", memory=300), 10))
    given(sim, (service("high", memory=900), 90))
    assert sim.ever_ran("chore")[0].stop_sent == max(task.stop_sent for task in sim.ever_ran("web"))


def test_urgent_jobs_that_share_an_allowance_all_get_their_room(sim):
    sim.join("n1", "n2", "n3", memory=600)
    given(sim, (service("web", 6, memory=300, env={"STOP": 1}), 20))
    given(sim, *((service(name, memory=600), 90) for name in "abc"))
    assert running(sim) == dict.fromkeys("abc", 1)
    assert evicted(sim) == {"web": 6} and most_at_once(sim, "web") == 1


def test_a_half_cleared_node_is_given_up_for_another_only_once_its_victims_fail_to_recover(sim):
    sim.join("n1", memory=600)
    given(sim, (service("web", 2, memory=300, restart=NO_RESTARTS), 20))
    sim.join("spare", memory=300)
    run(sim, service("high", memory=600), 90)
    sim.client.configure_scheduling(preempts={"batch": False})
    run(sim, chore("dearer", memory=600), 95, on="n2")
    sim.join("n2", memory=600)
    run(sim, chore("dearer", memory=600), 40, on="n2")
    sim.run_for(3)
    assert evicted(sim) == {"web": 1}
    sim.crash_task(*sim.allocs("web", node="spare"))
    sim.run_until(lambda: sim.running("high"), within=1)
    assert evicted(sim) == {"web": 1, "dearer": 1} and sim.running("high")[0].node == "n2"


def test_a_half_cleared_node_opens_once_its_victims_can_never_spare_another(sim):
    sim.join("n1", memory=900)
    given(sim, (service("web", 3, memory=300, restart=NO_RESTARTS, reschedule=NO_RESCHEDULES), 20))
    sim.join("spare", memory=300)
    sim.machines["spare"].broken = True
    given(sim, (service("high", memory=900), 90), (service("other", memory=300), 20, "n1"))
    assert running(sim) == {"web": 2, "other": 1} and evicted(sim) == {"web": 1}


def test_a_half_cleared_node_stays_closed_while_its_victims_have_some_allowance_to_regain(sim):
    policies = {"restart": NO_RESTARTS, "reschedule": NO_RESCHEDULES, "update": Update(max_parallel=2)}
    sim.join("n1", memory=900)
    sim.join("spare", memory=300)
    sim.machines["spare"].broken = True
    given(sim, (service("web", 4, memory=300, **policies), 20))
    sim.client.set_eligibility("spare", False)
    given(sim, (service("high", memory=900), 90))
    assert running(sim) == {"high": 1} and evicted(sim) == {"web": 3}


def test_one_larger_alloc_goes_rather_than_two_that_the_allowance_cannot_spare_at_once(sim):
    sim.join("n1", memory=1500)
    given(sim, (service("web", 3, memory=450), 20))
    given(sim, (service("web", 3, memory=600), 20))  # there is room to update only one
    (larger,) = sim.allocs("web", version=1)
    given(sim, (service("high", memory=500), 90))
    assert evicted(sim) == {"web": 1} and sim.truth.allocs[larger.id].stopped_because


def test_a_clearance_outlasts_a_look_that_is_busy_with_other_work():
    with contextlib.closing(Sim(settings=replace(SETTINGS, slice=2))) as sim:
        switch_on(sim)
        sim.join("n1", memory=1000)
        given(sim, (chore("quick", memory=500), 20), (chore("slow", memory=500, env=SLOW_TO_STOP), 20))
        run(sim, Job(id="high", groups=(group("many", 9, cpu=5000), group("big", memory=1000))), 50)
        sim.run_for(1)
        sim.join("n2", cpu=50_000, memory=900)
        sim.settle()
        evaluations = (c for _, d, _ in sim.promises.history for c in d.changes if isinstance(c, Evaluation))
        waits = (each.waits for each in evaluations if each.job.id == "high" and 0 < each.placed < 10)
        assert all(Preempting in map(type, each) for each in waits) and len(sim.running("high")) == 10


# System jobs and updates


def test_a_system_job_makes_room_on_each_full_node_and_on_no_other(sim):
    sim.join("n1", "n2", "n3", memory=1000)
    given(sim, (chore("a", 2, memory=500), 20, "n1"), (chore("b", memory=500), 20, "n2"))
    given(sim, (service("peer", memory=1000), 50), (system("agent", memory=300), 50))
    assert evicted(sim) == {"a": 1} and [task.node for task in sim.running("agent")] == ["n1", "n2"]
    assert [(type(wait), wait.missing) for wait in sim.waits("agent")] == [(NoRoom, 1)]


def test_a_system_alloc_that_is_evicted_returns_to_its_node(sim):
    sim.join("n1", "n2", memory=1000)
    given(sim, (system("agent", memory=300), 20))
    given(sim, (batch("high", takes=1, memory=1000), 90))
    assert evicted(sim) == {"agent": 1} and [task.node for task in sim.running("agent")] == ["n1", "n2"]


@pytest.mark.parametrize("kind", ["service", "apart", "system"])
def test_an_update_evicts_for_its_growth_before_it_stops_anything(sim, kind):
    def version(memory):
        options = {"memory": memory, "env": SLOW_TO_STOP, "constraints": APART if kind == "apart" else ()}
        return system("high", **options) if kind == "system" else service("high", 2, **options)

    sim.join("n1", "n2", memory=1000)
    given(sim, (version(500), 90), (chore("low", 4, memory=250, env={"STOP": 2}), 20))
    run(sim, version(750), 90)
    sim.run_for(1)
    assert evicted(sim) == {"low": 1} and all(task.stop_sent is None for task in sim.ever_ran("high"))
    sim.settle(quiet=40)
    assert [task.launch.task.resources.memory for task in sim.running("high")] == [750, 750]
    assert evicted(sim) == {"low": 2} and len(sim.ever_ran("low")) == 4


def test_an_update_keeps_a_node_that_it_has_cleared_while_the_old_alloc_exits_elsewhere(sim):
    sim.join("small", memory=500)
    sim.join("large", memory=1000)
    given(sim, (service("high", memory=500, env=SLOW_TO_STOP), 90), (chore("low", memory=1000), 20))
    given(sim, (service("high", memory=1000), 90))
    assert [task.node for task in sim.running()] == ["large"] and len(sim.ever_ran("low")) == 1


def test_nothing_is_evicted_for_an_update_that_its_constraints_would_still_hold_up(sim):
    sim.join("n1", memory=1000)
    given(sim, (service("high", 2, memory=300), 90), (chore("low", memory=400), 20))
    given(sim, (service("high", 2, memory=400, constraints=APART), 90))
    assert not evicted(sim)


def test_more_and_smaller_allocs_wait_for_the_room_of_those_that_they_replace(sim):
    sim.join("n1", memory=1000)
    given(sim, (service("high", memory=600, env=SLOW_TO_STOP), 90), (chore("low", 2, memory=200), 20))
    given(sim, (service("high", 4, memory=200, env=SLOW_TO_STOP), 90))
    assert evicted(sim) == {"low": 1} and running(sim) == {"high": 4, "low": 1}


# Cost


def test_evictions_go_in_slices():
    with contextlib.closing(Sim(settings=replace(SETTINGS, slice=4))) as sim:
        switch_on(sim)
        sim.join("n1", "n2", "n3", memory=1000)
        given(sim, (chore("low", 30, env={"STOP": 1}), 20))
        given(sim, (service("high", 2, memory=1000), 90))
        looks = [before for _, d, before in sim.promises.history if type(d.event).__name__ == "EvaluationDue"]
        assert max(map(len, looks)) <= 4
        assert evicted(sim) == {"low": 20} and running(sim) == {"low": 10, "high": 2}


@pytest.mark.parametrize("obstacle", ["priority", "no such device", "port", "allowance"])
def test_the_allocs_of_nodes_that_cannot_help_are_not_read(sim, monkeypatch, obstacle):
    sim.join(*(f"n{number}" for number in range(12)), memory=1000, inventory=replace(EQUIPPED, devices=()))
    given(sim, (system("peer", networks=listening(80)), 90))
    given(
        sim,
        (service("web", 12, memory=800), 90 if obstacle == "priority" else 20),
        (chore("low", 12, networks=listening(81)), 20),
    )
    if obstacle == "allowance":
        sim.client.restart_alloc("web[0]")
        sim.client.set_eligibility(sim.allocs("web")[0].node, False)
    read, occupants = set(), Survey._occupants
    monkeypatch.setattr(Survey, "_occupants", lambda c, node: read.add(node) or occupants(c, node))
    devices = (Device(name="gpu"),) if obstacle == "no such device" else ()
    networks = listening(80) if obstacle == "port" else ()
    run(sim, service("high", tasks=using(memory=500, devices=devices), networks=networks), 90)
    assert not evicted(sim) and len(read) == (obstacle in ("port", "allowance"))
