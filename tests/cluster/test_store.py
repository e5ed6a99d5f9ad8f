"""What the servers assume of their store, held against a real JetStream."""

import asyncio
import os
from datetime import timedelta
from functools import partial

import pytest

from roust_server.log import jetstream
from roust_server.log.jetstream import SNAPSHOTS, JetStreamStore
from roust_server.log.store import Conflict, Trimmed, Unavailable
from tests.cluster.harness import answer_to, frozen

OBJECTS = f"OBJ_{SNAPSHOTS}"


@pytest.fixture
async def store(bare_bus):
    store = await bare_bus.store()
    await store.create(replicas=1)
    return store


@pytest.fixture
async def js(bare_bus):
    return (await bare_bus.storage()).client.jetstream(timeout=10)


async def fill(store, frames):
    for after, frame in enumerate(frames):
        await store.append(frame, after)


async def test_an_append_must_name_the_last_sequence(store):
    with pytest.raises(Conflict):
        await store.append(b"too far ahead", after=1)
    await fill(store, [b"one", b"two"])

    for wrong in (0, 1, 3):
        with pytest.raises(Conflict):
            await store.append(b"wrong", after=wrong)

    assert await store.read(after=0, limit=10) == [b"one", b"two"]


async def test_reads_return_exactly_the_frames_asked_for(store):
    assert await store.read(after=0, limit=10) == []
    frames = [os.urandom(size) for size in (1, 600_000, 3, 4)]
    await fill(store, frames)

    assert await store.read(after=0, limit=2) == frames[:2]
    assert await store.read(after=1, limit=10) == frames[1:]
    assert await store.read(after=4, limit=10) == []
    assert await store.read(after=9, limit=10) == []


@pytest.mark.parametrize("through", [2, 3], ids=["a part", "all"])
async def test_a_trimmed_log_says_so_and_keeps_its_sequence(store, through):
    frames = [b"one", b"two", b"three"]
    await fill(store, frames)

    await store.trim(through)

    for after in range(through):
        with pytest.raises(Trimmed):
            await store.read(after, limit=10)
    with pytest.raises(Conflict):
        await store.append(b"from a server that has read nothing", after=0)
    await store.append(b"four", after=3)
    assert await store.read(after=through, limit=10) == [*frames[through:], b"four"]


async def test_everything_survives_a_kill_of_the_bus_and_being_created_again(bare_bus, store):
    await fill(store, [b"one"])
    await store.save_snapshot(1, b"state")
    await store.write_lock("default", b"holders", 0)

    bare_bus.bus().kill()
    with pytest.raises(Unavailable):
        await store.append(b"unheard", after=1)
    bare_bus.bus().start()
    store = await bare_bus.store()
    await store.create(replicas=1)

    assert await store.read(after=0, limit=10) == [b"one"]
    assert await store.load_snapshot(1) == b"state"
    assert (await store.read_lock("default"))[0] == b"holders"


async def test_every_call_to_a_frozen_bus_is_unavailable(bare_bus, store):
    hasty = JetStreamStore(await bare_bus.storage(), timeout=0.2)
    with frozen(bare_bus.bus()):
        results = await asyncio.gather(
            hasty.create(1),
            hasty.append(b"frame", 0),
            hasty.read(0, 1),
            hasty.trim(1),
            hasty.save_snapshot(1, b"state"),
            hasty.list_snapshots(),
            hasty.load_snapshot(1),
            hasty.delete_snapshots(1),
            hasty.read_lock("default"),
            hasty.write_lock("default", b"holders", 0),
            return_exceptions=True,
        )
    assert [type(result) for result in results] == [Unavailable] * 10


async def test_snapshots_are_saved_listed_loaded_and_deleted(store, js):
    assert await store.list_snapshots() == []
    await store.delete_snapshots(before=100)
    snapshots = {9: os.urandom(5_000_000), 10: b"small", 200: os.urandom(300_000)}
    for sequence, data in snapshots.items():
        await store.save_snapshot(sequence, data)

    assert {n: await store.load_snapshot(n) for n in await store.list_snapshots()} == snapshots

    await store.delete_snapshots(before=10)

    assert sorted(await store.list_snapshots()) == [10, 200]
    assert await store.load_snapshot(200) == snapshots[200]
    assert (await js.stream_info(OBJECTS)).state.bytes < 400_000
    with pytest.raises(Unavailable):
        await store.load_snapshot(9)


async def test_the_chunks_of_an_unfinished_upload_go_only_once_it_is_abandoned(store, js, monkeypatch):
    await store.save_snapshot(5, b"state")
    await js.publish(f"$O.{SNAPSHOTS}.C.unfinished", b"chunk")

    await store.delete_snapshots(before=5)
    assert (await js.stream_info(OBJECTS)).state.messages == 3

    monkeypatch.setattr(jetstream, "_ABANDONED_UPLOAD", timedelta(0))
    await store.delete_snapshots(before=5)
    assert (await js.stream_info(OBJECTS)).state.messages == 2
    assert await store.load_snapshot(5) == b"state"


@pytest.mark.parametrize("chunks_left", [0, 1])
async def test_a_snapshot_that_lacks_chunks_is_unavailable_and_leaves_nothing_open(
    bare_bus, store, js, chunks_left
):
    await store.save_snapshot(5, os.urandom(300_000))
    (chunks,) = (await js.stream_info(OBJECTS, f"$O.{SNAPSHOTS}.C.>")).state.subjects
    await js.purge_stream(OBJECTS, subject=chunks, keep=chunks_left)
    connection = await bare_bus.storage()
    await JetStreamStore(connection, timeout=10).list_snapshots()
    subscriptions = len(connection.client._subs)

    with pytest.raises(Unavailable):
        await JetStreamStore(connection, timeout=1).load_snapshot(5)

    assert len(connection.client._subs) == subscriptions


async def test_the_lock_changes_only_at_its_latest_revision(store):
    assert await store.read_lock("default") == (b"", 0)
    await store.write_lock("default", b"first", 0)
    await store.write_lock("gpu_pool-2", b"apart", 0)
    _, first = await store.read_lock("default")
    await store.write_lock("default", b"second", first)
    _, second = await store.read_lock("default")

    for wrong in (0, first, second + 1):
        with pytest.raises(Conflict):
            await store.write_lock("default", b"wrong", wrong)

    assert await store.read_lock("default") == (b"second", second)
    assert (await store.read_lock("gpu_pool-2"))[0] == b"apart"


@pytest.mark.parametrize("servers", [1, 3])
async def test_of_racing_writers_exactly_one_wins(create_cluster, servers):
    cluster = create_cluster(0, servers)
    if servers == 1:
        cluster.bus().start()
    await cluster.dev.found_bus()
    connections = [await cluster.storage() for _ in range(3)]
    stores = [JetStreamStore(connection, timeout=10) for connection in connections]

    async def reach_the_store_from_everywhere():
        for hasty in (JetStreamStore(connection, timeout=1) for connection in connections):
            await hasty.create(servers)
            await hasty.read(after=0, limit=1)
            await hasty.read_lock("default")

    async def winner(writes):
        results = await asyncio.gather(*writes, return_exceptions=True)
        assert results.count(None) == 1
        assert all(isinstance(result, Conflict | Unavailable | None) for result in results)
        return b"%d" % results.index(None)

    await answer_to(reach_the_store_from_everywhere)
    revision = 0
    for after in range(30):
        frame = await winner(store.append(b"%d" % n, after) for n, store in enumerate(stores))
        assert await answer_to(partial(stores[0].read, after, limit=2)) == [frame]
        value = await winner(
            store.write_lock("default", b"%d" % n, revision) for n, store in enumerate(stores)
        )
        found, revision = await answer_to(partial(stores[0].read_lock, "default"))
        assert found == value
