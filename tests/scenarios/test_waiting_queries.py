import pytest
from msgspec.structs import replace

from roust import NotFound, Refused
from roust_protocol import queries as q
from roust_protocol.commands import ScaleJob
from roust_protocol.model.job import JobKey
from roust_protocol.model.receipts import Outcome
from roust_protocol.views import JobView
from roust_server.leader import query_desk
from tests.sim.jobs import service

WEB = JobKey("default", "web")


def index_of(sim, query):
    return sim.client.call(query, object)[1]


def waiting(sim, query, after, kind=object):
    task = sim.operator.spawn(sim.async_client.call(query, kind, after=after, wait=20))
    sim.run_for(0.5)
    return task


def test_records_carry_the_decisions_that_made_and_last_changed_them(sim):
    sim.join("n1")
    sim.client.run_job(service("web"))
    outcome, index = sim.client.call(ScaleJob(WEB, "", 2), Outcome)
    sim.settle()
    first, second = sim.client.job_versions("web")
    assert first.created_index < second.created_index == outcome.job_index == index
    view = sim.client.job("web")
    assert (view.created_index, view.modified_index, view.check_index) == (
        first.created_index,
        index,
        index,
    )
    for record in (*sim.allocs("web"), *sim.truth.evaluations.values(), sim.truth.nodes["n1"]):
        wrote = [
            d.moment
            for _, d, _ in sim.promises.history
            if record.id in [getattr(c, "id", "") for c in d.changes]
        ]
        assert (record.created_index, record.modified_index) == (wrote[0].index, wrote[-1].index)
        assert getattr(record, "modified_at", wrote[-1].now) == wrote[-1].now


def test_a_wait_that_runs_out_gives_the_same_index_on_time_whatever_else_changed(sim):
    sim.join("n1")
    sim.client.apply_namespace("other")
    sim.client.run_job(service("web"))
    sim.settle()
    alloc = sim.allocs("web")[0].id
    quiet = [
        q.GetJob(WEB),
        q.GetAlloc("default", alloc),
        q.PageNodes(),
        q.PageJobs("other"),
        q.PageAllocs("other"),
    ]
    indexes, began = [index_of(sim, query) for query in quiet], sim.now
    tasks = [waiting(sim, query, index) for query, index in zip(quiet, indexes, strict=True)]
    sim.client.run_job(service("api"))
    sim.run_until(lambda: any(task.done() for task in tasks))
    assert 20 <= sim.now - began < 20.2
    sim.run_for(3)
    assert [task.result()[1] for task in tasks] == indexes and min(indexes) > 0


def test_an_alloc_is_not_news_because_its_neighbour_changed(sim):
    sim.join("n1")
    sim.client.run_job(service("web", 2))
    sim.settle()
    query = q.GetAlloc("default", "web[0]")
    task = waiting(sim, query, index_of(sim, query))
    sim.client.restart_alloc("web[1]")
    sim.run_for(2)
    assert not task.done()
    sim.client.restart_alloc("web[0]")
    sim.run_for(0.5)
    assert task.done()


def test_a_query_waits_for_a_job_that_does_not_exist_yet(sim):
    with pytest.raises(NotFound) as missing:
        sim.client.job("web")
    task = waiting(sim, q.GetJob(WEB), missing.value.index, JobView)
    sim.client.run_job(service("api"))
    assert missing.value.index > 0 and not task.done()
    sim.client.run_job(service("web"))
    sim.run_for(0.5)
    assert task.result()[0].key == WEB


@pytest.mark.parametrize("bulk", [1, 5000])
def test_a_crowd_that_asks_the_same_shares_one_answer(sim, monkeypatch, bulk):
    query = q.PageJobs("default")
    index, answered, answer = index_of(sim, query), [], query_desk.answer
    tasks = [
        sim.operator.spawn(sim.async_client.call(query, object, after=index, wait=20)) for _ in range(500)
    ]
    sim.run_for(1)
    monkeypatch.setattr(query_desk, "answer", lambda *given: answered.append(given[1]) or answer(*given))
    sim.client.run_job(replace(service("web"), meta={"bulk": "x" * bulk}))
    sim.run_for(0.5)
    assert [len(task.result()[0]["rows"]) for task in tasks] == [1] * 500 and answered == [query]


def test_a_crowd_that_asks_for_much_keeps_no_command_or_plain_query_waiting(sim):
    sim.join("n1", cpu=10**5, memory=10**5)
    sim.client.run_job(service("web", 200))
    sim.settle()
    index = index_of(sim, q.PageAllocs("default"))
    crowd = (q.PageAllocs("default", limit=200 + number) for number in range(500))
    tasks = [
        sim.operator.spawn(sim.async_client.call(query, object, after=index, wait=20)) for query in crowd
    ]
    sim.run_for(1)
    sim.client.restart_alloc("web[0]")
    sim.client.job("web")
    sim.client.set_eligibility("n1", False)
    assert 0 < sum(task.done() for task in tasks) < 150
    sim.run_for(2)
    assert all(task.done() for task in tasks)


@pytest.mark.parametrize("start", ["x", "1.", "-1.a", "9" * 30 + ".a"])
def test_a_page_token_that_is_none_is_refused(sim, start):
    with pytest.raises(Refused, match="no page starts at"):
        sim.client.call(q.PageAllocs("default", start=start), object)
