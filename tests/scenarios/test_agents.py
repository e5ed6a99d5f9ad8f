import pytest

from roust_protocol.model.job import Amounts
from tests.sim.faults import AGENT_STEPS
from tests.sim.jobs import batch, service


def test_a_finished_batch_task_does_not_run_again_after_an_agent_restart(sim):
    sim.join("n1")
    sim.client.run_job(batch("work"))
    sim.settle()
    began = sim.now
    sim.kill("n1")
    sim.start("n1")
    sim.settle(quiet=90)
    assert len(sim.ever_ran("work")) == 1 and not sim.story("work", since=began)


@pytest.mark.parametrize("passes", range(3))
@pytest.mark.parametrize("step", AGENT_STEPS)
def test_a_batch_task_runs_once_wherever_its_agent_is_killed(sim, step, passes):
    sim.join("n1")
    sim.run_for(1)

    def crash():
        sim.kill("n1")
        sim.loop.outside(1.5, sim.start, "n1")

    sim.processes["n1"].trap = (step, passes, crash)
    sim.client.run_job(batch("work", takes=1))
    sim.settle()
    assert len(sim.ever_ran("work")) == 1
    assert [alloc.progress.succeeded for alloc in sim.allocs("work")] == [True]


def test_a_reattached_task_is_gone_before_it_is_reported_stopped(sim):
    sim.join("n1")
    sim.client.run_job(service("web", env={"STOP": 3}))
    sim.settle()
    sim.kill("n1")
    sim.start("n1")
    sim.client.stop_job("web")
    sim.run_until(lambda: sim.allocs("web")[0].status == "complete")
    assert not sim.running() and len(sim.ever_ran("web")) == 1


@pytest.mark.parametrize("orders_missed", [False, True])
def test_purged_jobs_stop_on_the_node_even_if_nothing_else_ever_changes(sim, orders_missed):
    sim.join("n1")
    for name in ("stays", "a", "b", "c"):
        sim.client.run_job(service(name))
    sim.settle()
    sim.client.stop_job("a", purge=True)
    if orders_missed:
        sim.network.deaf.add("n1")
    sim.client.stop_job("b", purge=True)
    sim.client.stop_job("c", purge=True)
    sim.run_for(0.1)
    sim.mend("n1")
    sim.settle()
    assert sim.running() == sim.ever_ran("stays")
    assert [alloc.job.id for alloc in sim.truth.allocs.values()] == ["stays"]


def test_an_alloc_stopped_before_its_node_heard_of_it_never_starts(sim):
    sim.join("n1")
    sim.run_for(1)
    sim.network.deaf.add("n1")
    sim.client.run_job(service("web"))
    sim.client.stop_job("web")
    sim.run_for(0.1)
    sim.mend("n1")
    sim.settle()
    assert not sim.ever_ran("web") and sim.client.node("n1").claimed == Amounts()


def given_a_node_that_the_cluster_has_forgotten(sim):
    sim.join("n1", memory=1000)
    sim.client.run_job(service("old", memory=900, env={"STOP": 4}))
    sim.settle()
    sim.partition("n1")
    sim.client.stop_job("old", purge=True)
    sim.client.purge_node("n1")
    sim.run_until(lambda: not sim.truth.allocs, within=400)


def test_a_forgotten_node_is_not_drained_until_its_leftovers_have_exited(sim):
    given_a_node_that_the_cluster_has_forgotten(sim)
    sim.mend("n1")
    sim.run_until(lambda: sim.truth.nodes)
    sim.client.drain_node("n1")
    sim.run_until(lambda: sim.truth.nodes["n1"].drained_at)
    assert not sim.running()


def test_a_forgotten_node_gets_no_work_until_its_leftovers_have_exited(sim):
    given_a_node_that_the_cluster_has_forgotten(sim)
    sim.client.run_job(service("new", memory=900))
    sim.mend("n1")
    sim.settle()
    (old,), (new,) = sim.ever_ran("old"), sim.ever_ran("new")
    assert new.started >= old.ended


def test_an_agent_refuses_another_clusters_orders(sim):
    sim.join("n1")
    sim.client.run_job(service("web"))
    sim.settle()
    sim.found_another_cluster()
    sim.run_for(30)
    assert "this node's data belongs to cluster" in sim.complaints[0]
    assert len(sim.running("web")) == 1 and not sim.truth.nodes


def test_after_a_reboot_with_no_servers_tasks_start_again_within_a_minute(sim):
    sim.join("n1")
    sim.client.run_job(service("web"))
    sim.settle()
    for server in sim.servers:
        sim.kill(server)
    sim.cut_power("n1")
    sim.start("n1")
    sim.run_for(55)
    assert not sim.running()
    sim.run_until(lambda: sim.running("web"), within=8)
