"""`roust server`: growing, replacing, handing over and renewing."""

import asyncio
import contextlib
import shutil
import signal
import ssl
from secrets import token_hex

import pytest

from roust import Refused
from roust_cli.dev.layout import LOOPBACK
from roust_protocol.credentials import TLS_NAME, Credential
from roust_protocol.files import read_json
from roust_server.log.founding import plant
from roust_server.log.jetstream import SNAPSHOTS
from roust_server.supervisor.bus_metadata import Files
from tests.cluster.harness import alive, until


async def leading(cluster):
    """The server whose scheduler leads, and the one that leads the log's stream."""
    health = await cluster.settled(3)
    return (await cluster.client.cluster()).leader, next(s.name for s in health if s.leads_stream)


async def test_one_server_grows_to_three_with_its_jobs_and_then_survives_its_own_loss(production):
    cluster = await production.up(servers=1)
    task = await cluster.run("before")

    cluster.start("server-2")

    async def second_is_waiting():
        return [(s.up, s.holds_log) for s in await cluster.client.health()] == [(True, True), (True, False)]

    await until(second_is_waiting)
    await cluster.run("between")
    cluster.start("server-3")
    await cluster.settled(3)
    await cluster.run("replicated")
    await until(lambda: len(cluster.client._transport.credential.servers) == 3)
    await cluster.stop("server-1", signal.SIGKILL)

    await cluster.run("after")
    assert {job.key.id for job in await cluster.client.jobs()} == {"before", "between", "replicated", "after"}
    assert alive(task.pid) and len(cluster.notes("start", "before")) == 1


async def test_a_dead_server_is_replaced_and_the_newcomer_then_holds_the_quorum(production):
    cluster = await production.up(servers=3)
    await cluster.run("before")
    with pytest.raises(Refused, match="server-1 was heard just now; stop it"):
        await cluster.client.remove_server("server-1")
    await cluster.stop("server-1", signal.SIGKILL)
    shutil.rmtree(cluster.folder / "server-1")
    token = (await cluster.client.create_token("", "join-server", ttl=600)).secret

    assert await cluster.exit_code(cluster.start("server-1", token=token)) == 1
    assert "run `roust cluster remove server-1` first" in cluster.log("server-1")

    async def is_seen_to_be_down():
        return not (await cluster.client.health())[0].up

    await until(is_seen_to_be_down)
    await cluster.client.remove_server("server-1")
    cluster.start("server-1", token=token)
    await cluster.settled(3)
    await cluster.stop("server-2", signal.SIGKILL)

    await cluster.run("after")
    assert {job.key.id for job in await cluster.client.jobs()} == {"before", "after"}


async def test_a_stopped_server_hands_over_and_once_removed_stays_out(production):
    cluster = await production.up(servers=3, nodes=0)
    _, name = await leading(cluster)

    assert await cluster.stop(name) == 0
    others = [other for other in cluster.processes if other != name]
    assert any("new stream leader" in cluster.log(other) for other in others)
    await cluster.client.remove_server(name)

    assert await cluster.exit_code(cluster.start(name)) == 1
    assert f"{name} was removed from its cluster" in cluster.log(name)
    await cluster.client.run_job(cluster.job("after"))


async def test_a_server_restarts_its_children_and_takes_them_with_it(production):
    cluster = await production.up()
    for which in ("scheduler", "bus"):
        cluster.children("server-1")[which].kill()
        await cluster.run(f"after-{which}")

    children = cluster.children("server-1").values()
    await cluster.stop("server-1", signal.SIGKILL)
    assert not any(alive(child.pid) for child in children)


async def test_certificates_and_credentials_outlive_their_lifetimes(production):
    production.timings |= {"certificate_life": "6s", "credential_life": "6s"}
    cluster = await production.up()
    task, bus = await cluster.run("before"), cluster.children("server-1")["bus"]
    first = max(
        (await cluster.client.node("node-1")).credential_expires_at,
        (await cluster.client.health())[0].certificate_expires_at,
    )

    async def both_have_expired():
        return (await cluster.client.roster()).now > first + 1

    await until(both_have_expired)
    await cluster.stop("node-1")
    cluster.start("node-1")

    await cluster.run("after")
    assert "after" in cluster.roust("job", "status").stdout
    assert alive(task.pid) and cluster.children("server-1")["bus"] == bus


async def test_both_ports_speak_tls_and_the_second_admits_only_servers(production):
    cluster = await production.up(servers=3, nodes=0)
    port = cluster.ports["server-1"]
    trust = ssl.create_default_context(cadata=Credential.from_token(cluster.tokens["node_token"]).ca)

    async def greeting(port, **tls):
        reader, writer = await asyncio.open_connection(LOOPBACK, port, **tls)
        try:
            writer.write(b"PING\r\n")
            return await reader.readline()
        except (ssl.SSLError, ConnectionError):
            return b""
        finally:
            writer.close()

    assert (await greeting(port, ssl=trust, server_hostname=TLS_NAME)).startswith(b"INFO")
    assert b"INFO" not in await greeting(port)
    assert b"INFO" not in await greeting(port + 1, ssl=trust, server_hostname=TLS_NAME)


async def test_the_log_survives_every_nats_server_deleting_its_metadata_as_on_a_full_disk(production):
    cluster = await production.up(servers=3, nodes=0)
    await cluster.client.run_job(cluster.job("before"))

    def has_copied_the_streams(name):
        copies = (read_json(path, Files) for path in cluster.folder.glob(f"{name}/bus/*/metadata.json"))
        kept = b"".join(content for files in copies for content in files.values())
        live = b"".join(p.read_bytes() for p in cluster.folder.glob(f"{name}/**/_meta_/msgs/*.blk"))
        return kept and live in kept

    await until(lambda: all(map(has_copied_the_streams, cluster.processes)))
    for name in cluster.processes:
        await cluster.stop(name, signal.SIGKILL)
    for name in list(cluster.processes):
        shutil.rmtree(next(cluster.folder.glob(f"{name}/**/_meta_")))
        cluster.start(name)

    assert [job.key.id for job in await cluster.client.jobs()] == ["before"]
    await cluster.settled(3)


async def test_a_seed_is_planted_again_over_the_wreck_of_an_upload(bare_bus):
    store, connection = await bare_bus.store(), await bare_bus.storage()
    await store.create(1)
    await store.save_snapshot(0, b"seed")
    await connection.client.jetstream().purge_stream(f"OBJ_{SNAPSHOTS}", subject=f"$O.{SNAPSHOTS}.C.>")
    assert await store.list_snapshots() == [0]

    await plant(store, b"seed")
    assert await store.load_snapshot(0) == b"seed"


@pytest.mark.parametrize("moment", ["bus/bus-*/seed", "bus/bus-*/jetstream/*/streams/roust-log"])
async def test_the_first_server_loses_nothing_if_it_dies_while_the_log_moves(production, moment):
    cluster = await production.up(nodes=0)
    await cluster.client.run_job(cluster.job("before"))
    cluster.start("server-2")
    cluster.start("server-3")
    # Should the moment be missed, it dies just after the move.
    folder = cluster.folder / "server-1"
    await until(lambda: any(folder.glob(moment)) or "now replicated" in cluster.log("server-1"))
    await cluster.stop("server-1", signal.SIGKILL)

    cluster.start("server-1")
    await cluster.settled(3)
    assert [job.key.id for job in await cluster.client.jobs()] == ["before"]


async def test_a_first_server_put_back_from_before_the_growth_does_not_lead_a_second_log(production):
    cluster = await production.up(nodes=0)
    folder, copy = cluster.folder / "server-1", cluster.folder / "copy"
    await cluster.stop("server-1")
    shutil.copytree(folder, copy)
    for name in ("server-1", "server-2", "server-3"):
        cluster.start(name)
    await cluster.settled(3)
    await cluster.stop("server-1")
    shutil.rmtree(folder)
    copy.rename(folder)

    assert await cluster.exit_code(cluster.start("server-1")) == 1
    assert "is a copy from before the cluster grew" in cluster.log("server-1")


async def test_a_copy_of_the_log_that_has_stopped_short_is_fetched_again(production):
    cluster = await production.up(servers=3, nodes=0)
    name = next(server.name for server in await cluster.settled(3) if not server.leads_stream)
    (next(cluster.folder.glob(f"{name}/**/roust-log/msgs")) / "2.blk").mkdir()  # its next file cannot be made

    async def a_write_has_failed():
        padding = {f"PADDING_{number}": token_hex(50_000) for number in range(4)}
        await cluster.client.run_job(cluster.job("large", env=padding))
        return "failed to store a msg" in cluster.log(name)

    await until(a_write_has_failed)
    await cluster.client.run_job(cluster.job("unmistakable"))

    def its_copy():
        with contextlib.suppress(FileNotFoundError):
            return b"".join(path.read_bytes() for path in cluster.folder.glob(f"{name}/**/roust-log/msgs/*"))

    await until(lambda: "has stopped short" in cluster.log(name) and b"unmistakable" in (its_copy() or b""))
    await cluster.settled(3)
