"""`cluster status`, `doctor`, `login` and revocation, on servers that run as they do in production."""

import json
import re
import signal

import pytest

from tests.cluster.conftest import production  # noqa: F401
from tests.cluster.harness import frozen, until


@pytest.fixture
def cluster(production):  # noqa: F811
    return production


def status(cluster, *flags, **options):
    return json.loads(cluster.roust("cluster", "status", "--json", *flags, **options).stdout)


def states(cluster):
    return [server["state"] for server in status(cluster)["servers"]]


def troubles(cluster, code):
    findings = json.loads(cluster.roust("doctor", "--json", code=code).stdout)
    found = {(f["check"], f["severity"]) for f in findings if f["severity"] in ("warning", "problem")}
    return found - {("disk", "warning")}  # which is the test machine's own affair


async def test_a_second_server_is_shown_as_waiting_and_holds_nothing_up(cluster):
    await cluster.up(servers=1)
    cluster.start("server-2")
    await until(lambda: states(cluster) == ["current", "waiting"])

    assert re.search(
        r"^server-2 .* waiting for a third", cluster.roust("cluster", "status", "--wait", "30s").stdout, re.M
    )
    too_few = cluster.roust("cluster", "status", "--wait", "1s", "--servers", 3, code=1)
    assert "it lists 2 of 3 servers" in too_few.stderr
    assert troubles(cluster, code=0) == {("quorum", "warning"), ("servers", "warning")}

    await cluster.stop("server-2")
    await until(lambda: states(cluster) == ["current", "down"])
    assert "Removed server-2" in cluster.roust("cluster", "remove", "server-2").stdout
    assert states(cluster) == ["current"]


async def test_status_and_doctor_follow_three_servers_down_to_one_and_back(cluster):
    await cluster.up(servers=3)
    settled = status(cluster, "--wait", "1m", "--servers", 3)
    assert settled["quorum"]["spare"] == 1
    assert sorted(server["role"] for server in settled["servers"]) == ["leader", "standby", "standby"]
    assert troubles(cluster, code=0) == set()
    assert "heard just now; stop it" in cluster.roust("cluster", "remove", "server-3", code=1).stderr

    await cluster.stop("server-3", signal.SIGKILL)  # its last report still says that all is well
    assert "did not settle in 4s" in cluster.roust("cluster", "status", "--wait", "4s", code=1).stderr
    await until(lambda: states(cluster) == ["current", "current", "down"] and status(cluster)["leader"])
    # Lag is unknown, and warned of, for as long as the bus is electing.
    await until(lambda: troubles(cluster, code=1) == {("quorum", "warning"), ("servers", "problem")})

    with frozen(cluster.children("server-1")["bus"]):  # the one that a client tries first
        await until(lambda: "lost: 1 of 3" in cluster.roust("cluster", "status").stdout)
        assert status(cluster)["leader"] is None
        assert troubles(cluster, code=1) >= {("leader", "problem"), ("quorum", "problem")}

    cluster.start("server-3")
    assert [server["state"] for server in status(cluster, "--wait", "80s")["servers"]] == ["current"] * 3


async def test_login_replaces_its_own_clusters_token_and_a_revoked_node_names_its_join_token(cluster):
    await cluster.up(servers=1)
    assert re.search(
        r"^Credential expires .*\(in 365d\)", cluster.roust("node", "status", "node-1").stdout, re.M
    )
    assert "`roust token revoke " in cluster.roust("node", "revoke", "node-1").stderr

    token = cluster.roust("token", "create", "ada", "--allow", "read").stdout
    assert 'Logged in as "ada"' in cluster.roust("login", token).stdout
    assert "lacks node-read" in cluster.roust("node", "status", code=1).stderr
    assert states(cluster) == ["current"]
