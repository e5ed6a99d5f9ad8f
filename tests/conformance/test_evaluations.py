from tests.conformance import jobs
from tests.conformance.api import NOBODY, assert_error, assert_has, ids


def test_an_evaluation_names_its_job_and_its_allocs(api):
    job = jobs.batch(jobs.IDLE, count=2, Priority=70)
    evaluation = api.evaluated(api.register(job))
    assert_has(evaluation, JobID=job["ID"], Namespace="default", Type="batch", Priority=70)
    assert_has(evaluation, Status="complete", TriggeredBy="job-register")
    assert not evaluation.get("FailedTGAllocs")

    allocs = api.get(f"evaluation/{evaluation['ID']}/allocations")
    assert sorted(ids(allocs)) == sorted(ids(api.running(job["ID"], 2)))
    assert {alloc["EvalID"] for alloc in allocs} == {evaluation["ID"]}
    assert evaluation["ID"] in ids(api.get(f"job/{job['ID']}/evaluations"))
    assert ids(api.get("evaluations", prefix=evaluation["ID"][:8])) == [evaluation["ID"]]


def test_evaluations_are_picked_by_job_and_status(api):
    wanted, _ = (api.evaluated(api.register(jobs.batch(jobs.IDLE))) for _ in range(2))
    assert ids(api.get("evaluations", job=wanted["JobID"], status="complete")) == [wanted["ID"]]
    assert api.get("evaluations", job=wanted["JobID"], status="blocked") == []


def test_a_failed_placement_says_what_ran_out_and_leaves_a_blocked_evaluation(api):
    job = jobs.batch(count=2, tasks=[jobs.task(memory=jobs.TOO_MUCH_MEMORY)])
    evaluation = api.evaluated(api.register(job))

    assert_has(evaluation, Status="complete", QueuedAllocations={"app": 2})
    failure = evaluation["FailedTGAllocs"]["app"]
    assert_has(
        failure, NodesEvaluated=2, NodesExhausted=2, DimensionExhausted={"memory": 2}, CoalescedFailures=1
    )
    blocked = api.get(f"evaluation/{evaluation['BlockedEval']}")
    assert_has(blocked, Status="blocked", JobID=job["ID"], PreviousEval=evaluation["ID"])
    assert ids(api.get("evaluations", job=job["ID"], status="blocked")) == [blocked["ID"]]
    assert_has(api.get(f"job/{job['ID']}/summary")["Summary"]["app"], Queued=2, Starting=0)
    assert_has(api.get(f"job/{job['ID']}"), Status="pending")


def test_a_blocked_job_runs_once_a_node_can_take_it(api):
    nodes = ids(api.get("nodes"))
    for node in nodes:
        api.put(f"node/{node}/eligibility", {"Eligibility": "ineligible"})
    evaluation = api.evaluated(api.register(job := jobs.batch(jobs.IDLE)))
    assert list(evaluation["FailedTGAllocs"]) == ["app"]

    api.put(f"node/{nodes[0]}/eligibility", {"Eligibility": "eligible"})
    assert [alloc["NodeID"] for alloc in api.running(job["ID"], 1)] == nodes[:1]
    api.until(f"job/{job['ID']}/evaluations", lambda all: "blocked" not in [each["Status"] for each in all])


def test_an_evaluation_can_be_asked_for(api, alloc):
    reply = api.post(f"job/{alloc['JobID']}/evaluate", {"JobID": alloc["JobID"]})
    assert_has(api.evaluated(reply), Status="complete", JobID=alloc["JobID"], TriggeredBy="job-register")
    assert ids(api.running(alloc["JobID"], 1)) == [alloc["ID"]]


def test_an_unknown_evaluation(api):
    assert_error(api.http.get(f"evaluation/{NOBODY}"), 404, "eval not found")
