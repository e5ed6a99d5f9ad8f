"""However much happens at once, one round takes on a bounded share of it."""

import asyncio
import contextlib
from collections import Counter

import msgspec
import pytest
from msgspec.structs import replace

from roust_protocol.model.job import Amounts
from roust_protocol.model.progress import Progress
from roust_protocol.model.records import Alloc, Fingerprint
from roust_protocol.node_messages import Heartbeat, Hello, Report, Restarting
from roust_server import decide
from roust_server.events import Commanded, EvaluationDue, NodeFellSilent, NodeReported
from roust_server.leader.backlog import MOST_HELD, Backlog
from roust_server.log.frames import FrameReader, Position
from roust_server.log.replica import Replica
from roust_server.state.state import State
from tests.sim.cluster import SETTINGS, Sim
from tests.sim.jobs import service

SLICE = 4


@pytest.fixture
def sim():
    with contextlib.closing(Sim(settings=replace(SETTINGS, slice=SLICE))) as sim:
        yield sim


def rounds(sim):
    reader = FrameReader(Position())
    return [batch for frame in sim.storage.frames if (batch := reader.take(frame))]


def of_kind(kind, batch):
    return [decision for decision in batch if isinstance(decision.event, kind)]


def names(prefix, count):
    return [f"{prefix}{number}" for number in range(count)]


def test_a_flood_of_reports_is_taken_a_slice_at_a_time(sim):
    sim.join(*names("n", 20))
    sim.client.run_job(service("web", 20))
    sim.run_until(lambda: len(sim.allocs("web", status="running")) == 20)
    sim.freeze(leader := sim.leader)
    for alloc in sim.allocs("web"):
        sim.crash_task(alloc)
    sim.run_for(0.1)
    sim.thaw(leader)
    sim.run_for(0.1)
    assert all(alloc.progress.tasks["main"].exit_code == 1 for alloc in sim.allocs("web"))
    assert max(len(of_kind(NodeReported, batch)) for batch in rounds(sim)) == SLICE


def test_reports_that_come_faster_than_a_slice_a_round_do_not_pile_up():
    waits = []
    backlog = Backlog(State(), SLICE, lambda node, message, at: waits.append(number - at))
    for number in range(200):
        for _ in range(10 * SLICE):
            backlog.add("n1", Report("id", {}), number)
        backlog.end_round()
    assert len(waits) > 180 * 10 * SLICE and max(waits) <= 16


def test_no_more_reports_wait_than_the_limit():
    heard = []
    backlog = Backlog(State(), SLICE, lambda node, message, at: heard.extend(message.reports))
    report = Report("id", dict.fromkeys(names("alloc", 500), Progress()))
    for _ in range(2 * MOST_HELD // 500):
        backlog.add("n1", report, 0.0)
    assert len(heard) == MOST_HELD


def test_a_heartbeat_passes_all_that_waits_and_a_repeated_hello_is_heard_once():
    heard = []
    backlog = Backlog(State(), 1, lambda node, message, at: heard.append((type(message), at)))
    hello = Hello(Fingerprint("id", Amounts()))
    messages = Report("id", {}), hello, hello, Restarting("id"), Heartbeat("id", 0, 0.0)
    for at, message in enumerate(messages):
        backlog.add("n1", message, at)
    while backlog:
        backlog.end_round()
    assert heard == [(Report, 0), (Heartbeat, 4), (Hello, 2), (Restarting, 3)]


def test_nodes_that_greet_at_once_get_their_orders_a_slice_at_a_time(sim):
    sim.join(*names("n", 6))
    sim.client.run_job(service("web", 6 * SLICE))
    sim.settle()
    sim.freeze(leader := sim.leader)
    for node in sim.machines:
        sim.kill(node)
        sim.start(node)
    sim.run_for(0.1)
    resyncs = Counter()

    def count(link, subject, data):
        if link.process.name == leader and (message := msgspec.msgpack.decode(data or b"\x80")):
            resyncs[sim.now] += isinstance(message, dict) and message.get("base", 0) is None

    sim.network.on_send = count
    sim.thaw(leader)
    sim.run_for(0.1)
    assert resyncs.total() >= 6 and max(resyncs.values()) == 1


def test_placing_slows_while_reports_wait():
    with contextlib.closing(Sim(settings=replace(SETTINGS, slice=30))) as sim:
        sim.join(*names("n", 10), cpu=100_000, memory=100_000)
        sim.client.run_job(service("web", 100))
        sim.settle()
        sim.freeze(leader := sim.leader)
        for alloc in sim.allocs("web"):
            sim.crash_task(alloc)
        sim.operator.spawn(sim.async_client.run_job(service("new", 100)))
        sim.run_for(0.1)
        sim.thaw(leader)
        sim.run_until(lambda: len(sim.allocs("new")) == 100)
        sizes = list(Counter(alloc.created_index for alloc in sim.allocs("new")).values())
        assert sizes[0] == 3 and max(sizes) == 30


def test_nodes_lost_at_once_are_marked_over_several_rounds_and_get_none_of_the_work(sim):
    doomed = names("doomed", 8)
    sim.join(*doomed, wait=False)  # so that they heartbeat together
    sim.run_for(1)
    sim.client.run_job(service("web", 16))
    sim.settle()
    sim.join("spare")
    for node in doomed:
        sim.cut_power(node)
    sim.kill(sim.leader)  # the next counts the silence of all from one instant
    sim.settle()

    assert [len(verdicts) for batch in rounds(sim) if (verdicts := of_kind(NodeFellSilent, batch))] == [1] * 8
    assert len(sim.allocs("web", status="lost")) == len(sim.allocs("web", status="running")) == 16


def test_a_new_job_is_placed_in_the_round_that_accepts_it_however_many_big_ones_are_under_way(sim):
    sim.join(*names("n", 3), cpu=100_000, memory=100_000)
    for job in names("big", 5):
        sim.operator.spawn(sim.async_client.run_job(service(job, 12 * SLICE)))
    sim.run_until(lambda: all(sim.allocs(job) for job in names("big", 5)))
    sim.client.run_job(service("small"))
    assert all(len(sim.allocs(job)) < 12 * SLICE for job in names("big", 5))

    accepting = [batch for batch in rounds(sim) if of_kind(Commanded, batch)][-1]
    assert [look.event.job.id for look in of_kind(EvaluationDue, accepting)] == ["small"]
    for batch in rounds(sim):
        looks = of_kind(EvaluationDue, batch)
        assert sum(isinstance(change, Alloc) for look in looks for change in look.changes) <= SLICE


def test_a_round_ends_early_when_its_looks_are_dear(monkeypatch):
    with contextlib.closing(Sim()) as sim:
        sim.join("n1")
        leader, evaluate = sim.processes[sim.leader], decide.evaluate

        def dearly(*arguments):
            leader._skew += 0.03  # time passes for the leader alone
            return evaluate(*arguments)

        monkeypatch.setattr(decide, "evaluate", dearly)
        for job in names("job", 8):
            sim.operator.spawn(sim.async_client.run_job(service(job)))
        sim.run_until(lambda: len(sim.truth.allocs) == 8)
        assert max(len(of_kind(Commanded, batch)) for batch in rounds(sim)) > 2
        assert max(len(of_kind(EvaluationDue, batch)) for batch in rounds(sim)) == 2


def test_a_standby_that_is_slow_to_read_the_log_leaves_the_leader_alone(sim, monkeypatch):
    sim.join("n1")
    sim.settle()
    epoch, catch_up = sim.truth.cluster.epoch, Replica.catch_up

    async def slowly(replica):
        await asyncio.sleep(2 * SETTINGS.timings.leader_silence)
        await catch_up(replica)

    monkeypatch.setattr(Replica, "catch_up", slowly)
    sim.run_for(30)
    assert sim.truth.cluster.epoch == epoch
