from benchmarks.clusters.cluster import OVERSTATED
from tests.conformance import jobs
from tests.conformance.api import assert_has, ids
from tests.conformance.differences import Difference

NAME = "${node.unique.name}"
MOST_OF_A_NODE = OVERSTATED * 6 // 10


def rule(attribute, operator, value="", **more):
    return {"LTarget": attribute, "Operand": operator, "RTarget": value, **more}


def placed(api, count=1, **fields):
    """The whole allocs of a new job, once they run."""
    api.register(job := jobs.batch(jobs.IDLE, count=count, **fields))
    return [api.get(f"allocation/{alloc}") for alloc in ids(api.running(job["ID"], count))]


def failure(api, **fields):
    return api.evaluated(api.register(jobs.batch(jobs.IDLE, **fields)))["FailedTGAllocs"]["app"]


def nodes_of(allocs):
    return sorted(alloc["NodeName"] for alloc in allocs)


def scorers_of(alloc):
    return {name for node in alloc["Metrics"]["ScoreMetaData"] for name in node["Scores"]}


def test_constraints_choose_the_node(api):
    rules = [rule(NAME, "regexp", "-2$"), rule("${attr.kernel.name}", "set_contains_any", "linux,plan9")]
    assert nodes_of(placed(api, 2, Constraints=rules, Datacenters=["dc*"])) == ["node-2"] * 2


def test_an_affinity_and_a_spread_show_in_the_score(api):
    (drawn,) = placed(api, Affinities=[rule(NAME, "=", "node-2", Weight=100)])
    assert drawn["NodeName"] == "node-2"
    assert {"binpack", "node-affinity"} <= scorers_of(drawn)
    assert len(drawn["Metrics"]["ScoreMetaData"]) == Difference.SCORES(nomad=2, roust=1)

    targets = [{"Value": "node-1", "Percent": 75}, {"Value": "node-2", "Percent": 25}]
    spread = placed(api, 4, Spreads=[{"Attribute": NAME, "Weight": 100, "SpreadTarget": targets}])
    assert nodes_of(spread) == ["node-1"] * 3 + ["node-2"]
    assert any("allocation-spread" in scorers_of(alloc) for alloc in spread)


def test_a_failure_counts_the_nodes_by_reason(api):
    unmet = failure(api, Constraints=[rule(NAME, "=", "node-9")])
    assert_has(unmet, NodesEvaluated=2, NodesFiltered=2, NodesExhausted=0, NodesAvailable={"dc1": 2})
    assert unmet["ConstraintFiltered"] == {f"{NAME} = node-9": 2}

    crowded = failure(api, count=3, Constraints=[{"Operand": "distinct_hosts"}])
    assert_has(crowded, ConstraintFiltered={"distinct_hosts": 2}, CoalescedFailures=0)
    assert_has(failure(api, Datacenters=["mars"]), NodesEvaluated=0, NodesFiltered=0, NodesAvailable={})


def test_a_node_that_lacks_two_things(api):
    too_much = {"CPU": 2 * OVERSTATED, "MemoryMB": 2 * OVERSTATED}
    lacking = failure(api, tasks=[jobs.task(Resources=too_much)])
    counted = Difference.PLACEMENT_FAILURES(nomad={"cpu": 2}, roust={"cpu": 2, "memory": 2})
    assert_has(lacking, NodesExhausted=2, DimensionExhausted=counted)


def test_an_alloc_shows_its_ports_and_its_memory(api, nomad):
    network = {"DynamicPorts": [{"Label": "http"}], "ReservedPorts": [{"Label": "admin", "Value": 8123}]}
    task = jobs.task(f"echo $NOMAD_ADDR_http; {jobs.IDLE}")
    (alloc,) = placed(api, tasks=[task], group={"Networks": [network]})

    shared = alloc["AllocatedResources"]["Shared"]
    ports = {port["Label"]: port for port in shared["Ports"]}
    assert_has(ports["admin"], Value=8123)
    limits = api.get(f"node/{alloc['NodeID']}")["NodeResources"]
    assert limits["MinDynamicPort"] <= ports["http"]["Value"] <= limits["MaxDynamicPort"]
    assert [port["Label"] for port in shared["Networks"][0]["ReservedPorts"]] == ["admin"]
    address = "{HostIP}:{Value}".format(**ports["http"])
    api.printed(alloc, f"{address}\n")
    assert f"*http yes {address}" in nomad("alloc", "status", alloc["ID"])


def test_a_static_port_runs_out(api):
    network = {"ReservedPorts": [{"Label": "admin", "Value": 8124}]}
    taken = failure(api, count=5, group={"Networks": [network]})
    assert taken["DimensionExhausted"] == {"network: reserved port collision admin=8124": 2}


def test_memory_max_is_allocated(api, scheduling):
    api.put("operator/scheduler/configuration", scheduling | {"MemoryOversubscriptionEnabled": True})
    (alloc,) = placed(api, tasks=[jobs.task(Resources={"CPU": 20, "MemoryMB": 32, "MemoryMaxMB": 64})])
    assert alloc["AllocatedResources"]["Tasks"]["main"]["Memory"] == {"MemoryMB": 32, "MemoryMaxMB": 64}


def test_urgent_work_evicts_other_work_which_comes_back(api, scheduling):
    preempting = {"PreemptionConfig": {"BatchSchedulerEnabled": True}}
    api.put("operator/scheduler/configuration", scheduling | preempting)
    big = {"tasks": [jobs.task(memory=MOST_OF_A_NODE)], "Constraints": [rule(NAME, "=", "node-1")]}
    (victim,) = placed(api, Priority=20, **big)
    assert failure(api, Priority=29, name="too-close", **big)["DimensionExhausted"] == {"memory": 1}
    api.delete("job/too-close", purge=True)

    (urgent,) = placed(api, Priority=30, **big)
    evicted = api.get(f"allocation/{victim['ID']}")
    assert_has(evicted, DesiredStatus="evict", PreemptedByAllocation=urgent["ID"])
    assert urgent["PreemptedAllocations"] == Difference.PREEMPTION(nomad=[victim["ID"]], roust=None)
    api.until("evaluations", bool, job=victim["JobID"], status="blocked")

    api.delete(f"job/{urgent['JobID']}")
    assert ids(api.running(victim["JobID"], 1)) != [victim["ID"]]
