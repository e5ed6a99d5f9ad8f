from tests.conformance import jobs
from tests.conformance.api import assert_has


def test_status(nomad, alloc):
    node = alloc["NodeID"][:8]
    assert f"{node} default dc1 {alloc['NodeName']} <none> false eligible ready" in nomad("node", "status")
    status = nomad("node", "status", node)
    for line in (
        "Status = ready",
        "20/100000 MHz",
        "Host Resource Utilization",
        f"{alloc['ID'][:8]} {node} app",
    ):
        assert line in status
    assert "error" not in status.lower()


def test_eligibility(nomad, api, node):
    for flag, eligibility in {"-disable": "ineligible", "-enable": "eligible"}.items():
        assert f": {eligibility} for scheduling" in nomad("node", "eligibility", flag, node["ID"][:8])
        assert_has(api.get(f"node/{node['ID']}"), SchedulingEligibility=eligibility)


def test_drain(nomad, api, alloc):
    node = alloc["NodeID"]
    output = nomad("node", "drain", "-enable", "-yes", "-m", "new disk", node[:8])
    assert f"Drain complete for node {node}" in output or "No drain strategy set" in output
    assert f'All allocations on node "{node}" have stopped' in output
    assert api.running(alloc["JobID"], 1)[0]["NodeID"] != node
    assert "Eligibility = ineligible" in nomad("node", "status", node)

    assert "drain strategy unset" in nomad("node", "drain", "-disable", "-yes", node)
    assert_has(api.get(f"node/{node}"), SchedulingEligibility="eligible")


def test_meta(nomad, node):
    key, which = jobs.new_name("rack"), ("-node-id", node["ID"][:8])
    assert nomad("node", "meta", "apply", *which, f"{key}=r1") == ""
    assert f"{key} = r1" in nomad("node", "meta", "read", *which)
    nomad("node", "meta", "apply", *which, "-unset", key)
    assert key not in nomad.json("node", "meta", "read", "-json", *which)["Meta"]
