"""Founding and joining: what is wrong gets one refusal, and nothing is overwritten."""

import contextlib
import json
import shutil
import socket
import sys
import time
from pathlib import Path

import psutil
import pytest

from roust import Denied
from roust_cli.dev.layout import LOOPBACK
from roust_protocol.credentials import Credential
from tests.cluster.harness import alive, until


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


async def refusal(cluster, name, *args, **options):
    assert await cluster.exit_code(cluster.start(name, *args, **options)) == 1
    return cluster.log(name).splitlines()[-1]


def test_init_keeps_its_secrets_private_and_overwrites_nothing(production):
    production.init()
    folder, context = production.folder / "server-1", production.home / "context.json"
    before = contents(folder), context.read_bytes()
    assert {path.stat().st_mode & 0o077 for path in (folder, folder / "keys.json", context)} == {0}

    again = production.roust("cluster", "init", *production.options("server-1", "server"), code=1)
    assert "holds a cluster's data already" in again.stderr
    other = production.roust("cluster", "init", *production.options("server-9", "server"))
    assert "is for another cluster" in other.stderr and "export ROUST_TOKEN=" in other.stdout
    assert (contents(folder), context.read_bytes()) == before

    (folder / "membership.json").unlink()
    beside_keys = production.roust("cluster", "init", *production.options("server-1", "server"), code=1)
    assert "holds another cluster's keys" in beside_keys.stderr


@pytest.mark.parametrize(
    ("args", "complaint"),
    [
        ((), "give --address"),
        (("--address", "0.0.0.0"), "cannot be a server's address"),
        (("--address", "a:4650"), "with no port"),
        (("--address", "a", "--name", "A.b"), "cannot name a server"),
    ],
)
def test_init_with_a_bad_name_or_address_writes_nothing(production, args, complaint):
    folder = production.folder / "data"
    assert complaint in production.roust("cluster", "init", "--data-dir", folder, *args, code=1).stderr
    assert not folder.exists() and not production.home.exists()


@pytest.mark.parametrize("role", ["server", "agent"])
def test_a_daemon_with_no_cluster_says_how_to_get_one(production, role):
    folder = production.folder / "data"
    assert "--join" in production.roust(role, "--data-dir", folder, code=1).stderr
    assert (
        "not a whole roust token"
        in production.roust(role, "--data-dir", folder, "--join", "x", code=1).stderr
    )
    assert not folder.exists()


async def test_a_token_that_is_wrong_expired_or_revoked_joins_nothing(production):
    cluster = await production.up(nodes=0)
    ours = cluster.tokens
    cluster.init(name="server-of-another-cluster")
    foreign = Credential.from_token(cluster.tokens["node_token"])
    cluster.tokens = ours
    expired = (await cluster.client.create_token("brief", "join-node", "join-server", ttl=0)).secret
    revoked = (await cluster.client.create_token("leaked", "join-node", "join-server")).secret
    await cluster.client.revoke_token("leaked")
    await until(lambda: time.time() > Credential.from_token(expired).expires_at)

    for name, wrong_kind in (("node-1", ours["server_token"]), ("server-2", ours["node_token"])):
        assert "lacks join-" in await refusal(cluster, name, token=wrong_kind)
        assert "expired" in await refusal(cluster, name, token=expired)
        assert "revoked" in await refusal(cluster, name, token=revoked)
        assert "not a whole roust token" in await refusal(cluster, name, token=revoked[:-20])
    here = f"{LOOPBACK}:{cluster.ports['server-1']}"
    elsewhere = Credential(
        (here,), *(getattr(foreign, field) for field in foreign.__struct_fields__[1:])
    ).token
    assert "is not the one that this token is for" in await refusal(cluster, "node-1", token=elsewhere)

    assert await cluster.client.nodes() == [] and len((await cluster.client.roster()).servers) == 1
    cluster.start("node-1")
    await cluster.run("welcome")


async def test_a_second_node_with_a_taken_name_is_refused_until_the_name_is_freed(production):
    cluster = await production.up()
    task = await cluster.run("web")

    assert "another machine has joined" in await refusal(cluster, "twin", "--name", "node-1")
    assert alive(task.pid) and (await cluster.client.alloc(task.alloc)).status == "running"

    await cluster.client.revoke_node("node-1")
    await until(lambda: "refused this node's credential" in cluster.log("node-1"))
    cluster.start("twin", "--name", "node-1")
    assert (await cluster.noted("start", "web", nth=2)).alloc != task.alloc


async def test_a_revoked_node_returns_only_with_a_new_token(production):
    cluster = await production.up()
    await cluster.client.revoke_node("node-1")
    await cluster.stop("node-1")

    cluster.log_file("node-1").write_text("")
    cluster.start("node-1")
    await until(lambda: "refused this node's credential" in cluster.log("node-1"))
    assert await cluster.client.nodes() == []
    await cluster.stop("node-1")

    cluster.start("node-1", token=(await cluster.client.create_token("", "join-node")).secret)
    await cluster.run("welcome-back")


async def test_a_node_that_got_a_new_key_after_a_backup_can_be_revoked_after_the_restore(production):
    cluster = await production.up()
    backup, keys = (
        cluster.folder / "backup",
        shutil.copy(cluster.folder / "server-1/keys.json", cluster.folder),
    )
    cluster.roust("cluster", "backup", backup)
    await cluster.client.revoke_node("node-1")
    await cluster.stop("node-1")
    cluster.start("node-1", token=(await cluster.client.create_token("", "join-node")).secret)
    await cluster.run("web")
    await cluster.stop("server-1")
    shutil.rmtree(cluster.folder / "server-1")
    cluster.init("restore", backup, "--keys", keys)
    cluster.start("server-1")

    await cluster.client.revoke_node("node-1")
    await until(lambda: "refused this node's credential" in cluster.log("node-1").rpartition("joined")[2])


async def test_a_node_keeps_its_secrets_private_in_a_folder_that_others_can_read(production):
    (folder := production.folder / "node-1").mkdir(0o755)
    await (await production.up()).run("web")
    assert [path.name for path in folder.iterdir() if path.stat().st_mode & 0o077] == []


async def test_a_token_given_as_a_flag_does_not_stay_on_the_command_line(production):
    cluster = await production.up(nodes=0)
    agent = cluster.start("node-1", "--join", cluster.tokens["node_token"], token="overridden")
    await cluster.run("web")
    assert cluster.tokens["node_token"] not in " ".join(psutil.Process(agent.pid).cmdline())


async def test_a_folder_is_refused_to_another_name_another_cluster_and_a_second_daemon(production):
    cluster = await production.up()
    server, node = cluster.options("server-1", "server"), cluster.options("node-1", "agent")
    cluster.init(name="server-of-another-cluster")

    for role, options, token in (("server", server, "server_token"), ("agent", node, "node_token")):
        assert "another" in cluster.roust(role, *options, code=1).stderr
        assert "other-name" in cluster.roust(role, *options, "--name", "other-name", code=1).stderr
        assert (
            "another cluster" in cluster.roust(role, *options, "--join", cluster.tokens[token], code=1).stderr
        )
    await cluster.run("unharmed")


@pytest.mark.parametrize("file", ["server-1/membership.json", "server-1/keys.json", "node-1/identity.json"])
async def test_data_from_a_newer_release_is_refused_and_left_alone(production, file):
    cluster, path = await production.up(), production.folder / file
    await cluster.stop(path.parent.name)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 2}))
    before = contents(path.parent)

    assert "has format 2, but this roust reads up to 1" in await refusal(cluster, path.parent.name)
    assert contents(path.parent) == before


def test_a_server_refuses_an_old_nats_server_and_a_port_in_use(production):
    production.init()
    options, before = production.options("server-1", "server"), contents(production.folder / "server-1")
    with socket.create_server((LOOPBACK, production.ports["server-1"] + 1)):
        assert "Address already in use" in production.roust("server", *options, code=1).stderr

    # roust looks beside its Python first, so this one gets a folder of its own.
    (old := production.folder / "bin").mkdir()
    (old / "nats-server").write_text("#!/bin/sh\necho nats-server: v2.9.10\n")
    (old / "nats-server").chmod(0o755)
    shutil.copy(Path(sys.prefix, "pyvenv.cfg"), production.folder)
    (production.folder / "lib").symlink_to(Path(sys.prefix, "lib"))
    (old / "python").symlink_to(sys.executable)
    refused = production.roust("server", *options, code=1, python=old / "python")
    assert "is version 2.9.10" in refused.stderr and "install nats-server 2.10.27" in refused.stderr
    assert contents(production.folder / "server-1") == before


async def test_a_server_gives_a_token_when_all_others_are_lost(production):
    cluster = await production.up(nodes=0)
    with contextlib.suppress(Denied):  # the bus may drop us before the answer arrives
        await cluster.client.revoke_token("operator")
    cluster.roust("token", "list", code=1)

    emergency = cluster.roust("cluster", "emergency-token", "--data-dir", cluster.folder / "server-1").stdout
    created = cluster.roust("token", "create", "--allow", "management", env={"ROUST_TOKEN": emergency}).stdout
    assert "keyholder" in cluster.roust("token", "list", env={"ROUST_TOKEN": created}).stdout
