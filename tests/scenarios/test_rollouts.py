import pytest

from roust import Job, JobFailed, Restart, Update
from roust_protocol.model.job import JobKey
from roust_protocol.model.records import GroupRollout
from roust_protocol.queries import GetRollout, ListRollouts
from roust_protocol.views import Rollout
from tests.sim.jobs import NO_RESTARTS, QUICK_RESCHEDULES, batch, group, service


def rollouts(sim, job="web"):
    return sim.client.call(ListRollouts(JobKey("default", job)), list[Rollout])[0]


def statuses(sim):
    return [rollout.status for rollout in rollouts(sim)]


def test_a_rollout_succeeds_when_its_slowest_group_is_healthy(sim):
    sim.join("n1")
    groups = (
        group("quick", 2, update=Update(min_healthy_time=1)),
        group("slow", update=Update(min_healthy_time=9)),
    )
    evaluation = sim.client.run_job(Job(id="web", groups=groups)).evaluation
    sim.run_for(5)
    running, _ = sim.client.call(GetRollout("default", sim.client.evaluation(evaluation).rollout), Rollout)
    assert running.groups == {"quick": GroupRollout(2, 2, 2), "slow": GroupRollout(1, 1, 0)}
    assert running.status == "running" and not sim.client.job("web").stable
    sim.run_for(5)
    (done,) = rollouts(sim)
    assert (done.id, done.status, done.groups["slow"].healthy) == (running.id, "successful", 1)
    assert done.modified_index > running.modified_index and sim.client.job("web").stable


def test_success_outlasts_a_failure_an_update_and_the_leader(sim):
    sim.join("n1")
    sim.client.run_job(service("web", 2, restart=NO_RESTARTS))
    sim.settle()
    (first,) = rollouts(sim)
    sim.crash_task(sim.allocs("web")[0])
    sim.run_for(1)
    sim.client.run_job(service("web", 2, env={"V": 1}))
    sim.kill(sim.leader)
    sim.settle()
    assert statuses(sim) == ["successful", "successful"] and rollouts(sim)[0] == first
    assert [alloc.progress.healthy for alloc in sim.allocs("web", version=0)] == [False, True]


def test_a_rollout_is_cancelled_by_a_newer_version_or_a_stop(sim):
    sim.join("n1")
    sim.client.run_job(service("web"))
    scaled = sim.client.scale_job("web", 2).evaluation
    sim.client.stop_job("web")
    sim.settle()
    first, second = rollouts(sim)
    assert (first.status, first.description) == ("cancelled", "Cancelled due to newer version of job")
    assert (second.status, second.description) == ("cancelled", "Cancelled because job is stopped")
    assert sim.client.evaluation(scaled).rollout == second.id != first.id
    assert not any(version.stable for version in sim.client.job_versions("web"))


def test_a_rollout_fails_with_its_first_failed_alloc_and_may_yet_succeed(sim):
    sim.join("n1")
    sim.machines["n1"].broken = True
    sim.client.run_job(service("web", restart=NO_RESTARTS, reschedule=QUICK_RESCHEDULES))
    sim.run_for(1)
    assert [(r.status, r.groups["g"].unhealthy) for r in rollouts(sim)] == [("failed", 1)]
    sim.machines["n1"].broken = False
    sim.run_for(8)
    assert sim.running("web") and statuses(sim) == ["failed"]
    sim.settle()
    assert statuses(sim) == ["successful"]


def test_a_failure_that_the_new_version_cures_does_not_fail_it(sim):
    sim.join("n1")
    sim.client.run_job(service("web", restart=NO_RESTARTS, env={"RUN": 0.1, "EXIT": 1}))
    sim.run_for(1)
    sim.client.run_job(service("web"))
    sim.run_for(1)
    assert statuses(sim) == ["failed", "running"]


def test_a_rollout_with_no_room_goes_on_waiting(sim):
    sim.client.run_job(service("web"))
    sim.run_for(700)
    assert statuses(sim) == ["running"]
    sim.join("n1")
    sim.settle()
    assert statuses(sim) == ["successful"]


def test_batch_and_unpaced_jobs_have_none(sim):
    sim.join("n1")
    for job in (batch("work", takes=100), service("web", update=Update(max_parallel=0))):
        assert sim.client.evaluation(sim.client.run_job(job).evaluation).rollout == ""
    sim.settle()
    assert rollouts(sim) == rollouts(sim, "work") == []
    assert sim.client.job("web").stable and not sim.client.job("work").stable


def test_a_task_that_restarts_for_ever_fails_its_rollout_at_the_deadline(sim):
    sim.join("n1")
    update = Update(min_healthy_time=5, healthy_deadline=20)
    looping = {"env": {"RUN": 1, "EXIT": 3}, "restart": Restart(attempts=1, interval=3000, mode="delay")}
    sim.client.run_job(service("web", update=update, **looping))
    sim.run_for(19)
    assert statuses(sim) == ["running"]

    sim.run_for(2)

    assert statuses(sim) == ["failed"]
    with pytest.raises(JobFailed, match=r"(?s)not healthy within its healthy_deadline.*Exit Code: 3"):
        sim.client.wait("web", timeout=5)
