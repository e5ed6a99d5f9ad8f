"""Files, usage and meta, from the client through the leader to a real agent."""

import asyncio
import os
from contextlib import suppress
from pathlib import Path

import pytest
from msgspec import Raw
from msgspec.msgpack import decode, encode

from roust import Denied, NotFound, Refused
from roust_agent.desk.desk import MAX_REQUESTS_OF_A_TOKEN
from roust_protocol import subjects
from roust_protocol.bus import NoAnswer
from roust_protocol.node_messages import Forwarded
from roust_protocol.node_requests import GetNodeMeta, ReadLog
from roust_protocol.requests import Reply
from tests.cluster.harness import until
from tests.cluster.holders import Holder


def folder_of(cluster, alloc):
    return Path(cluster.dev.member("node-1").data_folder, "alloc", alloc)


async def content(client, *where, **options):
    return b"".join([data async for data in client.read_file(*where, **options)])


async def test_files_are_listed_read_and_followed_until_the_alloc_ends(cluster):
    task, client, data = await cluster.run("web"), cluster.client, os.urandom(1_500_000)
    local = folder_of(cluster, task.alloc) / "main/local"
    (local / os.fsdecode(b"\xff")).write_bytes(data)
    for number in range(5001):
        os.link(local / os.fsdecode(b"\xff"), local / f"n{number:04}")

    names = [file.name for file in await client.list_files("web[0]", "main/local")]
    assert names == ["\\xff", *(f"n{number:04}" for number in range(5001))]
    assert await content(client, "web[0]", os.fsdecode(b"main/local/\xff")) == data
    assert await content(client, "web[0]", "main/local/n0000", offset=7, limit=600_000) == data[7:600_007]
    assert await content(client, "web[0]", "main/local/n0000", limit=0) == b""
    with pytest.raises(Refused, match="secrets"):
        await client.list_files("web[0]", "main/secrets")

    (local / "live").write_text("one two ")
    following = client.read_file("web[0]", "main/local/live", offset=-4, follow=True)
    assert await anext(following) == b"two "
    with open(local / "live", "a") as file:
        file.write("three")
    assert await anext(following) == b"three"
    (local / "live").write_text("anew")
    assert await anext(following) == b"anew"
    await client.stop_job("web")
    assert [data async for data in following] == []


async def test_a_follower_is_cut_off_with_its_token(cluster):
    await cluster.run("web", "note start; while true; do echo tick; sleep 0.05; done")
    holder = await Holder.of(cluster, "read-fs", name="ann")
    following = holder.client.read_file("web[0]", "alloc/logs/main.stdout.0", follow=True)
    await until(lambda: cluster.output("web[0]"))
    await anext(following)

    await cluster.client.revoke_token("ann")

    with pytest.raises(Denied):
        await anext(following)


async def test_one_tokens_followers_cannot_shut_others_out(cluster):
    await cluster.run("web")
    greedy = await Holder.of(cluster, "read-logs")
    waits = [
        asyncio.create_task(greedy.call(ReadLog("default", "web[0]"), object, wait=30))
        for _ in range(MAX_REQUESTS_OF_A_TOKEN + 1)
    ]

    with pytest.raises(Refused, match="too busy"):
        await next(asyncio.as_completed(waits, timeout=25))

    assert (
        await cluster.client.exec("web[0]", ["sh", "-c", "echo wake >> ../alloc/logs/main.stdout.0"])
    ).exit_code == 0
    answers = await asyncio.gather(*waits, return_exceptions=True)
    assert sum(not isinstance(answer, Exception) for answer in answers) == MAX_REQUESTS_OF_A_TOKEN
    assert [data async for data in greedy.client.logs("web[0]")] == [b"wake\n"]


async def test_usage_counts_all_of_a_tasks_processes_and_only_those(cluster):
    hog = "(setsid bash -c 'big=$(head -c 30000000 /dev/zero | tr \"\\0\" x); while :; do :; done' &)"
    await cluster.run("busy", f"{hog}; note start; exec sleep 600")
    await cluster.run("idle")

    async def at_work():
        usage = (await cluster.client.alloc_usage("busy[0]")).tasks["main"]
        return usage.processes == 2 and usage.user_percent > 0 and usage

    busy, idle = await until(at_work), (await cluster.client.alloc_usage("idle[0]")).tasks["main"]
    node = await cluster.client.node_usage("node-1")

    assert busy.memory_bytes > 30_000_000 > idle.memory_bytes > 0
    assert idle.processes == 1
    assert 0 < node.memory.used < node.memory.total and 0 < node.disk.used < node.disk.total
    assert len(node.cores) == os.cpu_count() and node.mhz > 0 and node.uptime > 0
    assert (await cluster.client.alloc_usage((await cluster.finish("done")).id)).tasks == {}


async def test_meta_is_known_at_once_and_outlives_the_agent(cluster):
    client = cluster.client
    for value in map(str, range(10)):
        await client.apply_node_meta("node-1", {"rack": value, "gone": "soon"})
        assert (await client.node("node-1")).node.fingerprint.meta["rack"] == value
    before = await client.apply_node_meta("node-1", {"gone": None})
    for changes in (
        {"rack": "x" * 2000},
        {"rack": "new", "a b": "c"},
        dict.fromkeys(map(str, range(600)), ""),
    ):
        with pytest.raises(Refused):
            await client.apply_node_meta("node-1", changes)

    cluster.agent().kill()
    await cluster.dev.start("node-1")

    assert await client.node_meta("node-1") == before
    assert before.effective == before.dynamic == {"rack": "9"}
    alloc = await cluster.finish("echo", "echo $SEEN", env={"SEEN": "${meta.rack} ${node.unique.id}"})
    assert (await cluster.output(alloc.id)).decode() == f"9 {(await client.node('node-1')).node.id}\n"


async def test_a_repeated_change_of_meta_does_not_undo_a_later_one(cluster):
    holder = await Holder.of(cluster, "node-write")
    holder.request_id = "the same"

    await holder.client.apply_node_meta("node-1", {"rack": "first"})
    await cluster.client.apply_node_meta("node-1", {"rack": "second"})

    assert (await holder.client.apply_node_meta("node-1", {"rack": "first"})).effective == {"rack": "second"}


async def test_an_agent_refuses_what_is_newer_than_it_and_ignores_what_is_for_its_twin(cluster):
    leader = await cluster.connect(cluster.authority.for_front("test", cluster.urls))
    its_id = (await cluster.client.node("node-1")).node.fingerprint.id

    async def ask(node_id, body, timeout):
        message = encode(Forwarded(node_id, Raw(encode(body)), "request", "token", "actor"))
        with suppress(NoAnswer):
            return decode(await leader.request(subjects.to_node("node-1"), message, timeout), type=Reply)

    assert "upgrade its agent" in (await ask(its_id, {"type": "Teleport"}, 30)).failure.message
    for_twin = asyncio.create_task(ask("another", GetNodeMeta("node-1"), 30))
    await asyncio.sleep(0)
    assert (await ask(its_id, GetNodeMeta("node-1"), 30)).failure is None
    assert not for_twin.done()
    for_twin.cancel()


async def test_a_simulated_or_unknown_node_refuses_at_once(start_cluster):
    cluster = await start_cluster(nodes=0)
    (name,) = (await cluster.dev.simulate(1, silent=False)).nodes
    client = cluster.client
    await client.run_job(cluster.job("web"))
    (alloc,) = await until(lambda: client.job_allocs("web"))

    for asking in (
        client.apply_node_meta(name, {"a": "b"}),
        client.node_usage(name),
        client.exec(alloc.id, ["true"]),
        client.list_files(alloc.id),
    ):
        with pytest.raises(Refused, match="is simulated"):
            await asking
    with pytest.raises(NotFound):
        await client.node_meta("nowhere")
