import pytest

from roust import Refused
from tests.sim.jobs import batch


def runs(sim):
    return [(task.name, task.succeeded) for task in sim.ever_ran("work")]


def test_work_that_succeeded_is_never_replaced(sim):
    sim.join("n1", "n2")
    sim.client.run_job(batch("work", 2))
    sim.settle()
    assert sim.client.job("work").status == "dead"

    sim.client.drain_node("n1", force=True)
    sim.cut_power("n2")
    sim.join("n3")
    sim.kill(sim.leader)
    sim.client.run_job(batch("work", 2))
    with pytest.raises(Refused, match="it has succeeded"):
        sim.client.stop_alloc("work[0]")
    sim.settle()
    assert runs(sim) == [("work.g[0]", True), ("work.g[1]", True)]


def test_a_drain_lets_batch_work_finish(sim):
    sim.join("n1", "n2")
    sim.client.run_job(batch("work", takes=60))
    sim.client.drain_node("n1")
    sim.run_for(30)
    assert [str(wait) for wait in sim.client.drains()[0].waits] == [
        "letting 1 alloc of batch group work.g finish"
    ]
    sim.settle(quiet=40)
    assert runs(sim) == [("work.g[0]", True)] and not sim.client.drains()


@pytest.mark.parametrize("cut_short_by", ["a deadline", "alloc stop", "a power cut"])
def test_work_that_we_cut_short_is_replaced(sim, cut_short_by):
    sim.join("n1", "n2")
    sim.client.run_job(batch("work", takes=30))
    sim.run_for(1)
    {
        "a deadline": lambda: sim.client.drain_node("n1", deadline=5),
        "alloc stop": lambda: sim.client.stop_alloc("work[0]"),
        "a power cut": lambda: sim.cut_power("n1"),
    }[cut_short_by]()
    sim.settle(quiet=40)
    assert runs(sim) == [("work.g[0]", False), ("work.g[0]", True)]


def test_work_that_succeeds_while_its_stop_is_on_the_way_is_not_replaced(sim):
    sim.join("n1", "n2")
    sim.client.run_job(batch("work", takes=2))
    sim.run_for(1)
    sim.freeze("n1")
    sim.client.drain_node("n1", force=True)
    sim.run_for(2)
    sim.thaw("n1")
    sim.settle()
    assert runs(sim) == [("work.g[0]", True)]


def test_a_new_version_stops_the_old_versions_allocs_and_does_the_work_again(sim):
    sim.join("n1")
    sim.client.run_job(batch("work", 2, takes=100))
    sim.run_for(1)
    sim.client.run_job(batch("work", 2, takes=1))
    sim.settle()
    assert [succeeded for _, succeeded in runs(sim)] == [False, False, True, True]
    assert {str(alloc.stopped_because) for alloc in sim.allocs("work", version=0)} == {
        "version 1 changes task.env"
    }


def test_scaling_runs_only_the_indexes_that_have_not_succeeded(sim):
    sim.join("n1")
    sim.client.run_job(batch("work", 2))
    for count in (1, 3):
        sim.settle()
        sim.client.scale_job("work", count)
    sim.settle()
    assert runs(sim) == [("work.g[0]", True), ("work.g[1]", True), ("work.g[2]", True)]


def test_stopping_a_finished_job_and_running_it_repeats_the_work(sim):
    sim.join("n1")
    sim.client.run_job(batch("work"))
    sim.settle()
    sim.client.stop_job("work")
    sim.client.run_job(batch("work"))
    sim.settle()
    assert runs(sim) == [("work.g[0]", True)] * 2


def test_more_work_than_fits_runs_in_waves_each_piece_once(sim):
    sim.join("n1", "n2", memory=1000)
    sim.client.run_job(batch("work", 95, memory=200))
    sim.settle()
    assert sorted(runs(sim)) == sorted((f"work.g[{index}]", True) for index in range(95))
    assert len(sim.client.job_evaluations("work")) == 1
