from tests.conformance import jobs
from tests.conformance.api import assert_error, assert_has, ids
from tests.conformance.differences import Difference, user_error


def changes(diff):
    return [(field["Type"], field["Name"], field["Old"], field["New"]) for field in diff["Fields"]]


def test_versions_come_newest_first_with_what_changed(api):
    api.register(first := jobs.idle())
    changed = jobs.task(memory=64, Env={"V": "2"})
    api.register(jobs.idle(name=first["ID"], tasks=[changed], Priority=60, Meta={"a": "b"}))

    assert api.get(f"job/{first['ID']}/versions")["Diffs"] is None
    history = api.get(f"job/{first['ID']}/versions", diffs=True)
    assert [(job["Version"], job["Priority"]) for job in history["Versions"]] == [(1, 60), (0, 50)]
    (diff,) = history["Diffs"]
    assert_has(diff, ID=first["ID"], Type="Edited")
    assert changes(diff) == [("Added", "Meta[a]", "", "b"), ("Edited", "Priority", "50", "60")]
    (task,) = diff["TaskGroups"][0]["Tasks"]
    assert changes(task) == [("Added", "Env[V]", "", "2")]
    (resources,) = task["Objects"]
    assert_has(resources, Name="Resources", Type="Edited")
    assert ("Edited", "MemoryMB", "32", "64") in changes(resources)


def test_reverting_runs_an_old_version_as_a_new_one(api):
    api.run(job := jobs.service(f"echo one; {jobs.IDLE}"))
    name = job["ID"]
    api.run(jobs.service(f"echo two; {jobs.IDLE}", name=name))

    assert api.put(f"job/{name}/revert", {"JobID": name, "JobVersion": 0, "EnforcePriorVersion": 1})["EvalID"]
    (alloc,) = api.rolled_out(name)
    assert_has(alloc, JobVersion=2)
    api.printed(alloc, "one\n")


def test_a_revert_that_makes_no_sense_is_refused(api):
    api.register(job := jobs.idle())
    api.register(job | {"Priority": 60})

    def revert(**fields):
        return api.http.put(f"job/{job['ID']}/revert", json={"JobID": job["ID"], **fields})

    assert_error(revert(JobVersion=1), user_error(), "version")
    assert_error(revert(JobVersion=9), user_error(404), "9")
    assert_error(revert(JobVersion=0, EnforcePriorVersion=0), user_error(), "version")
    assert_has(api.get(f"job/{job['ID']}"), Version=1)


def test_scaling_makes_a_version_and_keeps_what_runs(api, alloc):
    name = alloc["JobID"]
    reply = api.post(f"job/{name}/scale", {"Count": 3, "Target": {"Group": "app"}, "Message": "busy"})
    assert_has(api.evaluated(reply), Status="complete", JobID=name)
    assert alloc["ID"] in ids(api.rolled_out(name))
    assert_has(api.get(f"job/{name}"), Version=1, JobModifyIndex=reply["JobModifyIndex"])
    status = api.get(f"job/{name}/scale")
    assert_has(status, JobID=name, JobStopped=False)
    assert_has(status["TaskGroups"]["app"], Desired=3, Placed=3, Running=3, Healthy=3, Unhealthy=0)

    api.post(f"job/{name}/scale", {"Count": 1, "Target": {"Group": "app"}})
    assert ids(api.running(name, 1)) == [alloc["ID"]]


def test_scaling_during_a_rollout_or_without_a_count(api):
    api.evaluated(api.register(job := jobs.never_healthy()))
    route, target = f"job/{job['ID']}/scale", {"Target": {"Group": "app"}}
    assert_error(api.http.post(route, json=target | {"Count": 2}), Difference.SCALING(nomad=400, roust=200))
    assert_error(api.http.post(route, json=target), Difference.SCALING(nomad=200, roust=400))


def test_scaling_that_makes_no_sense_is_refused(api):
    api.register(job := jobs.batch(count=0))

    def scale(name, group, count):
        return api.http.post(f"job/{name}/scale", json={"Count": count, "Target": {"Group": group}})

    assert_error(scale(job["ID"], "nope", 1), 400, "nope")
    assert_error(scale(job["ID"], "app", -1), 400)
    assert_error(scale("nope", "app", 1), 404, "not found")
    assert_has(api.get(f"job/{job['ID']}"), Version=0)
