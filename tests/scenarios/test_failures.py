import itertools

import pytest

from roust import Job, Refused, Reschedule, Restart
from roust_protocol.model.job import Amounts
from tests.sim.jobs import NO_RESCHEDULES, NO_RESTARTS, QUICK_RESCHEDULES, batch, group, service, task


def gaps(tasks):
    return [round(later.started - earlier.ended) for earlier, later in itertools.pairwise(tasks)]


def test_a_rescheduled_alloc_names_its_replacement_and_keeps_its_events(sim):
    sim.join("n1", "n2")
    sim.client.run_job(service("web", restart=NO_RESTARTS))
    sim.settle()
    sim.crash_task(sim.allocs("web")[0], code=7)
    sim.run_for(29)
    (waiting,) = sim.allocs("web")
    assert (waiting.desired, waiting.status) == ("run", "failed")
    assert "rescheduling from" in str(sim.waits("web")[0])
    sim.settle()

    failed, replacement = sim.client.job_allocs("web")
    assert (failed.desired, str(failed.stopped_because)) == (
        "stop",
        "alloc was rescheduled because it failed",
    )
    assert (failed.next, replacement.previous) == (replacement.id, failed.id)
    assert (failed.node, replacement.node) == ("n1", "n2")
    assert sim.client.node("n1").claimed == Amounts()
    assert [(event.type, event.exit_code) for event in failed.progress.tasks["main"].events] == [
        ("Received", None),
        ("Task Setup", None),
        ("Started", None),
        ("Terminated", 7),
        ("Not Restarting", None),
    ]


def test_a_service_restarts_twice_in_place_before_it_is_rescheduled(sim):
    sim.join("n1")
    sim.client.run_job(service("web", env={"RUN": 1, "EXIT": 0}))
    sim.run_until(lambda: len(sim.ever_ran("web")) == 4)
    assert gaps(sim.ever_ran("web")) == [15, 15, 30]
    assert [task.launch.run.attempt for task in sim.ever_ran("web")] == [1, 2, 3, 1]


def test_delay_mode_waits_out_the_interval_instead_of_failing(sim):
    sim.join("n1")
    sim.client.run_job(
        service("web", env={"RUN": 1}, restart=Restart(attempts=1, interval=60, delay=2, mode="delay"))
    )
    sim.run_until(lambda: len(sim.ever_ran("web")) == 4)
    assert gaps(sim.ever_ran("web")) == [2, 57, 2]
    assert len(sim.allocs("web")) == 1


@pytest.mark.parametrize(
    ("function", "delays"),
    [("constant", [5, 5, 5, 5, 5]), ("exponential", [5, 10, 20, 30, 30]), ("fibonacci", [5, 5, 10, 15, 25])],
)
def test_reschedules_back_off(sim, function, delays):
    sim.join("n1")
    policy = Reschedule(delay=5, delay_function=function, max_delay=30)
    sim.client.run_job(service("web", env={"RUN": 1, "EXIT": 1}, restart=NO_RESTARTS, reschedule=policy))
    sim.run_until(lambda: len(sim.ever_ran("web")) == 6, within=200)
    assert gaps(sim.ever_ran("web")) == delays


def test_a_batch_job_is_given_up_once_its_attempts_are_used(sim):
    sim.join("n1")
    sim.client.run_job(batch("work", takes=1, env={"EXIT": 3}))
    sim.settle(quiet=20)
    assert gaps(sim.ever_ran("work")) == [15, 15, 15, 5, 15, 15, 15]
    assert "attempts (1) are used up" in str(sim.allocs("work")[-1].given_up_because)
    assert sim.client.job("work").status == "dead"


def test_a_task_that_fails_for_good_takes_its_siblings_with_it(sim):
    sim.join("n1")
    tasks = (task("doomed", env={"RUN": 1, "EXIT": 1}), task("sibling"))
    sim.client.run_job(service("web", tasks=tasks, restart=NO_RESTARTS, reschedule=NO_RESCHEDULES))
    sim.settle()
    (alloc,) = sim.allocs("web")
    assert not sim.running() and alloc.status == "failed"
    assert {name: task.ending for name, task in alloc.progress.tasks.items()} == {
        "doomed": "failed",
        "sibling": "killed",
    }


def test_scaling_down_gives_up_the_failed_allocs_first(sim):
    sim.join("n1", "n2")
    sim.client.run_job(service("web", 5, restart=NO_RESTARTS))
    sim.settle()
    for alloc in sim.allocs("web")[:2]:
        sim.crash_task(alloc)
    sim.run_for(1)

    sim.client.scale_job("web", 3)
    sim.settle(quiet=60)
    assert sorted(task.name for task in sim.running()) == ["web.g[2]", "web.g[3]", "web.g[4]"]
    assert len(sim.ever_ran("web")) == 5

    sim.client.scale_job("web", 2)
    sim.settle()
    assert sorted(task.name for task in sim.running()) == ["web.g[2]", "web.g[3]"]

    sim.client.run_job(service("web", 2, env={"V": 2}))
    sim.settle()
    assert sorted(task.name for task in sim.running()) == ["web.g[0]", "web.g[1]"]


@pytest.mark.parametrize("pause", [0, 20])
def test_running_a_stopped_job_revives_a_group_that_had_failed_for_good(sim, pause):
    sim.join("n1")
    job = Job(
        id="app", groups=(group("good"), group("frail", restart=NO_RESTARTS, reschedule=NO_RESCHEDULES))
    )
    sim.client.run_job(job)
    sim.settle()
    before = sim.allocs("app")
    sim.crash_task(before[1])
    sim.settle()

    sim.operator.spawn(sim.async_client.stop_job("app"))
    sim.run_for(pause)
    sim.client.run_job(job)
    sim.settle()
    assert sorted(task.name for task in sim.running()) == ["app.frail[0]", "app.good[0]"]
    assert not {task.launch.run.alloc for task in sim.running()} & {alloc.id for alloc in before}


def test_alloc_stop_replaces_it_on_another_node_under_the_evaluation_it_returns(sim):
    sim.join("n1", "n2")
    sim.client.run_job(service("ballast", memory=2000))  # makes n1 the better fit
    sim.client.run_job(service("web", env={"STOP": 3}))
    sim.settle()

    began, outcome = sim.now, sim.client.stop_alloc("web[0]")
    assert sim.client.evaluation(outcome.evaluation).status == "waiting"
    sim.settle()
    assert sim.story("web", since=began) == [
        "web.g[0] stopped on n1: operator asked for a stop",
        "web.g[0] complete on n1",
        "web.g[0] placed on n2",
        "web.g[0] healthy on n2",
    ]
    evaluation = sim.client.evaluation(outcome.evaluation)
    assert (evaluation.status, evaluation.stopped, evaluation.placed) == ("complete", 1, 1)
    assert sim.allocs("web")[1].evaluation == outcome.evaluation


def test_alloc_stop_uses_the_same_node_if_no_other_fits(sim):
    sim.join("n1")
    sim.client.run_job(service("web"))
    sim.client.stop_alloc("web[0]")
    sim.settle()
    assert [(alloc.node, alloc.desired) for alloc in sim.allocs("web")] == [("n1", "stop"), ("n1", "run")]


def test_alloc_stop_cuts_a_reschedule_delay_short(sim):
    sim.join("n1")
    sim.client.run_job(service("web", restart=NO_RESTARTS))
    sim.settle()
    sim.crash_task(sim.allocs("web")[0])
    sim.run_for(1)
    sim.client.stop_alloc("web[0]")
    sim.run_until(lambda: sim.running("web"), within=0.1)


def test_a_restart_and_a_signal_act_once_and_cost_no_attempt(sim):
    sim.join("n1")
    sim.client.run_job(
        service("web", tasks=(task("x"), task("y")), restart=NO_RESTARTS, reschedule=QUICK_RESCHEDULES)
    )
    sim.settle()
    sim.client.restart_alloc("web[0]", task="x")
    sim.client.signal_alloc("web[0]", "usr1", task="y")
    sim.run_for(0.1)
    sim.kill("n1")
    sim.start("n1")
    sim.settle()

    assert [(t.launch.run.task, t.launch.run.attempt) for t in sim.ever_ran("web")] == [
        ("x", 1),
        ("y", 1),
        ("x", 2),
    ]
    assert [(signal.run.task, signal.signal) for signal in sim.machines["n1"].signals] == [("y", 10)]
    assert sim.allocs("web")[0].available


def test_an_unknown_signal_is_refused(sim):
    sim.join("n1")
    sim.client.run_job(service("web"))
    with pytest.raises(Refused, match='no signal "SIGHOP"; did you mean'):
        sim.client.signal_alloc("web[0]", "SIGHOP")
