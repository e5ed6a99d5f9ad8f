"""Every server is lost, and the cluster comes back from a backup that is older than what its nodes run."""

import pytest
from msgspec.structs import replace

from roust import Disconnect, Job, Refused
from roust.administrator import Backup
from roust_agent.core import recollection
from roust_protocol.bus import MAX_MESSAGE
from roust_protocol.model.records import Action
from roust_protocol.waits import Held
from roust_server.events import NodeRecalled
from roust_server.log.backups import BackupCut
from tests.sim.cluster import AUTHORITY
from tests.sim.jobs import batch, group, service
from tests.sim.network import Weather
from tests.sim.replay import decide_again


def recover(sim, backup):
    sim.restore(backup)
    sim.run_until(lambda: not sim.truth.cluster.recovering)
    sim.settle()


def given(sim, *jobs, nodes=("n1", "n2")):
    """Returns a backup of them."""
    sim.join(*nodes)
    then(sim, *jobs)
    return sim.client.backup()


def then(sim, *jobs):
    for job in jobs:
        sim.client.run_job(job)
    sim.settle()


def activity(sim):
    """It changes when a task starts, or is told to stop."""
    return [(task, task.stop_sent) for task in sim.promises.tasks]


def divergence(sim, job):
    (wait,) = sim.waits(job)
    assert isinstance(wait, Held) and sim.client.job(job).held
    return wait.divergence


def test_a_cluster_that_has_not_changed_since_its_backup_carries_on(sim):
    backup = given(sim, service("web", 4))
    before = activity(sim)
    recover(sim, backup)
    assert activity(sim) == before and not sim.client.job("web").held
    sim.client.scale_job("web", 5)
    sim.run_until(lambda: len(sim.running("web")) == 5, within=1)


def test_nothing_moves_until_every_node_has_reported_or_the_operator_resumes(sim):
    given(sim, service("web", 2))
    sim.client.drain_node("n1", deadline=5)
    sim.partition("n2")
    backup = sim.client.backup()
    sim.restore(backup)
    sim.run_for(1)
    before = activity(sim)
    sim.run_for(600)
    assert activity(sim) == before and not sim.truth.drains["n1"].forced
    assert sim.client.roster().awaited == ("n2",) and not sim.allocs("web", status="lost")
    for command, *arguments in [
        ("run_job", service("new")),
        ("scale_job", "web", 3),
        ("stop_job", "web"),
        ("restart_alloc", "web[1]"),
        ("drain_node", "n2"),
        ("cancel_drain", "n1"),
    ]:
        with pytest.raises(Refused, match=r"recovering, and waits to hear from n2; .*`roust cluster resume`"):
            getattr(sim.client, command)(*arguments)

    sim.client.resume()
    sim.settle()
    assert sim.truth.nodes["n2"].status == "down" and sim.truth.nodes["n1"].drained_at
    assert sim.client.resume().unchanged


def test_a_node_that_was_down_in_the_backup_is_not_waited_for(sim):
    sim.join("n1", "n2")
    sim.cut_power("n2")
    sim.settle()
    sim.restore(sim.client.backup())
    sim.run_until(lambda: not sim.truth.cluster.recovering, within=11)


def test_a_node_that_joined_after_the_backup_has_time_to_report(sim):
    backup = given(sim, service("web"), nodes=["n1"])
    sim.join("n2")
    sim.client.stop_alloc("web[0]")
    sim.settle()
    before = activity(sim)
    sim.freeze("n2")
    sim.loop.outside(6, sim.thaw, "n2")
    recover(sim, backup)
    assert activity(sim) == before and [a.node for a in sim.allocs("web", live=True)] == ["n2"]


def test_the_wait_for_unknown_nodes_starts_again_under_a_new_leader(sim):
    sim.restore(given(sim))
    sim.run_for(6)
    sim.kill(sim.leader)
    sim.run_for(7)
    assert sim.truth.cluster.recovering


def test_an_alloc_that_its_node_no_longer_has_is_replaced_only_if_its_slot_is_open(sim):
    backup = given(sim, service("moved"), service("stopped"))
    sim.client.stop_alloc("moved[0]")
    sim.client.stop_job("stopped")
    sim.run_for(4000)  # the nodes forget what has ended
    recover(sim, backup)
    assert (len(sim.ever_ran("moved")), len(sim.running("moved"))) == (2, 1)
    old, new = sim.allocs("stopped")
    assert "no longer ran it" in str(old.stopped_because) and new.available


def test_a_newer_alloc_takes_its_slot_from_one_that_ran_on_behind_a_partition(sim):
    backup = given(sim, service("web"))
    (old,) = sim.running()
    sim.partition(old.node)
    sim.settle()
    sim.restore(backup)
    sim.mend(old.node)
    sim.run_until(lambda: not sim.truth.cluster.recovering)
    assert old.stop_sent is None
    sim.settle()
    assert sim.running() == sim.ever_ran("web")[1:] and len(sim.running()) == 1


def test_batch_work_that_succeeded_since_is_not_run_again_even_after_a_long_outage(sim):
    sim.join("n1", memory=250)
    sim.client.run_job(batch("work", 6))
    backup = sim.client.backup()
    sim.settle()
    for server in sim.servers:
        sim.kill(server)
    sim.run_for(4000)
    recover(sim, backup)
    view = sim.client.job("work")
    assert len(sim.ever_ran("work")) == 6 and (view.status, view.held) == ("dead", False)


def test_a_batch_job_that_the_backup_lacks_goes_on_where_it_was(sim):
    sim.join("n1", memory=250)
    backup, job = sim.client.backup(), batch("work", 6, takes=30)
    sim.client.run_job(job)
    sim.run_for(40)
    recover(sim, backup)
    sim.run_for(60)
    assert len(sim.ever_ran("work")) == 4
    sim.client.run_job(job)
    sim.settle(quiet=40)
    assert sorted(task.name for task in sim.ever_ran("work")) == [f"work.g[{n}]" for n in range(6)]


def test_a_job_that_was_purged_before_the_backup_stays_forgotten(sim):
    given(sim, batch("work"))
    sim.client.stop_job("work", purge=True)
    recover(sim, sim.client.backup())
    assert sim.client.jobs() == []


TWO_GROUPS = Job(id="web", groups=(group("a", 3), group("b", 1, memory=200)))
CHANGED = replace(TWO_GROUPS, meta={"release": "2"})
SCALED = replace(TWO_GROUPS, groups=(group("a", 5), TWO_GROUPS.groups[1]))


@pytest.mark.parametrize(
    ("story", "current", "found"),
    [
        ("new", TWO_GROUPS, "unknown"),
        ("stopped", TWO_GROUPS, "stopped"),
        ("running", CHANGED, "changed"),
        ("running", SCALED, "changed"),
        ("purged", CHANGED, "changed"),  # so its version has the same number as in the backup
        ("purged at version 1", TWO_GROUPS, "changed"),  # so it looks like one that is due for an update
    ],
)
def test_a_job_that_has_diverged_is_held_until_its_file_is_run_again(sim, story, current, found):
    given(sim, *[TWO_GROUPS] * (story != "new"), *[CHANGED] * (story == "purged at version 1"))
    sim.settle(quiet=30)
    if story == "stopped":
        sim.client.stop_job("web")
        sim.settle()
    backup = sim.client.backup()
    if story.startswith("purged"):
        sim.client.stop_job("web", purge=True)
    then(sim, current)
    before, count = activity(sim), len(sim.running())
    recover(sim, backup)

    view = sim.client.job("web")
    assert divergence(sim, "web") == found and view.status == "running"
    assert sum(summary.healthy for summary in view.groups.values()) == count
    then(sim, current)
    view = sim.client.job("web")
    assert activity(sim) == before and not view.held and view.evaluation is None
    assert {alloc.version for alloc in sim.allocs("web", live=True)} == {view.version}


def test_an_old_version_does_not_come_back_because_the_new_one_has_failed(sim):
    backup = given(sim, service("web"))
    sim.client.run_job(service("web", env={"RUN": 1, "EXIT": 1}))
    sim.run_until(lambda: sim.allocs("web", status="failed"))
    recover(sim, backup)
    assert divergence(sim, "web") == "changed" and not sim.running()


def given_a_held_job(sim):
    backup = given(sim)
    then(sim, service("web", 2))
    recover(sim, backup)


def test_a_held_job_is_refused_scaling_and_alloc_commands_and_can_be_stopped(sim):
    given_a_held_job(sim)
    cure = r'job "web" is held: .*`roust job run` with its current file, or `roust job stop web`'
    with pytest.raises(Refused, match=cure):
        sim.client.scale_job("web", 3)
    with pytest.raises(Refused, match=cure):
        sim.client.stop_alloc("web[0]")
    sim.client.stop_job("web")
    sim.settle()
    assert not sim.running() and not sim.client.job("web").held
    with pytest.raises(Refused, match="is stopped"):  # which would start what no operator has submitted
        sim.client.scale_job("web", 3)


def test_a_held_job_is_neither_replaced_nor_stopped_when_its_node_goes_and_returns(sim):
    given_a_held_job(sim)
    before = activity(sim)
    sim.partition("n1")
    sim.run_for(60)
    sim.mend("n1")
    sim.settle()
    assert activity(sim) == before and len(sim.allocs("web", available=True)) == 2


def test_only_a_forced_drain_moves_a_held_job(sim):
    given_a_held_job(sim)
    sim.client.drain_node("n1")
    sim.settle()
    assert len(sim.running()) == 2 and isinstance(sim.client.drains()[0].waits[0], Held)
    sim.client.drain_node("n1", force=True)
    sim.settle()
    assert [task.node for task in sim.running()] == ["n2"] and len(sim.ever_ran("web")) == 2


def test_a_held_job_is_not_started_on_a_node_that_has_lost_it(sim):
    given_a_held_job(sim)
    sim.cut_power("n1")
    sim.machines["n1"].wipe()
    sim.start("n1")
    sim.settle()
    assert len(sim.ever_ran("web")) == 2 and len(sim.allocs("web", live=True)) == 1


def test_adopted_allocs_are_updated_at_the_usual_pace_and_obey_commands_meanwhile(sim):
    given_a_held_job(sim)
    sim.client.run_job(service("web", 2, env={"RELEASE": 2}))
    sim.client.signal_alloc("web[1]", "SIGHUP")
    sim.settle()
    assert [task.launch.task.env for task in sim.running()] == [{"RELEASE": "2"}] * 2
    assert sum(len(machine.signals) for machine in sim.machines.values()) == 1


def test_a_drain_that_had_ended_does_not_evict_what_came_after_it(sim):
    given(sim, service("web", 2))
    sim.client.drain_node("n1", deadline=60)
    backup = sim.client.backup()
    sim.settle()
    sim.client.cancel_drain("n1")
    then(sim, service("later", 2))
    sim.run_for(60)
    before = activity(sim)
    recover(sim, backup)
    assert activity(sim) == before and not sim.truth.drains


def given_a_node_that_misses_the_recovery(sim, *later):
    """It has web[0], which was moved there after the backup, and all of the later jobs."""
    backup = given(sim, service("web"), nodes=["n1"])
    sim.join("late")
    sim.client.set_eligibility("n1", False)
    sim.client.stop_alloc("web[0]")
    then(sim, *later)
    sim.partition("late")
    recover(sim, backup)


def test_a_late_node_is_adopted_but_a_holder_placed_since_keeps_its_slot(sim):
    given_a_node_that_misses_the_recovery(sim, service("other"))
    sim.mend("late")
    sim.settle()
    assert [task.node for task in sim.running("web")] == ["n1"] and len(sim.ever_ran("web")) == 3
    assert divergence(sim, "other") == "unknown" and sim.running("other") == sim.ever_ran("other")


@pytest.mark.parametrize("ruling", ["run", "stop", "purge"])
def test_a_late_node_cannot_have_a_job_held_that_an_operator_has_ruled_on(sim, ruling):
    given_a_node_that_misses_the_recovery(sim, service("other", 2, env={"RELEASE": 1}))
    then(sim, service("other", env={"RELEASE": 2}))
    if ruling != "run":
        sim.client.stop_job("other", purge=ruling == "purge")
    sim.mend("late")
    sim.settle()
    assert not any(view.held for view in sim.client.jobs())
    assert [task.launch.task.env for task in sim.running("other")] == [{"RELEASE": "2"}] * (ruling == "run")


def test_a_node_that_hears_but_cannot_report_gets_no_orders(sim):
    backup = given(sim, service("web"), nodes=["n1"])
    then(sim, service("other"))
    sim.network.mute.add("n1")
    sim.restore(backup)
    sim.client.resume()
    sim.run_for(30)
    assert sim.truth.nodes["n1"].status == "down" and len(sim.running()) == 2


def test_a_ruling_counts_only_until_the_next_recovery(sim):
    given_a_held_job(sim)
    then(sim, service("web", 2))
    backup = sim.client.backup()
    then(sim, service("web", 3))
    recover(sim, backup)
    assert divergence(sim, "web") == "changed"


def test_a_restart_that_the_backup_has_as_waiting_is_not_repeated(sim):
    given(sim, service("web"))
    (alloc,) = sim.allocs("web")
    cut = decide_again(sim.first_snapshot, sim.storage.frames)
    cut.apply(cut.index, [replace(alloc, asked=(Action("restart", "operator"),))])
    sim.client.restart_alloc(alloc.id)
    sim.settle()
    data, _ = BackupCut(cut, AUTHORITY, 0.0).page(0, 2**20, bytes(16))
    recover(sim, Backup(None, data))
    assert len(sim.ever_ran("web")) == 2


def test_a_drain_is_not_given_its_turn_during_the_recovery(sim):
    given(sim, service("web", 2))
    sim.storage.locks_down = True
    sim.client.drain_node("n1")
    sim.restore(sim.client.backup())
    sim.run_for(7)
    assert sim.truth.drains["n1"].turn == "claiming"
    sim.run_until(lambda: sim.truth.nodes["n1"].drained_at)


def test_a_node_that_took_over_a_name_since_the_backup_keeps_its_tasks(sim):
    backup = given(sim, service("web"), nodes=["n1"])
    sim.cut_power("n1")
    sim.settle()
    sim.join_twin("n1")
    sim.settle()
    before = activity(sim)
    recover(sim, backup)
    assert activity(sim) == before and sim.truth.nodes["n1"].fingerprint.id == "id-twin"


def test_a_group_that_stops_itself_when_cut_off_runs_on_through_a_long_recovery(sim):
    backup = given(sim, service("web", 2, disconnect=Disconnect(stop_on_client_after=10)))
    sim.cut_power("n2")
    sim.restore(backup)
    sim.run_for(100)
    assert sim.truth.cluster.recovering and len(sim.running()) == 1


def test_one_backup_can_be_restored_twice(sim):
    backup = given(sim, service("web"))
    recover(sim, backup)
    first = sim.truth.cluster.incarnation
    then(sim, service("other"))
    before = activity(sim)
    recover(sim, backup)
    assert sim.truth.cluster.incarnation > first
    assert activity(sim) == before and divergence(sim, "other") == "unknown"


def test_a_lower_incarnation_is_ignored_until_the_operator_recovers(sim):
    backup = given(sim, service("web"))
    recover(sim, backup)
    then(sim, service("other"))
    before = activity(sim)
    sim.restore(backup, clock_wrong_by=-86_400)
    sim.run_for(60)
    assert {node.status for node in sim.truth.nodes.values()} == {"ahead"}
    sim.skews |= dict.fromkeys(sim.servers, -86_400)
    sim.put_back(sim.copy_data())  # so the leader's clock is just as wrong
    sim.client.recover()
    sim.run_until(lambda: not sim.truth.cluster.recovering)
    assert activity(sim) == before and divergence(sim, "other") == "unknown"


def test_a_node_with_much_to_tell_does_so_in_pages_across_bad_weather_and_a_takeover(sim, monkeypatch):
    monkeypatch.setattr(recollection, "PAGE_BYTES", 3000)
    backup = given(sim, service("old", 15), nodes=["n1"])
    then(sim, *(service(f"new-{n}", 3, env={"PADDING": "x" * 1000}) for n in range(5)))
    before = activity(sim)
    sim.network.weather = Weather(loss=0.1, duplication=0.3, lateness=0.2)
    sim.restore(backup)
    sim.run_until(lambda: sim.truth.lineage.rejoinings)
    sim.kill(sim.leader)
    sim.run_until(lambda: not sim.truth.cluster.recovering)
    sim.network.weather = Weather()
    sim.settle()
    assert sum(isinstance(decision.event, NodeRecalled) for _, decision, _ in sim.promises.history) > 5
    assert activity(sim) == before and sum(alloc.available for alloc in sim.truth.allocs.values()) == 30


def test_the_largest_jobs_are_told_within_the_size_limit(sim):
    backup, sizes, on_send = given(sim, nodes=["n1"]), [], sim.network.on_send
    then(sim, *(service(f"big-{n}", env={f"V{v}": "x" * 100_000 for v in range(9)}) for n in range(10)))

    def measure(link, subject, data):
        sizes.append(len(data) if link.process.name == "n1" else 0)
        on_send(link, subject, data)

    sim.network.on_send = measure
    recover(sim, backup)
    assert len(sim.client.jobs()) == 10 and max(sizes) < MAX_MESSAGE / 2
