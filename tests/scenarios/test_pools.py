import pytest
from msgspec.structs import replace

from roust import Denied, NotFound, Refused
from tests.sim.jobs import batch, service


def names(sim):
    return [pool.name for pool in sim.client.node_pools()]


def nodes_used(sim, job_id, pool):
    """By two allocs of different groups, which nothing but the algorithm keeps together or apart."""
    job = service(job_id, memory=500)
    groups = (job.groups[0], replace(job.groups[0], name="other"))
    sim.client.run_job(replace(job, node_pool=pool, groups=groups))
    sim.settle()
    used = {alloc.node for alloc in sim.allocs(job_id)}
    sim.client.stop_job(job_id)
    sim.settle()
    return len(used)


def test_a_pool_is_made_changed_and_deleted_and_a_backup_keeps_it(sim):
    sim.client.apply_node_pool("gpu", description="First", meta={"a": "b"})
    sim.client.apply_node_pool("gpu", description="Second", algorithm="spread")
    sim.client.configure_scheduling(preempts={"batch": True})
    sim.restore(sim.client.backup())

    gpu = sim.client.node_pool("gpu")
    assert (gpu.description, gpu.meta, gpu.algorithm) == ("Second", {}, "spread")
    assert 1 < gpu.created_index < gpu.modified_index
    assert sim.client.scheduling().preempting == ("batch", "system")
    sim.client.delete_node_pool("gpu")
    assert names(sim) == ["all", "default"]
    with pytest.raises(NotFound, match="roust node pool list"):
        sim.client.delete_node_pool("gpu")


def test_a_pool_stays_while_it_has_a_node_or_a_job(sim):
    sim.join("n1", pool="gpu")
    assert names(sim) == ["all", "default", "gpu"]
    sim.client.run_job(replace(service("train"), node_pool="gpu"))
    with pytest.raises(Refused, match="has nodes: n1"):
        sim.client.delete_node_pool("gpu")

    sim.cut_power("n1")
    sim.client.purge_node("n1")
    with pytest.raises(Refused, match="not dead: train"):
        sim.client.delete_node_pool("gpu")

    sim.client.stop_job("train")
    sim.settle()
    sim.client.delete_node_pool("gpu")
    assert names(sim) == ["all", "default"]


def test_the_built_in_pools_and_unfit_names_are_refused(sim):
    for name in ("all", "default"):
        with pytest.raises(Refused, match="built in, and cannot be changed"):
            sim.client.apply_node_pool(name)
        with pytest.raises(Refused, match="built in, and cannot be deleted"):
            sim.client.delete_node_pool(name)
    for name in ("", "*", "a.b", "a b", "é", "a\n", "a" * 129):
        with pytest.raises(Refused, match="cannot name a node pool"):
            sim.client.apply_node_pool(name)
    assert names(sim) == ["all", "default"]


def test_the_number_of_pools_is_limited(monkeypatch, sim):
    monkeypatch.setattr("roust_server.controllers.pools.MAX_POOLS", 3)
    sim.client.apply_node_pool("third")
    with pytest.raises(Refused, match="limit of 3"):
        sim.client.apply_node_pool("fourth")
    sim.client.apply_node_pool("third", description="It can still be changed")


def test_a_pools_algorithm_overrides_the_clusters(sim):
    sim.join("n1", "n2", pool="gpu")
    assert nodes_used(sim, "packed", "gpu") == 1
    sim.client.configure_scheduling(algorithm="spread")
    assert nodes_used(sim, "spread", "gpu") == 2
    sim.client.apply_node_pool("gpu", algorithm="binpack")
    assert nodes_used(sim, "packed-again", "gpu") == 1


def test_the_configuration_keeps_what_a_change_leaves_out_and_checks_its_index(sim):
    first = sim.client.scheduling()
    sim.client.configure_scheduling(algorithm="spread", check_index=first.modified_index)
    sim.client.configure_scheduling(preempts={"service": True, "system": False})
    with pytest.raises(Refused, match="read it again"):
        sim.client.configure_scheduling(algorithm="binpack", check_index=first.modified_index)

    now = sim.client.scheduling()
    assert (now.algorithm, now.preempting) == ("spread", ("service",))


def test_reading_them_is_not_enough_to_change_them(sim):
    reader = sim.client_with("node-write", "operator-read")
    assert reader.node_pool("all") and reader.scheduling()
    with pytest.raises(Denied):
        reader.apply_node_pool("gpu")
    with pytest.raises(Denied):
        reader.configure_scheduling(algorithm="spread")


def test_a_dead_job_is_not_scaled_up_in_a_pool_that_has_gone(sim):
    sim.client.apply_node_pool("gpu")
    sim.client.run_job(replace(batch("train", 0), node_pool="gpu"))
    sim.settle()
    sim.client.delete_node_pool("gpu")
    with pytest.raises(Refused, match="nonexistent node pool"):
        sim.client.scale_job("train", 1)
