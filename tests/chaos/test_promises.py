"""Each check, shown to fail on a made-up history, and to hold on its nearest innocent neighbour."""

from math import inf

import pytest

from tests.chaos import harms, promises, timers
from tests.chaos.history import (
    AllocSeen,
    Command,
    Exit,
    Fault,
    History,
    JobSeen,
    JobsRead,
    NodeSeen,
    NodesRead,
    Policy,
    Run,
)
from tests.chaos.promises import acknowledged, batch, daemons, limits, outages, room, settling, turns


class Story:
    def __init__(self):
        policies = {"web": Policy(), "api": Policy(update=2), "sums": Policy(type="batch")}
        self.history = History(timings=timers.SCALED, cpu=1000, memory=1000, policies=policies)

    def command(self, at, kind, subject="web", result="acknowledged", **facts):
        answered = inf if result == "unknown" else at + 0.1
        self.history.commands.append(
            Command(kind=kind, subject=subject, sent=at, answered=answered, result=result, **facts)
        )

    def run(self, at, alloc, job="web", index=0, node="n1", revision=0, cpu=100, memory=100, **times):
        shape = {"revision": revision, "cpu": cpu, "memory": memory}
        self.history.runs.append(
            Run(node=node, alloc=alloc, job=job, index=index, born=at, started=at, **shape, **times)
        )

    def alloc(self, alloc, job="web", index=0, node="n1", **facts):
        self.history.allocs[alloc] = AllocSeen(job=job, index=index, node=node, **facts)

    def stopped(self, at, alloc, reason, *, was_healthy=True, **where):
        """It had run from the start."""
        self.run(0, alloc, told=at, ended=at + 0.1, **where)
        self.alloc(alloc, stop_reason=reason, wanted_at=at - 0.2, was_healthy=was_healthy, **where)

    def jobs(self, at, **jobs):
        self.history.job_reads.append(JobsRead(at, at + 0.1, jobs))

    def nodes(self, at, **nodes):
        self.history.node_reads.append(NodesRead(at, at + 0.1, nodes))

    def fault(self, began, healed, machine, *harmed):
        self.history.faults.append(
            Fault(kind="made up", machines=(machine,), harms=frozenset(harmed), began=began, healed=healed)
        )

    def breaks(self, check):
        assert check in promises.CHECKS
        return bool(list(check(self.history)))


@pytest.fixture
def story():
    return Story()


@pytest.mark.parametrize(("second", "broken"), [(1, False), (0, True), (2, True)])
def test_a_lost_or_repeated_write_shows_in_the_next_version(story, second, broken):
    story.command(1, "run", version=0)
    story.command(2, "run", version=second)
    assert story.breaks(acknowledged.versions_follow_on) == broken


@pytest.mark.parametrize(("first_try", "broken"), [("unknown", False), ("refused", True)])
def test_a_refused_command_changes_nothing(story, first_try, broken):
    story.command(1, "run", result=first_try)
    story.command(2, "run", version=0, unchanged=True)
    assert story.breaks(acknowledged.versions_follow_on) == broken


@pytest.mark.parametrize(
    ("at", "jobs", "broken"),
    [
        (3, {"web": JobSeen(1, 3)}, False),
        (2, {"web": JobSeen(0, 2)}, False),
        (3, {"web": JobSeen(0, 2)}, True),
        (3, {"web": JobSeen(1, 2)}, True),
        (3, {}, True),
        (5, {"web": JobSeen(1, 3)}, True),
        (5, {"web": JobSeen(1, 0, stopped=True)}, False),
        (5, {}, True),
        (500, {}, False),
    ],
)
def test_a_read_shows_what_was_acknowledged_before_it(story, at, jobs, broken):
    story.command(1, "run", version=0, count=2)
    story.command(2, "scale", version=1, count=3)
    story.command(4, "stop")
    story.jobs(at, **jobs)
    assert story.breaks(acknowledged.reads_show_jobs) == broken


@pytest.mark.parametrize(("succeeded", "at", "broken"), [(2, 500, False), (2, 5, True), (inf, 500, True)])
def test_only_what_is_long_finished_is_collected(story, succeeded, at, broken):
    story.command(1, "run", "sums", version=0, count=1)
    story.run(1, "a", "sums", succeeded=succeeded)
    story.jobs(at)
    assert story.breaks(acknowledged.reads_show_jobs) == broken


@pytest.mark.parametrize(("at", "broken"), [(2, True), (2.95, False), (4, False)])
def test_a_drained_node_stays_ineligible_until_that_is_called_off(story, at, broken):
    story.command(1, "drain", "n1")
    story.command(3, "cancel", "n1")
    story.nodes(at, n1=NodeSeen(eligible=True))
    assert story.breaks(acknowledged.reads_show_drains) == broken


@pytest.mark.parametrize(("end", "broken"), [(110, False), (60, True)])
def test_no_copy_of_the_log_is_left_behind(story, end, broken):
    story.history.log_end, story.history.copy_ends = 100, {"s1": 110, "s2": end}
    assert story.breaks(acknowledged.every_server_holds_the_log) == broken


@pytest.mark.parametrize("resource", ["cpu", "memory"])
@pytest.mark.parametrize(
    ("at", "node", "broken"), [(5.1, "n1", False), (4.9, "n2", False), (4.9, "n1", True)]
)
def test_room_is_held_until_the_exit(story, resource, at, node, broken):
    story.run(1, "a", told=4, ended=5, **{resource: 600})
    story.run(at, "b", node=node, **{resource: 600})
    assert story.breaks(room.no_node_is_overcommitted) == broken


@pytest.mark.parametrize(("at", "broken"), [(6, False), (4, True)])
def test_a_restart_waits_for_the_exit(story, at, broken):
    story.run(1, "a", ended=5)
    story.run(at, "a")
    assert story.breaks(room.no_alloc_runs_twice_at_once) == broken


@pytest.mark.parametrize(("alloc", "at", "broken"), [("c", 4, True), ("c", 2.5, False), ("lost", 4, False)])
def test_acknowledged_success_is_not_run_again(story, alloc, at, broken):
    story.run(1, "b", "sums", succeeded=2, ended=2)
    story.alloc("b", "sums", previous="lost", succeeded_by=3)
    story.run(at, alloc, "sums", node="n2")
    assert story.breaks(batch.success_is_final) == broken


@pytest.mark.parametrize(("harm", "broken"), [(harms.SILENCE, True), (harms.KILLS_TASKS, False)])
def test_a_node_remembers_a_success_unless_its_keeper_died(story, harm, broken):
    story.run(1, "a", "sums", succeeded=2, ended=2)
    story.fault(1.5, 1.6, "n1", harm)
    story.run(4, "a", "sums")
    assert story.breaks(batch.success_is_final) == broken


@pytest.mark.parametrize(("succeeded", "broken"), [(2, False), (inf, True)])
def test_a_task_that_was_killed_is_no_success(story, succeeded, broken):
    story.run(1, "a", "sums", succeeded=succeeded, ended=2)
    story.alloc("a", "sums", succeeded_by=3)
    assert story.breaks(batch.success_is_real) == broken


@pytest.mark.parametrize(
    ("job", "at", "reason", "broken"),
    [
        ("web", 12.1, "Updating", False),
        ("web", 10.5, "Updating", True),
        ("web", 11.5, "Updating", True),  # the successor runs, but has yet to prove its health
        ("web", 11.5, "Migrating", True),
        ("web", 11.5, "Forced", False),
        ("api", 10.5, "Updating", False),
    ],
)
def test_the_next_stop_waits_for_a_healthy_successor(story, job, at, reason, broken):
    story.stopped(10, "a", "Updating", job=job, index=0)
    story.run(11, "a2", job, index=0)
    story.stopped(at, "b", reason, job=job, index=1)
    assert story.breaks(limits.stops_keep_to_their_limits) == broken


def test_a_successor_may_take_a_lower_index(story):
    story.stopped(10, "a", "Updating", index=3)
    story.stopped(13, "b", "Updating", index=1)
    story.run(11, "a2", index=0)
    assert story.breaks(limits.stops_keep_to_their_limits)
    story.alloc("a2", previous="a")
    assert not story.breaks(limits.stops_keep_to_their_limits)


def test_a_slot_that_was_scaled_away_is_not_out_of_service(story):
    story.command(1, "run", count=3)
    story.stopped(10, "a", "Updating", index=2)
    story.stopped(12, "b", "Updating", index=1)
    assert story.breaks(limits.stops_keep_to_their_limits)
    story.command(11, "scale", count=2)
    assert not story.breaks(limits.stops_keep_to_their_limits)


@pytest.mark.parametrize(
    ("first", "second", "broken"),
    [("held", "queued", False), ("held", "held", True), ("queued", "held", True)],
)
def test_only_the_head_of_the_queue_has_a_turn(story, first, second, broken):
    story.nodes(1, n1=NodeSeen(turn=first, ticket=1), n2=NodeSeen(turn=second, ticket=2))
    assert story.breaks(turns.one_turn_at_a_time) == broken


@pytest.mark.parametrize(("kind", "broken"), [("force", False), ("drain", True)])
def test_only_an_operator_forces_a_drain(story, kind, broken):
    story.command(1, kind, "n1")
    story.nodes(2, n1=NodeSeen(turn="queued", forced=True))
    assert story.breaks(turns.one_turn_at_a_time) == broken


@pytest.mark.parametrize(
    ("emptied", "cancelled", "broken"), [(4, 9, False), (8, 4, False), (8, 9, True), (inf, 9, True)]
)
def test_the_second_node_waits_until_the_first_is_empty(story, emptied, cancelled, broken):
    story.run(0, "a", "sums", node="n1", ended=emptied)
    story.command(1, "drain", "n1")
    story.command(2, "drain", "n2")
    story.command(cancelled, "cancel", "n1")
    story.stopped(5, "b", "Migrating", node="n2")
    assert story.breaks(turns.evictions_wait_their_turn) == broken


@pytest.mark.parametrize("witness", ["a read", "a lost alloc"])
@pytest.mark.parametrize(
    ("began", "machine", "broken"), [(46, "n1", False), (46, "n2", True), (46, "s1", True), (10, "n1", True)]
)
def test_a_node_goes_down_only_for_a_fault_of_its_own(story, witness, began, machine, broken):
    story.fault(began, began + 5, machine, harms.SILENCE)
    if witness == "a read":
        story.nodes(49, n1=NodeSeen())
        story.nodes(50, n1=NodeSeen("down"))
    else:
        story.alloc("a", stop_reason="NodeLost", wanted_at=49, stopped_by=50)
    assert story.breaks(outages.only_silent_nodes_go_down) == broken


@pytest.mark.parametrize(
    ("reason", "broken"), [("Scaled", False), ("", True), ("JobStopped", True), ("SelfStopped", True)]
)
def test_a_task_is_stopped_only_on_request(story, reason, broken):
    story.command(4, "scale")
    story.stopped(5, "a", reason)
    assert story.breaks(outages.tasks_stop_only_for_a_cause) == broken


@pytest.mark.parametrize(("harm", "broken"), [(harms.KILLS_TASKS, False), (harms.SILENCE, True)])
def test_a_task_outlives_its_agent(story, harm, broken):
    story.run(1, "a", ended=5)
    story.fault(5, 6, "n1", harm)
    assert story.breaks(outages.tasks_stop_only_for_a_cause) == broken


def test_a_later_update_does_not_excuse_an_earlier_death(story):
    story.command(0, "run")
    story.run(1, "a", ended=5)
    story.alloc("a", stop_reason="Updating", wanted_at=8)
    assert story.breaks(outages.tasks_stop_only_for_a_cause)


@pytest.fixture
def settled(story):
    story.command(1, "run", version=0, count=1, revision=7)
    story.command(1, "run", "sums", version=0, count=1)
    story.run(2, "a", revision=7)
    story.run(2, "b", "sums", succeeded=3, ended=3)
    story.history.settled = 10
    for at in (9, 11):
        story.nodes(at, n1=NodeSeen())
        story.jobs(at, web=JobSeen(0, 1, healthy=1), sums=JobSeen(0, 1))
    assert promises.breaches(story.history) == []
    return story


@pytest.mark.parametrize(
    "spoil",
    [
        lambda story: story.run(4, "stray", index=1, revision=7),
        lambda story: story.command(4, "run", count=1, revision=8),
        lambda story: story.command(4, "scale", count=2, revision=7),
        lambda story: story.command(4, "stop"),
        lambda story: story.command(4, "scale", "sums", count=2),
        lambda story: story.nodes(12, n1=NodeSeen("lagging")),
        lambda story: story.jobs(12, web=JobSeen(0, 1, busy=True, healthy=1)),
        lambda story: story.jobs(12, web=JobSeen(0, 1, healthy=0)),
    ],
)
def test_what_runs_in_the_end_is_what_was_asked_for(settled, spoil):
    spoil(settled)
    assert settled.breaks(settling.it_settles)


@pytest.mark.parametrize(
    "stir",
    [
        lambda story: story.run(12, "c"),
        lambda story: story.run(2, "c", ended=12),
        lambda story: story.history.epochs.update({9: 12}),
        lambda story: story.nodes(12, n1=NodeSeen("down")),
        lambda story: story.jobs(12, web=JobSeen(0, 1, busy=True)),
    ],
)
def test_nothing_moves_afterwards(settled, stir):
    stir(settled)
    assert settled.breaks(settling.nothing_keeps_moving)


@pytest.mark.parametrize(
    ("line", "broken"),
    [
        ("level=warning event=deposed", False),
        ('exception="Traceback (most recent call last):', True),
        ('event=nats-server says="panic: x"', True),
    ],
)
def test_a_traceback_is_a_breach(story, line, broken):
    story.history.logs["s1/daemon.log"] = f"level=info\n{line}\n"
    assert story.breaks(daemons.none_logs_a_traceback) == broken


@pytest.mark.parametrize(("machine", "broken"), [("n1", False), ("n2", True)])
def test_a_daemon_gives_up_only_on_a_full_disk(story, machine, broken):
    story.fault(1, 3, machine, harms.FULL_DISK)
    story.history.exits.append(Exit("n1", 2, 1))
    assert story.breaks(daemons.none_exits_by_itself) == broken
