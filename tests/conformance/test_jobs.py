import time

import pytest

from tests.conformance import jobs
from tests.conformance.api import assert_error, assert_has, ids
from tests.conformance.differences import Difference, user_error
from tests.conformance.jobs import SECOND


def test_a_registered_job_runs_and_is_listed(api):
    job = jobs.service(count=2, Priority=70, Meta={"owner": "ops"})
    name, reply = job["ID"], api.register(job)
    api.rolled_out(name)

    stored = api.get(f"job/{name}")
    assert_has(stored, ID=name, Status="running", Stop=False, Version=0, Meta={"owner": "ops"})
    assert stored["JobModifyIndex"] == reply["JobModifyIndex"] > 0
    assert 0 < stored["CreateIndex"] <= stored["JobModifyIndex"] <= stored["ModifyIndex"]
    assert stored["SubmitTime"] / SECOND == pytest.approx(time.time(), abs=300)

    summary = api.get(f"job/{name}/summary")
    assert_has(summary, JobID=name, Namespace="default")
    assert_has(summary["Summary"]["app"], Queued=0, Starting=0, Running=2, Complete=0, Failed=0, Lost=0)

    (stub,) = api.get("jobs", meta=True)
    shared = ("ID", "Name", "Namespace", "Type", "Priority", "Status", "Stop", "SubmitTime", "JobModifyIndex")
    assert_has(stub, **{field: stored[field] for field in shared}, Meta={"owner": "ops"})
    assert_has(stub, Periodic=False, ParameterizedJob=False, ParentID="", Datacenters=["*"])
    assert stub["JobSummary"]["Summary"] == summary["Summary"]


def test_the_server_fills_in_the_defaults(api):
    name, task = jobs.new_name(), {"Name": "main", "Driver": "raw_exec", "Config": {"command": "/bin/true"}}
    api.register({"ID": name, "TaskGroups": [{"Name": "app", "Count": 0, "Tasks": [task]}]})

    job = api.get(f"job/{name}")
    assert_has(job, Name=name, Type="service", Region="global", Namespace="default", NodePool="default")
    assert_has(job, Priority=50, Datacenters=["*"])
    (group,) = job["TaskGroups"]
    assert_has(group["RestartPolicy"], Attempts=2, Interval=1800 * SECOND, Delay=15 * SECOND, Mode="fail")
    assert_has(group["ReschedulePolicy"], Unlimited=True, Delay=30 * SECOND, DelayFunction="exponential")
    assert_has(group["Update"], MaxParallel=1, MinHealthyTime=10 * SECOND, HealthyDeadline=300 * SECOND)
    assert_has(group["Migrate"], MaxParallel=1, MinHealthyTime=10 * SECOND)
    assert_has(group["EphemeralDisk"], SizeMB=300)
    (task,) = group["Tasks"]
    assert_has(task, KillTimeout=5 * SECOND, Config={"command": "/bin/true"})
    assert_has(task["Resources"], CPU=100, MemoryMB=300)
    assert_has(task["LogConfig"], MaxFiles=10, MaxFileSizeMB=10)


@pytest.mark.parametrize("method", ["PUT", "POST"])
@pytest.mark.parametrize("route", ["jobs", "job/{}"])
def test_a_job_is_registered_by_either_method_at_either_route(api, method, route):
    job = jobs.idle()
    assert api.http.request(method, route.format(job["ID"]), json={"Job": job}).json()["EvalID"]
    assert ids(api.get("jobs")) == [job["ID"]]


def test_the_same_job_again_changes_nothing(api):
    job = jobs.service()
    allocs = api.run(job)
    before = api.get(f"job/{job['ID']}")

    assert_has(api.evaluated(api.register(job)), Status="complete")
    assert_has(api.get(f"job/{job['ID']}"), Version=0, JobModifyIndex=before["JobModifyIndex"])
    assert ids(api.get(f"job/{job['ID']}/allocations")) == ids(allocs)


@pytest.mark.parametrize("kind", [jobs.service, jobs.batch])
def test_a_job_that_was_read_can_be_sent_back(api, kind):
    api.register(job := kind(count=0, Meta={"note": "é ✓"}))
    route = f"job/{job['ID']}"

    api.register(read := api.get(route))
    assert_has(api.get(route), Version=0)
    api.register(read | {"Priority": 60})
    assert_has(api.get(route), Version=1, Priority=60, Meta={"note": "é ✓"}, TaskGroups=read["TaskGroups"])


def test_check_index_admits_only_the_job_that_was_read(api):
    job = jobs.idle()

    def refuses(index, words):
        response = api.http.put("jobs", json={"Job": job, "EnforceIndex": True, "JobModifyIndex": index})
        assert_error(response, user_error(409), f"Enforcing job modify index {index}: {words}")

    refuses(5, "job does not exist")
    first = api.register(job, EnforceIndex=True, JobModifyIndex=0)["JobModifyIndex"]
    refuses(0, "job already exists")
    second = api.register(job | {"Priority": 60}, EnforceIndex=True, JobModifyIndex=first)["JobModifyIndex"]
    refuses(first, f"job exists with conflicting job modify index: {second}")
    assert_has(api.get(f"job/{job['ID']}"), Version=1, Priority=60)


def test_a_stopped_job_stays_and_can_be_run_again(api):
    (first,) = api.run(job := jobs.service())
    route = f"job/{job['ID']}"

    index = api.get(route)["JobModifyIndex"]
    assert_has(api.evaluated(api.delete(route)), Status="complete", TriggeredBy="job-deregister")
    api.running(job["ID"], 0)
    stopped = api.until(route, lambda job: job["Status"] == "dead")
    assert_has(stopped, Stop=True, Version=Difference.STOP(nomad=1, roust=0))
    assert stopped["JobModifyIndex"] > index
    assert_has(api.get(f"allocation/{first['ID']}"), DesiredStatus="stop", ClientStatus="complete")
    assert_has(api.get(f"{route}/summary")["Summary"]["app"], Running=0, Complete=1)

    (second,) = api.run(job)
    assert second["ID"] != first["ID"]
    assert_has(api.get(route), Stop=False, Status="running")


def test_a_purged_job_is_gone(api, alloc):
    route = f"job/{alloc['JobID']}"
    assert bool(api.delete(route, purge=True)["EvalID"]) == Difference.PURGE(nomad=True, roust=False)
    assert_error(api.http.get(route), 404, "job not found")
    assert api.get("jobs") == api.get(f"{route}/allocations") == []


@pytest.mark.parametrize(("script", "complete", "failed"), [("true", 1, 0), ("exit 3", 0, 1)])
def test_a_batch_job_ends_dead(api, script, complete, failed):
    name = api.finish(jobs.batch(script))["JobID"]
    assert_has(api.get(f"job/{name}"), Status="dead", Stop=False, Type="batch")
    assert_has(api.get(f"job/{name}/summary")["Summary"]["app"], Running=0, Complete=complete, Failed=failed)
    assert api.get(f"job/{name}/deployment") is None


def test_garbage_collection_takes_only_what_has_ended(api, alloc):
    ended = api.finish(jobs.batch())
    api.put("system/gc")
    api.until("jobs", lambda stubs: ids(stubs) == [alloc["JobID"]])
    assert_error(api.http.get(f"allocation/{ended['ID']}"), 404)
    assert ids(api.running(alloc["JobID"], 1)) == [alloc["ID"]]


def test_an_unknown_job_has_nothing(api):
    for part in ("", "/summary", "/scale"):
        assert_error(api.http.get(f"job/nope{part}"), 404, "job not found")
    assert_error(api.http.get("job/nope/versions"), 404, "not found")
    for part in ("allocations", "evaluations", "deployments"):
        assert api.get(f"job/nope/{part}") == []
    assert api.get("job/nope/deployment") is None
    assert_has(api.delete("job/nope"), EvalID="")


def test_a_bad_job_is_refused_and_not_stored(api):
    def refuses(body, status, words, route="jobs"):
        assert_error(api.http.put(route, json=body), status, words)

    refuses({}, 400, "Job must be specified")
    refuses({"Job": {}}, 400, "")
    refuses({"Job": jobs.idle()}, 400, "does not match", route="job/other")
    refuses({"Job": jobs.idle(Priority="high")}, 400, "Priority")
    refuses({"Job": jobs.service(count=-1)}, user_error(), "count")
    refuses({"Job": jobs.idle(TaskGroups=[])}, user_error(), "group")
    refuses({"Job": jobs.idle(Namespace="nope")}, user_error(), "nope")
    assert api.get("jobs", namespace="*") == []


@pytest.mark.parametrize(
    ("of_job", "of_request"),
    [
        ({"AllAtOnce": True}, {}),
        ({"Stop": True}, {}),
        ({}, {"PreserveResources": True}),
        ({}, {"EvalPriority": 70}),
    ],
)
def test_a_field_that_would_not_be_honoured(api, of_job, of_request):
    response = api.http.put("jobs", json={"Job": jobs.idle(**of_job), **of_request})
    assert_error(
        response, *Difference.UNSUPPORTED_FIELDS(nomad=(200, "EvalID"), roust=(400, "not supported"))
    )


def test_a_task_config_that_its_driver_would_refuse(api):
    job = jobs.idle(tasks=[jobs.task(Config={"comand": "/bin/true"})])
    response = api.http.put("jobs", json={"Job": job})
    assert_error(response, *Difference.EARLY_CHECKS(nomad=(200, "EvalID"), roust=(400, "comand")))
