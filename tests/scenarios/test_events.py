import pytest

from roust import Denied, Update
from roust_protocol.model.ids import node_id
from roust_protocol.queries import ReadEvents
from roust_protocol.views import EventPage
from roust_server.queries import feed
from tests.sim.jobs import service


def read(client, after=0, **topics):
    return client.call(ReadEvents("default", topics, after), EventPage)[0]


def listen(sim, **topics):
    task = sim.operator.spawn(sim.async_client.call(ReadEvents("default", topics), EventPage, wait=20))
    sim.run_for(0.5)
    return task


def types(page):
    return [event.type for event in page.events]


def test_the_life_of_a_job_and_of_a_node(sim):
    sim.join("n1")
    sim.client.run_job(service("web", update=Update(min_healthy_time=1)))
    sim.settle()
    sim.client.stop_job("web")
    sim.settle()
    sim.client.stop_job("web", purge=True)
    sim.client.set_eligibility("n1", False)
    sim.client.drain_node("n1")
    sim.settle()
    sim.kill("n1")
    sim.client.purge_node("n1")

    jobs = read(sim.client, Job=["web"])
    assert types(jobs) == ["JobRegistered", "JobDeregistered", "JobDeregistered"]
    assert [event.job.version.spec.id for event in jobs.events] == ["web"] * 3
    assert [e.rollout.status for e in read(sim.client, Deployment=["*"]).events] == ["running", "successful"]
    statuses = [event.alloc.status for event in read(sim.client, Allocation=["web"]).events]
    assert list(dict.fromkeys(statuses)) == ["pending", "running", "complete"]
    assert read(sim.client, Evaluation=["web"]).events[-1].evaluation.status == "complete"
    nodes = read(sim.client, Node=[node_id("n1")])
    assert types(nodes) == [
        "NodeRegistration",
        "NodeEligibility",
        "NodeDrain",
        "NodeDrain",
        "NodeDeregistration",
    ]
    assert [event.node.last_drain.status for event in nodes.events[2:4]] == ["draining", "complete"]
    assert read(sim.client, Job=["api"], Allocation=["api"]).events == []


def test_a_listener_hears_only_what_it_asked_for_and_misses_nothing_by_waiting(sim, monkeypatch):
    monkeypatch.setattr(feed, "KEPT_EVENTS", 20)
    sim.join("n1")
    wakes, times_out = listen(sim, Job=["api"]), listen(sim, Job=["absent"])
    flooded = listen(sim, Allocation=["web"])
    sim.client.run_job(service("web", 30))
    sim.run_for(2)
    assert len(flooded.result()[0].events) == 30 and not wakes.done()
    index = sim.client.run_job(service("api")).job_index
    sim.run_for(0.1)
    page, _ = wakes.result()
    assert [(event.key, event.index) for event in page.events] == [("api", index)] and not page.missed
    sim.run_for(20)
    assert times_out.result()[0] == EventPage([], sim.truth.index, missed=False)


def test_a_reader_that_falls_behind_is_told(sim, monkeypatch):
    monkeypatch.setattr(feed, "KEPT_EVENTS", 20)
    sim.join("n1")
    before = read(sim.client).through
    sim.client.run_job(service("web", 15))
    sim.settle()
    page = read(sim.client, before)
    assert page.missed and 0 < len(page.events) <= 20
    assert not read(sim.client, page.events[0].index - 1).missed


def test_pages_are_bounded_and_leave_no_gap(sim, monkeypatch):
    sim.join("n1")
    sim.client.run_job(service("web", 3))
    sim.settle()
    everything, pages = read(sim.client), []
    monkeypatch.setattr(feed, "MAX_PAGE", 2)
    while not pages or pages[-1].through < everything.through:
        pages.append(read(sim.client, pages[-1].through if pages else 0))
    assert len(pages) > 2 and [event for page in pages for event in page.events] == everything.events


def test_a_reader_carries_on_with_the_next_leader_but_not_across_a_restore(sim):
    sim.join("n1")
    backup, start = sim.client.backup(), read(sim.client).through
    sim.client.run_job(service("web"))
    sim.settle()
    told = read(sim.client, start)
    sim.kill(sim.leader)
    retold = read(sim.client, start)
    assert retold.events == told.events != [] and not retold.missed
    sim.restore(backup)
    assert read(sim.client, retold.through).missed


def test_a_token_hears_only_of_what_it_may_read(sim):
    sim.join("n1")
    sim.client.run_job(service("web"))
    of_nodes, of_jobs = sim.client_with("node-read", "list-jobs"), sim.client_with("read")
    assert {event.topic for event in read(of_nodes).events} == {"Node"}
    assert {event.topic for event in read(of_jobs).events} == {
        "Job",
        "Evaluation",
        "Allocation",
        "Deployment",
    }
    for client in (of_nodes, of_jobs):
        with pytest.raises(Denied):
            read(client, Node=["*"], Job=["*"])
