"""Agents, keepers and whole nodes die, and the tasks show what came of it."""

import asyncio
import os
import signal
import subprocess
from pathlib import Path

import pytest
from msgspec.structs import replace

from roust import NotFound
from roust_agent.folders import keeper_folder
from roust_agent.keeper import journal, processes
from roust_agent.keeper.folder import keeper_pid
from tests.cluster.harness import SLOW_TO_EXIT, WATCHFUL, alive, frozen, until

# One child stays near, and one leaves the session, sheds its environment and loses its parent.
WITH_DESCENDANTS = """
sleep 600 & note child $!
(setsid env -i sleep 600 & note child $!)
note start; exec sleep 600
"""


@pytest.fixture(params=["with cgroups where possible", "without cgroups"])
def either_way(request, monkeypatch):
    if request.param == "without cgroups":
        monkeypatch.setenv("ROUST_CGROUPS", "off")


def keeper_of(cluster):
    return keeper_folder(Path(cluster.dev.member("node-1").data_folder))


async def test_a_task_that_logs_and_exits_while_its_agent_is_dead_loses_nothing(cluster):
    script = "echo before; note start; hold go; seq 50000; echo oops >&2; exit 7"
    task = await cluster.run("work", script, type="batch")

    cluster.agent().kill()
    cluster.release("go")
    await until(lambda: not alive(task.pid))
    await cluster.dev.start("node-1")

    alloc = await cluster.alloc_becomes(task.alloc, "complete", "failed")
    assert (alloc.status, alloc.progress.tasks["main"].exit_code) == ("failed", 7)
    assert (await cluster.output(alloc.id)).decode().split() == ["before", *map(str, range(1, 50_001))]
    assert await cluster.output(alloc.id, stream="stderr") == b"oops\n"
    assert cluster.notes("start") == [task]


async def test_a_service_keeps_its_process_through_agent_crashes(cluster):
    task = await cluster.run("web")

    for attempt in range(2):
        cluster.agent().kill()
        await cluster.dev.start("node-1")
        await cluster.finish(f"probe-{attempt}")

    assert alive(task.pid)
    assert cluster.notes("start") == [task]
    assert (await cluster.client.alloc(task.alloc)).status == "running"


async def test_a_finished_batch_task_does_not_run_again_after_an_agent_restart(cluster):
    alloc = await cluster.finish("once", "note start")

    cluster.agent().kill()
    await cluster.dev.start("node-1")
    await cluster.finish("probe")

    assert len(cluster.notes("start", "once")) == 1
    assert await cluster.client.job_allocs("once") == [alloc]
    assert alloc.status == "complete"


async def test_a_success_that_the_leader_never_heard_of_survives_a_power_cut(cluster):
    task = await cluster.run("once", "note start; hold go; echo done", type="batch")
    cluster.scheduler().kill()
    cluster.release("go")
    await until(
        lambda: not any(isinstance(r, journal.Launch) for r in journal.read(keeper_of(cluster)).values())
    )

    cluster.dev.member("node-1").kill()
    await cluster.dev.up()

    assert (await cluster.alloc_becomes(task.alloc, "complete", "failed")).status == "complete"
    assert cluster.notes("start") == [task]


async def test_a_reattached_task_and_its_descendants_are_gone_before_it_is_reported_stopped(
    either_way, cluster
):
    task = await cluster.run("web", WITH_DESCENDANTS)
    pids = [note.pid for note in cluster.notes()]
    cluster.agent().kill()
    await cluster.dev.start("node-1")
    await cluster.finish("probe")
    assert list(map(alive, pids)) == [True] * 3

    await cluster.client.stop_job("web")
    await cluster.alloc_becomes(task.alloc, "complete")

    assert list(filter(alive, pids)) == []


async def test_the_orphans_of_a_killed_keeper_are_ended_and_then_restarted(either_way, cluster):
    report_survivors = (
        'for pid in $(cut -d" " -f5 "$OUT/ledger"); do grep -qs "^State:.[^Z]" /proc/$pid/status'
    )
    first = await cluster.run("web", f"{report_survivors} && note survivor $pid; done; {WITH_DESCENDANTS}")

    os.kill(keeper_pid(keeper_of(cluster)), signal.SIGKILL)

    second = await cluster.noted("start", "web", nth=2)
    assert cluster.notes("survivor") == []
    assert second.alloc == first.alloc
    assert alive(second.pid)


@pytest.mark.parametrize("rebooted", [True, False], ids=["after a reboot", "in the same boot"])
async def test_a_stranger_that_has_a_recorded_pid_lives(cluster, rebooted):
    first = await cluster.run("web")
    cluster.dev.member("node-1").kill()
    with subprocess.Popen(["sleep", "600"], start_new_session=True) as stranger:
        try:
            ((run, launch),) = journal.read(keeper_of(cluster)).items()
            launch = replace(launch, pid=stranger.pid)
            if rebooted:  # then even the start time can be the same
                launch = replace(
                    launch, boot="earlier", start_ticks=processes.inspect(stranger.pid).start_ticks
                )
            journal.Journal(keeper_of(cluster), {run: launch})

            await cluster.dev.start("node-1")
            second = await cluster.noted("start", "web", nth=2)
            await cluster.client.stop_job("web")
            await cluster.alloc_becomes(first.alloc, "complete")

            assert not alive(second.pid)
            assert stranger.poll() is None
        finally:
            stranger.kill()


async def test_a_node_whose_agent_was_asked_to_stop_is_not_marked_down(start_cluster):
    cluster = await start_cluster(nodes=2, timings=WATCHFUL)
    task = await cluster.run("web", on="node-1")

    os.kill(cluster.agent("node-1").pid, signal.SIGTERM)
    await until(lambda: cluster.agent("node-1").pid is None)
    cluster.agent("node-2").kill()  # it falls silent later, so its end shows that the time has passed
    await cluster.node_becomes("node-2", "down")

    assert (await cluster.client.node("node-1")).node.status == "restarting"
    await cluster.dev.start("node-1")
    assert [(a.id, a.status) for a in await cluster.client.job_allocs("web")] == [(task.alloc, "running")]
    assert alive(task.pid)


async def test_a_dead_nodes_work_restarts_elsewhere_and_not_again_when_it_returns(start_cluster):
    cluster = await start_cluster(nodes=2, timings=WATCHFUL)
    first = await cluster.run("web")

    cluster.dev.member(first.node).kill()

    assert not alive(first.pid)
    second = await cluster.noted("start", "web", nth=2)
    assert second.node != first.node
    assert (await cluster.client.alloc(first.alloc)).status == "lost"

    await cluster.dev.start(first.node)

    async def has_let_go():
        return (await cluster.client.alloc(first.alloc)).exited_at

    await until(has_let_go)
    assert cluster.notes("start") == [first, second]
    assert alive(second.pid)


@pytest.mark.parametrize("nodes", [1, 2], ids=["with nowhere to go", "with room elsewhere"])
async def test_a_drain_completes_only_once_a_slow_process_is_gone(start_cluster, nodes):
    cluster = await start_cluster(nodes)
    task = await cluster.run("web", SLOW_TO_EXIT)

    await cluster.client.drain_node(task.node, force=nodes == 1)
    await cluster.noted("stopping", "web")
    await cluster.client.run_job(cluster.job("barrier", count=0))  # the leader has had more rounds since

    view = await cluster.client.node(task.node)
    assert alive(task.pid)
    assert view.drain and view.node.drained_at is None

    cluster.release("exit")
    async with asyncio.timeout(60):
        async for view in cluster.client.watch_node(task.node):
            if view.node.drained_at:
                break
    assert not alive(task.pid)
    assert len(cluster.notes("exit")) == 1


@pytest.mark.parametrize("away", ["frozen", "dead"])
async def test_purged_jobs_stop_though_their_agent_was_away_and_the_rest_is_untouched(cluster, away):
    staying, *going = [await cluster.run(name) for name in ("stays", "a", "b", "c")]

    await cluster.client.stop_job("a", purge=True)
    with frozen(cluster.agent()):
        if away == "dead":
            cluster.agent().kill()
        await asyncio.gather(*(cluster.client.stop_job(name, purge=True) for name in "bc"))
    await cluster.dev.start("node-1")

    await until(lambda: not any(alive(task.pid) for task in going))
    assert alive(staying.pid)
    assert len(cluster.notes("start")) == 4
    with pytest.raises(NotFound):
        await cluster.client.job("b")
