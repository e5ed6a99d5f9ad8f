"""A server or an agent restarts with a wrong clock."""

import contextlib

import pytest
from msgspec.structs import replace

from roust import Disconnect, Restart
from tests.sim.cluster import SETTINGS, Sim
from tests.sim.jobs import batch, service
from tests.sim.loop import EPOCH

HOUR = 3600


def error_in_cluster_time(sim):
    return sim.client.roster().now - EPOCH - sim.now


def time_to_take_over(sim):
    began, epoch = sim.now, sim.truth.cluster.epoch
    sim.run_until(lambda: sim.truth.cluster.epoch > epoch)
    return sim.now - began


@pytest.mark.parametrize("wrong_by", [HOUR, -HOUR])
def test_a_standby_with_a_wrong_clock_leads_on_the_clusters_time(sim, wrong_by):
    sim.join("n1")
    sim.client.run_job(batch("work", takes=HOUR))
    sim.client.drain_node("n1", deadline=600)
    (standby,) = set(sim.servers) - {sim.leader}
    sim.restart_with_clock(standby, wrong_by)
    sim.run_for(3)
    sim.kill(sim.leader)
    assert time_to_take_over(sim) < 1.1
    assert abs(error_in_cluster_time(sim)) < 1 and "clock differs" in sim.warnings[-1]
    sim.run_for(580)
    assert sim.running()
    sim.run_until(lambda: not sim.running(), within=20)


def test_a_leader_that_comes_back_with_a_wrong_clock_lets_the_standby_go_first(sim):
    sim.run_for(5.5)
    leader = sim.leader
    sim.restart_with_clock(leader, HOUR)
    assert time_to_take_over(sim) < 1.1 and sim.leader != leader


def test_it_does_so_too_if_the_log_ends_with_a_snapshot():
    with contextlib.closing(Sim(settings=replace(SETTINGS, snapshot_after=20_000))) as sim:
        sim.run_for(3)
        leader = sim.leader
        sim.processes[leader].trap = ("snapshot landed", 0, lambda: sim.restart_with_clock(leader, HOUR))
        time_to_take_over(sim)
        assert sim.leader != leader


def test_one_that_comes_back_with_a_right_clock_does_not_wait(sim):
    sim.run_for(5.5)
    sim.restart_with_clock(sim.leader, 0)
    assert time_to_take_over(sim) < 0.1


@pytest.mark.parametrize(("servers", "longest"), [(1, 0.1), (3, 4.2)])
def test_after_an_outage_of_all_servers_their_own_clocks_count(servers, longest):
    with contextlib.closing(Sim(servers=servers)) as sim:
        sim.run_for(5)
        for server in sim.servers:
            sim.kill(server)
        sim.run_for(HOUR)
        for server in sim.servers:
            sim.start(server)
        assert time_to_take_over(sim) < longest and abs(error_in_cluster_time(sim)) < 1


@pytest.mark.parametrize("wrong_by", [HOUR, -HOUR])
def test_an_agents_timers_run_on_whatever_its_clock_does_across_restarts(sim, wrong_by):
    sim.join("n1")
    sim.client.run_job(batch("done", takes=1))
    sim.client.run_job(service("web", disconnect=Disconnect(stop_on_client_after=20)))
    sim.client.run_job(service("crashing", env={"RUN": 1}, restart=Restart(delay=15)))
    for clock in (wrong_by, wrong_by, 2 * wrong_by):
        sim.run_for(2)
        sim.restart_with_clock("n1", clock)
    sim.run_until(lambda: sim.allocs("web", available=True), within=4.2)
    sim.run_until(lambda: sim.ever_ran("crashing")[1:], within=7)
    first, second = sim.ever_ran("crashing")
    assert second.started - first.ended == pytest.approx(15, abs=0.1)
    assert len(sim.ever_ran("web")) == 1 and len(sim.machines["n1"].folders) == 3


def test_a_cut_off_agent_stops_its_group_in_time_though_its_clock_goes_back(sim):
    sim.join("n1")
    sim.client.run_job(service("web", disconnect=Disconnect(stop_on_client_after=20)))
    sim.settle()
    sim.partition("n1")
    sim.run_for(10)
    sim.restart_with_clock("n1", -HOUR)
    sim.run_until(lambda: not sim.running(), within=10.1)


def test_a_task_that_waits_to_restart_does_not_wait_out_a_clock_that_a_reboot_set_back(sim):
    sim.join("n1")
    sim.client.run_job(service("crashing", env={"RUN": 1}, restart=Restart(delay=15)))
    sim.run_for(2)
    sim.cut_power("n1")
    sim.restart_with_clock("n1", -HOUR)
    sim.run_until(lambda: sim.ever_ran("crashing")[1:], within=15.1)
