import pytest
from msgspec.structs import replace

from roust import JobFailed, Parameterized, Periodic, Refused
from tests.sim.jobs import NO_RESCHEDULES, NO_RESTARTS, QUICK_RESCHEDULES, batch, service, sysbatch, system

FRAGILE = {"restart": NO_RESTARTS, "reschedule": QUICK_RESCHEDULES}


def after(job, *others):
    return replace(job, after=others)


def given(sim, *jobs):
    sim.join("n1", "n2")
    for job in jobs:
        sim.client.run_job(job)


def held_for(sim, job):
    return [str(wait).removeprefix("waiting for job ") for wait in sim.waits(job)]


@pytest.mark.parametrize("kind", [service, system])
def test_a_job_starts_once_the_other_is_healthy(sim, kind):
    given(sim, kind("db"), after(service("web"), "db"))
    sim.run_for(5)
    assert held_for(sim, "web") == ['"db" to be healthy'] and not sim.allocs("web")
    sim.client.wait("web")
    assert all(alloc.available for alloc in sim.allocs("db"))


@pytest.mark.parametrize("kind", [batch, sysbatch])
def test_a_job_starts_once_all_the_others_have_succeeded(sim, kind):
    given(sim, after(service("web"), "short", "long"), batch("short"), kind("long", takes=30))
    sim.run_for(20)
    sim.client.collect_garbage()  # which must spare "short"
    sim.kill(sim.leader)
    sim.run_for(5)
    assert held_for(sim, "web") == ['"long" to succeed'] and not sim.allocs("web")
    sim.run_until(lambda: sim.running("web"), within=10)
    assert not sim.running("long")


def test_the_wait_says_why_the_other_will_not_come_by_itself(sim):
    failing = batch("failing", env={"EXIT": 1}, restart=NO_RESTARTS, reschedule=NO_RESCHEDULES)
    others = failing, service("stopped"), service("big", cpu=9000), service("empty", 0)
    given(sim, *others, after(service("chained"), "missing"))
    sim.client.stop_job("stopped")
    sim.client.run_job(after(service("web"), *(job.id for job in others), "missing", "chained"))
    sim.settle()
    assert held_for(sim, "web") == [
        '"failing" to succeed: it has failed',
        '"stopped" to be healthy: it is stopped',
        '"big" to be healthy: it does not fit',
        '"empty" to be healthy: it has no allocs',
        '"missing" to be run: there is no such job',
        '"chained" to be healthy: it is itself held for job "missing"',
    ]
    with pytest.raises(JobFailed, match="is held by its after") as failure:
        sim.client.wait("web")
    assert failure.value.exit_code == 2


def test_a_service_that_was_once_healthy_must_be_so_again(sim):
    given(sim, service("db", **FRAGILE))
    sim.settle()
    sim.crash_task(sim.allocs("db")[0])
    sim.run_for(1)
    sim.client.run_job(after(service("web"), "db"))
    sim.run_for(10)
    assert not sim.allocs("web")
    sim.run_until(lambda: sim.running("web"), within=15)


def test_a_released_job_is_replaced_and_updated_whatever_becomes_of_the_other(sim):
    given(sim, batch("setup"), after(service("web", **FRAGILE), "setup"))
    sim.settle()
    sim.client.collect_garbage()
    assert [job.key.id for job in sim.client.jobs()] == ["web"]
    sim.kill(sim.leader)
    sim.crash_task(sim.allocs("web")[0])
    sim.settle()
    sim.client.run_job(after(service("web", 2, env={"V": 2}), "setup"))
    sim.settle()
    assert len(sim.ever_ran("web")) == 4 and len(sim.running("web")) == 2


def test_a_job_released_while_it_had_no_room_stays_released(sim):
    given(sim, batch("setup"), after(service("web", cpu=9000), "setup"))
    sim.settle()
    sim.client.stop_job("setup", purge=True)
    sim.join("large", cpu=10_000)
    sim.run_until(lambda: sim.running("web"), within=5)


def test_a_job_that_was_stopped_or_has_finished_waits_again(sim):
    given(sim, batch("setup"), after(service("web"), "setup"), after(batch("report"), "setup"))
    sim.settle()
    sim.client.stop_job("setup")
    sim.client.stop_job("web")
    sim.client.run_job(after(service("web"), "setup"))
    sim.client.run_job(after(batch("report", takes=6), "setup"))
    sim.settle()
    assert not sim.running() and len(sim.ever_ran("report")) == 1
    sim.client.run_job(batch("setup"))
    sim.settle()
    assert sim.running("web") and len(sim.ever_ran("report")) == 2


def test_a_stop_stands_though_the_job_is_run_again_in_the_same_round(sim):
    given(sim, service("web"))
    sim.settle()
    leader = sim.leader
    sim.freeze(leader)
    sim.operator.spawn(sim.async_client.stop_job("web"))
    sim.run_for(0.1)
    sim.operator.spawn(sim.async_client.run_job(after(service("web"), "setup")))
    sim.run_for(0.1)
    sim.thaw(leader)
    sim.settle()
    assert sim.client.job("web").version == 1 and not sim.running()


def test_a_restore_does_not_hold_a_job_that_has_been_released_since(sim):
    given(sim, after(service("web", **FRAGILE), "setup"))
    backup = sim.client.backup()
    sim.client.run_job(batch("setup"))
    sim.settle()
    sim.client.stop_job("setup", purge=True)
    sim.settle()
    sim.restore(backup)
    sim.settle()
    sim.crash_task(sim.allocs("web")[0])
    sim.settle()
    assert len(sim.ever_ran("web")) == 2 and sim.running("web")


def test_a_parent_launches_nothing_that_runs_before_it_is_released(sim):
    ticking = replace(batch("tick"), periodic=Periodic(cron="*/10 * * * * * *"))
    given(sim, after(ticking, "setup"), after(replace(batch("work"), parameterized=Parameterized()), "setup"))
    early = sim.client.dispatch_job("work").subject
    sim.run_for(25)
    assert not sim.promises.tasks and not sim.client.job_children("tick")
    sim.client.run_job(batch("setup"))
    sim.client.wait(early)
    sim.client.stop_job("setup", purge=True)
    sim.client.wait(sim.client.dispatch_job("work").subject)
    sim.run_until(lambda: any(task.name.startswith("tick/") for task in sim.running()))


def test_a_cycle_is_refused_by_name(sim):
    given(sim, after(service("a"), "b"), after(service("b"), "x", "c"))
    with pytest.raises(Refused, match="c after a after b after c"):
        sim.client.run_job(after(service("c"), "a"))
    sim.client.stop_job("b")
    sim.client.run_job(after(service("c"), "a"))
    with pytest.raises(Refused, match="b after c after a after b"):
        sim.client.revert_job("b", 0)


def test_a_job_cannot_come_after_one_that_only_launches_others(sim):
    given(sim, replace(batch("work"), parameterized=Parameterized()))
    with pytest.raises(Refused, match="only launches other jobs"):
        sim.client.run_job(after(service("web"), "work"))


def test_a_job_in_an_unknown_node_pool_is_refused(sim):
    job = replace(service("web"), node_pool="gpu")
    with pytest.raises(Refused, match="`roust node pool apply gpu` creates it"):
        sim.client.run_job(job)
    sim.client.apply_node_pool("gpu")
    sim.client.run_job(job)


def test_a_sysbatch_run_that_was_lost_with_its_node_is_no_success_until_it_is_repeated(sim):
    given(sim, sysbatch("setup", takes=30), after(service("web"), "setup"))
    sim.run_until(lambda: len(sim.running("setup")) == 2)
    sim.cut_power("n1")
    with pytest.raises(JobFailed, match="1 of 2 allocs failed"):
        sim.client.wait("setup")
    sim.run_for(5)
    assert held_for(sim, "web") == ['"setup" to succeed: it has failed'] and not sim.allocs("web")

    sim.start("n1")
    sim.run_until(lambda: sim.running("web"), within=90)
    assert sum(task.succeeded for task in sim.ever_ran("setup")) == 2


def test_a_sysbatch_run_that_a_drain_cut_short_is_no_success(sim):
    given(sim, sysbatch("setup", takes=30), after(service("web"), "setup"))
    sim.run_until(lambda: len(sim.running("setup")) == 2)
    sim.client.drain_node("n1", force=True)
    sim.run_for(60)
    assert sim.client.job("setup").status == "dead" and not sim.allocs("web")
