import contextlib

import pytest
from msgspec.structs import replace

from roust_protocol.timings import Timings
from tests.sim.cluster import SETTINGS, Sim
from tests.sim.jobs import batch, service

SOON = Timings(ping=1, collect=10, keep_receipts=40, keep_allocs=60, keep_jobs=200, keep_nodes=300)


@pytest.fixture
def sim():
    with contextlib.closing(Sim(settings=replace(SETTINGS, timings=SOON))) as sim:
        yield sim


def test_history_goes_and_what_runs_stays(sim):
    sim.join("n1")
    for version in range(10):
        sim.client.run_job(service("web", env={"V": version}))
        sim.run_for(1)
    assert len(sim.allocs("web")) == len(sim.machines["n1"].folders) == 10
    sim.run_for(90)

    (alloc,) = sim.allocs("web")
    assert alloc.available and sim.machines["n1"].folders == sim.machines["n1"].allocs.keys() == {alloc.id}
    assert not sim.truth.evaluations and not sim.truth.receipts
    assert [version.version for version in sim.client.job_versions("web")] == [4, 5, 6, 7, 8, 9]


def test_a_version_stays_while_an_alloc_runs_it(sim):
    sim.join("n1", memory=1000)
    for version in range(10):
        sim.client.run_job(service("web", memory=2000 if version else 500, env={"V": version}))
        sim.run_for(1)
    sim.run_for(90)
    assert [version.version for version in sim.client.job_versions("web")] == [0, 4, 5, 6, 7, 8, 9]


def test_the_record_of_success_lasts_as_long_as_the_job(sim):
    sim.join("n1", memory=1000)
    sim.client.run_job(batch("work", 2, takes=150, memory=900))
    sim.run_for(290)
    sim.kill(sim.leader)
    sim.run_for(150)
    assert [alloc.status for alloc in sim.allocs("work")] == ["complete", "complete"]
    sim.run_for(90)
    assert not sim.truth.jobs and not sim.truth.allocs and len(sim.ever_ran("work")) == 2


def test_a_stopped_job_goes_but_one_scaled_to_zero_stays(sim):
    sim.join("n1")
    sim.client.run_job(service("stopped"))
    sim.client.run_job(service("paused"))
    sim.client.stop_job("stopped")
    sim.client.scale_job("paused", 0)
    sim.run_for(230)
    assert [view.name for view in sim.client.jobs()] == ["paused"]


def test_a_node_that_stays_down_goes_with_its_lost_allocs(sim):
    sim.join("n1", "n2")
    sim.client.run_job(service("web"))
    sim.run_for(1)
    sim.cut_power("n1")
    sim.run_for(290)
    assert [alloc.node for alloc in sim.allocs("web")] == ["n1", "n2"]
    sim.run_for(50)
    assert list(sim.truth.nodes) == [alloc.node for alloc in sim.allocs("web")] == ["n2"]


@pytest.mark.parametrize("leader_dies", [False, True])
def test_an_operator_has_all_that_is_finished_collected_at_once(leader_dies):
    with contextlib.closing(Sim(settings=replace(SETTINGS, slice=2))) as sim:
        sim.join("n1", "gone")
        sim.cut_power("gone")
        sim.run_for(10)
        sim.client.create_token("lapsed", "read", ttl=1)
        sim.client.run_job(batch("work", takes=1))
        for version in range(8):
            sim.client.run_job(service("web", 2, env={"V": version}))
            sim.settle()
        receipts = len(sim.truth.receipts)

        collecting = sim.operator.spawn(sim.async_client.collect_garbage())
        sim.run_until(lambda: sim.truth.cluster.collecting)
        if leader_dies:
            sim.kill(sim.leader)
        sim.run_until(lambda: collecting.done())

        assert not sim.truth.evaluations and list(sim.truth.nodes) == ["n1"]
        assert [(a.job.id, a.available) for a in sim.truth.allocs.values()] == [("web", True)] * 2
        assert [version.version for version in sim.client.job_versions("web")] == [2, 3, 4, 5, 6, 7]
        assert len(sim.truth.receipts) == receipts + 1 and sim.truth.members.token_named("lapsed")
        sim.client.run_job(batch("later", takes=1))
        sim.run_for(400)
        assert sim.allocs("later")
