"""A credential reaches its own subjects, and nothing else."""

import msgspec
import pytest
from msgspec.structs import replace

from roust import Client, Denied, RoustError
from roust_protocol import requests, subjects
from roust_protocol.commands import RunJob
from roust_protocol.files import write_json
from roust_protocol.keys import Claims, Key
from roust_protocol.model.job import Amounts
from roust_protocol.model.members import KEYHOLDER
from roust_protocol.model.records import Fingerprint
from roust_protocol.node_messages import Ack, Heartbeat, Hello, Order, Renew, Renewed, Report
from roust_server.bus.authority import Authority
from roust_server.log.jetstream import LOCKS, SNAPSHOTS, STREAM
from tests.cluster.harness import alive, until
from tests.cluster.holders import Impostor, logged_commands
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
    subjects.ROSTER,
    subjects.GOSSIP,
    subjects.health("operator"),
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
    health = subjects.health("same-name")
    candidates = [up, down, ask, health, *inboxes.values(), *OF_OTHERS, *STORAGE]

    with Wire(bus.urls[0], credential) as wire:
        reach = may_publish(wire, candidates), may_subscribe(wire, candidates + WILDCARDS)

    assert reach == (
        ([up], [down, inboxes["node"]]) if role == "node" else ([ask, health], [inboxes["client"]])
    )


async def test_the_connection_that_answers_nodes_and_clients_cannot_reach_storage(bus):
    with Wire(bus.urls[0], bus.authority.for_front("server-1", bus.urls)) as wire:
        assert may_publish(wire, [subjects.to_node("node-1"), *STORAGE]) == [subjects.to_node("node-1")]


@pytest.mark.parametrize("name", ["*", ">", "a.b", "", "a b", "node\n"])
def test_no_credential_is_minted_for_a_name_that_could_be_a_wildcard(name):
    with pytest.raises(RoustError, match="cannot name a node"):
        Authority.generate().for_node(name, ())


async def test_a_client_cannot_aim_a_reply_at_someone_else(cluster):
    authority, url = cluster.authority, cluster.urls[0]
    submit = msgspec.msgpack.encode(requests.Request("1", RunJob(cluster.job("aimed"))))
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


ROOM = Amounts(cpu=1000, memory=1000, disk=10_000)


async def enrolled(cluster, name):
    return await Impostor.using(cluster, await cluster.client.enrol_node(name, Key("user")))


async def round_trip(impostor, node_id):
    """The leader has then dealt with all that the node said before."""
    await impostor.say(Heartbeat(node_id, applied=0, sent_at=(mark := float(len(impostor.received)))))
    await until(lambda: any(ack.heartbeat == mark for ack in impostor.heard(Ack)))


async def test_a_node_is_sent_its_own_work_and_no_others(cluster):
    theirs = await cluster.run("theirs", env={"PASSWORD": "their secret"})
    their_id = (await cluster.client.node("node-1")).node.fingerprint.id
    await cluster.client.set_eligibility("node-1", False)
    spy = await enrolled(cluster, "spy")

    await spy.say(Hello(Fingerprint(their_id, ROOM, drivers=("raw_exec",)), live=(theirs.alloc,)))
    await spy.hears(Order)
    await cluster.client.run_job(cluster.job("mine", env={"PASSWORD": "my secret"}))
    await cluster.client.restart_alloc(theirs.alloc)
    await cluster.noted("start", "theirs", nth=2)
    await round_trip(spy, their_id)

    assert b"my secret" in b"".join(spy.received)
    assert b"their secret" not in b"".join(spy.received)


async def test_a_node_cannot_report_on_anothers_allocs(cluster):
    task, done = await cluster.run("web"), await cluster.finish("sums")
    node = (await cluster.client.node("node-1")).node
    ending = {task.alloc: replace(done.progress, revision=1000)}
    impostor = await enrolled(cluster, "impostor")

    await impostor.say(Hello(node.fingerprint, ending))
    await impostor.hears(Order)
    await impostor.say(Report(node.fingerprint.id, ending))
    await round_trip(impostor, node.fingerprint.id)

    assert (await cluster.client.alloc(task.alloc)).status == "running" and alive(task.pid)
    assert (await cluster.client.node("node-1")).node == node


@pytest.mark.parametrize("is_enrolled", [True, False], ids=["enrolled", "joined after the backup"])
async def test_a_node_can_renew_only_its_own_credential(start_cluster, is_enrolled):
    cluster = await start_cluster(nodes=0)
    victim = await cluster.client.enrol_node("victim", Key("user"))
    unknown = cluster.authority.for_node("impostor", cluster.urls)
    impostor = await (enrolled(cluster, "impostor") if is_enrolled else Impostor.using(cluster, unknown))
    own = impostor.bus.credential.jwt
    await impostor.say(Hello(Fingerprint("id", ROOM)))
    await impostor.hears(Order)

    for jwt in (victim.jwt, Authority.generate().node_jwt("impostor", Key("user").public, None), own):
        await impostor.say(Renew(jwt))
        await round_trip(impostor, "id")

    await impostor.hears(Renewed)
    issued = [Claims.of(renewed.jwt) for renewed in impostor.heard(Renewed)]
    assert {(claims.name, claims.key) for claims in issued} == {("impostor", Claims.of(own).key)}


async def test_a_node_cannot_act_as_a_client_or_write_to_the_log_whatever_its_name(start_cluster):
    cluster = await start_cluster(nodes=0)
    credential = await cluster.client.enrol_node(KEYHOLDER, Key("user"))
    submit = msgspec.msgpack.encode(requests.Request("1", RunJob(cluster.job("web"))))
    before, forbidden = await logged_commands(cluster), [subjects.from_client(KEYHOLDER), *STORAGE]

    with Wire(cluster.urls[0], credential) as wire:
        assert may_publish(wire, forbidden) == []
        for reply in (f"{subjects.inbox(role, KEYHOLDER)}.x" for role in ("node", "client")):
            wire.say(publication(subjects.from_node(KEYHOLDER), submit, reply.encode()))
        for message in (submit, msgspec.msgpack.encode(Hello(Fingerprint("id", ROOM)))):
            wire.say(publication(subjects.from_node(KEYHOLDER), message, subjects.LOG.encode()))
        await until(cluster.client.nodes)

    assert await logged_commands(cluster) == before  # and every frame is still one of the leader's


async def test_a_revoked_node_is_cut_off_and_stays_out_after_the_bus_restarts(start_cluster):
    cluster = await start_cluster(nodes=0)
    revoked, other = await enrolled(cluster, "revoked"), await enrolled(cluster, "other")
    credential = revoked.bus.credential
    await revoked.say(Hello(Fingerprint("id", ROOM)))
    await revoked.hears(Order)

    await cluster.client.revoke_node("revoked")

    await until(lambda: not revoked.bus.connected, 20)
    assert await cluster.client.nodes() == []
    cluster.dev.member("server-1").kill()
    cluster.bus().start()  # with no leader to tell it again
    await cluster.connect(other.bus.credential)
    with pytest.raises(Denied, match="revoked"):
        await cluster.connect(credential)
    cluster.scheduler().start()
    with pytest.raises(RoustError, match="was revoked"):
        await cluster.client.enrol_node("revoked", Key("user", credential.seed))


async def test_the_leader_ignores_a_revoked_node_even_if_the_bus_does_not(start_cluster):
    cluster = await start_cluster(nodes=0)
    await cluster.client.enrol_node("revoked", Key("user"))
    await cluster.client.revoke_node("revoked")
    unrevoked_key = await Impostor.using(cluster, cluster.authority.for_node("revoked", cluster.urls))

    await unrevoked_key.say(Renew(unrevoked_key.bus.credential.jwt))
    await unrevoked_key.say(Hello(Fingerprint("id", ROOM)))
    await unrevoked_key.bus.client.flush()
    await (other := await enrolled(cluster, "other")).say(Hello(Fingerprint("id", ROOM)))
    await other.hears(Order)

    assert [view.node.name for view in await cluster.client.nodes()] == ["other"]
    assert unrevoked_key.received == []
