"""Leaders and buses die or freeze. Nothing acknowledged is lost, and no task or node pays for it."""

import asyncio
import os
import signal
from itertools import count

import msgspec
import pytest

from roust_server.log.jetstream import SNAPSHOTS
from roust_server.log.lock import LockValue
from roust_server.log.store import Trimmed
from tests.cluster.harness import SLOW_TO_EXIT, WATCHFUL, alive, answer_to, frozen, until


async def lock_in_epoch(store, epoch):
    async def written():
        value, _ = await answer_to(lambda: store.read_lock("default"))
        return value and (lock := msgspec.json.decode(value, type=LockValue)).epoch >= epoch and lock

    return await until(written)


async def is_trimmed(store):
    try:
        await answer_to(lambda: store.read(after=0, limit=1))
    except Trimmed:
        return True
    return False


@pytest.mark.parametrize("victim", ["the scheduler", "the whole server"])
async def test_no_second_node_drains_when_the_leader_dies_in_mid_drain(start_cluster, victim):
    cluster = await start_cluster(nodes=3, servers=3)
    client, store = cluster.client, await cluster.store()
    # Two jobs, so that nothing but the turn holds the second back.
    first = await cluster.run("first", SLOW_TO_EXIT, on="node-1", kill_timeout=150)
    second = await cluster.run("second", SLOW_TO_EXIT, on="node-2")
    await client.drain_node("node-1")
    await client.drain_node("node-2")
    await cluster.noted("stopping", "first")
    old = await client.cluster()
    lock = await lock_in_epoch(store, old.epoch)
    assert list(lock.holders) == ["node-1"]

    (cluster.scheduler(old.leader) if victim == "the scheduler" else cluster.dev.member(old.leader)).kill()

    new = await cluster.leader_after(old.epoch)
    assert new.leader != old.leader
    rewritten = await lock_in_epoch(store, new.epoch)
    assert rewritten.holders == lock.holders
    assert rewritten.epoch <= (await client.cluster()).epoch
    await cluster.finish("probe")
    assert [(d.node, d.turn) for d in await client.drains()] == [("node-1", "held"), ("node-2", "queued")]
    assert [note.job for note in cluster.notes("stopping")] == ["first"]
    assert alive(first.pid) and alive(second.pid)

    cluster.release("exit")

    await cluster.noted("start", "second", nth=2)
    await cluster.noted("exit", "second")
    story = [(note.event, note.node) for note in cluster.notes() if note.event != "start"]
    assert story == [("stopping", "node-1"), ("exit", "node-1"), ("stopping", "node-2"), ("exit", "node-2")]


@pytest.mark.parametrize(("servers", "trimmed"), [(1, False), (1, True), (3, True)])
async def test_every_acknowledged_job_is_there_after_everything_is_killed(start_cluster, servers, trimmed):
    cluster = await start_cluster(1, servers, **({"snapshot_after": 20_000} if trimmed else {}))
    store, acknowledged, numbers = await cluster.store(), set(), count()
    before = await cluster.run("web")

    async def submit():
        while True:
            outcome = await cluster.client.run_job(cluster.job(f"job-{next(numbers)}", count=0))
            acknowledged.add(outcome.subject)

    submitters = [asyncio.create_task(submit()) for _ in range(8)]
    try:
        await until(lambda: len(acknowledged) >= 200)
        if trimmed:
            await until(lambda: is_trimmed(store))
        for pid in [pid for member in cluster.dev.layout.members for pid in member.pids]:
            os.kill(pid, signal.SIGKILL)
        await asyncio.to_thread(cluster.dev.down, keep_data=True)  # meanwhile the last replies arrive
    finally:
        for submitter in submitters:
            submitter.cancel()

    await cluster.dev.up()

    jobs = await cluster.client.jobs()
    assert acknowledged - {job.key.id for job in jobs} == set()
    assert {job.version for job in jobs} == {0}
    assert (await cluster.noted("start", "web", nth=2)).alloc == before.alloc


async def test_old_snapshots_are_deleted_with_their_chunks(start_cluster):
    cluster = await start_cluster(nodes=0, snapshot_after=10_000)
    store, js = await cluster.store(), (await cluster.storage()).client.jetstream(timeout=10)
    numbers, cut = count(), set()

    async def cut_six():
        await cluster.client.run_job(cluster.job(f"job-{next(numbers)}", count=0))
        cut.update((await cluster.client.cluster()).snapshots)
        return len(cut) >= 6

    async def only_the_kept_are_stored():
        kept = (await cluster.client.cluster()).snapshots
        subjects = (await js.stream_info(f"OBJ_{SNAPSHOTS}", ">")).state.subjects
        return sorted(await store.list_snapshots()) == list(kept) and len(subjects) == 2 * len(kept)

    await until(cut_six)
    await until(only_the_kept_are_stored)
    assert min(await store.list_snapshots()) >= sorted(cut)[-2]
    assert await is_trimmed(store)


async def test_a_frozen_leader_that_thaws_is_deposed_and_writes_nothing(start_cluster):
    cluster = await start_cluster(nodes=1, servers=3)
    task = await cluster.run("web")
    old = await cluster.client.cluster()

    with frozen(cluster.scheduler(old.leader)):
        # The first tries of this request wait in the frozen leader's socket.
        await cluster.finish("meanwhile", "note start")
        assert (await cluster.client.cluster()).leader != old.leader
    await until(lambda: f"event=deposed epoch={old.epoch}" in cluster.scheduler(old.leader).log.read_text())

    await cluster.finish("afterwards")
    store = await cluster.store()
    frames = await answer_to(lambda: store.read(after=0, limit=10_000))
    epochs = [msgspec.msgpack.decode(frame)["epoch"] for frame in frames]
    assert epochs == sorted(epochs)
    assert epochs[-1] > old.epoch
    assert [note.job for note in cluster.notes("start")] == ["web", "meanwhile"]
    assert alive(task.pid)


@pytest.mark.parametrize("part", ["bus", "scheduler"])
async def test_a_long_freeze_of_the_server_marks_no_node_down_and_stops_no_task(start_cluster, part):
    cluster = await start_cluster(nodes=2, timings=WATCHFUL)
    task = await cluster.run("web", on="node-1")
    node = (await cluster.client.node("node-1")).node

    # The agent thaws last, so the leader cannot be saved by heartbeats that queued up.
    with frozen(cluster.agent("node-1")):
        with frozen(getattr(cluster, part)()):
            cluster.dev.member("node-2").kill()
            await asyncio.sleep(1.5 * WATCHFUL.node_silence)
        await cluster.client.cluster()
    await cluster.node_becomes("node-2", "down")  # so the leader has judged everyone since

    assert (await cluster.client.node("node-1")).node == node
    assert [(a.id, a.status) for a in await cluster.client.job_allocs("web")] == [(task.alloc, "running")]
    assert alive(task.pid)


async def test_tasks_run_on_while_the_only_server_is_dead(start_cluster):
    cluster = await start_cluster(timings=WATCHFUL)
    task = await cluster.run("web")
    batch = await cluster.run("batch", "note start; hold go", type="batch")

    cluster.dev.member("server-1").kill()
    cluster.release("go")
    await until(lambda: not alive(batch.pid))
    await cluster.dev.start("server-1")

    await cluster.alloc_becomes(batch.alloc, "complete")
    assert cluster.notes("start") == [task, batch]
    assert alive(task.pid)
