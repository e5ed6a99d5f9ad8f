"""Periodic jobs. The simulated clock starts on a whole hour."""

import contextlib
from datetime import datetime

import pytest
from msgspec.structs import replace

from roust import Disconnect, Periodic, Refused
from roust_protocol.waits import AwaitingJob, NextLaunch
from roust_server.scheduler import periodic as launching
from tests.sim import loop
from tests.sim.cluster import Sim
from tests.sim.jobs import batch

EVERY_MINUTE = "* * * * *"


def periodic(job_id="tick", cron=EVERY_MINUTE, *, takes=5, stops_in=0, **options):
    job = batch(job_id, takes=takes, env={"STOP": stops_in})
    return replace(job, periodic=Periodic(crons=(cron,), **options))


def runs(sim, parent="tick"):
    """The second that each run that really started is named after."""
    ids = (task.launch.assignment.job.id.partition("/periodic-") for task in sim.promises.tasks)
    return [int(second) - int(loop.EPOCH) for job, _, second in ids if job == parent]


def run_to(sim, second):
    sim.run_for(second - sim.now)


def given(sim, *jobs):
    sim.join("n1")
    for job in jobs:
        sim.client.run_job(job)


def kill_servers(sim):
    for server in sim.servers:
        sim.kill(server)


def start_servers(sim):
    for server in sim.servers:
        sim.start(server)


def test_a_child_runs_at_each_due_time_and_the_parent_runs_nothing(sim):
    given(sim, periodic())
    assert sim.client.wait("tick").status == "running"
    assert sim.waits("tick") == [NextLaunch(loop.EPOCH + 60)]
    run_to(sim, 183)
    assert runs(sim) == [60, 120, 180] and not sim.allocs("tick")
    assert [child.status for child in sim.client.job_children("tick")] == ["dead", "dead", "running"]
    children = sim.client.job("tick").children
    assert (children.pending, children.running, children.dead) == (0, 1, 2)


@pytest.mark.parametrize("killed_at", [59.9, 60.0, 60.001, 60.003, 60.01, 60.1])
def test_a_launch_is_made_once_whenever_the_leader_dies(sim, killed_at):
    given(sim, periodic())
    run_to(sim, killed_at)
    sim.kill(sim.leader)
    run_to(sim, 130)
    assert runs(sim) == [60, 120]


def test_a_new_leader_does_not_repeat_a_launch_that_was_collected(sim):
    given(sim, periodic())
    run_to(sim, 70)
    sim.client.collect_garbage()
    assert [job.key.id for job in sim.client.jobs()] == ["tick"]
    sim.kill(sim.leader)
    run_to(sim, 110)
    assert runs(sim) == [60]


def test_an_outage_is_made_up_for_by_one_launch(sim):
    given(sim, periodic())
    run_to(sim, 50)
    kill_servers(sim)
    run_to(sim, 270)
    start_servers(sim)
    run_to(sim, 310)
    assert runs(sim) == [60, 300]


def test_a_new_leader_does_not_overlap_a_run_that_outlasts_its_period(sim):
    given(sim, periodic(takes=100, prohibit_overlap=True))
    run_to(sim, 110)
    kill_servers(sim)
    run_to(sim, 130)
    start_servers(sim)
    run_to(sim, 150)
    (wait,) = [wait for wait in sim.waits("tick") if isinstance(wait, AwaitingJob)]
    assert wait.job.id == "tick/periodic-1800000060" and runs(sim) == [60]
    run_to(sim, 170)
    assert sim.waits("tick") == [NextLaunch(loop.EPOCH + 180)]
    run_to(sim, 190)
    assert runs(sim) == [60, 180]


def test_runs_overlap_unless_that_is_prohibited(sim):
    given(sim, periodic(takes=100))
    run_to(sim, 125)
    assert len(sim.running()) == 2


@pytest.mark.parametrize("purge", [False, True])
def test_a_stopped_run_is_not_overlapped_until_its_processes_have_exited(sim, purge):
    given(sim, periodic(takes=1000, stops_in=4, prohibit_overlap=True))
    run_to(sim, 118)
    sim.client.stop_job("tick/periodic-1800000060", purge=purge)
    run_to(sim, 121)
    assert len(sim.running()) == 1
    run_to(sim, 185)
    assert runs(sim) == [60, 180]


def test_a_run_on_a_cut_off_node_is_not_overlapped_while_it_may_not_be_replaced(sim):
    job = batch("tick", takes=100, disconnect=Disconnect(lost_after=3600, replace=False))
    given(sim, replace(job, periodic=Periodic(cron=EVERY_MINUTE, prohibit_overlap=True)))
    run_to(sim, 70)
    sim.join("n2")
    sim.partition("n1")
    run_to(sim, 190)
    sim.mend("n1")
    run_to(sim, 245)
    assert runs(sim) == [60, 240]


def test_a_run_that_waits_for_room_is_not_joined_by_others(sim):
    sim.client.run_job(periodic(prohibit_overlap=True))
    run_to(sim, 190)
    assert [child.status for child in sim.client.job_children("tick")] == ["pending"]


def test_no_launch_overlaps_a_lost_run_that_has_come_back_and_is_still_stopping(sim):
    job = batch("tick", takes=40, env={"STOP": 50})
    slow = replace(job.groups[0].tasks[0], kill_timeout=60)
    groups = (replace(job.groups[0], tasks=(slow,)),)
    given(sim, replace(periodic(prohibit_overlap=True), groups=groups))
    run_to(sim, 61)
    sim.partition("n1")
    sim.join("n2")
    run_to(sim, 90)
    sim.mend("n1")
    run_to(sim, 190)
    assert runs(sim) == [60, 60, 180]


def test_a_restore_repeats_no_launch_and_overlaps_no_run(sim):
    given(sim, periodic(), periodic("long", takes=150, prohibit_overlap=True))
    backup = sim.client.backup()
    run_to(sim, 130)
    sim.restore(backup)
    run_to(sim, 200)
    assert (runs(sim), runs(sim, "long")) == ([60, 120, 180], [60])
    run_to(sim, 250)
    assert runs(sim, "long") == [60, 240]
    assert not any(job.held for job in sim.client.jobs())


def test_a_restore_makes_up_for_nothing_though_no_node_remembers_the_launch(sim):
    sim.client.run_job(periodic())
    backup = sim.client.backup()
    sim.join("n1")
    run_to(sim, 70)
    sim.cut_power("n1")
    sim.restore(backup)
    sim.join("n2")
    run_to(sim, 130)
    assert runs(sim) == [60, 120]


def test_a_restore_on_a_slow_clock_launches_nothing_before_the_last_launch(sim):
    given(sim, periodic())
    run_to(sim, 70)
    backup = sim.client.backup()
    sim.skews |= dict.fromkeys(sim.servers, -300)
    sim.restore(backup)
    run_to(sim, 430)
    assert runs(sim) == [60, 120]


def test_launches_resume_once_a_clock_that_was_far_ahead_is_set_right(sim):
    given(sim, periodic())
    for at, wrong_by in ((20, 10 * 86400), (30, 0)):
        run_to(sim, at)
        kill_servers(sim)
        for server in sim.servers:
            sim.restart_with_clock(server, wrong_by)
    run_to(sim, 130)
    assert runs(sim) == [60, 120]
    assert [len(sim.allocs(child.key.id)) for child in sim.client.job_children("tick")] == [1, 1]
    assert sim.client.job("tick/periodic-1800000060").submitted_at > loop.EPOCH + 86400


def test_a_forced_launch_leaves_the_schedule_alone_and_warns_of_overlap(sim):
    given(sim, periodic(takes=20, prohibit_overlap=True))
    run_to(sim, 10)
    first, second = sim.client.force_launch("tick"), sim.client.force_launch("tick")
    assert not first.warnings and first.subject in second.warnings[0]
    run_to(sim, 65)
    assert sorted(runs(sim)) == [9, 10, 60]


def test_a_stopped_parent_lets_its_run_finish_and_owes_nothing_when_run_again(sim):
    given(sim, periodic(takes=30))
    run_to(sim, 65)
    sim.client.stop_job("tick")
    assert sim.client.wait("tick", "stopped").children.running == 1
    with pytest.raises(Refused, match="is stopped"):
        sim.client.force_launch("tick")
    run_to(sim, 150)
    assert sim.promises.tasks[0].succeeded
    sim.client.run_job(periodic())
    run_to(sim, 185)
    assert runs(sim) == [60, 180]


def test_a_new_schedule_or_a_pause_counts_from_when_it_was_submitted(sim):
    given(sim, periodic(cron="@daily"))
    run_to(sim, 70)
    sim.client.run_job(periodic())
    run_to(sim, 130)
    sim.client.run_job(periodic(enabled=False))
    run_to(sim, 200)
    assert sim.client.job("tick").status == "running"
    with pytest.raises(Refused, match="disabled"):
        sim.client.force_launch("tick")
    sim.client.revert_job("tick", 1)
    sim.client.scale_job("tick", 2)
    run_to(sim, 245)
    assert runs(sim) == [120, 240, 240]


def test_a_schedule_whose_times_have_passed_is_refused(sim):
    with pytest.raises(Refused, match="would never launch"):
        sim.client.run_job(periodic(cron="0 0 1 1 * 2020"))


def test_a_job_must_be_stopped_to_become_periodic(sim):
    given(sim, batch("tick", takes=1000))
    with pytest.raises(Refused, match="stop it before making it periodic"):
        sim.client.run_job(periodic())
    sim.client.stop_job("tick")
    sim.client.run_job(periodic())
    sim.run_for(10)
    assert not sim.running()


@pytest.mark.parametrize(
    ("clocks_change", "nightly"), [("2027-03-14T07:00Z", [120]), ("2027-11-07T06:00Z", [60])]
)
def test_launches_go_on_when_the_clocks_change(monkeypatch, clocks_change, nightly):
    """02:00 is skipped in spring, and 01:00 to 01:59 come twice in autumn."""
    began = datetime.fromisoformat(clocks_change).timestamp() - 120
    monkeypatch.setattr(loop, "EPOCH", began)
    cron, zone = "0 2 * 3 *" if nightly == [120] else "0,59 1 * 11 *", "America/New_York"
    with contextlib.closing(Sim()) as sim:
        given(sim, periodic(time_zone=zone), periodic("nightly", cron, time_zone=zone))
        run_to(sim, 190)
        assert (runs(sim), runs(sim, "nightly")) == ([60, 120, 180], nightly)
        assert sim.waits("nightly")[0].at > began + 20 * 3600


def test_launches_that_find_no_room_do_not_pile_up_without_limit(monkeypatch, sim):
    monkeypatch.setattr(launching, "MAX_UNFINISHED_LAUNCHES", 2)
    sim.client.run_job(periodic())
    run_to(sim, 250)
    assert "skipping launches" in str(sim.waits("tick")[-1])

    sim.join("n1")
    run_to(sim, 310)
    assert sorted(runs(sim)) == [60, 120, 300]
