from tests.conformance import jobs
from tests.conformance.api import assert_has, ids
from tests.conformance.differences import Difference


def everywhere(kind, script=jobs.IDLE, **resources):
    group = {"Name": "app", "Tasks": [jobs.task(script, **resources)]}
    return {"ID": jobs.new_name(), "Type": kind, "TaskGroups": [group]}


def test_a_system_job_runs_on_each_node(api, nomad):
    api.register(job := everywhere("system"))
    allocs = api.running(job["ID"], 2)

    assert sorted(alloc["NodeID"] for alloc in allocs) == sorted(ids(api.get("nodes")))
    for alloc in allocs:
        assert_has(alloc, Name=f"{job['ID']}.app[0]", JobType="system")
    api.until(f"job/{job['ID']}/summary", lambda summary: summary["Summary"]["app"]["Running"] == 2)
    assert "Type = system" in nomad("job", "status", job["ID"])


def test_a_system_job_that_fits_nowhere(api):
    job = everywhere("system", memory=jobs.TOO_MUCH_MEMORY)
    evaluation = api.evaluated(api.register(job))
    assert evaluation["QueuedAllocations"] == {"app": 2}
    assert list(evaluation["FailedTGAllocs"]["app"]["DimensionExhausted"]) == ["memory"]

    outcome = bool(evaluation.get("BlockedEval")), api.get(f"job/{job['ID']}/deployment")["Status"]
    assert outcome == Difference.SYSTEM_JOBS(nomad=(False, "successful"), roust=(True, "running"))


def test_a_sysbatch_job_ends_once_each_node_has_run_it(api):
    api.register(job := everywhere("sysbatch", "true"))
    api.until(f"job/{job['ID']}", lambda job: job["Status"] == "dead")
    assert [alloc["ClientStatus"] for alloc in api.get(f"job/{job['ID']}/allocations")] == ["complete"] * 2


def test_a_drain_stops_system_jobs_unless_it_ignores_them(api, node):
    api.register(job := everywhere("system"))
    before, route = api.running(job["ID"], 2), f"node/{node['ID']}/drain"

    api.put(route, {"DrainSpec": {"Deadline": 60 * jobs.SECOND, "IgnoreSystemJobs": True}})
    api.drained(node["ID"])
    assert sorted(ids(api.running(job["ID"], 2))) == sorted(ids(before))

    api.put(route, {"DrainSpec": {"Deadline": 60 * jobs.SECOND}})
    api.drained(node["ID"])
    (left,) = api.running(job["ID"], 1)
    assert left["NodeID"] != node["ID"]

    api.put(route, {"DrainSpec": None, "MarkEligible": True})
    api.running(job["ID"], 2)
