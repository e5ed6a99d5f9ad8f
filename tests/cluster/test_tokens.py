"""A token is good from its creation until it expires or is revoked, and earns nothing more."""

import asyncio
import time

import pytest
from msgspec.structs import replace

from roust import Client, Denied, Refused, Unreachable
from roust_protocol import commands, queries
from roust_protocol.keys import Key
from roust_protocol.model.members import KEYHOLDER, Server
from roust_protocol.model.rights import Rights
from tests.cluster.harness import until
from tests.cluster.holders import Holder


@pytest.fixture
async def cluster(start_cluster):
    return await start_cluster(nodes=0)


async def use(token):
    async with Client.connect(token=token) as client:
        return await client.own_token()


async def outliving(cluster, holder):
    """The same token, with a credential that the bus goes on accepting: only the leader can turn it away."""
    return await Holder.using(cluster, cluster.authority.for_client(holder.credential.name, cluster.urls))


async def revoke(cluster, token):
    await cluster.client.revoke_token(token.name)


async def expire(cluster, token):
    await until(lambda: time.time() > token.expires_at + 1)  # the bus counts in whole seconds


ENDINGS = pytest.mark.parametrize(("end", "ttl", "word"), [(revoke, None, "revoked"), (expire, 4, "expired")])


@ENDINGS
async def test_an_ended_token_is_refused_on_an_open_connection_and_on_a_new_one(cluster, end, ttl, word):
    holder = await Holder.of(cluster, "write", ttl=ttl)
    await end(cluster, await holder.client.own_token())

    with pytest.raises(Denied, match=word):
        await holder.client.run_job(cluster.job("late"))
    with pytest.raises(Denied, match=word):
        await use(holder.credential.token)
    assert await cluster.client.jobs() == []


@ENDINGS
@pytest.mark.parametrize("by_the_leader", [False, True])
async def test_a_query_that_waits_is_refused_once_its_token_has_ended(cluster, end, ttl, word, by_the_leader):
    holder = await Holder.of(cluster, "read", ttl=ttl)
    holder = await outliving(cluster, holder) if by_the_leader else holder
    await cluster.client.run_job(cluster.job("web"))
    _, index = await holder.call(query := queries.GetJob(cluster.job("web").key), object)
    waiting = asyncio.create_task(holder.call(query, object, after=index + 1000, wait=8))
    token = await holder.client.own_token()  # so the leader has the query by now

    await end(cluster, token)
    await cluster.client.stop_job("web")

    with pytest.raises(Denied, match=word):
        await waiting


@ENDINGS
async def test_the_leader_refuses_an_ended_tokens_commands_even_if_the_bus_does_not(cluster, end, ttl, word):
    holder = await outliving(cluster, await Holder.of(cluster, "write", ttl=ttl))
    await end(cluster, await holder.client.own_token())

    with pytest.raises(Denied, match=word):
        await holder.client.run_job(cluster.job("late"))
    assert await cluster.client.jobs() == []


async def test_a_new_token_with_a_revoked_ones_name_does_not_revive_it(cluster):
    old = await outliving(cluster, await Holder.of(cluster, "read", name="ci"))
    await cluster.client.revoke_token("ci")
    await cluster.client.create_token("ci", "management")

    with pytest.raises(Denied, match="revoked"):
        await old.client.jobs()


async def test_damaged_token_text_is_refused_as_such(cluster):
    token = (await cluster.client.create_token("", "read")).secret
    middle = len(token) // 2
    changed = token[:middle] + ("B" if token[middle] == "A" else "A") + token[middle + 1 :]
    cut_off = (token[:length] for length in range(len(token)))

    for text in ("nonsense", "roust1-\udcff", token[1:], changed, token + "A" * 20_000, *cut_off):
        with pytest.raises(Denied, match="not a whole roust token"):
            await use(text)
    assert await use(f" {token[:middle]}\n  {token[middle:]}\n")


async def test_a_token_cannot_be_edited_into_another(cluster):
    weak = (await Holder.of(cluster, "read")).credential
    strong = (await Holder.of(cluster, "management")).credential

    with pytest.raises(Denied, match="refused this token"):
        await use(replace(strong, seed=weak.seed).token)
    for name in (strong.name, KEYHOLDER):
        with pytest.raises((Denied, Unreachable)):
            async with Client.connect(token=replace(weak, name=name).token, patience=0.5) as client:
                await client.create_token("stolen", "management")
    assert "stolen" not in [token.name for token in await cluster.client.tokens()]
    with pytest.raises(Refused, match="is taken"):
        await cluster.client.create_token(KEYHOLDER, "read")


async def test_a_node_token_enrols_nodes_and_can_do_nothing_else(start_cluster):
    cluster = await start_cluster(nodes=1)
    client = (await Holder.of(cluster, "join-node", ttl=60)).client
    assert (await client.enrol_node("newcomer", Key("user"))).role == "node"

    for taken in ("newcomer", "node-1"):
        with pytest.raises(Refused, match="another machine has joined"):
            await client.enrol_node(taken, Key("user"))
    for attempt in (
        client.add_server(Server("server-9", "id", "127.0.0.1", 9)),
        client.create_token("", "join-node"),
        client.revoke_node("node-1"),
        client.run_job(cluster.job("web")),
        client.nodes(),
    ):
        with pytest.raises(Denied):
            await attempt


async def test_a_reused_request_id_earns_no_credential(cluster):
    await cluster.client.enrol_node("theirs", Key("user"))
    holder, key = await Holder.of(cluster, "management"), Key("user").public
    holder.request_id = "once"
    granted = await holder.ask(enrolment := commands.EnrolNode("mine", key))

    for body in (
        commands.EnrolNode("theirs", key),
        commands.EnrolNode("mine", Key("user").public),
        commands.EnrolNode("unlogged", key),
        commands.CreateToken("unlogged", key, Rights(("management",))),
        commands.AddServer(Server("unlogged", "id", "127.0.0.1", 9)),
    ):
        with pytest.raises(Refused):
            await holder.ask(body)
    assert await holder.ask(enrolment) == granted
    await cluster.client.revoke_node("mine")
    with pytest.raises(Refused):
        await holder.ask(enrolment)
