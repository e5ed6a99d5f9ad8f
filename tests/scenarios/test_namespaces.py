import pytest
from msgspec.structs import replace

from roust import Denied, NotFound, Refused
from roust_protocol import queries as q
from roust_protocol.commands import ActOnAlloc, StopJob
from roust_protocol.model.job import JobKey
from tests.sim.jobs import service

PAYROLL = replace(service("payroll"), namespace="theirs")


def names(client):
    return [namespace.name for namespace in client.namespaces()]


def test_a_namespace_is_made_before_its_jobs_and_deleted_after_them(sim):
    sim.join("n1")
    with pytest.raises(Refused, match="`roust namespace apply theirs` creates it"):
        sim.client.run_job(PAYROLL)
    sim.client.apply_namespace("theirs")
    sim.client.run_job(PAYROLL)
    sim.client.apply_namespace("theirs", description="Finance", meta={"a": "b"})
    theirs = sim.client.namespaces()[1]
    assert (theirs.description, theirs.meta) == ("Finance", {"a": "b"})
    assert 1 < theirs.created_index < theirs.modified_index
    with pytest.raises(Refused, match="not dead: payroll"):
        sim.client.delete_namespace("theirs")

    sim.client.call(StopJob(PAYROLL.key), object)
    sim.settle()
    sim.client.delete_namespace("theirs")
    sim.restore(sim.client.backup())
    assert names(sim.client) == ["default"] and not sim.truth.jobs


@pytest.mark.parametrize("name", ["", "*", "a.b", "a b", "é", "a\n", "a" * 129])
def test_an_unfit_name_is_refused(sim, name):
    with pytest.raises(Refused, match="cannot name a namespace"):
        sim.client.apply_namespace(name)


def test_the_default_namespace_stays(sim):
    with pytest.raises(Refused, match="cannot be deleted"):
        sim.client.delete_namespace("default")


def test_an_adopted_job_brings_its_namespace_back(sim):
    sim.join("n1")
    backup = sim.client.backup()
    sim.client.apply_namespace("theirs")
    sim.client.run_job(PAYROLL)
    sim.settle()
    sim.restore(backup)
    sim.run_until(lambda: not sim.truth.cluster.recovering)
    assert names(sim.client) == ["default", "theirs"] and sim.client.run_job(PAYROLL)


def test_asking_about_every_namespace_shows_only_those_of_the_token(sim):
    sim.join("n1")
    sim.client.apply_namespace("theirs")
    evaluation = sim.client.run_job(PAYROLL).evaluation
    sim.client.run_job(service("web"))
    sim.settle()
    (alloc,), rollout = sim.truth.jobs[PAYROLL.key].allocs, sim.truth.evaluations[evaluation].rollout
    mine = sim.client_with("write", "node-read")
    narrow = [
        q.PageJobs("*", prefix="pay"),
        q.PageAllocs("*", prefix=alloc[:4]),
        q.PageAllocs("*", job="payroll"),
        q.PageAllocs("*", evaluation=evaluation),
        q.PageEvaluations("*", prefix=evaluation),
        q.PageRollouts("*", prefix=rollout),
    ]
    wide = [
        q.PageJobs("*"),
        q.PageAllocs("*"),
        q.PageAllocs("*", node="n1"),
        q.PageEvaluations("*"),
        q.PageRollouts("*"),
    ]
    for query in (*narrow, *wide, q.ReadEvents("*", after=0), q.ListNamespaces()):
        assert "theirs" in str(sim.client.call(query, object))
        assert "theirs" not in str(mine.call(query, object))
    for query in (
        q.GetAlloc("*", alloc),
        q.GetAllocDetail("*", alloc),
        q.GetEvaluation("*", evaluation),
        q.GetRollout("*", rollout),
    ):
        assert "payroll" in str(sim.client.call(query, object))
        with pytest.raises(NotFound):
            mine.call(query, object)
    with pytest.raises(Denied):
        mine.call(ActOnAlloc("*", alloc, "stop"), object)


def test_the_jobs_of_all_namespaces_are_paged_in_order(sim):
    keys = [JobKey(namespace, job) for namespace in ("a", "a-b", "default") for job in ("x", "x.1", "y")]
    for key in reversed(keys):
        sim.client.apply_namespace(key.namespace)
        sim.client.run_job(replace(service(key.id), namespace=key.namespace))
    for reverse in (False, True):
        found, start = [], ""
        for _ in range(3):
            page, _ = sim.client.call(
                q.PageJobs("*", prefix="x", start=start, limit=2, reverse=reverse), dict
            )
            found, start = found + [JobKey(**row["key"]) for row in page["rows"]], page["next"]
        assert not start and found == sorted((key for key in keys if key.id != "y"), reverse=reverse)


@pytest.mark.parametrize(("grant", "call"), [("submit-job", "stop_job"), ("read-job", "job")])
def test_only_a_token_that_may_list_jobs_is_told_of_similar_names(sim, grant, call):
    sim.client.run_job(service("payroll"))
    with pytest.raises(NotFound, match="lists them"):
        getattr(sim.client_with(grant), call)("payrol")
    with pytest.raises(NotFound, match='did you mean "payroll"'):
        getattr(sim.client_with(grant, "list-jobs"), call)("payrol")
