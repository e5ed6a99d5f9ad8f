"""A credential reaches its own subjects, and nothing else."""

import msgspec
import pytest
from msgspec.structs import replace

from roust import Client, Denied, RoustError
from roust_protocol import requests, subjects
from roust_protocol.files import write_json
from roust_server.bus.authority import Authority
from roust_server.log.jetstream import LOCKS, SNAPSHOTS, STREAM
from tests.cluster.wire import Wire, publication

STORAGE = [
    subjects.LOG,
    f"$KV.{LOCKS}.default",
    f"$O.{SNAPSHOTS}.C.chunk",
    f"$JS.API.STREAM.MSG.GET.{STREAM}",
    f"$JS.API.STREAM.DELETE.{STREAM}",
    "$SYS.REQ.CLAIMS.UPDATE",
]
OF_OTHERS = [
    subjects.PING,
    subjects.from_node("node-2"),
    subjects.to_node("node-2"),
    subjects.from_client("operator"),
    "roust.inbox.node.node-2.x",
    "roust.inbox.client.operator.x",
    "roust.inbox.server.server-1.x",
]
WILDCARDS = [">", "roust.>", "roust.down.*", "roust.up.*", "roust.ask.*", "roust.inbox.>", "_INBOX.>"]


@pytest.fixture
async def bus(bare_bus):
    await bare_bus.storage()  # now it listens
    return bare_bus


def may_publish(wire, candidates):
    return [s for s in candidates if b"Permissions Violation" not in wire.say(publication(s, b""))]


def may_subscribe(wire, candidates):
    commands = {subject: f"SUB {subject} {n}\r\n".encode() for n, subject in enumerate(candidates)}
    return [s for s, command in commands.items() if b"Permissions Violation" not in wire.say(command)]


async def test_only_a_whole_credential_of_this_cluster_connects(bus):
    good = bus.authority.for_node("node-1", bus.urls)
    foreign = Authority.generate().for_node("node-1", bus.urls)

    for credential in (None, foreign, replace(good, seed=foreign.seed)):
        with Wire(bus.urls[0], credential) as wire:
            assert b"Authorization Violation" in wire.welcome
    with Wire(bus.urls[0], good) as wire:
        assert b"-ERR" not in wire.welcome


async def test_a_client_of_another_cluster_is_told_why_it_cannot_connect(bus, tmp_path):
    write_json(tmp_path / "foreign.json", Authority.generate().for_client("operator", bus.urls))

    with pytest.raises(Denied, match="refused this token"):
        async with Client.connect(tmp_path / "foreign.json"):
            pass


@pytest.mark.parametrize("role", ["node", "client"])
async def test_a_node_or_client_reaches_only_its_own_subjects(bus, role):
    credential = getattr(bus.authority, f"for_{role}")("same-name", bus.urls)
    inboxes = {kind: f"roust.inbox.{kind}.same-name.x" for kind in ("node", "client", "server")}
    up, down, ask = (
        make("same-name") for make in (subjects.from_node, subjects.to_node, subjects.from_client)
    )
    candidates = [up, down, ask, *inboxes.values(), *OF_OTHERS, *STORAGE]

    with Wire(bus.urls[0], credential) as wire:
        reach = may_publish(wire, candidates), may_subscribe(wire, candidates + WILDCARDS)

    assert reach == (([up], [down, inboxes["node"]]) if role == "node" else ([ask], [inboxes["client"]]))


async def test_the_connection_that_answers_nodes_and_clients_cannot_reach_storage(bus):
    with Wire(bus.urls[0], bus.authority.for_front("server-1", bus.urls)) as wire:
        assert may_publish(wire, [subjects.to_node("node-1"), *STORAGE]) == [subjects.to_node("node-1")]


@pytest.mark.parametrize("name", ["*", ">", "a.b", "", "a b", "node\n"])
def test_no_credential_is_minted_for_a_name_that_could_be_a_wildcard(name):
    with pytest.raises(RoustError, match="cannot name a node"):
        Authority.generate().for_node(name, ())


async def test_a_client_cannot_aim_a_reply_at_someone_else(cluster):
    authority, url = cluster.authority, cluster.urls[0]
    submit = msgspec.msgpack.encode(requests.Request("1", requests.RunJob(cluster.job("aimed"))))
    with (
        Wire(url, authority.for_client("careless", cluster.urls)) as client,
        Wire(url, authority.for_client("careless-2", cluster.urls)) as neighbour,
        Wire(url, authority.for_node("bystander", cluster.urls)) as node,
    ):
        neighbour.say(b"SUB roust.inbox.client.careless-2.> 1\r\n")
        node.say(b"SUB roust.down.bystander 1\r\n")

        for target in (b"roust.inbox.client.careless-2.x", b"roust.down.bystander", b"roust.log", b""):
            for data in (submit, b"malformed, which gets an answer too"):
                client.say(publication(subjects.from_client("careless"), data, target))
        await cluster.finish("probe")

        assert neighbour.say() == node.say() == b""
    assert [job.key.id for job in await cluster.client.jobs()] == ["probe"]
