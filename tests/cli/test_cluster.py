"""`cluster status` and `doctor` on the dev cluster, whose servers report no health."""

import re

import pytest

from tests.cli.program import eventually


def findings(roust, **options):
    return {(found["check"], found["severity"]): found for found in roust.json("doctor", **options)}


def test_status_names_the_leader_to_any_token(roust):
    status = roust("cluster", "status", "--wait", "20s", env=roust.token("read-logs")).stdout
    assert re.search(r"^Leader +server-1, since", status, re.M)
    assert "`roust dev ps` lists them" in status


def test_status_waits_for_nodes_if_asked_to(roust):
    roust("cluster", "status", "--wait", "20s", "--nodes", 3)
    assert "of 4 nodes are ready" in roust("cluster", "status", "--wait", "1s", "--nodes", 4, code=1).stderr
    blind = roust.token("read")
    assert "lacks node-read" in roust.refuses("cluster", "status", "--wait", "1m", "--nodes", 1, env=blind)


def test_doctor_skips_what_a_token_may_not_see(roust):
    assert {("nodes", "ok"), ("tokens", "ok"), ("disk", "skipped")} <= set(findings(roust))
    limited = findings(roust, env=roust.token("read"))
    assert ("leader", "ok") in limited
    assert "node-read" in limited["nodes", "skipped"]["text"]
    assert "management" in limited["tokens", "skipped"]["text"]
    assert "list-jobs@*" in limited["recovery", "skipped"]["text"]


def test_doctor_finds_a_dead_node_and_its_replaced_work_until_it_is_revoked(offline):
    offline("dev", "up", "--nodes", 2)
    offline.run_job()
    node = offline.json("alloc", "status", "web[0]")["node"]
    offline("dev", "kill", node)
    eventually(lambda: offline.json("alloc", "status", "web[0]")["node"] != node)

    report = offline("doctor", code=1).stdout
    assert re.search(rf"^nodes +problem +down: {node}\n +cure: start `roust agent`", report, re.M)
    assert re.search(
        rf"^fencing +warning .* 1 replaced alloc of web may still be running on {node}", report, re.M
    )
    with offline.start("node", "revoke", node, terminal=True) as revoke:
        revoke.expect("count its allocs as lost?")
        revoke.type("n\n")
        assert revoke.finish() == 1
    assert len(offline.json("node", "status")) == 2
    assert f"Revoked {node}" in offline("node", "revoke", "--yes", node).stdout
    assert "0 problems, 0 warnings" in offline("doctor").stdout


def test_waiting_outlasts_a_server_that_does_not_listen_yet(offline):
    offline("dev", "up", "--nodes", 0)
    offline("dev", "kill", "server-1")
    with offline.start("cluster", "status", "--wait", "1m") as waiting:
        assert "no server answers" in offline.refuses("cluster", "status", "--wait", "100ms")
        assert "roust dev up" in findings(offline, code=1)["connection", "problem"]["cure"]
        offline("dev", "start", "server-1")
        assert waiting.finish() == 0


@pytest.mark.parametrize("command", ["--help", "cluster status", "doctor", "token list"])
def test_no_server_or_agent_code_is_imported(roust, command):
    imports = roust(*command.split(), env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert not re.search(r"\b(roust_server|roust_agent|numpy|rich)\b", imports)
