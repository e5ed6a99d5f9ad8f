"""Planning a job, through HTTP, Nomad's CLI and python-nomad."""

import json
import re
from datetime import UTC, datetime

from tests.conformance import jobs
from tests.conformance.api import assert_error, assert_has, ids
from tests.conformance.test_python_nomad import client, session  # noqa: F401


def plan(api, job, diff=True):
    return api.put(f"job/{job['ID']}/plan", {"Job": job, "Diff": diff})


def updates(found):
    return {key: count for key, count in found["Annotations"]["DesiredTGUpdates"]["app"].items() if count}


def test_a_new_job_is_planned_and_not_stored(api):
    job = jobs.service(count=3)
    found = plan(api, job)
    assert_has(found, JobModifyIndex=0, FailedTGAllocs=None, NextPeriodicLaunch=None)
    assert updates(found) == {"Place": 3}
    assert_has(found["Diff"], Type="Added", ID=job["ID"])
    (group,) = found["Diff"]["TaskGroups"]
    assert_has(group, Type="Added", Name="app", Updates={"create": 3})
    assert_has(group["Tasks"][0], Type="Added", Name="main", Annotations=["forces create"])
    assert plan(api, job, diff=False)["Diff"] is None
    assert job["ID"] not in ids(api.get("jobs"))
    assert api.get(f"job/{job['ID']}/evaluations") == []


def test_each_change_says_what_it_forces(api):
    name = jobs.new_name()
    api.run(jobs.service(name=name, count=2))

    def planned(count=2, **task):
        found = plan(api, jobs.service(name=name, count=count, tasks=[jobs.task(**task)]))
        assert found["JobModifyIndex"] == api.get(f"job/{name}")["JobModifyIndex"]
        return updates(found), found["Diff"]["TaskGroups"][0]

    numbers, group = planned()
    assert group["Type"] == "None" and numbers.keys() <= {"Ignore", "InPlaceUpdate"}
    numbers, group = planned(Env={"V": "2"})
    assert numbers == {"DestructiveUpdate": 2}
    assert group["Tasks"][0]["Annotations"] == ["forces create/destroy update"]
    assert_has(group["Tasks"][0]["Fields"][0], Type="Added", Name="Env[V]", New="2")
    numbers, group = planned(KillTimeout=9 * jobs.SECOND)
    assert numbers == {"InPlaceUpdate": 2}
    assert group["Tasks"][0]["Annotations"] == ["forces in-place update"]
    for count, kind, forces in ((3, "Place", "forces create"), (1, "Stop", "forces destroy")):
        numbers, group = planned(count)
        assert numbers[kind] == 1
        assert_has(group["Fields"][0], Name="Count", Old="2", New=str(count), Annotations=[forces])


def test_what_would_not_fit_is_explained(api):
    found = plan(api, jobs.batch(count=2, tasks=[jobs.task(memory=jobs.TOO_MUCH_MEMORY)]))
    assert updates(found) == {"Place": 2}
    assert_has(found["FailedTGAllocs"]["app"], DimensionExhausted={"memory": 2}, CoalescedFailures=1)


def test_a_periodic_job_has_its_next_launch(api):
    found = plan(api, jobs.batch(Periodic={"Spec": "0 0 1 1 *", "SpecType": "cron", "Enabled": True}))
    new_year = datetime(datetime.now(UTC).year + 1, 1, 1, tzinfo=UTC)
    assert datetime.fromisoformat(found["NextPeriodicLaunch"]) == new_year


def test_the_path_and_the_body_name_one_job(api):
    assert_error(api.http.put("job/other/plan", json={"Job": jobs.idle()}), 400, "Job ID does not match")
    assert_error(api.http.put("job/other/plan", json={}), 400, "Job must be specified")


def test_nomad_job_plan_and_its_check_index(nomad, api):
    name = jobs.new_name()
    text = jobs.hcl(name)
    output = nomad("job", "plan", "-", stdin=text, code=1)
    assert '+ Task Group: "app" (1 create)' in output and "All tasks successfully allocated" in output
    nomad("job", "run", "-detach", "-check-index", "0", "-", stdin=text)
    api.rolled_out(name)

    (index,) = re.findall(r"-check-index (\d+)", nomad("job", "plan", "-", stdin=text))
    assert "(1 in-place update)" in nomad("job", "plan", "-", stdin=text.replace("l = 2", "l = 3"))
    output = nomad("job", "plan", "-verbose", "-", stdin=jobs.hcl(name, memory=jobs.TOO_MUCH_MEMORY), code=1)
    assert 'MemoryMB: "32" => "900000"' in output and 'Dimension "memory" exhausted' in output

    nomad("job", "run", "-detach", "-check-index", index, "-var", "count=2", "-", stdin=text)
    assert "conflicting" in nomad("job", "run", "-detach", "-check-index", index, "-", stdin=text, code=1)
    nomad("job", "plan", "-", stdin=jobs.hcl(name, memory=1), code=255)


def test_python_nomad_plans(client):  # noqa: F811
    job = jobs.service(count=2)
    found = client.job.plan_job(job["ID"], {"Job": job}, diff=True)
    assert (updates(found), found["Diff"]["Type"]) == ({"Place": 2}, "Added")


def test_what_would_be_preempted_is_listed(api, nomad):
    node = api.get(f"node/{api.get('nodes')[0]['ID']}")
    most = node["NodeResources"]["Memory"]["MemoryMB"] * 2 // 3
    here = [{"LTarget": "${node.unique.id}", "Operand": "=", "RTarget": node["ID"]}]
    (victim,) = api.run(jobs.service(tasks=[jobs.task(memory=most)], Constraints=here, Priority=20))
    groups = [{"Name": "app", "Tasks": [jobs.task(memory=most)]}]
    job = {"ID": jobs.new_name(), "Type": "system", "Constraints": here, "TaskGroups": groups}

    found = plan(api, job)
    assert updates(found)["Preemptions"] == 1
    (listed,) = found["Annotations"]["PreemptedAllocs"]
    assert_has(listed, ID=victim["ID"], JobID=victim["JobID"], TaskGroup="app")
    assert victim["ID"] in nomad("job", "plan", "-json", "-", stdin=json.dumps({"Job": job}), code=1)
    assert api.get(f"allocation/{victim['ID']}")["DesiredStatus"] == "run"
