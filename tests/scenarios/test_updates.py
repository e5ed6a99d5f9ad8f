import pytest
from msgspec.structs import replace

from roust import Job, Refused, Restart, Update
from roust_protocol.waits import NoRoom, Paced
from tests.sim.jobs import NO_RESTARTS, group, service


def versions(sim, job="web"):
    return sorted(task.launch.task.env.get("V") for task in sim.running(job))


def test_an_update_rolls_by_max_parallel_and_waits_for_health(sim):
    sim.join("n1")
    pace = Update(max_parallel=2, min_healthy_time=7)
    sim.client.run_job(service("web", 5, env={"V": 1}, update=pace))
    sim.settle()

    began = sim.now
    sim.client.run_job(service("web", 5, env={"V": 2}, update=pace))
    sim.run_for(1)
    assert [str(wait) for wait in sim.waits("web")] == [
        "holding 3 allocs of web.g: 2 not healthy, and update allows 2 at a time"
    ]
    sim.settle()
    assert [round(task.stop_sent - began) for task in sim.ever_ran("web")[:5]] == [0, 0, 7, 7, 14]
    assert versions(sim) == ["2"] * 5
    assert str(sim.allocs("web")[0].stopped_because) == "version 1 changes task.env"


def test_max_parallel_zero_replaces_all_at_once(sim):
    sim.join("n1")
    sim.client.run_job(service("web", 3, env={"V": 1}, update=Update(max_parallel=0)))
    sim.settle()
    sim.client.run_job(service("web", 3, env={"V": 2}, update=Update(max_parallel=0)))
    sim.run_for(0.5)
    assert versions(sim) == ["2"] * 3


def test_a_broken_version_takes_only_its_share_and_going_back_spares_the_rest(sim):
    sim.join("n1", "n2")
    good = service("web", 3, env={"V": 1}, restart=NO_RESTARTS)
    sim.client.run_job(good)
    sim.settle()
    sim.client.run_job(service("web", 3, env={"V": 2, "RUN": 2, "EXIT": 1}, restart=NO_RESTARTS))
    sim.run_for(300)
    assert versions(sim).count("1") == 2
    assert any(isinstance(wait, Paced) for wait in sim.waits("web"))

    sim.client.run_job(good)
    sim.settle()
    assert versions(sim) == ["1"] * 3
    assert sum(task.ended is None for task in sim.ever_ran("web")[:3]) == 2


def test_a_change_that_tasks_cannot_see_is_made_in_place(sim):
    sim.join("n1")
    sim.client.run_job(Job(id="web", groups=(group("a", 2), group("b"))))
    sim.settle()
    changed = (group("b", env={"V": 2}), group("a", 3, restart=Restart(attempts=9)))
    sim.client.run_job(Job(id="web", priority=80, groups=changed))
    sim.settle()

    assert [task.name for task in sim.ever_ran("web") if task.ended] == ["web.b[0]"]
    assert {alloc.version for alloc in sim.allocs("web", desired="run")} == {1}
    assert [version.version for version in sim.client.job_versions("web")] == [0, 1]


def test_the_same_job_again_changes_nothing(sim):
    sim.join("n1")
    sim.client.run_job(service("web"))
    sim.settle()
    outcome = sim.client.run_job(service("web"))
    assert (outcome.unchanged, outcome.version, outcome.evaluation) == (True, 0, "")


def test_a_removed_group_stops(sim):
    sim.join("n1")
    sim.client.run_job(Job(id="web", groups=(group("a"), group("b"))))
    sim.settle()
    sim.client.run_job(Job(id="web", groups=(group("a"),)))
    sim.settle()
    assert [task.name for task in sim.running()] == ["web.a[0]"]


def test_a_change_of_datacenter_moves_the_allocs_that_it_rules_out(sim):
    sim.join("east", datacenter="east")
    sim.join("west", datacenter="west")
    sim.client.run_job(service("web", 2))
    sim.settle()
    sim.client.run_job(replace(service("web", 2), datacenters=("w*",)))
    sim.settle()
    assert [task.node for task in sim.running()] == ["west", "west"]
    assert len(sim.ever_ran("web")) == 3


def test_new_allocs_are_not_paced_but_no_old_one_stops_until_they_are_healthy(sim):
    sim.join("n1")
    sim.client.run_job(service("web", 3, env={"V": 1}))
    sim.settle()
    sim.client.run_job(service("web", 5, env={"V": 2}))
    sim.run_for(9)
    assert versions(sim) == ["1", "1", "1", "2", "2"]
    sim.settle()
    assert versions(sim) == ["2"] * 5


def test_an_update_may_need_the_room_that_it_frees(sim):
    sim.join("n1", cpu=500)
    sim.client.run_job(service("web", 1, cpu=400, env={"V": 1}))
    sim.settle()
    sim.client.run_job(service("rival", cpu=300))
    sim.client.run_job(service("web", 4, cpu=120, env={"V": 2}))
    sim.settle()
    assert versions(sim) == ["2"] * 4


def test_an_update_stops_nothing_that_it_has_no_room_to_replace(sim):
    sim.join("n1", memory=1000)
    sim.client.run_job(service("neighbour", memory=300))
    sim.client.run_job(service("web", memory=500, env={"V": 1}))
    sim.settle()
    sim.client.run_job(service("web", memory=800, env={"V": 2}))
    sim.settle()
    assert versions(sim) == ["1"] and isinstance(sim.waits("web")[0], NoRoom)

    sim.client.stop_job("neighbour")
    sim.settle()
    assert versions(sim) == ["2"]


def test_allocs_that_have_yet_to_prove_healthy_are_also_replaced_one_at_a_time(sim):
    sim.join("n1")
    sim.client.run_job(service("web", 3, env={"V": 1}, update=Update(min_healthy_time=200)))
    sim.run_for(1)
    sim.client.run_job(service("web", 3, env={"V": 2}))
    sim.run_for(1)
    assert versions(sim) == ["1", "1", "2"]


def test_health_is_lost_with_a_crash_and_won_back_after_min_healthy_time(sim):
    sim.join("n1")
    sim.client.run_job(service("web"))
    health = []
    for seconds in (9, 2):
        sim.run_for(seconds)
        health.append(sim.allocs("web")[0].progress.healthy)
    sim.crash_task(sim.allocs("web")[0])
    for seconds in (14, 10, 2):
        sim.run_for(seconds)
        health.append(sim.allocs("web")[0].progress.healthy)
    assert health == [None, True, False, None, True]


def test_an_alloc_that_is_not_healthy_by_its_deadline_is_unhealthy(sim):
    sim.join("n1")
    sim.machines["n1"].start_delay = 100
    sim.client.run_job(service("web", update=Update(healthy_deadline=30)))
    sim.run_for(31)
    assert sim.allocs("web")[0].progress.healthy is False


def test_a_running_job_keeps_its_type(sim):
    sim.client.run_job(service("web"))
    with pytest.raises(Refused, match="stop it before making it batch"):
        sim.client.run_job(replace(service("web"), type="batch"))


def test_an_update_keeps_the_room_that_it_frees_from_a_job_that_was_waiting(sim):
    sim.join("n1", memory=500)
    sim.client.run_job(service("web", memory=500, env={"V": 1}))
    sim.client.run_job(replace(service("rival", memory=500), priority=90))
    sim.settle()
    sim.client.run_job(service("web", memory=500, env={"V": 2}))
    sim.settle()
    assert versions(sim) == ["2"]


def test_two_groups_are_not_promised_the_same_room(sim):
    def app(memory):
        return Job(id="app", groups=(group("a", memory=memory), group("b", memory=memory)))

    sim.join("n1", memory=400)
    sim.client.run_job(app(200))
    sim.settle()
    sim.join("n2", memory=600)
    sim.client.run_job(app(500))
    sim.settle()
    assert sorted(task.launch.task.resources.memory for task in sim.running()) == [200, 500]
    assert str(sim.waits("app")[0]).startswith("no room to update 1 alloc of app.b")


def test_allocs_that_grow_together_are_not_promised_the_same_room(sim):
    sim.join("n1", memory=1000)
    sim.client.run_job(service("web", 3, memory=200))
    sim.settle()
    sim.client.run_job(service("web", 3, memory=400, update=Update(max_parallel=3)))
    sim.settle()
    assert sorted(task.launch.task.resources.memory for task in sim.running()) == [200, 400, 400]
