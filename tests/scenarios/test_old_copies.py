"""Somebody puts an old copy of the servers' data back, with no restore."""

import pytest

from roust import Disconnect
from tests.sim.jobs import batch, service
from tests.sim.network import Weather


def given_work_that_a_copy_lacks(sim, **options):
    sim.join("n1")
    sim.client.run_job(service("old", **options))
    sim.settle()
    copy = sim.copy_data()
    sim.client.run_job(service("new", **options))
    sim.settle()
    return copy


def change_leader(sim):
    leader, epoch = sim.leader, sim.truth.cluster.epoch
    sim.kill(leader)
    sim.start(leader)
    sim.run_until(lambda: sim.truth.cluster.epoch > epoch)


def is_untouched(sim):
    return len(sim.running()) == 2 and sim.running() == sim.promises.tasks


def test_a_node_that_is_ahead_gets_no_work_and_keeps_its_own_until_the_operator_recovers(sim):
    sim.put_back(given_work_that_a_copy_lacks(sim))
    sim.run_until(lambda: sim.truth.nodes["n1"].status == "ahead", within=10)
    assert "`roust cluster recover`" in str(sim.client.node("n1").node.because)
    sim.client.run_job(service("third"))
    sim.run_for(300)
    assert is_untouched(sim) and sim.waits("third")[0].ruled_out == {"ahead": 1}

    sim.client.recover()
    sim.settle()
    assert sim.client.job("new").held and sim.running() == sim.promises.tasks and len(sim.running()) == 3


@pytest.mark.parametrize("takeovers", [0, 1, 3])
def test_it_stays_ahead_when_the_copy_overtakes_it_unseen(sim, takeovers):
    copy = given_work_that_a_copy_lacks(sim, disconnect=Disconnect(replace=False))
    change_leader(sim)  # the copy will open an epoch with the same number
    sim.run_for(3)
    remembered = sim.truth.index
    sim.partition("n1")
    sim.put_back(copy)
    while sim.truth.index < 2 * remembered:
        sim.client.set_eligibility("n1", True)
    for _ in range(takeovers):
        change_leader(sim)
    sim.mend("n1")
    sim.run_for(100)
    assert is_untouched(sim) and sim.truth.nodes["n1"].status == "ahead"


def test_it_stays_ahead_across_restarts_of_its_agent_and_of_the_leader(sim):
    sim.put_back(given_work_that_a_copy_lacks(sim))
    sim.run_for(5)
    sim.terminate("n1")
    change_leader(sim)
    sim.run_for(30)
    sim.start("n1")
    sim.run_for(100)
    assert is_untouched(sim) and sim.truth.nodes["n1"].status == "ahead" and sim.allocs("old", live=True)


def test_recovering_waits_afresh_for_nodes_that_the_copy_lacks(sim):
    sim.put_back(given_work_that_a_copy_lacks(sim))
    sim.run_for(60)
    sim.client.recover()
    sim.run_for(7)
    assert sim.truth.cluster.recovering and not sim.client.roster().awaited


def test_it_is_not_called_drained(sim):
    sim.join("n1")
    copy = sim.copy_data()
    sim.client.run_job(service("new"))
    sim.settle()
    sim.put_back(copy)
    sim.run_until(lambda: sim.truth.nodes["n1"].status == "ahead")
    sim.client.drain_node("n1", force=True)
    sim.settle()
    assert "`roust cluster recover`" in str(sim.client.drains()[0].waits[0]) and sim.running()


def test_a_group_that_stops_itself_when_cut_off_runs_on(sim):
    sim.put_back(given_work_that_a_copy_lacks(sim, disconnect=Disconnect(stop_on_client_after=10)))
    sim.run_for(100)
    assert is_untouched(sim)


def test_but_it_does_stop_once_the_leader_is_counting_on_that(sim):
    copy = given_work_that_a_copy_lacks(sim, disconnect=Disconnect(stop_on_client_after=30))
    sim.partition("n1")
    sim.put_back(copy)
    sim.run_until(lambda: sim.truth.nodes["n1"].status == "down")
    sim.mend("n1")
    sim.run_for(30)
    assert sim.truth.nodes["n1"].status == "ahead" and not sim.running()


def test_a_node_whose_name_the_copy_gives_to_another_keeps_its_tasks(sim):
    sim.join("n1")
    sim.client.run_job(service("web"))
    copy = sim.copy_data()
    sim.cut_power("n1")
    sim.settle()
    sim.join_twin("n1")
    sim.settle()
    (task,) = sim.running()
    sim.put_back(copy)
    sim.run_for(60)
    assert sim.running() == [task] and sim.truth.nodes["n1"].status == "ahead"


def test_a_copy_that_lacks_nothing_needs_no_recovery(sim):
    given_work_that_a_copy_lacks(sim)
    sim.put_back(sim.copy_data())
    sim.client.run_job(service("third"))
    sim.run_until(lambda: sim.running("third"), within=1)


def test_late_messages_and_unseen_takeovers_do_not_put_a_node_ahead(sim):
    given_work_that_a_copy_lacks(sim, disconnect=Disconnect(replace=False))
    for number in range(10):
        sim.freeze("n1")
        for _ in range(number % 3):
            change_leader(sim)
        sim.client.scale_job("new", number + 1)
        sim.network.weather = Weather(duplication=0.5, lateness=0.4, longest_delay=6)
        sim.thaw("n1")
        sim.run_for(5)
        sim.network.weather = Weather()
    sim.settle()
    assert not sim.promises.rare["node ahead"] and len(sim.running("new")) == 10


def test_a_node_that_is_ahead_remembers_what_succeeded_however_long_the_outage_was(sim):
    sim.join("n1", memory=250)
    sim.client.run_job(batch("work", 6))
    copy = sim.copy_data()
    sim.settle()
    for server in sim.servers:
        sim.kill(server)
    sim.run_for(sim.settings.timings.keep_allocs + 400)
    sim.put_back(copy)
    sim.run_for(30)

    sim.client.recover()
    sim.settle()
    assert len(sim.ever_ran("work")) == 6
