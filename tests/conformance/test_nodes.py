from tests.conformance import jobs
from tests.conformance.api import NOBODY, assert_error, assert_has, ids
from tests.conformance.differences import Difference, user_error

AN_HOUR = {"Deadline": 3600 * jobs.SECOND}


def test_a_ready_node(api, node):
    assert sorted(stub["Name"] for stub in api.get("nodes")) == ["node-1", "node-2"]
    assert ids(api.get("nodes", prefix=node["ID"][:8])) == [node["ID"]]
    whole = api.get(f"node/{node['ID']}")
    for record in (node, whole):
        assert_has(record, Name=node["Name"], Datacenter="dc1", NodePool="default", NodeClass="")
        assert_has(record, Status="ready", SchedulingEligibility="eligible", Drain=False)
        assert_has(record["Drivers"]["raw_exec"], Detected=True, Healthy=True)
    assert_has(whole, DrainStrategy=None)
    assert_has(whole["Attributes"], **{"kernel.name": "linux"})
    assert not whole.get("SecretID")
    assert bool(whole["HTTPAddr"]) == Difference.NODE_ADDRESSES(nomad=True, roust=False)

    (listed,) = api.get("nodes", prefix=node["ID"], resources=True)
    for resources in (whole["NodeResources"], listed["NodeResources"]):
        assert (resources["Cpu"]["CpuShares"], resources["Memory"]["MemoryMB"]) == (100_000, 100_000)


def test_a_node_lists_its_allocs_whole(api, alloc):
    allocs = {each["ID"]: each for each in api.get(f"node/{alloc['NodeID']}/allocations")}
    assert_has(allocs[alloc["ID"]]["Job"], ID=alloc["JobID"])
    assert {each["NodeID"] for each in allocs.values()} == {alloc["NodeID"]}


def test_a_node_reports_what_it_uses(api, node):
    stats = api.get("client/stats", node_id=node["ID"])
    assert 0 < stats["Memory"]["Used"] < stats["Memory"]["Total"]
    assert stats["CPU"] and stats["Uptime"] > 0


def test_an_ineligible_node_keeps_its_work_and_gets_no_more(api, alloc):
    route = f"node/{alloc['NodeID']}"
    api.post(f"{route}/eligibility", {"Eligibility": "ineligible"})
    assert_has(api.get(route), SchedulingEligibility="ineligible", Drain=False)
    assert alloc["NodeID"] not in [each["NodeID"] for each in api.run(jobs.service(count=2))]
    assert ids(api.running(alloc["JobID"], 1)) == [alloc["ID"]]

    api.post(f"{route}/eligibility", {"Eligibility": "eligible"})
    assert_has(api.get(route), SchedulingEligibility="eligible")
    assert_error(api.http.post(f"{route}/eligibility", json={"Eligibility": "maybe"}), user_error(), "maybe")


def test_a_drain_moves_services_and_leaves_the_node_ineligible(api, alloc):
    node = alloc["NodeID"]
    api.post(
        f"node/{node}/drain", {"DrainSpec": AN_HOUR, "MarkEligible": True, "Meta": {"message": "new disk"}}
    )

    drained = api.drained(node)
    assert_has(drained, Drain=False, SchedulingEligibility="ineligible")
    assert_has(drained["LastDrain"], Status="complete", Meta={"message": "new disk"})
    assert api.running(alloc["JobID"], 1)[0]["NodeID"] != node
    assert api.get(f"allocation/{alloc['ID']}")["DesiredTransition"]["Migrate"]


def test_a_drain_waits_for_batch_work_and_can_be_cancelled(api):
    api.register(job := jobs.batch(jobs.IDLE))
    (alloc,) = api.running(job["ID"], 1)
    route = f"node/{alloc['NodeID']}"

    api.post(f"{route}/drain", {"DrainSpec": AN_HOUR})
    node = api.get(route)
    assert_has(node, Drain=True, SchedulingEligibility="ineligible")
    assert_has(node["DrainStrategy"], **AN_HOUR)
    assert_has(node["LastDrain"], Status="draining")
    response = api.http.post(f"{route}/eligibility", json={"Eligibility": "eligible"})
    assert_error(response, user_error(), "drain")

    api.post(f"{route}/drain", {"DrainSpec": None, "MarkEligible": False})
    node = api.get(route)
    assert_has(node, Drain=False, DrainStrategy=None, SchedulingEligibility="ineligible")
    assert_has(node["LastDrain"], Status="canceled")
    assert ids(api.running(job["ID"], 1)) == [alloc["ID"]]


def test_a_second_drain_while_the_first_is_held_up(api):
    api.register(job := jobs.batch(jobs.IDLE))
    (busy,) = (alloc["NodeID"] for alloc in api.running(job["ID"], 1))
    (other,) = set(ids(api.get("nodes"))) - {busy}
    api.post(f"node/{busy}/drain", {"DrainSpec": AN_HOUR})
    (alloc,) = api.run(jobs.service())

    api.post(f"node/{other}/drain", {"DrainSpec": AN_HOUR})
    api.evaluated(api.post(f"job/{alloc['JobID']}/evaluate", {"JobID": alloc["JobID"]}))
    wanted = Difference.DRAINS(nomad="stop", roust="run")
    api.until(f"allocation/{alloc['ID']}", lambda alloc: alloc["DesiredStatus"] == wanted)

    api.delete(f"job/{job['ID']}")
    api.until(f"allocation/{alloc['ID']}", lambda alloc: alloc["DesiredStatus"] == "stop")


def test_a_forced_drain_stops_batch_work(api):
    api.register(job := jobs.batch(jobs.IDLE))
    (alloc,) = api.running(job["ID"], 1)
    api.post(f"node/{alloc['NodeID']}/drain", {"DrainSpec": {"Deadline": -1}})
    api.drained(alloc["NodeID"])
    api.until(f"allocation/{alloc['ID']}", lambda alloc: alloc["TaskStates"]["main"]["State"] == "dead")


def test_a_purged_node_loses_its_allocs_and_joins_again(api, alloc):
    api.post(f"node/{alloc['NodeID']}/purge")
    api.until(f"allocation/{alloc['ID']}", lambda alloc: alloc["DesiredStatus"] == "stop")
    api.until("nodes", lambda nodes: [node["Status"] for node in nodes] == ["ready", "ready"])
    assert ids(api.running(alloc["JobID"], 1)) != [alloc["ID"]]


def test_metadata_is_set_and_unset(api, node):
    key = jobs.new_name("rack")
    reply = api.post("client/metadata", {"NodeID": node["ID"], "Meta": {key: "r1"}})
    assert (reply["Meta"][key], reply["Dynamic"][key]) == ("r1", "r1")
    assert key not in reply["Static"]
    assert api.get("client/metadata", node_id=node["ID"]) == reply
    api.until(f"node/{node['ID']}", lambda node: (node["Meta"] or {}).get(key) == "r1")

    assert key not in api.post("client/metadata", {"NodeID": node["ID"], "Meta": {key: None}})["Meta"]


def test_an_unknown_node(api):
    assert_error(api.http.get(f"node/{NOBODY}"), 404, "node not found")
    assert api.get(f"node/{NOBODY}/allocations") == []
    for verb, body in {
        "drain": {"DrainSpec": AN_HOUR},
        "eligibility": {"Eligibility": "eligible"},
        "purge": {},
    }.items():
        assert_error(api.http.post(f"node/{NOBODY}/{verb}", json=body), user_error(404), "not found")
