"""The repairs around nats-py, and messages too big for one part."""

import asyncio
import contextlib
import os

import pytest

from roust_protocol import subjects
from roust_protocol.bus import MAX_MESSAGE, NoAnswer, NoResponders
from roust_protocol.connection import Connection
from roust_protocol.errors import Unreachable
from tests.cluster.harness import frozen, until
from tests.cluster.wire import Wire, publication

UP, DOWN = subjects.from_node("node-1"), subjects.to_node("node-1")


@pytest.fixture
async def node(bare_bus):
    return await bare_bus.connect(bare_bus.authority.for_node("node-1", bare_bus.urls))


@pytest.fixture
async def front(bare_bus):
    return await bare_bus.connect(bare_bus.authority.for_front("server-1", bare_bus.urls))


async def listen(connection, subject):
    heard = []

    async def hear(envelope):
        heard.append(envelope.data)

    await connection.subscribe(subject, hear)
    await connection.client.flush()
    return heard


async def gets_through(sender, subject, heard):
    marker = os.urandom(8)

    async def arrived():
        await sender.publish(subject, marker)
        return marker in heard

    return await until(arrived)


@pytest.mark.parametrize(
    "envelope",
    [
        {"reply": b"\xff\xfe"},
        {"reply": b"vertical\x0btab"},
        {"reply": b"carriage\rreturn"},
        {"reply": b"form\x0cfeed", "headers": b"NATS/1.0\r\n\r\n"},
        {"headers": b"NATS/1.0"},
        {"headers": b"NATS/1.0 \xff\xff\xff\r\n\r\n"},
    ],
    ids=repr,
)
async def test_a_bad_reply_subject_or_header_block_costs_no_other_message(bare_bus, front, envelope):
    heard, interruptions = await listen(front, UP), front.interruptions

    with Wire(bare_bus.urls[0], bare_bus.authority.for_node("node-1", bare_bus.urls)) as wire:
        assert wire.say(publication(UP, b"bad", **envelope) + publication(UP, b"good")) == b""

    await until(lambda: b"good" in heard or front.interruptions != interruptions)
    assert front.interruptions == interruptions


async def test_a_frozen_server_is_left_even_with_much_unsent(create_cluster):
    cluster = create_cluster(nodes=0, servers=3)
    servers = {url: cluster.bus(f"server-{n}") for n, url in enumerate(cluster.urls, 1)}
    for url, server in servers.items():
        server.start()
        await cluster.connect(cluster.authority.for_client("is-it-up", (url,)))
    node = await cluster.connect(cluster.authority.for_node("node-1", cluster.urls))

    for _ in range(2):
        url = node.client.connected_url
        with frozen(servers[url.netloc]):
            for _ in range(32):  # more than the kernel's buffers hold
                await node.publish(UP, bytes(2**20))
            await until(lambda url=url: node.connected and node.client.connected_url != url, 30)
            assert node.client.connected_url.netloc in servers


async def test_closing_does_not_wait_for_a_frozen_server(bare_bus, node):
    with frozen(bare_bus.bus()):
        for _ in range(32):
            await node.publish(UP, bytes(2**20))
        await asyncio.sleep(0)

        closed, _ = await asyncio.wait([asyncio.create_task(node.aclose())], timeout=20)

    assert closed


async def test_a_client_that_nats_py_closed_for_good_is_rebuilt_with_its_subscriptions(node, front):
    heard, interruptions, first = await listen(node, DOWN), node.interruptions, node.client

    await node.client._send_command(b"PUB %s %d\r\n" % (UP.encode(), MAX_MESSAGE + 1))  # a fatal error
    await node.client._flush_pending()
    await until(lambda: first.is_closed)

    assert await gets_through(front, DOWN, heard)
    assert node.interruptions > interruptions


async def test_a_subscription_made_while_nats_py_is_closing_holds_afterwards(node, front):
    heard = []

    async def hear(envelope):
        heard.append(envelope.data)

    closing = asyncio.create_task(node.client.close())
    await asyncio.sleep(0)
    assert node.client.is_closed
    await node.subscribe(DOWN, hear)
    await closing

    assert await gets_through(front, DOWN, heard)


async def test_what_is_published_while_the_bus_is_away_is_dropped(bare_bus, node, front):
    heard = await listen(front, UP)
    bare_bus.bus().kill()
    await until(lambda: not node.connected)

    await node.publish(UP, b"stale")
    with pytest.raises(NoAnswer):
        await node.request(UP, b"stale", timeout=60)
    bare_bus.bus().start()

    await gets_through(node, UP, heard)
    assert b"stale" not in heard


async def test_a_request_that_nobody_could_hear_says_so(node):
    with pytest.raises(NoResponders):
        await node.request(UP, b"", timeout=60)


async def test_a_bus_that_is_not_running_is_unreachable_until_it_is(create_cluster):
    cluster = create_cluster(nodes=0)
    credential = cluster.authority.for_node("node-1", cluster.urls)
    with pytest.raises(Unreachable, match="no server answers"):
        await Connection.open(credential, patience=0.3)

    async with contextlib.aclosing(Connection.in_background(credential)) as node:
        assert not node.connected
        cluster.bus().start()
        await until(lambda: node.connected)


async def test_giving_up_on_a_bus_that_is_not_running_never_hangs(create_cluster):
    cluster = create_cluster(nodes=0)
    credential = cluster.authority.for_node("node-1", cluster.urls)

    for turns in range(20):  # so that it is cancelled at each step of an attempt
        opening = asyncio.create_task(Connection.open(credential))
        for _ in range(turns):
            await asyncio.sleep(0)
        opening.cancel()
        await asyncio.wait([opening], timeout=10)
        assert asyncio.all_tasks() == {asyncio.current_task()}


async def test_a_servers_message_arrives_whole_whatever_its_size(node, front):
    heard = await listen(node, DOWN)
    messages = [os.urandom(size) for size in (2**20, 2**20 + 1, 0, 2 * 2**20, MAX_MESSAGE + 1)]

    for message in messages:
        await front.publish(DOWN, message)

    await until(lambda: len(heard) >= len(messages))
    assert [hash(message) for message in heard] == [hash(message) for message in messages]


async def test_a_flush_returns_only_once_the_server_has_all_that_came_before(front):
    await listen(front, subjects.PING)
    for sent in range(1, 50):
        await front.publish(subjects.PING, bytes(500_000))
        await front.client.flush()
        assert front.client.stats["in_msgs"] == sent  # the echo comes before the server's answer


async def test_a_message_that_lost_a_part_is_dropped_whole(node, front):
    heard = await listen(node, DOWN)

    for part in ("1/3", "3/3", "2/2", "1/3", "1/2", "2/2"):
        await front.client.publish(DOWN, part.encode(), headers={"Roust-Part": part})

    assert await until(lambda: heard) == [b"1/22/2"]


async def test_an_order_or_a_listing_of_several_parts_gets_through(cluster):
    padding = {f"PAD_{n}": "x" * 100_000 for n in range(6)}
    jobs = [cluster.job(name, env=padding) for name in "abc"]
    cluster.agent().kill()  # so that the next gets all three in one order
    for job in jobs:
        await cluster.client.run_job(job)

    await cluster.dev.start("node-1")

    await until(lambda: len(cluster.notes("start")) == 3)
    for count in (2, 1):
        await cluster.client.scale_job("a", count)
    versions = await cluster.client.job_versions("a")
    assert [version.spec.groups[0].tasks for version in versions] == [jobs[0].groups[0].tasks] * 3


async def test_a_client_stops_waiting_for_an_answer_when_a_new_leader_announces_itself(bare_bus):
    leader = await bare_bus.connect(bare_bus.authority.for_front("server-1", bare_bus.urls))
    client = await bare_bus.connect(bare_bus.authority.for_client("operator", bare_bus.urls))
    await leader.subscribe(subjects.from_client("*"), lambda _: leader.publish(subjects.NEW_LEADER, b""))
    await leader.client.flush()

    with pytest.raises(NoAnswer) as silence:
        await asyncio.wait_for(client.request(subjects.from_client("operator"), b"", timeout=600), 60)
    assert type(silence.value) is NoAnswer
