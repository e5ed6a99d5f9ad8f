"""Whatever one node sends, the leader and the other nodes carry on."""

import asyncio
import random
import threading

import pytest
from msgspec import to_builtins
from msgspec.msgpack import encode

from roust_protocol import subjects
from roust_protocol.model.job import Amounts
from roust_protocol.model.progress import Progress, TaskState
from roust_protocol.model.records import Fingerprint
from roust_protocol.node_messages import Heartbeat, Hello, Report
from tests.cluster.harness import WATCHFUL, alive, until
from tests.cluster.wire import Wire, publication

UP = subjects.from_node("faulty")
FINGERPRINT = Fingerprint("id", Amounts(1, 1, 1))  # no drivers, so it gets no work
HEARTBEAT = encode(Heartbeat("id", 0, 1.0))
NAN, INFINITY = float("nan"), float("inf")


def garbage(_):
    noise = random.Random(1)
    cut_short = [encode(Hello(FINGERPRINT))[:size] for size in range(60)]
    return [*cut_short, *(noise.randbytes(size) for size in range(100)), b"\xc1", b"\xdd\xff\xff\xff\xff"]


def wrong_types(_):
    not_text = encode(Heartbeat("xx", 0, 1.0)).replace(b"xx", b"\xff\xfe")
    shapes = [None, [], "Hello", {"type": "Order"}, {"type": 1}, {1: 2}, Heartbeat(1, "2", b"3"), Hello([])]
    return [not_text, *map(encode, [*shapes, Report("id", {"a": None}), Report("id", {1: Progress()})])]


def impossible_numbers(alloc):
    numbers = (NAN, INFINITY, -INFINITY, -1, 1e308, 2**64 - 1, -(2**63))
    return [
        encode(message)
        for n in numbers
        for message in (
            Heartbeat("id", 0, n),
            Heartbeat("id", n, 1.0),
            Hello(Fingerprint("id", Amounts(n, n, n), drivers=("raw_exec",))),
            Report("id", {alloc: Progress(n, {"main": TaskState(started_at=n)})}),
        )
    ]


def deep_nesting(_):
    with_extra = encode({**to_builtins(Heartbeat("id", 0, 1.0)), "extra": None})[:-1]
    return [
        start + nest * 1_000_000 + b"\xc0" for start in (b"", with_extra) for nest in (b"\x91", b"\x81\xa0")
    ]


def about_anothers_alloc(alloc):
    reports = {alloc: Progress(99, {"main": TaskState("dead", "failed", 1)})}
    return [encode(Report("id", reports)), encode(Hello(FINGERPRINT, reports))]


def bad_envelopes():
    replies = (b"\xff\xfe", b"roust.log", subjects.to_node("node-1").encode(), b"a\x0bb", b"\x0c")
    blocks = (
        b"N",
        b"NATS/1.0",
        b"NATS/1.0 ",
        b"NATS/1.0 \xff\xff\xff\r\n\r\n",
        b"NATS/1.0\r\nRoust-Part: x\r\n\r\n",
    )
    return [publication(UP, HEARTBEAT, reply) for reply in replies] + [
        publication(UP, HEARTBEAT, headers=block) for block in blocks
    ]


async def join_as_faulty(cluster):
    wire = Wire(cluster.urls[0], cluster.authority.for_node("faulty", cluster.urls))
    wire.say(publication(UP, encode(Hello(FINGERPRINT))))
    return wire


async def test_malformed_messages_harm_nobody_else(cluster):
    task = await cluster.run("web")
    leader, node = await cluster.client.cluster(), (await cluster.client.node("node-1")).node
    makers = (garbage, wrong_types, impossible_numbers, deep_nesting, about_anothers_alloc)
    batches = [[publication(UP, data) for data in make(task.alloc)] for make in makers]

    with await join_as_faulty(cluster) as wire:
        for number, batch in enumerate([*batches, bad_envelopes()]):
            assert wire.say(b"".join(batch)) == b""
            assert (await cluster.finish(f"probe-{number}")).status == "complete"

    assert await cluster.client.cluster() == leader
    nodes = {view.node.name: view.node for view in await cluster.client.nodes()}
    assert nodes["node-1"] == node
    assert nodes["faulty"].fingerprint == FINGERPRINT
    assert [(a.id, a.status) for a in await cluster.client.job_allocs("web")] == [(task.alloc, "running")]
    assert alive(task.pid)


@pytest.mark.parametrize("data", [HEARTBEAT, b"garbage"], ids=["heartbeats", "garbage"])
async def test_during_a_flood_jobs_run_and_only_a_dead_node_is_marked_down(start_cluster, data):
    cluster = await start_cluster(nodes=2, timings=WATCHFUL)
    task = await cluster.run("web", on="node-1")
    node = (await cluster.client.node("node-1")).node
    enough, bursts = threading.Event(), []

    def flood(wire):
        while len(bursts) < 300 and not enough.wait(0.05):
            bursts.append(wire.say(publication(UP, data) * 2000))

    with await join_as_faulty(cluster) as wire:
        flooding = asyncio.create_task(asyncio.to_thread(flood, wire))
        try:
            await until(lambda: bursts)
            cluster.dev.member("node-2").kill()
            await cluster.node_becomes("node-2", "down")
            assert (await cluster.finish("probe")).status == "complete"
        finally:
            enough.set()
            await flooding

    assert (await cluster.client.node("node-1")).node == node
    assert alive(task.pid)
