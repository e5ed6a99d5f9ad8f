import pytest
from msgspec.structs import replace

from roust import Disconnect, Job
from tests.sim.jobs import NO_RESTARTS, QUICK_RESCHEDULES, batch, group, service

OUTLIVES = Disconnect(lost_after=600, reconcile="keep_original")


def status(sim, node):
    return sim.truth.nodes[node].status


def given_running_on_n1(sim, job, *spares):
    sim.join("n1")
    sim.client.run_job(job)
    sim.join(*spares)
    sim.run_for(15)


def test_a_dead_nodes_work_restarts_elsewhere_within_eight_seconds(sim):
    given_running_on_n1(sim, service("web", 2), "n2")
    sim.cut_power("n1")
    sim.run_for(5.9)
    assert status(sim, "n1") == "ready"
    sim.run_until(lambda: len(sim.running()) == 2, within=2.2)
    assert [alloc.status for alloc in sim.allocs("web", node="n1")] == ["lost", "lost"]

    sim.start("n1")
    sim.settle()
    assert status(sim, "n1") == "ready" and len(sim.ever_ran("web")) == 4


def test_a_node_that_returns_stops_its_lost_allocs(sim):
    given_running_on_n1(sim, service("web"), "n2")
    sim.partition("n1")
    sim.run_for(30)
    assert [task.node for task in sim.running()] == ["n1", "n2"]
    sim.mend("n1")
    sim.run_for(2)
    assert [task.node for task in sim.running()] == ["n2"]
    assert sim.client.node("n1").allocs == 0


def test_a_node_back_from_a_short_power_cut_restarts_its_tasks_at_no_cost(sim):
    given_running_on_n1(sim, service("web", restart=NO_RESTARTS), "n2")
    sim.cut_power("n1")
    sim.run_for(3)
    sim.start("n1")
    sim.settle()
    assert [(task.node, task.launch.run.attempt) for task in sim.running()] == [("n1", 2)]


def test_a_node_that_announced_a_restart_gets_a_minute_and_no_new_work(sim):
    given_running_on_n1(sim, service("web"))
    sim.terminate("n1")
    sim.run_for(1)
    sim.client.run_job(service("other"))
    sim.run_for(55)
    assert status(sim, "n1") == "restarting" and "1 restarting" in str(sim.waits("other")[0])
    sim.run_for(5)
    assert status(sim, "n1") == "down"


def test_a_node_that_does_not_apply_its_orders_gets_no_new_work(sim):
    sim.join("n1")
    sim.run_for(1)
    sim.network.deaf.add("n1")
    sim.client.run_job(service("first"))
    sim.run_for(13)
    sim.client.run_job(service("second"))
    assert status(sim, "n1") == "lagging" and not sim.allocs("second")

    sim.mend("n1")
    sim.settle()
    assert len(sim.running()) == 2


def test_a_purged_node_that_is_alive_joins_again(sim):
    given_running_on_n1(sim, service("web"), "n2")
    sim.client.purge_node("n1")
    sim.settle()
    assert [(alloc.node, alloc.status) for alloc in sim.allocs("web")] == [("n1", "lost"), ("n2", "running")]
    assert status(sim, "n1") == "ready" and len(sim.running()) == 1


def test_a_wiped_machine_gets_its_name_back_only_once_the_old_one_is_down(sim):
    given_running_on_n1(sim, batch("work", takes=100, disconnect=OUTLIVES))
    sim.cut_power("n1")
    machine = sim.machines["n1"]
    machine.wipe()
    machine.fingerprint = replace(machine.fingerprint, id="another")
    sim.start("n1")
    sim.run_for(3)
    assert "another node is using this name" in sim.complaints[0]

    sim.run_for(10)
    assert sim.truth.nodes["n1"].fingerprint.id == "another"
    assert [alloc.status for alloc in sim.allocs("work")] == ["lost", "running"]


def test_an_unknown_alloc_is_replaced_and_in_the_end_lost(sim):
    given_running_on_n1(sim, service("web", disconnect=Disconnect(lost_after=60)), "n2")
    sim.partition("n1")
    sim.run_for(55)
    assert [(alloc.desired, alloc.status) for alloc in sim.allocs("web")] == [
        ("run", "unknown"),
        ("run", "running"),
    ]
    sim.run_for(10)
    assert [(alloc.desired, alloc.status) for alloc in sim.allocs("web")] == [
        ("stop", "lost"),
        ("run", "running"),
    ]


def test_an_alloc_that_may_not_be_replaced_waits_for_its_node(sim):
    given_running_on_n1(sim, service("web", disconnect=Disconnect(replace=False, lost_after=60)), "n2")
    sim.partition("n1")
    sim.run_for(600)
    assert [str(wait) for wait in sim.waits("web")] == ["1 alloc of web.g unknown, until their nodes return"]
    sim.mend("n1")
    sim.settle()
    assert len(sim.ever_ran("web")) == 1 and sim.allocs("web")[0].available


@pytest.mark.parametrize(
    ("reconcile", "kept_on"),
    [("keep_original", "n1"), ("keep_replacement", "n2"), ("longest_running", "n1"), ("best_score", "n2")],
)
def test_reconcile_chooses_between_an_original_and_its_replacement(sim, reconcile, kept_on):
    given_running_on_n1(sim, service("web", disconnect=Disconnect(lost_after=600, reconcile=reconcile)))
    sim.join("n2", memory=200)  # a tighter fit
    sim.partition("n1")
    sim.run_for(30)
    sim.mend("n1")
    sim.settle()
    assert [task.node for task in sim.running()] == [kept_on] and len(sim.ever_ran("web")) == 2


def test_an_alloc_that_reconnected_is_updated_like_any_other(sim):
    given_running_on_n1(sim, service("web", env={"V": 1}, disconnect=OUTLIVES), "n2")
    sim.partition("n1")
    sim.run_for(30)
    sim.mend("n1")
    sim.settle()
    assert sim.running() == sim.ever_ran("web")[:1]

    outcome = sim.client.run_job(service("web", env={"V": 2, "STOP": 3}, disconnect=OUTLIVES))
    assert sim.client.job("web").groups["g"].healthy == 0
    sim.settle()
    assert [task.launch.task.env["V"] for task in sim.running()] == ["2"]
    assert sim.client.evaluation(outcome.evaluation).placed == 1


@pytest.mark.parametrize("replacement", ["still starting", "failed", "cut off too"])
def test_a_node_that_returns_before_a_replacement_runs_keeps_its_original(sim, replacement):
    job = service(
        "web", restart=NO_RESTARTS, reschedule=QUICK_RESCHEDULES, disconnect=Disconnect(lost_after=600)
    )
    given_running_on_n1(sim, job)
    sim.join("n2", "n3", memory=200)
    for node in ("n2", "n3"):
        sim.machines[node].broken = replacement == "failed"
        sim.machines[node].start_delay = 0 if replacement == "failed" else 1000
    sim.partition("n1")
    sim.run_for(10)
    if replacement == "cut off too":
        sim.partition("n2")
    sim.run_for(12)
    assert len(sim.allocs("web")) == {"still starting": 2, "failed": 4, "cut off too": 3}[replacement]

    sim.mend("n1")
    sim.run_until(lambda: status(sim, "n1") == "ready")
    original, *replacements = sim.allocs("web")
    assert original.available and not original.next
    assert all(alloc.desired == "stop" for alloc in replacements)

    sim.mend("n2")
    sim.kill(sim.leader)  # its successor evaluates everything again
    sim.settle()
    assert [alloc.id for alloc in sim.allocs("web", desired="run")] == [original.id]
    assert len(sim.allocs("web")) == 1 + len(replacements) and sim.running() == sim.ever_ran("web")[:1]


def test_an_original_that_failed_while_cut_off_does_not_displace_its_replacement(sim):
    given_running_on_n1(sim, service("web", restart=NO_RESTARTS, disconnect=OUTLIVES), "n2")
    sim.partition("n1")
    sim.run_for(30)
    sim.crash_task(sim.allocs("web")[0])
    sim.run_for(1)
    sim.mend("n1")
    sim.settle(quiet=60)
    assert sim.running() == sim.ever_ran("web")[1:] and len(sim.running()) == 1


def test_a_cut_off_node_stops_each_group_on_its_own_timer_and_before_any_replacement(sim):
    groups = (
        group("quick", disconnect=Disconnect(stop_on_client_after=10)),
        group("slow", disconnect=Disconnect(stop_on_client_after=60)),
        group("plain"),
    )
    given_running_on_n1(sim, Job(id="app", groups=groups), "n2")
    began = sim.now
    sim.partition("n1")
    sim.run_for(30)
    sim.kill("n1")  # a new agent neither restarts the timers nor revives what was stopped
    sim.start("n1")
    sim.run_for(170)

    plain, quick, slow, *replacements = sim.ever_ran("app")
    assert 7 <= quick.stop_sent - began <= 10 and 57 <= slow.stop_sent - began <= 60 and plain.ended is None
    assert [(task.name, task.node) for task in replacements] == [
        ("app.plain[0]", "n2"),
        ("app.quick[0]", "n2"),
        ("app.slow[0]", "n2"),
    ]
    assert replacements[1].started > quick.stop_sent + 5 and replacements[2].started > slow.stop_sent + 5


def test_a_task_killed_by_hand_on_a_cut_off_node_stays_stopped_once_its_time_is_up(sim):
    given_running_on_n1(sim, service("web", disconnect=Disconnect(stop_on_client_after=10)))
    sim.partition("n1")
    sim.run_for(5)
    sim.crash_task(sim.allocs("web")[0])  # its restart would be due 15 seconds later
    sim.run_for(100)
    assert len(sim.ever_ran("web")) == 1


def test_purging_a_job_ends_the_evaluation_that_was_waiting_for_its_node(sim):
    given_running_on_n1(sim, service("web", disconnect=Disconnect(stop_on_client_after=60)), "n2")
    sim.partition("n1")
    sim.run_for(20)
    assert "giving cut-off nodes until" in str(sim.waits("web")[0])

    sim.client.stop_job("web", purge=True)
    index = sim.truth.index
    sim.run_for(200)
    assert not sim.truth.evaluations and sim.truth.index == index


def test_an_original_that_died_in_a_power_cut_does_not_displace_its_replacement(sim):
    given_running_on_n1(sim, service("web", disconnect=OUTLIVES), "n2")
    sim.cut_power("n1")
    sim.run_for(60)
    sim.start("n1")
    sim.settle()
    assert sim.running() == sim.ever_ran("web")[1:] and [task.node for task in sim.running()] == ["n2"]


def test_a_shorter_self_stop_that_the_node_never_heard_of_does_not_hurry_the_replacement(sim):
    given_running_on_n1(sim, service("db", disconnect=Disconnect(stop_on_client_after=120)), "n2")
    sim.partition("n1")
    sim.client.run_job(service("db", disconnect=Disconnect(stop_on_client_after=10)))
    sim.run_for(200)
    original, replacement = sim.ever_ran("db")
    assert original.ended < replacement.started


def test_a_node_that_goes_on_ignoring_its_orders_is_given_up_after_a_minute(sim):
    sim.join("n1", "n2")
    sim.run_for(1)
    sim.network.deaf.add("n1")
    sim.client.run_job(service("web", 2))
    sim.run_for(70)
    assert [task.node for task in sim.running()] == ["n2", "n2"]
    assert str(sim.client.node("n1").node.because) == "it is heartbeating, but not applying its orders"


def test_a_node_that_comes_back_smaller_starts_only_what_fits(sim):
    given_running_on_n1(sim, service("web", 4, memory=1000), "n2")
    sim.cut_power("n1")
    machine = sim.machines["n1"]
    smaller = replace(machine.fingerprint.capacity, memory=2048)
    machine.fingerprint = replace(machine.fingerprint, capacity=smaller)
    sim.start("n1")
    sim.settle()
    assert [task.node for task in sim.running()] == ["n1", "n1", "n2", "n2"]


def test_an_agent_whose_name_is_taken_does_not_run_that_nodes_work(sim):
    sim.join("n1")
    sim.join_twin("n1")
    sim.run_for(5)
    sim.terminate("n1")
    sim.run_for(1)
    sim.start("n1")
    sim.client.run_job(batch("once"))
    sim.settle()
    assert len(sim.ever_ran("once")) == 1 and not sim.machines["twin"].folders


def test_a_node_whose_name_was_taken_while_it_was_away_stops_its_tasks(sim):
    given_running_on_n1(sim, service("web"))
    sim.partition("n1")
    sim.run_for(15)
    sim.join_twin("n1")
    sim.run_for(15)
    sim.mend("n1")
    sim.settle()
    assert not sim.machines["n1"].running and len(sim.machines["twin"].running) == 1
