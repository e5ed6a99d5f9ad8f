"""What a plan shows, to whom, and what it costs the leader."""

import asyncio
import gc
import weakref

import pytest
from msgspec.structs import replace

from roust import Conflict, Denied, GroupPlan, Job, Periodic, Refused, Update
from roust_protocol.commands import RunJob
from roust_protocol.job_plan import JobPlan
from roust_protocol.requests import PlanJob, Request
from roust_server.forecast import job_plans, play
from roust_server.leader import plan_desk
from roust_server.leader.agenda import Agenda
from roust_server.leader.calls import Call
from roust_server.state.state import State
from tests.sim.cluster import SETTINGS
from tests.sim.jobs import NO_RESCHEDULES, NO_RESTARTS, batch, group, service, system
from tests.sim.test_forks import contents


def run(sim, *jobs):
    for job in jobs:
        sim.client.run_job(job)
    sim.settle()


class Desk:
    """A leader's plan desk on a copy of the cluster's state, whose rounds a test turns by hand."""

    def __init__(self, sim, slice_size=SETTINGS.slice):
        self.state, self.now = State(), 0.0
        self.state.apply(sim.truth.index, sim.truth.records())
        self.agenda = Agenda(self.state, replace(SETTINGS, slice=slice_size), self.now)
        self.plans = plan_desk.PlanDesk(self.state, self.agenda.fork, slice_size)

    def ask(self, request, job, reply=None):
        body = PlanJob(RunJob(job))
        self.plans.hear(Call("operator", reply or request, Request(request, body)), body.run, self.now)

    def round(self, is_busy=False):
        return {sent.subject: sent.message for sent in self.plans.outgoing(self.now, is_busy)}

    def finish(self):
        answers = {}
        while self.plans.next_time(self.now) == self.now:
            answers |= self.round()
        return answers


def test_each_group_has_its_numbers_and_each_alloc_its_move(sim):
    sim.join("n1", memory=1000)
    run(sim, Job(id="app", groups=(group("a", 2), group("b", 2), group("gone"))))
    groups = (group("a", 3, env={"V": 2}), group("b", 1), group("huge", 2, memory=2000))
    plan = sim.client.plan(Job(id="app", groups=groups))
    assert plan.groups == {
        "a": GroupPlan(place=1, replace=2),
        "b": GroupPlan(update=1, stop=1),
        "huge": GroupPlan(no_room=2),
        "gone": GroupPlan(stop=1),
    }
    assert [(move.name, move.action, move.node, move.to) for move in plan.moves[:3]] == [
        ("app.a[0]", "replace", "n1", "n1"),
        ("app.a[1]", "replace", "n1", "n1"),
        ("app.a[2]", "place", "", "n1"),
    ]
    assert str(plan.moves[0].because) == "version 1 changes task.env"
    assert "short of memory" in str(*plan.no_room)


def test_only_starts_and_stops_count_as_changing_allocs(sim):
    sim.join("n1")
    run(sim, service("web", 2))
    same = sim.client.plan(service("web", 2))
    assert (same.diff.kind, same.groups, same.version) == ("None", {"g": GroupPlan(keep=2)}, 0)
    assert not same.changes_allocs
    assert not sim.client.plan(replace(service("web", 2), priority=60)).changes_allocs
    assert not sim.client.plan(service("web", 9), preserve_counts=True).changes_allocs
    assert sim.client.plan(service("web", 1)).changes_allocs
    assert sim.client.plan(service("web", 2, memory=9000)).changes_allocs


def test_a_plan_made_partway_through_an_update_shows_the_rest_of_it(sim):
    sim.join("n1")
    run(sim, service("web", 4))
    sim.client.run_job(job := service("web", 4, env={"V": 2}))
    sim.run_until(lambda: sim.allocs("web", version=1))
    assert sim.client.plan(job).groups == {"g": GroupPlan(replace=3, keep=1)}


def test_an_alloc_that_has_failed_for_good_is_not_supposed_to_recover(sim):
    sim.join("n1", "n2")
    run(sim, service("web", 2, restart=NO_RESTARTS, reschedule=NO_RESCHEDULES))
    sim.crash_task(sim.allocs("web")[0])
    sim.settle()
    plan = sim.client.plan(service("web", 2, restart=NO_RESTARTS, reschedule=NO_RESCHEDULES))
    assert (plan.groups, plan.changes_allocs) == ({"g": GroupPlan(keep=1)}, False)


def test_room_that_a_more_urgent_job_is_waiting_for_is_not_promised(sim):
    sim.join("n1", memory=1000)
    run(sim, Job(id="app", groups=(group("old", memory=800),)))
    run(sim, replace(service("urgent", memory=800), priority=55))
    plan = sim.client.plan(Job(id="app", groups=(group("new", memory=800),)))
    assert plan.groups == {"new": GroupPlan(no_room=1), "old": GroupPlan(stop=1)}


def test_a_stale_plan_is_refused_and_so_is_what_a_run_would_refuse(sim):
    run(sim, service("web"))
    plan = sim.client.plan(service("web", 2))
    sim.client.scale_job("web", 5)
    for attempt in (sim.client.run_job, sim.client.plan):
        with pytest.raises(Conflict):
            attempt(service("web", 2), check_index=plan.check_index)
    with pytest.raises(Refused, match="stop it before"):
        sim.client.plan(batch("web"))
    with pytest.raises(Refused, match="count"):  # by the leader, for a client that checks nothing
        sim.client_with("write").call(PlanJob(RunJob(service("web", 10**6))), JobPlan)


def test_a_periodic_job_has_its_next_launch_and_no_allocs(sim):
    sim.join("n1")
    job = replace(batch("report"), periodic=Periodic(cron="0 3 * * *"))
    plan = sim.client.plan(job)
    run(sim, job)
    assert (plan.moves, plan.changes_allocs) == ([], False)
    assert plan.next_launch == sim.waits("report")[0].at == sim.client.plan(job).next_launch


def test_a_job_that_is_held_shows_what_it_waits_for_and_what_would_follow(sim):
    sim.join("n1")
    run(sim, batch("migrate", takes=9000))
    plan = sim.client.plan(job := replace(service("web", 2), after=("migrate",)))
    assert [wait.job.id for wait in plan.after] == ["migrate"]
    assert plan.groups == {"g": GroupPlan(place=2)}
    assert "migrate" not in str(sim.client_with("submit-job").plan(job).waits)
    assert ("after", '["migrate"]') in [(field.written.name, field.written.new) for field in plan.diff.fields]


def test_victims_that_the_token_may_not_read_are_only_counted(sim):
    sim.join("n1", memory=1000)
    sim.client.apply_namespace("theirs")
    run(sim, replace(service("payroll", memory=500), namespace="theirs"), service("mine", memory=500))
    job = replace(system("logs", memory=1000), priority=90)
    assert [move.name for move in sim.client.plan(job).preemptions] == ["mine.g[0]", "theirs/payroll.g[0]"]
    plan = sim.client_with("write").plan(job)
    assert (plan.preempted, [move.name for move in plan.preemptions]) == (2, ["mine.g[0]"])
    assert "payroll" not in repr(plan) and "1 alloc of jobs that the token may not read" in plan.caveats[0]


def test_a_token_that_may_only_submit_is_not_shown_the_stored_job(sim):
    sim.join("n1")
    run(sim, service("web", env={"PASSWORD": "hunter2"}))
    assert "hunter2" in repr(sim.client.plan(service("web")))
    plan = sim.client_with("submit-job").plan(service("web"))
    assert (plan.diff, plan.moves, plan.groups) == (None, [], {"g": GroupPlan(replace=1)})
    with pytest.raises(Denied):
        sim.client_with("read").plan(service("web"))


def test_planning_logs_nothing(sim):
    sim.join("n1")
    run(sim, service("web", 3))
    index, started = sim.truth.index, len(sim.promises.tasks)

    async def crowd():
        return await asyncio.gather(*(sim.async_client.plan(service("web", n, cpu=99)) for n in range(20)))

    asking = sim.operator.spawn(crowd())
    sim.run_until(lambda: asking.done())
    sim.settle()
    assert [plan.groups["g"].place for plan in asking.result()] == [max(0, n - 3) for n in range(20)]
    assert (sim.truth.index, len(sim.promises.tasks)) == (index, started)


def test_planning_leaves_the_state_its_indexes_and_the_agenda_as_they_were(sim):
    sim.join("n1", "n2", memory=1000)
    run(sim, service("web", 4, memory=400), service("blocked", memory=900))
    desk, untouched = Desk(sim), Desk(sim)
    desk.ask("evict", replace(system("logs", memory=900), priority=90))
    desk.ask("update", service("web", 1, memory=50))
    answers = desk.finish()
    assert answers["evict"].value.preempted == 4 and answers["update"].value.groups["g"].stop == 3
    assert contents(desk.state) == contents(untouched.state)
    for _ in range(4):
        assert desk.agenda.next_event(0.0) == untouched.agenda.next_event(0.0)


def test_a_long_update_is_hurried_and_says_so(sim, monkeypatch):
    sim.join("n1")
    run(sim, service("web", 30))
    looks, decide = [], play.decide
    monkeypatch.setattr(play, "decide", lambda *args: looks.append(args[1]) or decide(*args))
    job = service("web", 30, env={"V": 2}, update=Update(max_parallel=1))
    assert sim.client.plan(job).caveats == [] and len(looks) > 100

    looks.clear()
    monkeypatch.setattr(play, "PACED_LOOKS", 5)
    plan = sim.client.plan(job)
    assert plan.groups == {"g": GroupPlan(replace=30)} and len(looks) < 30
    assert "at once" in plan.caveats[0]


def test_a_plan_is_bounded_in_work_and_in_size(sim, monkeypatch):
    sim.join("n1")
    monkeypatch.setattr(job_plans, "MAX_MOVES", 3)
    plan = sim.client.plan(service("web", 30))
    assert (len(plan.moves), plan.groups["g"].place, plan.caveats) == (3, 30, [])
    run(sim, service("web", 30))
    monkeypatch.setattr(play, "MAX_WORK", 200)
    assert "cut short" in sim.client.plan(service("web", 30, env={"V": 2})).caveats[0]


def test_a_big_plan_goes_in_slices_and_a_small_one_passes_it(sim):
    sim.join("n1", cpu=10**6, memory=10**6)
    desk = Desk(sim, slice_size=100)
    desk.ask("big", service("big", 300))
    assert desk.round() == {}
    desk.ask("small", service("small"))
    assert list(desk.round()) == ["small"]
    desk.ask("big", service("big", 300), reply="second try")
    assert list(answers := desk.finish()) == ["second try"]
    desk.ask("big", service("big", 300), reply="third try")
    assert desk.round() == {"third try": answers["second try"]}


def test_plans_give_way_to_other_answers_but_do_not_starve(sim):
    desk = Desk(sim)
    desk.ask("small", service("small"))
    assert [list(desk.round(is_busy=True)) for _ in range(2)] == [[], ["small"]]


def test_only_so_many_plans_run_or_wait_and_none_outlives_its_client(sim, monkeypatch):
    sim.join("n1", cpu=10**6, memory=10**6)
    desk, forks, fork = Desk(sim, slice_size=5), weakref.WeakSet(), State.fork
    monkeypatch.setattr(State, "fork", lambda state: (twin := fork(state), forks.add(twin))[0])
    for number in range(plan_desk.MAX_WAITING + 1):
        desk.ask(str(number), service("big", 300))
    (refusal,) = desk.round().values()
    assert "waiting already" in refusal.failure.message
    for _ in range(2 * plan_desk.MAX_RUNNING):
        assert desk.round() == {}
    assert len(forks) == plan_desk.MAX_RUNNING

    gc.disable()  # as the leader's is, mostly
    try:
        desk.now += 60
        assert desk.finish() == {} and not forks
    finally:
        gc.enable()
