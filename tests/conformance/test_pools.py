import pytest

from tests.conformance import jobs
from tests.conformance.api import assert_error, assert_has, ids
from tests.conformance.differences import Difference, user_error

CONFIGURATION = "operator/scheduler/configuration"


@pytest.fixture
def pool(api):
    name = jobs.new_name("pool")
    api.put("node/pools", {"Name": name})
    return name


def names(records):
    return [record["Name"] for record in records]


def test_a_pool_is_made_changed_and_deleted(api, pool):
    route = f"node/pool/{pool}"
    api.post(route, {"Name": pool, "Description": "second", "Meta": {"cost": "ops"}})

    assert_has(api.get(route), Name=pool, Description="second", Meta={"cost": "ops"})
    assert names(api.get("node/pools", prefix=pool[:-1])) == [pool]
    assert names(api.get("node/pools", filter='Meta.cost == "ops"')) == [pool]
    assert api.put("search", {"Prefix": pool, "Context": "node_pools"})["Matches"] == {"node_pools": [pool]}
    api.delete(route)
    assert_error(api.http.get(route), 404, "not found")


def test_pools_are_paged(api):
    first = api.http.get("node/pools", params={"per_page": 1})
    rest = api.get("node/pools", next_token=first.headers["X-Nomad-NextToken"])
    assert names(first.json()) == ["all"]
    assert first.json() + rest == api.get("node/pools")


def test_a_job_runs_only_in_its_pool(api, pool):
    waiting, anywhere = jobs.batch(jobs.IDLE, NodePool=pool), jobs.batch(jobs.IDLE, NodePool="all")
    assert_has(api.evaluated(api.register(waiting))["FailedTGAllocs"]["app"], NodesEvaluated=0)
    api.register(anywhere)
    api.running(anywhere["ID"], 1)

    assert ids(api.get(f"node/pool/{pool}/jobs")) == [waiting["ID"]]
    assert ids(api.get("node/pool/all/jobs")) == [anywhere["ID"]]
    assert api.get(f"node/pool/{pool}/nodes") == []
    for built_in in ("all", "default"):
        assert sorted(ids(api.get(f"node/pool/{built_in}/nodes"))) == sorted(ids(api.get("nodes")))
    assert_error(api.http.delete(f"node/pool/{pool}"), user_error(), pool)


def test_what_cannot_be_done_to_a_pool(api, pool):
    assert_error(api.http.put("node/pools", json={"Name": "a b"}), 400, "a b")
    assert_error(api.http.put("node/pools", json={"Name": "all"}), 400, "all")
    assert_error(api.http.put(f"node/pool/{pool}", json={"Name": "other"}), 400, "does not match")
    assert_error(api.http.delete("node/pool/default"), user_error(), "default")
    assert_error(api.http.delete("node/pool/nope"), user_error(404), "not found")
    assert_error(api.http.put("jobs", json={"Job": jobs.idle(NodePool="nope")}), user_error(), "nope")


def test_a_pools_own_settings(api, pool):
    spread = {"Name": pool, "SchedulerConfiguration": {"SchedulerAlgorithm": "spread"}}
    assert api.http.put("node/pools", json=spread).status_code == Difference.POOLS(nomad=500, roust=200)
    kept = Difference.POOLS(nomad=None, roust=spread["SchedulerConfiguration"])
    assert api.get(f"node/pool/{pool}")["SchedulerConfiguration"] == kept
    short_lived = api.http.put("node/pools", json={"Name": pool, "NodeIdentityTTL": "2h"})
    assert short_lived.status_code == Difference.POOLS(nomad=200, roust=400)


def test_nomads_cli_manages_pools(api, nomad):
    nomad("node", "pool", "init")
    assert "Successfully applied" in nomad("node", "pool", "apply", "pool.nomad.hcl")
    api.register(job := jobs.idle(NodePool="example"))

    assert "example Example node pool" in nomad("node", "pool", "list")
    assert "owner = sre" in nomad("node", "pool", "info", "exam")
    assert job["ID"] in nomad("node", "pool", "jobs", "example")
    assert "node-2" in nomad("node", "pool", "nodes", "default")
    api.delete(f"job/{job['ID']}", purge=True)
    assert "Successfully deleted" in nomad("node", "pool", "delete", "example")


def test_the_configuration_is_replaced_whole_if_its_index_is_as_expected(api, scheduling):
    switches = {f"{kind}SchedulerEnabled": False for kind in ("Service", "Batch", "System", "SysBatch")}
    assert scheduling["SchedulerAlgorithm"] == "binpack"
    assert scheduling["PreemptionConfig"] == switches | {"SystemSchedulerEnabled": True}

    change = {"SchedulerAlgorithm": "spread", "PreemptionConfig": {"BatchSchedulerEnabled": True}}
    assert api.put(CONFIGURATION, change, cas=scheduling["ModifyIndex"])["Updated"] is True
    for stale in (0, scheduling["ModifyIndex"]):
        assert api.put(CONFIGURATION, scheduling, cas=stale)["Updated"] is False
    now = api.get(CONFIGURATION)["SchedulerConfig"]
    assert_has(now, SchedulerAlgorithm="spread", PreemptionConfig=switches | change["PreemptionConfig"])
    assert_error(api.http.put(CONFIGURATION, json={"SchedulerAlgorithm": "x"}), 400, "invalid scheduler")


def test_the_settings_that_roust_lacks(api, scheduling):
    assert scheduling["MemoryOversubscriptionEnabled"] is Difference.SETTINGS(nomad=False, roust=True)
    lacking = {"MemoryOversubscriptionEnabled": False, "RejectJobRegistration": True, "PauseEvalBroker": True}
    for name, value in lacking.items():
        reply = api.http.put(CONFIGURATION, json=scheduling | {name: value})
        assert_error(reply, *Difference.SETTINGS(nomad=(200,), roust=(400, name)))


def test_nomads_cli_configures_the_scheduler(nomad, scheduling):
    command = ("operator", "scheduler")
    assert "updated" in nomad(*command, "set-config", "-preempt-service-scheduler=true")
    shown = nomad(*command, "get-config")
    assert "Preemption Service Scheduler = true" in shown and "Preemption System Scheduler = true" in shown
    stale = f"-check-index={scheduling['ModifyIndex']}"
    assert "does not match" in nomad(*command, "set-config", stale, "-scheduler-algorithm=spread", code=1)
