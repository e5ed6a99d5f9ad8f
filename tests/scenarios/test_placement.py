import contextlib
from collections import Counter

import pytest
from msgspec.structs import replace

from roust import EphemeralDisk, Job, NotFound, Refused
from roust_protocol.model.records import Alloc
from roust_server import decide
from roust_server.events import EvaluationDue
from roust_server.scheduler.evaluate import evaluate
from tests.sim.cluster import SETTINGS, Sim
from tests.sim.jobs import batch, group, service, task


def nodes_of(sim, job):
    return Counter(task.node for task in sim.running(job))


def test_a_groups_allocs_are_kept_apart(sim):
    sim.join("n1", "n2", "n3")
    sim.client.run_job(service("web", 7))
    sim.settle()
    assert sorted(nodes_of(sim, "web").values()) == [2, 2, 3]


def test_separate_jobs_are_packed_onto_the_fullest_node_that_fits(sim):
    sim.join("n1", "n2", memory=1000)
    for name, memory in [("a", 600), ("b", 600), ("c", 100), ("d", 300), ("e", 100)]:
        sim.client.run_job(service(name, memory=memory))
    sim.settle()
    assert [task.node for name in "abcde" for task in sim.running(name)] == ["n1", "n2", "n1", "n1", "n2"]


def test_a_groups_tasks_run_together_and_its_groups_share_the_room(sim):
    sim.join("n1", "n2", memory=1000)
    pair = group("pair", tasks=(task("x", memory=400), task("y", memory=400)))
    sim.client.run_job(Job(id="app", groups=(pair, group("lone", memory=400))))
    sim.settle()
    assert [(t.name, t.node) for t in sim.running("app")] == [
        ("app.pair[0]", "n1"),
        ("app.pair[0]", "n1"),
        ("app.lone[0]", "n2"),
    ]


def test_a_job_that_does_not_fit_says_why(sim):
    sim.join("small", memory=256)
    sim.join("slow", cpu=50)
    sim.join("abroad", datacenter="dc2")
    sim.join("bare", drivers=())
    sim.join("cordoned")
    sim.client.set_eligibility("cordoned", False)
    sim.client.run_job(replace(service("web", 2, memory=300), datacenters=("dc1",)))

    assert [str(wait) for wait in sim.waits("web")] == [
        'no room for 2 allocs of web.g: of 5 nodes, 1 in datacenter "dc2", 1 ineligible,'
        ' 1 without the driver "raw_exec", 1 short of cpu (needs 100 MHz, at most 50 MHz free),'
        " 1 short of memory (needs 300 MB, at most 256 MB free)"
    ]
    view = sim.client.job("web")
    assert (view.status, view.evaluation.status, view.groups["g"].queued) == ("pending", "blocked", 2)


def test_disk_is_a_resource_too(sim):
    sim.join("n1")
    sim.client.run_job(service("web", 2, ephemeral_disk=EphemeralDisk(size=60_000)))
    assert "1 short of disk (needs 60000 MB, at most 40000 MB free)" in str(sim.waits("web")[0])


@pytest.mark.parametrize(
    "relief", ["a node joins", "a job stops", "a node turns eligible", "a batch job ends"]
)
def test_a_blocked_job_starts_by_itself_when_room_appears(sim, relief):
    sim.join("n1", "n2", memory=1000)
    sim.client.set_eligibility("n2", False)
    sim.client.run_job(batch("hog", takes=100, memory=900))
    evaluation = sim.client.run_job(service("web", memory=900)).evaluation
    sim.run_for(30)
    assert not sim.running("web")

    {
        "a node joins": lambda: sim.join("n3"),
        "a job stops": lambda: sim.client.stop_job("hog"),
        "a node turns eligible": lambda: sim.client.set_eligibility("n2", True),
        "a batch job ends": lambda: sim.run_until(lambda: not sim.running("hog")),
    }[relief]()
    sim.run_until(lambda: sim.running("web"), within=0.1)
    assert [(e.id, e.status) for e in sim.client.job_evaluations("web")] == [(evaluation, "complete")]


def test_freed_room_goes_to_the_highest_priority(sim):
    sim.join("n1", memory=1000)
    for name, priority in [("hog", 50), ("low", 20), ("high", 80)]:
        sim.client.run_job(replace(service(name, memory=900), priority=priority))
    sim.client.stop_job("hog")
    sim.settle()
    assert [task.name for task in sim.running()] == ["high.g[0]"]


def test_room_is_not_handed_on_until_its_holder_has_exited(sim):
    sim.join("n1", memory=1000)
    sim.client.run_job(service("old", memory=900, env={"STOP": 4}))
    sim.client.run_job(service("new", memory=900))
    sim.client.stop_job("old", purge=True)
    sim.settle()
    (old,), (new,) = sim.ever_ran("old"), sim.ever_ran("new")
    assert old.ended == pytest.approx(old.stop_sent + 4, abs=0.01) and new.started > old.ended


def test_a_big_job_goes_in_slices_and_a_small_one_does_not_wait_behind_it():
    with contextlib.closing(Sim(settings=replace(SETTINGS, slice=10))) as sim:
        sim.join("n1", "n2", cpu=100_000, memory=100_000)
        sim.operator.spawn(sim.async_client.run_job(service("big", 200)))
        sim.client.run_job(service("small"))
        sim.settle()
        plans = [d for _, d, _ in sim.promises.history if isinstance(d.event, EvaluationDue)]
        assert max(sum(isinstance(change, Alloc) for change in plan.changes) for plan in plans) == 10
        assert [plan.event.job.id for plan in plans].index("small") <= 3  # the next round
        assert len(sim.running("big")) == 200


def test_a_name_that_is_not_known_gets_a_suggestion(sim):
    sim.join("node-1")
    sim.client.run_job(Job(id="website", groups=(group("front"), group("back"))))
    with pytest.raises(NotFound, match='did you mean "website"'):
        sim.client.job("websight")
    with pytest.raises(NotFound, match='did you mean "node-1"'):
        sim.client.drain_node("node1")
    with pytest.raises(Refused, match="has several groups; choose from front, back"):
        sim.client.scale_job("website", 2)
    with pytest.raises(Refused, match="matches 2 allocs"):
        sim.client.alloc("website[0]")
    assert sim.client.alloc("website.back[0]").group == "back"


@pytest.mark.parametrize("priority", [50, 100])
def test_a_backlog_of_batch_work_does_not_keep_a_service_from_healing(sim, priority):
    sim.join("n1", memory=500)
    sim.client.run_job(replace(service("web", memory=500), priority=priority))
    sim.join("n2", memory=1000)
    sim.client.run_job(batch("backlog", 100, memory=500, takes=5))
    sim.run_for(1)
    sim.cut_power("n1")
    sim.run_until(lambda: sim.running("web"), within=15)


def test_freed_room_wakes_only_the_jobs_that_can_use_it(sim, monkeypatch):
    sim.join("n1", memory=100)
    for number in range(50):
        sim.client.run_job(batch(f"job-{number}", takes=1))
        sim.client.run_job(replace(service(f"abroad-{number}"), datacenters=("dc2",)))
    looks = []
    monkeypatch.setattr(decide, "evaluate", lambda *arguments: looks.append(0) or evaluate(*arguments))
    sim.settle()
    assert [task.name for task in sim.promises.tasks] == [f"job-{number}.g[0]" for number in range(50)]
    assert len(looks) < 3 * 50
