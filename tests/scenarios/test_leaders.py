import contextlib

import pytest
from msgspec.structs import replace

from roust import Unreachable
from roust_protocol.errors import RoustError
from roust_server.events import NodeFellSilent, NodeLagged
from tests.sim.cluster import SETTINGS, Sim
from tests.sim.jobs import service
from tests.sim.network import Weather


@pytest.mark.parametrize("step", ["before append", "append sent", "append landed", "send"])
def test_a_command_acts_once_wherever_the_leader_dies(sim, step):
    sim.join("n1")
    sim.client.run_job(service("web"))
    sim.settle()
    leader = sim.leader
    sim.processes[leader].trap = (step, 0, lambda: sim.kill(leader))
    sim.client.stop_alloc("web[0]")  # a repeat would stop the replacement
    sim.settle()
    assert sim.leader != leader and len(sim.allocs("web")) == 2 and len(sim.running()) == 1


def test_a_command_acts_once_however_often_it_is_delivered(sim):
    sim.join("n1")
    sim.client.run_job(service("web"))
    sim.network.weather = Weather(duplication=1, lateness=0.3, longest_delay=1)
    sim.client.stop_alloc("web[0]")
    sim.settle()
    assert len(sim.allocs("web")) == 2


def test_a_standby_takes_over_at_its_next_ping_when_the_leader_is_gone(sim):
    sim.run_for(5)
    sim.kill(sim.leader)
    sim.run_until(lambda: sim.truth.cluster.epoch == 2, within=1.1)


def test_a_frozen_leader_is_deposed_and_writes_nothing_when_it_thaws(sim):
    sim.join("n1")
    old = sim.leader
    sim.freeze(old)
    sim.client.run_job(service("web"))
    assert sim.leader != old
    sim.thaw(old)
    sim.settle()
    assert sim.truth.cluster.epoch == 2 and len(sim.ever_ran("web")) == 1

    sim.kill(sim.leader)  # it has thrown its state away and followed the log since
    assert sim.client.job("web").groups["g"].healthy == 1 and sim.leader == old


def test_a_leader_that_cannot_write_makes_way_and_answers_no_read(sim):
    sim.join("n1")
    old = sim.leader
    sim.storage.unreachable.add(old)
    assert sim.client.cluster().leader != old


@pytest.mark.parametrize("outage", ["servers killed", "servers frozen", "storage down", "bus down"])
def test_an_outage_of_the_control_plane_stops_no_task_and_blames_no_node(sim, outage):
    sim.join("n1", "n2")
    sim.client.run_job(service("web", 2))
    sim.settle()
    begin, end = {
        "servers killed": (sim.kill, sim.start),
        "servers frozen": (sim.freeze, sim.thaw),
        "storage down": (sim.storage.unreachable.add, sim.storage.unreachable.discard),
        "bus down": (sim.network.cut, sim.mend),
    }[outage]
    for server in sim.servers:
        begin(server)
    with pytest.raises(Unreachable, match="may or may not have taken effect"):
        sim.client.set_eligibility("n1", True)
    sim.run_for(300)
    for server in sim.servers:
        end(server)
    sim.settle()

    assert sim.running() == sim.ever_ran("web") and len(sim.running()) == 2
    assert not any(isinstance(decision.event, NodeFellSilent) for _, decision, _ in sim.promises.history)


def test_a_new_server_starts_from_a_snapshot_once_the_log_is_trimmed():
    with contextlib.closing(Sim(settings=replace(SETTINGS, snapshot_after=30_000), servers=1)) as sim:
        sim.join("n1")
        for number in range(20):
            sim.client.run_job(service(f"job-{number}"))
        sim.run_for(100)
        assert 0 < len(sim.storage.frames) - sim.storage.trimmed < 50 and len(sim.storage.snapshots) <= 3

        sim.kill("server-1")
        sim.storage.snapshots[len(sim.storage.frames)] = None  # it died while uploading another
        sim.start("server-1")
        assert [view.groups["g"].healthy for view in sim.client.jobs()] == [1] * 20
        sim.run_for(20)
        assert sim.promises.rare["snapshot restored"] == 1 and sim.promises.rare["resync"] == 0


def test_a_decision_torn_by_a_takeover_is_void():
    with contextlib.closing(Sim(settings=replace(SETTINGS, frame_size=500))) as sim:
        sim.join("n1")
        sim.settle()
        leader = sim.leader
        sim.processes[leader].trap = ("append landed", 2, lambda: sim.kill(leader))
        assert sim.client.run_job(service("web", 10)).unchanged is False
        sim.settle()
        assert sim.promises.rare["torn decision"] == 1 and len(sim.ever_ran("web")) == 10


def test_a_server_refuses_a_log_with_a_hole_in_it():
    with contextlib.closing(Sim(servers=1)) as sim:
        sim.join("n1")
        sim.run_for(5)
        sim.kill("server-1")
        del sim.storage.frames[2]
        sim.start("server-1")
        with pytest.raises(RoustError, match="sequence 3 does not follow"):
            sim.run_for(5)


def test_a_watch_wakes_for_its_own_job_only(sim):
    sim.join("n1")
    sim.client.run_job(service("web"))
    sim.settle()
    seen = []

    async def watch():
        async for view in sim.async_client.watch_job("web"):
            seen.append(view.version)

    sim.operator.spawn(watch())
    sim.client.run_job(service("other"))
    sim.run_for(2)
    assert seen == [0]
    sim.client.scale_job("web", 2)
    sim.run_for(0.01)
    assert seen[1] == 1


def test_an_evaluation_can_be_watched_to_its_end(sim):
    evaluation, seen = sim.client.run_job(service("web")).evaluation, []

    async def watch():
        async for view in sim.async_client.watch_evaluation(evaluation):
            seen.append(view.status)

    sim.operator.spawn(watch())
    sim.run_for(1)
    sim.join("n1")
    sim.run_for(1)
    assert (seen[0], seen[-1]) == ("blocked", "complete")


def test_heartbeats_that_queue_behind_a_stuck_append_make_no_node_lag(sim):
    for server in sim.servers[1:]:
        sim.kill(server)
    sim.join("n1")
    sim.settle()
    sim.client.cluster()  # so that the next append is the one with the job's order
    sim.storage.down = True
    sim.operator.spawn(sim.async_client.run_job(service("web")))
    sim.run_for(25)
    sim.storage.down = False
    sim.settle()

    assert [d.event for _, d, _ in sim.promises.history if isinstance(d.event, NodeLagged)] == []
    assert len(sim.running("web")) == 1


def test_no_server_leads_on_a_copy_of_the_log_that_has_stopped_short(sim, monkeypatch):
    sim.join("n1")
    storage, end, tried = sim.storage, len(sim.storage.frames), []
    sim.client.run_job(service("web"))
    for server in sim.servers:
        sim.kill(server)
    sim.run_for(1)

    with monkeypatch.context() as short_copy_leads:
        short_copy_leads.setattr(storage, "read", lambda after, limit: storage.frames[after:end][:limit])
        short_copy_leads.setattr(storage, "append", lambda process, frame, after: tried.append(after))
        sim.start(sim.servers[0])
        sim.run_for(20)
    assert tried == []
    assert sim.client.job("web").version == 0
