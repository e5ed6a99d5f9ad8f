import pytest
from msgspec.structs import replace

from roust import Disconnect, Job, Refused, Update
from roust_protocol.model.job import Parameterized
from roust_protocol.model.placement import Constraint
from roust_protocol.reasons import NodeUnsuited, Preempted
from roust_protocol.views import Children
from roust_protocol.waits import NoRoom, Paced, RescheduleDelay
from tests.sim.jobs import NO_RESTARTS, batch, group, service, sysbatch, system

BRISK = Update(min_healthy_time=4, stagger=1)
IN_RACK_A = (Constraint(attribute="${meta.rack}", value="a"),)


def nodes_of(sim, job):
    return sorted(task.node for task in sim.running(job))


def runs_of(sim, job):
    return sorted(task.node for task in sim.ever_ran(job))


def versions_of(sim, job):
    return {task.node: task.launch.task.env["V"] for task in sim.running(job)}


def stop_times(sim, job):
    times = sorted(task.stop_sent for task in sim.ever_ran(job) if task.stop_sent is not None)
    return [round(at - times[0]) for at in times]


def is_stable(sim, job):
    return sim.client.job(job).stable


def move_to_rack(sim, node, rack):
    machine = sim.machines[node]
    machine.fingerprint = replace(machine.fingerprint, meta={"rack": rack})
    sim.kill(node)
    sim.start(node)


def given(sim, job, *nodes):
    sim.join(*nodes)
    sim.client.run_job(job)
    sim.settle()


@pytest.fixture(autouse=True)
def never_two_at_once_on_a_node(sim):
    yield
    for position, task in enumerate(tasks := sim.promises.tasks):
        for earlier in tasks[:position] if task.launch.assignment.job.per_node else ():
            if (earlier.name, earlier.node) == (task.name, task.node):
                assert earlier.ended is not None and earlier.ended <= task.started


# Where it runs


def test_each_group_runs_on_every_node_and_on_those_that_join(sim):
    given(sim, Job(id="agent", type="system", groups=(group("logs"), group("metrics"))), "n1", "n2")
    sim.join("n3")
    sim.settle()

    assert sorted((task.node, task.name) for task in sim.ever_ran("agent")) == [
        (node, f"agent.{name}[0]") for node in ("n1", "n2", "n3") for name in ("logs", "metrics")
    ]
    view = sim.client.job("agent")
    assert (view.status, view.stable, view.evaluation) == ("running", True, None)
    assert (view.groups["logs"].desired, view.groups["logs"].healthy) == (3, 3)


def test_a_node_that_is_ruled_out_is_no_failure_unless_all_are(sim):
    sim.join("n1", meta={"rack": "b"})
    given(sim, system("agent", constraints=IN_RACK_A))
    (wait,) = sim.waits("agent")
    assert isinstance(wait, NoRoom) and "${meta.rack} = a" in str(wait)
    assert not is_stable(sim, "agent")

    sim.join("n2", meta={"rack": "a"})
    sim.settle()
    assert (nodes_of(sim, "agent"), sim.waits("agent"), is_stable(sim, "agent")) == (["n2"], [], True)


def test_it_follows_the_meta_of_nodes(sim):
    sim.join("n1", "n2", meta={"rack": "a"})
    sim.join("n3", meta={"rack": "b"})
    given(sim, system("agent", constraints=IN_RACK_A))

    move_to_rack(sim, "n1", "b")
    move_to_rack(sim, "n3", "a")
    sim.settle()
    assert nodes_of(sim, "agent") == ["n2", "n3"]
    assert isinstance(sim.allocs("agent", node="n1")[0].stopped_because, NodeUnsuited)

    move_to_rack(sim, "n1", "a")
    sim.settle()
    assert runs_of(sim, "agent") == ["n1", "n1", "n2", "n3"]


def test_a_version_for_fewer_nodes_leaves_the_others_alone(sim):
    sim.join("n1", datacenter="east")
    given(sim, system("agent"), "n2")

    sim.client.run_job(replace(system("agent"), datacenters=("east",)))
    sim.settle()
    assert (nodes_of(sim, "agent"), runs_of(sim, "agent")) == (["n1"], ["n1", "n2"])
    assert is_stable(sim, "agent")


def test_an_ineligible_node_keeps_what_it_has_and_catches_up_later(sim):
    given(sim, system("agent", env={"V": 1}), "n1", "n2")
    sim.client.set_eligibility("n1", False)

    given(sim, system("agent", env={"V": 2}))
    given(sim, system("other"))
    assert (versions_of(sim, "agent"), nodes_of(sim, "other")) == ({"n1": "1", "n2": "2"}, ["n2"])
    assert is_stable(sim, "agent") and not sim.waits("agent")

    sim.client.set_eligibility("n1", True)
    sim.settle()
    assert (versions_of(sim, "agent"), nodes_of(sim, "other")) == ({"n1": "2", "n2": "2"}, ["n1", "n2"])


def test_a_version_that_no_node_can_take_says_so_and_is_not_stable(sim):
    given(sim, system("agent", env={"V": 1}), "n1")
    sim.client.set_eligibility("n1", False)

    given(sim, system("agent", env={"V": 2}))
    assert list(map(str, sim.waits("agent"))) == [
        "no room to update 1 alloc of agent.g: of 1 node, 1 ineligible"
    ]
    assert not is_stable(sim, "agent")


def test_a_full_node_blocks_the_job_and_is_filled_when_room_appears(sim):
    sim.join("n1", memory=1000)
    given(sim, service("hog", memory=900))
    given(sim, system("agent", memory=200), "n2", "n3")
    (wait,) = sim.waits("agent")
    assert wait.missing == 1 and "1 short of memory (needs 200 MB, at most 100 MB free)" in str(wait)
    summary = sim.client.job("agent").groups["g"]
    assert (summary.desired, summary.running, summary.queued, is_stable(sim, "agent")) == (3, 2, 1, False)

    sim.client.stop_job("hog")
    sim.settle()
    assert nodes_of(sim, "agent") == runs_of(sim, "agent") == ["n1", "n2", "n3"]
    assert is_stable(sim, "agent") and not sim.waits("agent")


def test_a_new_node_gets_its_system_allocs_before_blocked_work_fills_it(sim):
    sim.join("n1", memory=1000)
    given(sim, system("agent"))
    given(sim, service("web", 30))

    sim.join("n2", memory=1000)
    sim.settle()
    assert (nodes_of(sim, "agent"), len(sim.running("web"))) == (["n1", "n2"], 18)


def test_a_job_after_it_starts_once_it_is_healthy_on_every_node_that_a_group_suits(sim):
    sim.join("n1", "n2")
    sim.machines["n2"].start_delay = 30
    sim.client.run_job(
        Job(id="agent", type="system", groups=(group("all"), group("none", constraints=IN_RACK_A)))
    )
    sim.client.run_job(replace(service("web"), after=("agent",)))
    sim.run_for(35)
    assert sim.client.job("agent").groups["all"].healthy == 1 and not sim.running("web")

    sim.settle()
    assert sim.running("web")


def test_it_evicts_less_urgent_work_and_comes_back_if_it_is_evicted_itself(sim):
    sim.join("n1", memory=1000)
    given(sim, system("agent", memory=900), "n2")

    given(sim, replace(system("urgent", memory=200), priority=60))
    assert (nodes_of(sim, "agent"), nodes_of(sim, "urgent")) == (["n2"], ["n1", "n2"])
    assert isinstance(sim.allocs("agent", node="n1")[0].stopped_because, Preempted)
    assert sim.client.job("agent").groups["g"].desired == 2

    sim.client.stop_job("urgent")
    sim.settle()
    assert nodes_of(sim, "agent") == ["n1", "n2"]


# Failures


def test_a_failed_alloc_runs_again_on_its_own_node_ever_more_slowly(sim):
    sim.join("n1", "n2")
    sim.machines["n1"].broken = True
    sim.client.run_job(system("agent", restart=NO_RESTARTS))
    sim.run_for(100)
    assert isinstance(sim.waits("agent")[0], RescheduleDelay) and not is_stable(sim, "agent")

    sim.machines["n1"].broken = False
    sim.run_for(150)
    starts = [task.started for task in sim.ever_ran("agent") if task.node == "n1"]
    assert [round(at - starts[0]) for at in starts] == [0, 30, 90, 210]
    assert nodes_of(sim, "agent") == ["n1", "n2"] and is_stable(sim, "agent")


def test_a_lost_alloc_is_not_replaced_until_its_node_returns(sim):
    given(sim, system("agent", env={"STOP": 3}), "n1", "n2")

    sim.partition("n1")
    sim.settle()
    assert [alloc.status for alloc in sim.allocs("agent")] == ["lost", "running"]
    assert not sim.waits("agent") and sim.client.job("agent").groups["g"].desired == 1

    sim.mend("n1")
    sim.settle()
    assert (nodes_of(sim, "agent"), runs_of(sim, "agent")) == (["n1", "n2"], ["n1", "n1", "n2"])


@pytest.mark.parametrize(("away", "runs"), [(20, ["n1", "n2"]), (90, ["n1", "n1", "n2"])])
def test_with_lost_after_an_alloc_outlasts_a_short_partition(sim, away, runs):
    given(sim, system("agent", disconnect=Disconnect(lost_after=60)), "n1", "n2")

    sim.partition("n1")
    sim.run_for(away)
    sim.mend("n1")
    sim.settle()
    assert (nodes_of(sim, "agent"), runs_of(sim, "agent")) == (["n1", "n2"], runs)


# Updates


def test_an_update_keeps_its_pace_however_many_evaluations_arrive(sim):
    nodes, update = [f"n{n}" for n in range(6)], replace(BRISK, max_parallel=2)
    given(sim, system("agent", env={"V": 1}, update=update), *nodes)

    sim.client.run_job(system("agent", env={"V": 2}, update=update))
    sim.run_for(1)
    sim.terminate("n0")
    for _ in range(4):
        sim.client.evaluate_job("agent")
        sim.run_for(0.5)
    sim.start("n0")
    assert stop_times(sim, "agent") == [0, 0] and not is_stable(sim, "agent")

    sim.settle()
    assert versions_of(sim, "agent") == dict.fromkeys(nodes, "2")
    times = stop_times(sim, "agent")
    assert len(times) == 6 and all(
        later - earlier >= 4 for earlier, later in zip(times, times[2:], strict=False)
    )
    rollout = sim.client.job_rollouts("agent")[-1]
    assert (rollout.status, rollout.groups["g"].desired, rollout.groups["g"].healthy) == ("successful", 6, 6)


def test_stagger_spaces_the_waves_of_an_update(sim):
    update = replace(BRISK, stagger=12)
    given(sim, system("agent", env={"V": 1}, update=update), "n1", "n2", "n3")

    given(sim, system("agent", env={"V": 2}, update=update))
    assert stop_times(sim, "agent") == [0, 12, 24]


def test_a_version_that_never_turns_healthy_gets_no_further_than_one_node(sim):
    given(sim, system("agent", env={"V": 1}), "n1", "n2", "n3")

    sim.client.run_job(system("agent", env={"V": 2, "RUN": 1, "EXIT": 1}, restart=NO_RESTARTS))
    sim.run_for(200)
    assert versions_of(sim, "agent") == {"n2": "1", "n3": "1"}
    assert sim.client.job_rollouts("agent")[-1].status == "failed"


def test_a_node_that_falls_silent_on_a_new_version_holds_the_update_until_it_is_set_aside(sim):
    given(sim, system("agent", env={"V": 1}), "n1", "n2")

    sim.client.run_job(system("agent", env={"V": 2}))
    sim.run_until(lambda: versions_of(sim, "agent").get("n1") == "2")
    sim.cut_power("n1")
    sim.run_for(100)
    assert versions_of(sim, "agent") == {"n2": "1"} and isinstance(sim.waits("agent")[0], Paced)

    sim.client.set_eligibility("n1", False)
    sim.settle()
    assert versions_of(sim, "agent") == {"n2": "2"}


def test_nodes_that_are_down_or_never_had_room_hold_no_update_up(sim):
    sim.join("small", memory=50)
    given(sim, system("agent", env={"V": 1}, update=BRISK), "n1", "n2", "n3")
    sim.cut_power("n1")
    sim.settle()

    given(sim, system("agent", env={"V": 2}, update=BRISK))
    assert versions_of(sim, "agent") == {"n2": "2", "n3": "2"}


@pytest.mark.parametrize(("is_updating", "version"), [(False, "2"), (True, "1")])
def test_a_node_that_lost_its_room_holds_an_update_up_only_if_the_update_gave_that_away(
    sim, is_updating, version
):
    sim.join("n1", memory=500, meta={"rack": "a"})
    given(sim, system("agent", env={"V": 1, "STOP": 3}, update=BRISK), "n2")
    urgent = replace(system("urgent", memory=450, constraints=IN_RACK_A), priority=90)

    if not is_updating:
        given(sim, urgent)
    sim.client.run_job(system("agent", env={"V": 2}, update=BRISK))
    given(sim, urgent)
    assert (nodes_of(sim, "urgent"), versions_of(sim, "agent")) == (["n1"], {"n2": version})


def test_an_update_stops_no_alloc_whose_own_node_has_no_room_for_the_next(sim):
    sim.join("n1", memory=500)
    given(sim, system("agent", env={"V": 1}, update=BRISK), "n2")

    given(sim, system("agent", env={"V": 2}, update=BRISK, memory=600))
    assert versions_of(sim, "agent") == {"n1": "1", "n2": "2"}
    assert [(wait.missing, wait.for_update) for wait in sim.waits("agent")] == [(1, True)]


# Commands


def test_it_scales_to_none_and_back_but_not_to_two(sim):
    given(sim, system("agent"), "n1", "n2")

    sim.client.scale_job("agent", 0)
    sim.settle()
    assert (nodes_of(sim, "agent"), sim.waits("agent")) == ([], [])
    sim.client.collect_garbage()

    sim.client.scale_job("agent", 1)
    sim.settle()
    assert nodes_of(sim, "agent") == ["n1", "n2"]
    with pytest.raises(Refused, match="count"):
        sim.client.scale_job("agent", 2)


def test_a_stopped_alloc_is_replaced_on_its_own_node(sim):
    given(sim, system("agent", env={"STOP": 3}), "n1", "n2")

    sim.client.stop_alloc(sim.allocs("agent", node="n2")[0].id)
    sim.settle()
    assert (nodes_of(sim, "agent"), runs_of(sim, "agent")) == (["n1", "n2"], ["n1", "n2", "n2"])


def test_its_name_does_not_pick_one_of_several_allocs(sim):
    given(sim, system("agent"), "n1")
    assert sim.client.alloc("agent[0]").node == "n1"

    sim.join("n2")
    sim.settle()
    with pytest.raises(Refused, match="matches 2 allocs"):
        sim.client.stop_alloc("agent[0]")


@pytest.mark.parametrize("purge", [False, True])
@pytest.mark.parametrize("earlier", [system, service])
def test_run_again_it_waits_for_what_ran_under_its_name_to_exit(sim, earlier, purge):
    given(sim, earlier("agent", env={"STOP": 3}), "n1", "n2")

    sim.client.stop_job("agent", purge=purge)
    given(sim, system("agent"))
    assert nodes_of(sim, "agent") == ["n1", "n2"] and is_stable(sim, "agent")

    sim.client.stop_job("agent")
    given(sim, service("agent", 3))
    assert sorted(task.name for task in sim.running()) == [f"agent.g[{index}]" for index in range(3)]


def test_a_restore_adopts_the_alloc_of_every_node(sim):
    given(sim, system("agent"), "n1")
    backup = sim.client.backup()
    sim.join("n2", "n3")
    sim.settle()

    sim.restore(backup)
    sim.settle()
    assert nodes_of(sim, "agent") == runs_of(sim, "agent") == ["n1", "n2", "n3"]
    assert sim.client.job("agent").groups["g"].healthy == 3


def test_a_held_service_may_be_run_as_a_system_job(sim):
    sim.join("n1", "n2")
    backup = sim.client.backup()
    given(sim, service("agent", 3))
    sim.restore(backup)
    sim.settle()
    assert sim.client.job("agent").held

    given(sim, system("agent"))
    assert nodes_of(sim, "agent") == ["n1", "n2"]
    assert all(alloc.per_node for alloc in sim.allocs("agent", status="running"))


# Drains


@pytest.mark.parametrize("force", [False, True])
def test_a_drain_stops_it_last_and_it_returns_with_the_node(sim, force):
    given(sim, system("agent"), "n1")
    sim.client.run_job(service("web", env={"STOP": 3}))
    sim.client.run_job(batch("work", takes=40))
    sim.run_for(15)
    sim.join("n2")

    sim.client.drain_node("n1", force=force)
    sim.run_until(lambda: not sim.truth.drains)
    agent, *others = (task for task in sim.promises.tasks if task.node == "n1")
    assert len(others) == 2 and agent.stop_sent > max(task.ended for task in others)
    assert nodes_of(sim, "agent") == ["n2"]

    sim.client.set_eligibility("n1", True)
    sim.settle()
    assert nodes_of(sim, "agent") == ["n1", "n2"]


@pytest.mark.parametrize("force", [False, True])
def test_a_drain_that_ignores_system_jobs_ends_with_them_running(sim, force):
    given(sim, system("agent"), "n1")
    given(sim, service("web"))
    sim.join("n2")

    sim.client.drain_node("n1", force=force, ignore_system=True)
    sim.settle()
    assert nodes_of(sim, "agent") == runs_of(sim, "agent") == ["n1", "n2"]
    note = sim.client.node("n1").node.last_drain
    assert (nodes_of(sim, "web"), sim.client.drains(), note.status, note.ignore_system) == (
        ["n2"],
        [],
        "complete",
        True,
    )


def test_it_holds_no_turn_though_it_fails_elsewhere_or_is_out_of_reach(sim):
    sim.join("n1", "n2", "n3")
    sim.machines["n3"].broken = True
    sim.client.run_job(system("agent", disconnect=Disconnect(replace=False)))
    sim.run_for(15)
    sim.partition("n2")
    sim.run_for(15)

    sim.client.drain_node("n1")
    sim.client.drain_node("n2")
    sim.run_until(lambda: not sim.truth.drains, within=5)


# Sysbatch jobs


def test_a_sysbatch_job_runs_once_on_each_node_and_on_one_that_joins_later(sim):
    given(sim, sysbatch("setup"), "n1", "n2")
    assert sim.client.job("setup").status == "dead"

    sim.join("n3")
    sim.run_until(lambda: sim.running("setup"))
    assert sim.client.job("setup").status == "running"
    sim.settle()
    given(sim, sysbatch("setup"))
    assert (runs_of(sim, "setup"), sim.client.job("setup").status) == (["n1", "n2", "n3"], "dead")


def test_success_outlasts_collection_and_the_removal_of_the_node(sim):
    sim.join("full", memory=1000)
    given(sim, service("hog", memory=950))
    given(sim, sysbatch("setup"), "n1", "n2")
    sim.cut_power("n1")
    sim.settle()

    sim.client.collect_garbage()
    assert "n1" not in sim.truth.nodes
    sim.start("n1")
    sim.client.evaluate_job("setup")
    sim.settle()
    assert runs_of(sim, "setup") == ["n1", "n2"]

    sim.client.stop_job("hog")
    sim.settle()
    assert runs_of(sim, "setup") == ["full", "n1", "n2"]


def test_success_outlasts_scaling_and_a_change_of_meta_but_not_a_change_of_the_work(sim):
    sim.join("n1", "n2", meta={"rack": "a"})
    given(sim, sysbatch("setup", constraints=IN_RACK_A))

    for rack, count in ("b", 0), ("a", 1):
        move_to_rack(sim, "n1", rack)
        sim.settle()
        sim.client.scale_job("setup", count)
        sim.settle()
    assert runs_of(sim, "setup") == ["n1", "n2"]

    given(sim, sysbatch("setup", takes=6, constraints=IN_RACK_A))
    assert runs_of(sim, "setup") == ["n1", "n1", "n2", "n2"]


def test_a_failed_run_is_repeated_only_if_asked_for(sim):
    sim.join("n1", "n2")
    sim.machines["n1"].broken = True
    given(sim, sysbatch("setup", restart=NO_RESTARTS))
    sim.machines["n1"].broken = False
    for eligible in False, True:
        sim.client.set_eligibility("n1", eligible)
        sim.run_for(60)
    assert (runs_of(sim, "setup"), sim.client.job("setup").status) == (["n1", "n2"], "dead")

    sim.client.stop_alloc(sim.allocs("setup", status="failed")[0].id)
    sim.settle()
    assert runs_of(sim, "setup") == ["n1", "n1", "n2"]


def test_a_run_that_succeeded_behind_a_partition_is_not_repeated(sim):
    sim.join("n1", "n2")
    sim.client.run_job(sysbatch("setup", takes=20))
    sim.run_for(1)

    sim.partition("n1")
    sim.run_for(40)
    sim.mend("n1")
    sim.settle()
    assert runs_of(sim, "setup") == ["n1", "n2"]
    assert sim.client.job("setup").groups["g"].complete == 2


@pytest.mark.parametrize(("force", "runs"), [(False, 1), (True, 2)])
def test_a_drain_lets_a_run_finish_and_one_that_is_cut_short_is_repeated(sim, force, runs):
    sim.join("n1")
    sim.client.run_job(sysbatch("setup", takes=10))
    sim.run_for(1)

    sim.client.drain_node("n1", force=force)
    sim.settle()
    sim.client.set_eligibility("n1", True)
    sim.settle()
    assert [task.succeeded for task in sim.ever_ran("setup")] == [False, True][-runs:]


def test_a_new_node_does_not_repeat_launches_that_have_finished(sim):
    given(sim, replace(sysbatch("chore"), parameterized=Parameterized()), "n1")
    child = sim.client.dispatch_job("chore").subject
    sim.settle()
    assert sim.client.job("chore").children == Children(dead=1)

    sim.join("n2")
    sim.settle()
    assert runs_of(sim, child) == ["n1"]

    sim.client.collect_garbage()
    assert [view.key.id for view in sim.client.jobs()] == ["chore"]


def test_a_finished_launch_costs_nothing_when_nodes_change_until_an_alloc_stop_reopens_it(sim):
    sim.join("n1", "n2")
    sim.machines["n1"].broken = True
    given(sim, replace(sysbatch("chore", takes=60, restart=NO_RESTARTS), parameterized=Parameterized()))
    child = sim.client.dispatch_job("chore").subject
    sim.run_for(5)
    sim.cut_power("n2")
    sim.settle()
    assert not sim.truth.relations.per_node

    sim.machines["n1"].broken = False
    sim.start("n2")
    sim.client.evaluate_job(child)
    sim.run_for(30)
    assert runs_of(sim, child) == ["n1", "n2"]

    sim.client.stop_alloc(sim.allocs(child, status="failed")[0].id)
    sim.run_for(30)
    assert runs_of(sim, child) == ["n1", "n1", "n2", "n2"]
