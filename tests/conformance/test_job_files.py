from tests.conformance import jobs
from tests.conformance.api import assert_error, assert_has


def test_hcl_is_parsed_into_a_job_that_runs(api):
    name = jobs.new_name()
    job = api.post("jobs/parse", {"JobHCL": jobs.hcl(name), "Variables": "count = 2"})
    assert_has(job, ID=name, Type="service", Priority=None)
    assert api.get("jobs") == []
    assert len(api.run(job)) == 2


def test_parsing_can_fill_in_the_defaults(api):
    job = api.post("jobs/parse", {"JobHCL": jobs.hcl("web"), "Canonicalize": True})
    assert_has(job, Priority=50, Namespace="default", Region="global")
    assert_has(job["TaskGroups"][0]["RestartPolicy"], Attempts=2, Mode="fail")


def test_bad_hcl_is_refused(api):
    assert_error(api.http.post("jobs/parse", json={"JobHCL": 'job "web" {'}), 400, ":1")
    assert_error(api.http.post("jobs/parse", json={"JobHCL": ""}), 400)


def test_parsing_reads_none_of_the_servers_files(api, tmp_path):
    (secret := tmp_path / "secret").write_text("hunter2")
    text = jobs.hcl("web").replace('"/bin/sh"', f'file("{secret}")')
    response = api.http.post("jobs/parse", json={"JobHCL": text})
    assert_error(response, 400, "file")
    assert "hunter2" not in response.text


def test_validation_reports_in_its_reply_and_stores_nothing(api):
    assert_has(api.put("validate/job", {"Job": jobs.service()}), Error="", ValidationErrors=None)
    verdict = api.put("validate/job", {"Job": jobs.service(count=-1)})
    assert "count" in verdict["Error"]
    assert "count" in verdict["ValidationErrors"][0]
    assert api.get("jobs") == []


def test_scaling_and_reverting_keep_the_file(api):
    api.register(job := jobs.batch(jobs.IDLE), Submission={"Source": "# first", "Format": "hcl2"})
    route = f"job/{job['ID']}"
    api.post(f"{route}/scale", {"Count": 2, "Target": {"Group": "app"}})
    api.register(job | {"Priority": 60}, Submission={"Source": "# second", "Format": "hcl2"})
    api.post(f"{route}/revert", {"JobID": job["ID"], "JobVersion": 0})
    sources = [api.get(f"{route}/submission", version=version)["Source"] for version in range(4)]
    assert sources == ["# first", "# first", "# second", "# first"]


def test_each_version_keeps_the_file_that_it_came_from(api):
    job = jobs.idle()
    route = f"job/{job['ID']}/submission"
    source = {"Source": "# é\n", "Format": "hcl2", "VariableFlags": {"count": "0"}, "Variables": "a = 1"}
    api.register(job, Submission=source)
    api.register(job | {"Priority": 60}, Submission={"Source": "{}", "Format": "json"})

    assert_has(api.get(route, version=0), JobID=job["ID"], Version=0, **source)
    assert_has(api.get(route, version=1), Source="{}", Format="json")
    assert_error(api.http.get(route, params={"version": 2}), 404, "not found")
    assert_error(api.http.get(route), 400, "version")
